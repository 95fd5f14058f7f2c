"""A scan of JSON files that guesses at no string, such as 01-02-2024, 9:30 or a UUID."""

import re

from sqlcat.engines.duck import DuckDB
from sqlcat.sql.dialects import DUCKDB

# In the name of a type: a guess, or else a quoted field, which is passed over.
_GUESS = re.compile(r'(?<![^ ])("NULL"|UUID|DATE|TIME[A-Z_ ]*)(?=[\[,)]|$)|"[^"]*"')
_MIXED = (
    "CASE WHEN JSON_TYPE({0}) = 'DOUBLE' THEN REGEXP_REPLACE(JSON_EXTRACT_STRING({0}, '$'), "
    "'[.]0$', '') ELSE JSON_EXTRACT_STRING({0}, '$') END AS {0}"
)


def read_json(engine: DuckDB, paths: str, compression: str) -> tuple[str, str, list[str]]:
    """The scan, a table of its rows, and the columns read as text that may have another type."""
    start = (
        f"{paths}, records = true, compression = '{compression}', hive_partitioning = false, "
        "case_insensitive_keys = true"
    )
    guessing = "union_by_name = true, sample_size = -1, map_inference_threshold = -1"
    described = engine.fetch(
        f"SELECT column_name, column_type FROM (DESCRIBE FROM read_json({start}, {guessing}))"
    )
    guessed = dict(zip(*described.to_pydict().values(), strict=True))
    types = {n: _GUESS.sub(lambda m: "VARCHAR" if m[1] else m[0], t) for n, t in guessed.items()}
    table = engine.materialize(f"FROM {_scan(start, types)}")
    if huge := _beyond_64_bits(engine, table, [n for n, t in types.items() if t == "DOUBLE"]):
        types |= dict.fromkeys(huge, "VARCHAR")
        table = engine.materialize(f"FROM {_scan(start, types)}")
    text = [name for name, kind in types.items() if kind == "VARCHAR" != guessed[name]]
    return _scan(start, types), table, text


def _scan(start: str, types: dict[str, str]) -> str:
    listed = ", ".join(f"{DUCKDB.quote(n)}: {DUCKDB.string(t)}" for n, t in types.items())
    scan = f"read_json({start}, columns = {{{listed}}})"
    mixed = [_MIXED.format(DUCKDB.quote(n)) for n, kind in types.items() if kind == "JSON"]
    return f"(SELECT * REPLACE ({', '.join(mixed)}) FROM {scan})" if mixed else scan


def _beyond_64_bits(engine: DuckDB, table: str, doubles: list[str]) -> list[str]:
    """The columns in which a long integer may have lost its last digits."""
    if not doubles:
        return []
    tests = ", ".join(f"BOOL_OR(ABS({DUCKDB.quote(name)}) >= 9e18)" for name in doubles)
    huge = engine.fetch(f"SELECT [{tests}] FROM {table}").column(0)[0].as_py()
    return [name for name, found in zip(doubles, huge, strict=True) if found]
