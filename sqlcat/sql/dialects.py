"""Everything in which engines differ: literals, names, primitives and limits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from sqlcat.errors import SqlcatError, nearest, quoted
from sqlcat.sql import literals
from sqlcat.sql.keywords import reserved_words
from sqlcat.sql.layout import Text

_PRIMITIVES: dict[str, str | None] = {
    "_text": "CAST({0} AS VARCHAR)",
    "_integer": "CAST({0} AS BIGINT)",
    "_double": "CAST({0} AS DOUBLE)",
    "_decimal": "CAST({0} AS DECIMAL(38, 0))",
    "_flag": "CAST({0} AS INTEGER)",
    "_flag_if": "CASE WHEN {0} THEN 1 ELSE 0 END",
    "_exact": "{0}",  # text that compares by its bytes
    "_text_order": "{0}",
    "_any_order": "{0}",
    "_trim": "TRIM({0}, ' ')",
    # Engines disagree on these two capitals alone.
    "_lower": "LOWER(REPLACE(REPLACE({0}, '\u0130', 'i'), '\u03a3', '\u03c3'))",
    "_prefix": "SUBSTR({0}, 1, {1})",
    "_contains": "(STRPOS({0}, {1}) > 0)",
    "_replace_pattern": "REGEXP_REPLACE({0}, {1}, {2})",
    "_is_nan": "({0} = CAST('NaN' AS DOUBLE PRECISION))",
    "_floor": "FLOOR({0})",  # of a double of any size, as a double
    "_ln": "LN({0})",
    "_greatest": "GREATEST({0}, {1})",
    "_least": "LEAST({0}, {1})",
    "_star_except": "{0} EXCEPT ({1})",
    "_listed": None,  # the text that the JSON object {1} has for {0}, found without a search
    # With no function that raises, a cast that cannot succeed carries the message.
    "_require": "CASE WHEN {0} THEN TRUE ELSE CAST({1} || {2} AS INTEGER) = 0 END",
}

# Primitives for users' expressions, and for reading one type as another.
FOR_EXPRESSIONS: dict[str, str | None] = {
    "_upper": "UPPER({0})",
    "_length": "LENGTH({0})",
    "_substring": "SUBSTR({0}, {1}, {2})",
    "_split_part": "SPLIT_PART({0}, {1}, {2})",
    "_date": "CAST({0} AS DATE)",
    "_timestamp": "CAST({0} AS TIMESTAMP)",
    "_instant": "CAST({0} AS TIMESTAMP WITH TIME ZONE)",  # of ISO text that has an offset
    "_if_zoned": None,  # {1} if the type of {0} shows its clock in the session's zone, or else {2}
    "_if_instant": None,  # the same, for a zoned type of any kind. By default `_if_zoned`.
    "_clock": None,  # the clock in zone {1}. It must compile for a value of any type.
    "_days": "DATEDIFF(day, {0}, {1})",
    "_weekday": "CAST(EXTRACT(ISODOW FROM {0}) AS BIGINT)",  # Monday is 1
    "_week_start": "CAST(DATE_TRUNC('week', CAST({0} AS DATE)) AS DATE)",  # a Monday
    "_month_start": "CAST(DATE_TRUNC('month', CAST({0} AS DATE)) AS DATE)",
}


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str  # also sqlglot's name for it
    string: Callable[[str], str]
    overrides: Mapping[str, str | None]  # primitives; None where there is no such thing
    quote: Callable[[str], str] = literals.double_quoted
    rows: Callable[[Sequence[str], literals.Rows], Text] = literals.as_values  # a FROM item
    decimal_digits: int = 0  # the most in a number such as 0.5e0, unless that is a double
    whole_pattern: str = "^{}$"  # anchors a regular expression
    folds_names: Literal["lower", "upper"] = "lower"
    holds_nul: bool = True
    substitutes: bool = False  # replaces ${...} before it parses
    keeps_qualifiers: bool = False  # may name an output `t.x` unless it has an alias
    hashes_null_safe_joins: bool = False
    plans_by_statistics: bool = False  # and sorts every row to join on anything but a column
    joins_laterally: bool = False
    stores_ctes: bool = False  # unless they are NOT MATERIALIZED
    plans_ctes_as_one: bool = False  # in a time that grows far faster than their number
    types_by_first_row: bool = False  # so that a table of literal text may get a narrow column
    only_advises_length: bool = False  # takes a query past `most_query_bytes`
    settings: str = ""  # ends each query
    after_refusal: str = ""  # a pattern for what the engine adds to the message of `_require`
    replaces: Literal["at_once", "in_transaction", "by_renaming"] = "at_once"  # a table
    table_options: str = ""
    scratch_table: str = "CREATE TEMPORARY TABLE {} AS {}"
    case_labels: int = 10  # the most labels for which CASE is chosen over a join
    most_case_labels: int = 1_000
    most_joins: int = 100  # past which small mappings are written into expressions
    most_literal_rows: int = 100_000
    most_columns: int = 5_000
    most_query_bytes: int | None = None
    primitives: Mapping[str, str | None] = field(init=False)

    def __post_init__(self) -> None:
        primitives = {**_PRIMITIVES, **FOR_EXPRESSIONS, **self.overrides}
        # For a column of unknown type: text in which the number 20.0 is `20`.
        primitives.setdefault("_any_text", primitives["_text"])
        primitives["_if_instant"] = primitives["_if_instant"] or primitives["_if_zoned"]
        object.__setattr__(self, "primitives", primitives)

    @cached_property
    def reserved(self) -> frozenset[str]:
        return reserved_words(self.name)

    def spell(self, primitive: str, *arguments: str) -> str:
        template = self.primitives[primitive]
        assert template is not None
        return template.format(*arguments)


_SPARK = {
    "_any_text": "CASE WHEN TYPEOF({0}) RLIKE '^(double|float|decimal)' AND "
    "TRY_CAST(CAST({0} AS STRING) AS DOUBLE) % 1 = 0 THEN "
    "CAST(TRY_CAST(CAST({0} AS STRING) AS DECIMAL(38, 0)) AS STRING) ELSE CAST({0} AS STRING) END",
    "_text": "CAST({0} AS STRING)",
    "_flag": "CAST({0} AS INT)",
    "_exact": "CAST({0} AS STRING)",
    "_trim": "TRIM(BOTH ' ' FROM {0})",
    "_contains": "(INSTR({0}, {1}) > 0)",
    "_matches": "({0} RLIKE {1})",
    "_listed": "TRY_ELEMENT_AT(FROM_JSON({1}, 'MAP<STRING, STRING>'), {0})",
    "_is_nan": "ISNAN({0})",
    # FLOOR gives a BIGINT, which saturates. A double of 2^52 or more is whole already.
    "_floor": "CASE WHEN ABS({0}) < 4503599627370496 THEN CAST(FLOOR({0}) AS DOUBLE) ELSE {0} END",
    "_hash32": "CAST(CONV(SUBSTR(MD5({0}), 25, 8), 16, 10) AS BIGINT)",
    "_epoch_micros": "UNIX_MICROS(CAST({0} AS TIMESTAMP))",
    "_instant": "CAST({0} AS TIMESTAMP)",
    "_split_rows": "{0} LATERAL VIEW EXPLODE(SPLIT({1}, '[' || {2} || ']')) pieces AS piece",
    "_numbered_rows": "{0} LATERAL VIEW EXPLODE(SEQUENCE(1, {1})) pieces AS piece",
    "_require": "CASE WHEN {0} THEN TRUE ELSE RAISE_ERROR({1} || {2}) END",
    "_if_zoned": "CASE WHEN TYPEOF({0}) = 'timestamp' THEN {1} ELSE {2} END",
    "_clock": "CONVERT_TIMEZONE('UTC', {1}, CAST('1970-01-01' AS TIMESTAMP_NTZ) + "
    "UNIX_MICROS(CAST({0} AS TIMESTAMP)) * INTERVAL '0.000001' SECOND)",
    "_days": "DATEDIFF({1}, {0})",
    "_weekday": "(WEEKDAY({0}) + 1)",
}


def _spark(name: str) -> Dialect:
    return Dialect(
        name,
        literals.escaped,
        _SPARK,
        quote=lambda name: "`" + name.replace("`", "``") + "`",
        whole_pattern="^{}\\z",
        substitutes=True,
        hashes_null_safe_joins=True,
        after_refusal=" SQLSTATE: .*",
        replaces="by_renaming" if name == "spark" else "at_once",
        scratch_table="CREATE TABLE {} AS {}",
        most_literal_rows=20_000,
        most_columns=1_600,
    )


_ALL = [
    Dialect(
        "duckdb",
        literals.concatenated,
        {
            "_any_text": "CASE WHEN TYPEOF({0}) ~ 'DOUBLE|FLOAT|DECIMAL.*' THEN "
            "REGEXP_REPLACE(CAST({0} AS VARCHAR), '^-(0)[.]0$|[.]0+$', '\\1') "
            "ELSE CAST({0} AS VARCHAR) END",
            "_flag": "CAST({0} AS TINYINT)",
            "_if_zoned": "CASE WHEN TYPEOF({0}) ~ 'TIMESTAMP.*(ZONE|TZ).*' THEN {1} ELSE {2} END",
            "_clock": "TIMEZONE({1}, TRY_CAST({0} AS TIMESTAMPTZ))",
            "_days": "({1} - {0})",
            "_flag_if": "CAST(({0}) IS TRUE AS TINYINT)",
            "_exact": '({0} COLLATE "C")',
            "_matches": "REGEXP_FULL_MATCH({0}, {1})",
            # A MAP is searched from its start, and this is a hash join.
            "_listed": "CAST((SELECT JSON_EXTRACT_STRING(listed.value, '$') "
            "FROM JSON_EACH({1}) AS listed WHERE listed.key = {0}) AS VARCHAR)",
            "_replace_pattern": "REGEXP_REPLACE({0}, {1}, {2}, 'g')",
            # Parquet's statistics leave NaN out, and DuckDB would answer a plain ISNAN from them.
            "_is_nan": "ISNAN(NEXTAFTER({0}, 0))",
            "_hash32": "CAST('0x' || SUBSTR(MD5({0}), 25, 8) AS BIGINT)",
            "_epoch_micros": "EPOCH_US({0})",
            "_split_rows": "{0} CROSS JOIN UNNEST(STRING_SPLIT({1}, {2})) AS pieces(piece)",
            "_numbered_rows": "{0} CROSS JOIN UNNEST(GENERATE_SERIES(1, {1})) AS pieces(piece)",
            "_star_except": "{0} EXCLUDE ({1})",
            "_require": "CASE WHEN {0} THEN TRUE ELSE ERROR({1} || {2}) END",
        },
        whole_pattern="{}",
        hashes_null_safe_joins=True,
        stores_ctes=True,
        most_case_labels=50_000,
        most_literal_rows=1_000_000,
    ),
    Dialect(
        "postgres",
        literals.prefixed("E", "\\u{:04X}"),
        {
            "_text": "CAST({0} AS TEXT)",
            "_any_text": "CASE WHEN PG_TYPEOF({0}) IN ('numeric', 'real', 'double precision') THEN "
            "REGEXP_REPLACE(CAST({0} AS TEXT), '^-(?=0$)|[.]0+$', '') ELSE CAST({0} AS TEXT) END",
            "_upper": '(UPPER({0} COLLATE "und-x-icu") COLLATE "C")',
            "_days": "({1} - {0})",
            "_double": "CAST({0} AS DOUBLE PRECISION)",
            "_if_zoned": "CASE WHEN PG_TYPEOF({0}) = CAST('timestamptz' AS REGTYPE) "
            "THEN {1} ELSE {2} END",
            "_clock": "TIMEZONE({1}, CAST(CAST({0} AS TEXT) AS TIMESTAMPTZ))",
            "_exact": '({0} COLLATE "C")',
            "_text_order": '{0} COLLATE "C"',
            "_any_order": "CASE WHEN CAST(PG_TYPEOF({0}) AS TEXT) ~ '^(.*int|integer|numeric|real|"
            "double precision)$' THEN CAST(CAST({0} AS TEXT) AS NUMERIC) END, "
            'CAST({0} AS TEXT) COLLATE "C"',
            "_trim": "BTRIM({0}, ' ')",
            "_lower": "(LOWER(TRANSLATE({0}, '\u0130\u03a3', 'i\u03c3') "
            'COLLATE "und-x-icu") COLLATE "C")',
            "_matches": "({0} ~ {1})",
            "_listed": "(CAST({1} AS JSONB) ->> {0})",
            "_replace_pattern": "REGEXP_REPLACE({0}, {1}, {2}, 'g')",
            "_hash32": "CAST(CAST('x' || SUBSTR(MD5({0}), 25, 8) AS BIT(32)) AS BIGINT)",
            "_epoch_micros": "CAST(EXTRACT(EPOCH FROM {0}) * 1000000 AS BIGINT)",
            "_split_rows": "{0} CROSS JOIN UNNEST(STRING_TO_ARRAY({1}, {2})) AS pieces(piece)",
            "_numbered_rows": "{0} CROSS JOIN GENERATE_SERIES(1, {1}) AS pieces(piece)",
            "_star_except": None,
        },
        decimal_digits=1_000,
        holds_nul=False,
        plans_by_statistics=True,
        plans_ctes_as_one=True,
        joins_laterally=True,
        stores_ctes=True,
        after_refusal='"',
        replaces="in_transaction",
        most_case_labels=10_000,
        most_joins=8,  # each copies every column so far
        most_literal_rows=1_000_000,
        most_columns=1_600,
    ),
    _spark("spark"),
    _spark("databricks"),
    Dialect(
        "trino",
        literals.prefixed("U&", "\\{:04X}"),
        {
            "_any_text": "CASE WHEN REGEXP_LIKE(TYPEOF({0}), '^(double|real|decimal)') AND "
            "TRY_CAST(CAST({0} AS VARCHAR) AS DOUBLE) % 1 = 0 THEN CAST(CAST(TRY_CAST("
            "CAST({0} AS VARCHAR) AS DOUBLE) AS DECIMAL(38, 0)) AS VARCHAR) "
            "ELSE CAST({0} AS VARCHAR) END",
            "_matches": "REGEXP_LIKE({0}, {1})",
            "_listed": "ELEMENT_AT(CAST(JSON_PARSE({1}) AS MAP(VARCHAR, VARCHAR)), {0})",
            "_is_nan": "IS_NAN({0})",
            "_hash32": "FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8({0}))), 25, 8), 16)",
            "_epoch_micros": "(CAST(FLOOR(TO_UNIXTIME({0})) AS BIGINT) * 1000000 + "
            "CAST(SUBSTR(CAST(CAST({0} AS TIMESTAMP(6)) AS VARCHAR), -6) AS BIGINT))",
            "_split_rows": "{0} CROSS JOIN UNNEST(SPLIT({1}, {2})) AS pieces(piece)",
            # SEQUENCE stops at 10,000.
            "_numbered_rows": "{0} CROSS JOIN UNNEST(SPLIT(LPAD('', {1} - 1, ','), ',')) "
            "WITH ORDINALITY AS pieces(blank, piece)",
            "_star_except": None,
            "_require": "CASE WHEN {0} THEN TRUE ELSE FAIL({1} || {2}) END",
            "_days": "DATE_DIFF('day', {0}, {1})",
            "_timestamp": "CAST(REPLACE({0}, 'T', ' ') AS TIMESTAMP(6))",
            "_instant": "FROM_ISO8601_TIMESTAMP_NANOS(REPLACE({0}, ' ', 'T'))",
            "_if_instant": "CASE WHEN TYPEOF({0}) LIKE '%with time zone' THEN {1} ELSE {2} END",
            "_clock": "CAST(AT_TIMEZONE(CAST({0} AS TIMESTAMP(6) WITH TIME ZONE), {1}) "
            "AS TIMESTAMP(6))",
            "_weekday": "DAY_OF_WEEK({0})",
        },
        whole_pattern="\\A{}\\z",
        after_refusal='", query_id=.*',
        replaces="by_renaming",
        scratch_table="CREATE TABLE {} AS {}",
        most_case_labels=500,
        most_literal_rows=5_000,
        most_query_bytes=1_000_000,
    ),
    Dialect(
        "clickhouse",
        literals.hex_escaped,
        {
            "_text": "CAST({0} AS Nullable(String))",
            "_integer": "CAST({0} AS Nullable(Int64))",
            "_double": "CAST({0} AS Nullable(Float64))",
            "_decimal": "toInt128OrNull(toString({0}))",
            "_flag": "CAST({0} AS Nullable(UInt8))",
            "_lower": "lowerUTF8(replace(replace({0}, '\u0130', 'i'), '\u03a3', '\u03c3'))",
            "_prefix": "substringUTF8({0}, 1, {1})",
            "_upper": "upperUTF8({0})",
            "_length": "lengthUTF8({0})",
            "_substring": "substringUTF8({0}, {1}, {2})",
            "_split_part": "splitByString({1}, COALESCE({0}, ''))[{2}]",
            "_date": "toDate32({0})",  # DATE and TIMESTAMP start in 1970
            "_timestamp": "toDateTime64({0}, 6)",
            "_instant": "parseDateTime64BestEffort({0}, 6, 'UTC')",
            "_if_zoned": "if(match(toTypeName({0}), 'DateTime(64[(][0-9][)])?[)]*$'), {1}, {2})",
            "_if_instant": "if(match(toTypeName({0}), 'DateTime'), {1}, {2})",
            "_clock": "toDateTime64(toString(toDateTime64({0}, 6, {1})), 6, 'UTC')",
            "_days": "dateDiff('day', {0}, {1})",
            "_weekday": "toDayOfWeek({0})",
            "_contains": "(position({0}, {1}) > 0)",
            "_matches": "match({0}, {1})",
            "_replace_pattern": "replaceRegexpAll({0}, {1}, {2})",
            "_is_nan": "isNaN(toFloat64({0}))",
            "_hash32": "toInt64(reinterpretAsUInt32(reverse(substring(MD5({0}), 13, 4))))",
            "_epoch_micros": "toUnixTimestamp64Micro(toDateTime64({0}, 6, 'UTC'))",
            "_split_rows": "{0} ARRAY JOIN splitByString({2}, COALESCE({1}, '')) AS piece",
            "_numbered_rows": "{0} ARRAY JOIN range(1, toInt64({1}) + 1) AS piece",
            # throwIf takes only a constant message.
            "_require": "(CAST(if(COALESCE({0}, FALSE), '', concat({1}, {2})) "
            "AS Enum8('' = 1)) = 1)",
        },
        quote=lambda name: literals.double_quoted(name.replace("\\", "\\\\")),
        rows=literals.as_arrays,
        keeps_qualifiers=True,
        hashes_null_safe_joins=True,
        settings="SETTINGS join_use_nulls = 1, prefer_column_name_to_alias = 1",
        after_refusal="' for enum.*",
        table_options=" ENGINE = MergeTree ORDER BY tuple()",
        most_literal_rows=4_000,
        most_query_bytes=262_144,
    ),
    Dialect(
        "bigquery",
        literals.without_double_percent,
        {
            "_text": "CAST({0} AS STRING)",
            "_integer": "CAST({0} AS INT64)",
            "_double": "CAST({0} AS FLOAT64)",
            "_decimal": "CAST({0} AS NUMERIC)",
            "_flag": "CAST({0} AS INT64)",
            "_split_part": "SPLIT({0}, {1})[SAFE_ORDINAL({2})]",
            "_days": "DATE_DIFF({1}, {0}, DAY)",
            "_instant": "CAST({0} AS TIMESTAMP)",
            "_if_instant": "CASE WHEN REGEXP_CONTAINS(CAST({0} AS STRING), ':.*[-+]') "
            "THEN {1} ELSE {2} END",
            "_clock": "DATETIME(CAST({0} AS TIMESTAMP), {1})",
            "_week_start": "DATE_TRUNC(CAST({0} AS DATE), ISOWEEK)",
            "_month_start": "DATE_TRUNC(CAST({0} AS DATE), MONTH)",
            "_weekday": "(MOD(EXTRACT(DAYOFWEEK FROM {0}) + 5, 7) + 1)",
            "_exact": "COLLATE({0}, '')",
            "_matches": "REGEXP_CONTAINS({0}, {1})",
            "_is_nan": "IS_NAN({0})",
            "_hash32": "CAST('0x' || SUBSTR(TO_HEX(MD5({0})), 25, 8) AS INT64)",
            "_epoch_micros": "UNIX_MICROS(CAST({0} AS TIMESTAMP))",
            "_split_rows": "{0} CROSS JOIN UNNEST(SPLIT({1}, {2})) AS piece",
            "_numbered_rows": "{0} CROSS JOIN UNNEST(GENERATE_ARRAY(1, {1})) AS piece",
            "_require": "CASE WHEN {0} THEN TRUE ELSE ERROR({1} || {2}) END",
        },
        quote=lambda name: "`" + literals.escaped(name, "'")[1:-1].replace("`", "\\`") + "`",
        rows=literals.as_structs,
        after_refusal=r"(; reason: .*| \[type.googleapis.*)",
        scratch_table="CREATE TABLE {} OPTIONS (expiration_timestamp = "
        "TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 1 DAY)) AS {}",
        most_literal_rows=10_000,
        most_columns=10_000,
        most_query_bytes=1_000_000,
    ),
    Dialect(
        "snowflake",
        lambda text: literals.escaped(text, "''"),
        {
            "_exact": "COLLATE({0}, '')",
            "_contains": "CONTAINS({0}, {1})",
            "_if_instant": "CASE WHEN REGEXP_LIKE(SYSTEM$TYPEOF({0}), 'TIMESTAMP_L?TZ.*') "
            "THEN {1} ELSE {2} END",
            "_clock": "CAST(CONVERT_TIMEZONE({1}, CAST({0} AS TIMESTAMP_TZ)) AS TIMESTAMP_NTZ)",
            "_weekday": "DAYOFWEEKISO({0})",
            "_matches": "REGEXP_LIKE({0}, {1})",
            "_hash32": "TO_NUMBER(SUBSTR(MD5({0}), 25, 8), 'XXXXXXXX')",
            # A cast to TIMESTAMP_TZ would put a time with no zone in that of the session.
            "_epoch_micros": "CASE WHEN REGEXP_LIKE(SYSTEM$TYPEOF({0}), '(DATE|TIMESTAMP_NTZ).*') "
            "THEN DATE_PART(EPOCH_MICROSECOND, CAST({0} AS TIMESTAMP_NTZ)) "
            "ELSE DATE_PART(EPOCH_MICROSECOND, CAST({0} AS TIMESTAMP_TZ)) END",
            "_split_rows": "(SELECT {0}.*, u.value AS piece FROM {0}, "
            "LATERAL SPLIT_TO_TABLE({1}, {2}) AS u) AS pieces",
            "_numbered_rows": "(SELECT {0}.*, u.index AS piece FROM {0}, "
            "LATERAL SPLIT_TO_TABLE(REPEAT(',', {1} - 1), ',') AS u) AS pieces",
            "_star_except": "{0} EXCLUDE ({1})",
        },
        whole_pattern="{}",
        decimal_digits=37,
        folds_names="upper",
        after_refusal="' is not recognized.*",
        types_by_first_row=True,
        only_advises_length=True,
        most_literal_rows=200_000,
        most_query_bytes=1_000_000,
    ),
    Dialect(
        "redshift",
        literals.without_backslashes,
        {
            "_text": "CAST({0} AS VARCHAR(65535))",
            "_double": "CAST({0} AS DOUBLE PRECISION)",
            "_exact": "COLLATE({0}, 'case_sensitive')",
            "_trim": "BTRIM({0}, ' ')",
            "_ln": "LN(CAST({0} AS DOUBLE PRECISION))",  # of a decimal, only on the leader node
            "_prefix": "SUBSTRING({0}, 1, {1})",
            "_substring": "SUBSTRING({0}, {1}, {2})",
            "_instant": "(CAST({0} AS TIMESTAMPTZ) AT TIME ZONE 'UTC')",
            "_if_instant": "CASE WHEN CAST({0} AS VARCHAR) ~ ':.*[-+]' THEN {1} ELSE {2} END",
            "_clock": "(CAST({0} AS TIMESTAMPTZ) AT TIME ZONE {1})",
            "_weekday": "((EXTRACT(DOW FROM {0}) + 6) % 7 + 1)",
            "_matches": "({0} ~ {1})",
            "_hash32": "STRTOL(SUBSTRING(MD5({0}), 25, 8), 16)",
            "_epoch_micros": "DATEDIFF(microsecond, TIMESTAMP '1970-01-01', "
            "CAST({0} AS TIMESTAMP))",
            "_split_rows": "(SELECT lists.*, CAST(p AS VARCHAR(65535)) AS piece FROM (SELECT *, "
            "SPLIT_TO_ARRAY({1}, {2}) AS parts FROM {0}) AS lists, lists.parts AS p) AS pieces",
            "_numbered_rows": "(SELECT lists.*, CAST(i + 1 AS INTEGER) AS piece FROM (SELECT *, "
            "SPLIT_TO_ARRAY('0' || REPEAT(',0', {1} - 1), ',') AS parts FROM {0}) AS lists, "
            "lists.parts AS p AT i) AS pieces",
            "_star_except": None,
        },
        rows=literals.as_selects,
        types_by_first_row=True,
        decimal_digits=37,
        replaces="in_transaction",
        holds_nul=False,
        most_literal_rows=1_000,
        most_columns=1_600,
        most_query_bytes=16_000_000,
    ),
]

DIALECTS = {dialect.name: dialect for dialect in _ALL}
DUCKDB = DIALECTS["duckdb"]


def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        raise SqlcatError(
            f"sqlcat writes no SQL for the dialect {quoted(name)}. {nearest(name, DIALECTS)}"
        )
    return DIALECTS[name]
