"""The SQL that users write: `sql` and `where` expressions, table names and queries."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from sqlcat.errors import SqlcatError, quoted
from sqlcat.spec.expressions import parse_expression, parse_statements
from sqlcat.sql.translate import type_of
from sqlcat.sql.trees import Node, primitive, rebuild, sql

# What gives another result for the same instant in another time zone.
_READS_CLOCK = (
    *(exp.Year, exp.Quarter, exp.Month, exp.Week, exp.WeekOfYear, exp.Day, exp.DayOfMonth),
    *(exp.DayOfYear, exp.DayOfWeek, exp.DayOfWeekIso, exp.Hour, exp.Minute, exp.Dayname),
    *(exp.Monthname, exp.TimeToStr, exp.ToChar, exp.Date, exp.LastDay, exp.DateDiff),
    *(exp.DateTrunc, exp.TimestampTrunc),
)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
_PART_FUNCTIONS = ("date_part", "datepart", "isoyear", "weekday", "yearweek")
# What passes a timestamp on to it.
_KEEPS_CLOCK = (
    *(exp.Paren, exp.Coalesce, exp.DateTrunc, exp.TimestampTrunc),
    *(exp.TsOrDsToDate, exp.TsOrDsToTimestamp, exp.TimeStrToTime),
)
_MOST_CLOCKS = 6  # each doubles the SQL of the function that reads it


def bind_expression(
    text: str,
    dialect: str,
    read: Callable[[str], tuple[Node, str]],
    zone: Callable[[str], str | None] = lambda name: None,
) -> Node:
    """The expression, with `read` giving each of its columns and that column's type.

    NaN is read as NULL. The date parts of a zoned column are read by `on_clock`, in its `zone`.
    """

    def bound(tree: Node, settled: Mapping[str, Node]) -> Node:
        def bind(node: Node) -> Node | None:
            if isinstance(node, exp.Column):
                first, *fields = node.parts
                value = settled.get(first.name) or _own(*read(first.name))
                for field in fields:
                    value = exp.Dot(this=value, expression=field.copy())
                return value
            for column in _clock_columns(node) if _reads_clock(node) else ():
                if column.name not in settled and _may_be_zoned(column, read(column.name)[1], node):
                    return in_zone(node, column.name, settled)
            return None

        return rebuild(tree, bind)

    def in_zone(tree: Node, name: str, settled: Mapping[str, Node]) -> Node:
        x, kind = read(name)
        if len(settled) == _MOST_CLOCKS:
            raise SqlcatError(f"{quoted(text)} reads too many timestamps in one function.")

        def reading(time: Node) -> Node:
            return _foreign(bound(tree, {**settled, name: _own(time, kind)}), dialect, text)

        return _own(on_clock(x, zone(name), reading), type_of(tree))

    return _foreign(bound(parse_expression(text, dialect), {}), dialect, text)


def on_clock(x: Node, zone: str | None, reading: Callable[[Node], Node]) -> Node:
    """A `reading` of a timestamp in a zone, and never in the session's.

    One with no zone is on that clock already. No `ColumnType` says which it is, so the SQL asks
    the engine. With no `zone`, it is the column's own if its type names one, and otherwise UTC.
    """
    choice = "_if_instant" if zone else "_if_zoned"
    return primitive(choice, x, reading(clock(x, zone or "UTC")), reading(x))


def clock(instant: Node, zone: str) -> Node:
    """The time that a zone's clocks show, as a timestamp with no zone."""
    if zone[0] not in "+-":
        return sql("_clock(:x, :zone)", x=instant, zone=zone)
    # DuckDB knows no zone such as `+05:30`, and PostgreSQL reads its sign the other way.
    minutes = 60 * int(zone[:3]) + int(zone[0] + (zone[3:].lstrip(":") or "0"))
    shift = exp.Interval(this=exp.Literal.string(minutes), unit=exp.Var(this="MINUTE"))
    return sql("_clock(:x, 'UTC') + :shift", x=instant, shift=shift)


