"""From a driver's description and rows to sqlcat's column types and Arrow."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

import pyarrow as pa

from sqlcat.errors import SqlcatError, quoted
from sqlcat.plan.inputs import ColumnType

_FAMILIES: list[tuple[str, ColumnType, pa.DataType | None]] = [
    (r".*\[\d*\]|(\w*list\w*|array|map|row|struct|record|tuple|nested|\w*union)\b.*",
     "nested", None),
    (r"(text|(large_)?string(_view)?|varchar|character varying|name)\b.*", "text", pa.string()),
    (r"u(big)?int(64)?", "integer", pa.uint64()),
    (r"u?(hugeint|int128|int256)", "integer", None),
    (r"u?(tiny|small|big)?int(eger|\d+)?|long|short", "integer", pa.int64()),
    (r"double( precision)?|real|(half)?float\d*", "float", pa.float64()),
    (r"bool(ean)?", "boolean", pa.bool_()),
    (r"date(32|64)?(\[\w+\])?", "date", pa.date32()),
    (r"timestamp(_?l?tz|.* with time zone)", "timestamp", pa.timestamp("us", "UTC")),
    (r"(timestamp|datetime).*", "timestamp", pa.timestamp("us")),
    (r"time", "other", pa.time64("us")),
    (r"bytea|bytes|blob|(var)?binary", "other", pa.binary()),
    # Padded text is `other`, so that it is cast before it is compared.
    (r"(char|bpchar|fixedstring|enum|uuid|json|variant).*", "other", pa.string()),
]  # fmt: skip

_DECIMAL = r"(?:decimal\d*|(?:big)?numeric|number)(?:\((\d+), ?(\d+)\))?"

_OIDS = {
    16: "boolean", 17: "bytea", 19: "name", 20: "bigint", 21: "smallint", 23: "integer",
    25: "text", 114: "json", 700: "real", 701: "double", 1042: "bpchar", 1043: "varchar",
    1082: "date", 1114: "timestamp", 1184: "timestamptz", 1700: "numeric", 2950: "uuid",
    3802: "json", 1083: "time",
    **dict.fromkeys([1000, 1005, 1007, 1009, 1015, 1016, 1021, 1022, 1231], "array"),
    **dict.fromkeys([1014, 1115, 1182, 1185, 2951], "array"),
}  # fmt: skip
_SNOWFLAKE_CODES = {
    0: "numeric", 1: "double", 2: "text", 3: "date", 4: "timestamp", 5: "variant",
    6: "timestamptz", 7: "timestamptz", 8: "timestamp", 9: "struct", 10: "array", 11: "binary",
    13: "boolean",
}  # fmt: skip
_CODES = {"postgres": _OIDS, "redshift": _OIDS, "snowflake": _SNOWFLAKE_CODES}
# Where a bare TIMESTAMP is an instant.
_ZONED = ("bigquery", "spark", "databricks")


@dataclass(frozen=True)
class Field:
    name: str
    type: ColumnType
    arrow: pa.DataType | None  # None where only the values can tell


def fields_of(description: Sequence[Sequence[Any]], dialect: str) -> list[Field]:
    """Read a DB-API description. A column may also be just its name and the name of its type."""
    return [_field(tuple(column), dialect) for column in description]


def _field(column: tuple[Any, ...], dialect: str) -> Field:
    name, code, _, _, precision, scale = (*column, None, None, None, None)[:6]
    spelled = _CODES.get(dialect, {}).get(code, "") if isinstance(code, int) else str(code).lower()
    while wrapped := re.fullmatch(r"(?:nullable|lowcardinality)\((.*)\)", spelled):
        spelled = wrapped[1]
    if spelled == "timestamp" and dialect in _ZONED:
        spelled = "timestamptz"
    if exact := re.fullmatch(_DECIMAL, spelled):
        precision, scale = map(int, exact.groups()) if exact[1] else (precision, scale)
        fits = precision and scale is not None and 0 <= scale <= precision <= 38
        arrow = pa.decimal128(precision, scale) if fits else None
        if scale == 0 and dialect == "snowflake":  # which has no other integers
            arrow = pa.int64()
        return Field(name, "integer" if scale == 0 else "float", arrow)
    for pattern, kind, arrow in _FAMILIES:
        if re.fullmatch(pattern, spelled, re.DOTALL):
            return Field(name, kind, arrow)
    return Field(name, "other", None)


@lru_cache(maxsize=256)
def column_type(spelled: str) -> ColumnType:
    """The family of a type, as DuckDB or Arrow spells it."""
    return _field(("", spelled), "duckdb").type


def arrow_column_type(kind: pa.DataType) -> ColumnType:
    return column_type(str(kind.value_type if pa.types.is_dictionary(kind) else kind))


def column_types(fields: Sequence[Field]) -> list[tuple[str, ColumnType]]:
    return [(field.name, field.type) for field in fields]


def arrow_table(fields: Sequence[Field], rows: Sequence[Any], infer: bool = True) -> pa.Table:
    """Rows as Arrow. Unless `infer`, a column of no set type is text, the same in each batch."""
    if rows and isinstance(rows[0], Mapping):
        rows = [tuple(row.values()) for row in rows]
    # zip(*rows) makes an iterator for each row, which keeps the garbage collector busy.
    columns = ([row[place] for row in rows] for place in range(len(fields)))
    arrays = [_array(field, values, infer) for field, values in zip(fields, columns, strict=True)]
    return pa.table(arrays, names=[field.name for field in fields])


def _array(field: Field, values: Sequence[Any], infer: bool) -> pa.Array:
    if field.arrow is not None and field.arrow != pa.string():
        try:
            return pa.array(values, field.arrow)
        except (pa.ArrowException, OverflowError, TypeError):
            return _misdescribed(field, values, infer)
    if infer or field.arrow is not None:
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(values, field.arrow)
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def _misdescribed(field: Field, values: Sequence[Any], infer: bool) -> pa.Array:
    """Snowflake's integers have 38 digits, and BigQuery describes a list as it does one item."""
    if not infer:
        raise SqlcatError(
            f"column {quoted(field.name)} has a list, or a number past 64 bits, which its driver "
            "did not declare. Cast it to text, or leave it out with `keep`."
        )
    whole = all(isinstance(value, int | Decimal | None) for value in values)
    return pa.array(values, pa.decimal128(38, 0) if whole else None)


def _text(value: object) -> str:
    nested = isinstance(value, list | tuple | dict)
    return json.dumps(value, default=str, ensure_ascii=False) if nested else str(value)
