"""The types of a text file's columns, decided by every value, so that nothing is misread."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlcat.engines.duck import DuckDB
from sqlcat.plan import ColumnType
from sqlcat.sql.dialects import DUCKDB
from sqlcat.sql.relation import GAPS

_SAMPLE = 2048
_GAPS = ", ".join(map(DUCKDB.string, GAPS))
_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = "([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]{1,6})?)?)?"
# A leading zero, a plus, `12E3` or a 16-digit whole number is a code, which a double would damage.
_FLOAT = (
    "-?(0|[1-9][0-9]{0,14}|((0|[1-9][0-9]*)?[.][0-9]+|(0|[1-9][0-9]*)[.])([eE][-+]?[0-9]+)?"
    "|[1-9][eE][-+][0-9]+|[iI]nf)"
)


class Spelling(NamedTuple):
    type: ColumnType
    pattern: str
    parser: str  # a template that reads the text `:x`; a gap gives NULL


_DOUBLE = "NULLIF(TRY_CAST({} AS DOUBLE), CAST('NaN' AS DOUBLE))"
POINT = Spelling("float", _FLOAT, _DOUBLE.format(":x"))
COMMA = Spelling("float", _FLOAT.replace("[.]", ","), _DOUBLE.format("REPLACE(:x, ',', '.')"))
DATES = [
    Spelling("date", _DATE, "TRY_CAST(:x AS DATE)"),
    Spelling("timestamp", _DATE + _TIME, "TRY_CAST(:x AS TIMESTAMP)"),
]


def spellings(*floats: Spelling) -> list[Spelling]:
    """The types to try, in order of preference."""
    return [
        Spelling("integer", "0|-?[1-9][0-9]*", "TRY_CAST(:x AS BIGINT)"),
        *floats,
        Spelling("boolean", "(?i)true|false", "TRY_CAST(TRIM(:x) AS BOOLEAN)"),
        *DATES,
    ]


def _test(spelling: Spelling, x: str) -> str:
    parsed = spelling.parser.replace(":x", x)
    return f"REGEXP_FULL_MATCH({x}, ' *({spelling.pattern}) *') AND {parsed} IS NOT NULL"


def _fitting(
    engine: DuckDB, table: str, names: list[str], candidates: list[Spelling]
) -> dict[str, list[Spelling]]:
    """The candidates that fit each column. A column of nothing but gaps is left out."""
    if not names:
        return {}
    tests = [f"BOOL_AND({_test(spelling, 'cell')})" for spelling in candidates]
    # As rows, a thousand columns need one set of tests, and a repeated value is tested once.
    cells = ", ".join(DUCKDB.quote(name) for name in names)
    found = engine.fetch(
        f"SELECT place, [{', '.join(tests)}] FROM ("
        f"SELECT DISTINCT UNNEST(RANGE({len(names)})) AS place, UNNEST([{cells}]) AS cell "
        f"FROM {table}) WHERE TRIM(cell) NOT IN ({_GAPS}) GROUP BY place"
    )
    return {
        names[place]: [spelling for spelling, fit in zip(candidates, fits, strict=True) if fit]
        for place, fits in zip(*(column.to_pylist() for column in found.columns), strict=True)
    }


def infer_types(
    engine: DuckDB,
    table: str,
    names: list[str],
    candidates: list[Spelling],
    learned: Mapping[str, ColumnType],
    rows: int,
) -> dict[str, Spelling]:
    """The columns that are not text. A type that a fit `learned` wins wherever the values allow."""
    names = [name for name in names if learned.get(name) != "text"]
    fitting = _fitting(engine, f"(FROM {table} LIMIT {_SAMPLE})", names, candidates)
    typed: dict[str, Spelling] = {}
    for name in names:
        hint = learned.get(name)
        options = sorted(fitting.get(name, candidates), key=lambda s: s.type != hint)
        for spelling in options:
            # The first rows rule out most types, so that a column is seldom scanned twice.
            fits = (
                name in fitting or None if rows <= _SAMPLE else _fits(engine, table, name, spelling)
            )
            if fits or (fits is None and spelling.type == hint):
                typed[name] = spelling
            if fits is not False:
                break
    return typed


def _fits(engine: DuckDB, table: str, name: str, spelling: Spelling) -> bool | None:
    """Whether the whole column is spelled so; None if it has only gaps."""
    x = DUCKDB.quote(name)
    found = engine.fetch(
        f"SELECT BOOL_AND(CASE WHEN {_test(spelling, x)} THEN TRUE "
        f"WHEN TRIM({x}) NOT IN ({_GAPS}) THEN FALSE END) FROM {table}"
    )
    fits: bool | None = found.column(0)[0].as_py()
    return fits