def _reads_clock(node: Node) -> bool:
    if isinstance(node, exp.Cast):
        return node.to.is_type("date", "time")
    if isinstance(node, _COMPARISONS):
        first, *others = sorted(map(_is_zoneless_time, node.iter_expressions()))
        return not first and all(others)
    if isinstance(node, exp.Anonymous):
        return node.name.lower() in _PART_FUNCTIONS and not _is_epoch(node.expressions[:1])
    if isinstance(node, exp.Extract):
        return not _is_epoch([node.this])
    return isinstance(node, _READS_CLOCK)


def _is_epoch(parts: list[Node]) -> bool:
    return any(part.name.lower().startswith("epoch") for part in parts)


def _is_zoneless_time(node: Node) -> bool:
    written = node.this if isinstance(node, exp.Cast) else node
    try:
        moment = datetime.fromisoformat(written.name)
    except ValueError:
        return False
    return written.is_string and written.name.startswith(f"{moment.date()}") and not moment.tzinfo


def _clock_columns(node: Node) -> Iterator[Node]:
    """The columns whose values reach the node with no change of type."""
    for operand in node.iter_expressions():
        shifted = isinstance(operand, exp.Add | exp.Sub) and type(operand.right) is exp.Interval
        recast = isinstance(operand, exp.Cast) and operand.to.is_type("timestamp", "timestampntz")
        if isinstance(operand, exp.Column) and not operand.table:
            yield operand
        elif shifted or recast or isinstance(operand, _KEEPS_CLOCK):
            yield from _clock_columns(operand)


def _may_be_zoned(column: Node, kind: str, reader: Node) -> bool:
    # Under a cast or a comparison, COALESCE may hold text, which no timestamp can join.
    takes_text = isinstance(reader, (exp.Cast, *_COMPARISONS))
    beside_text = takes_text and isinstance(column.parent, exp.Coalesce)
    return kind == "timestamp" or (kind == "unknown" and not beside_text)


def _own(node: Node, kind: str) -> Node:
    """Mark a part of a user's expression as written by sqlcat."""
    if kind == "float":
        node = sql("CASE WHEN NOT _is_nan(:x) THEN :x END", x=node)
    return exp.Anonymous(this="_own", tree=(node,), kind=kind)


def _foreign(tree: Node, dialect: str, text: str) -> Node:
    """Mark a tree as written by a user in a dialect, to be translated or refused."""
    return exp.Anonymous(this="_foreign", tree=(tree,), dialect=dialect, text=text)


def verbatim(text: str) -> Node:
    """SQL that is already in the right dialect."""
    return exp.Anonymous(this="_verbatim", text=text)


def is_query(source: str) -> bool:
    return bool(re.match(r"\s*(\(|--|/\*|(select|with|from|values|table)\s)", source, re.I))


def parse_table(name: str, dialect: str) -> exp.Table:
    """Parse a table's name, with its schema and catalog, as the dialect spells it."""
    try:
        table = exp.to_table(name, dialect=dialect)
    except (SqlglotError, RecursionError):
        table = None
    parts = table.parts if table else []
    if not table or table.alias or not all(isinstance(p, exp.Identifier) for p in parts):
        raise SqlcatError(f"{quoted(name)} is not a table's name. Quote a name that has spaces.")
    return table


def parse_source(source: str, dialect: str) -> tuple[Node, list[str]]:
    """Read a table's name or a query as a FROM item, with the table names that it mentions."""
    if not is_query(source):
        table = parse_table(source, dialect)
        return verbatim(table.sql(dialect=dialect, comments=False)), [table.name]
    statements = parse_statements(source, dialect)
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise SqlcatError(f"{quoted(source)} should be one SELECT.")
    # The user's own words run, not sqlglot's reading of them; the tokens only find their end.
    last = [token for token in sqlglot.tokenize(source, dialect) if token.text != ";"][-1]
    query = verbatim(source[: last.end + 1].strip())
    item = exp.Subquery(this=query, alias=exp.TableAlias(this=exp.to_identifier("query")))
    return item, [table.name for table in statements[0].find_all(exp.Table)]
