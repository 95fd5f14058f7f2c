"""Timestamps as an expression sees them: on the clock of the zone that they had in training."""

from sqlcat.sql.dialects import DUCKDB
from sqlcat.sql.expressions import bind_expression
from sqlcat.sql.labels import without_gaps
from sqlcat.sql.relation import Typed

_IS_INSTANT = "regexp_matches(typeof(ts), 'TIME ZONE|TZ')"
_HAS_OFFSET = "regexp_matches(ts, ':[0-9.]+ ?(Z|[-+][0-9:]+)$')"


def wall_clock(cell: Typed, zone: str) -> Typed:
    """An instant as the time in a zone. A timestamp with no zone is taken to be that already.

    Only frames and Parquet files declare zones, so this is DuckDB's SQL, and other engines refuse.
    """
    if zone[0] in "+-":  # DuckDB knows no zone such as `+05:30`
        minutes = 60 * int(zone[:3]) + int(zone[0] + (zone[3:].lstrip(":") or "0"))
        local = f"timezone('UTC', CAST(ts AS TIMESTAMPTZ)) + to_minutes({minutes})"
    else:
        local = f"timezone({DUCKDB.string(zone)}, CAST(ts AS TIMESTAMPTZ))"
    is_text = cell.type == "text"
    node, zoned = (without_gaps(cell.node), _HAS_OFFSET) if is_text else (cell.node, _IS_INSTANT)
    text = f"CASE WHEN {zoned} THEN {local} ELSE CAST(ts AS TIMESTAMP) END"
    return Typed(bind_expression(text, "duckdb", lambda _: (node, cell.type)), "timestamp")
