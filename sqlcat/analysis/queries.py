"""What the queries of analysis share: a source's cells, and totals over them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from sqlcat.errors import quoted
from sqlcat.io.sources import Source
from sqlcat.plan import ColumnType
from sqlcat.sql import (
    SOURCE,
    Ctes,
    Label,
    Node,
    Relation,
    case,
    cast,
    column,
    literal,
    passed,
    read_label,
    select,
    sql,
    subquery,
    table,
    union_all,
)

T = TypeVar("T")
Row = dict[str, Any]

NUMBERS: tuple[ColumnType, ...] = ("integer", "float")


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def types_of(source: Source) -> Mapping[str, ColumnType]:
    assert source.relation.columns is not None
    return source.relation.columns


def label_of(relation: Relation, name: str, like: ColumnType) -> Label:
    """A column's label, read so that it meets those of a column of type `like`."""
    return read_label(relation.read(name), like, (), f"column {quoted(name)}", relation.collated)


def number_of(relation: Relation, name: str) -> Node:
    """A column as a double, with NULL for NaN and for what is too large to square."""
    cell = relation.read(name)
    x = cast(cell.node, "double")
    return x if cell.type == "integer" else finite(x)


def finite(x: Node) -> Node:
    return sql("CASE WHEN ABS(:x) < 1e100 THEN :x END", x=x)


def reading(ctes: Ctes, relation: Relation, columns: Mapping[str, Node]) -> str:
    """Add a CTE of these expressions over the relation, which each reader scans for itself."""
    imported = relation.imported(ctes)
    rows = ctes.add("cells", select(columns, table(imported, SOURCE)))
    if not relation.is_query:
        ctes.inline(imported)
        ctes.inline(rows)
    return rows


def fetch(source: Source, ctes: Ctes, query: Node) -> list[Row]:
    """A query's rows, under the names that it selects, which some engines give in another case."""
    names = [selected.alias_or_name for selected in query.expressions]
    columns = (values.to_pylist() for values in source.engine.run(ctes.finish(query)).columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def totals(source: Source, cells: Mapping[str, Node], measures: Mapping[str, Node]) -> Row:
    """Aggregates over some expressions, in one scan."""
    ctes = Ctes(source.relation.mentions)
    rows = reading(ctes, source.relation, cells or {"one": literal(1)})
    return fetch(source, ctes, select(measures, rows))[0]


def sums_by_category(rows: str, labels: Sequence[str], sums: Mapping[str, Node]) -> Node:
    """A query with one row for each combination of a CTE's `labels`."""
    return select({**passed(labels), **sums}, rows, group=[column(name) for name in labels])


def indexes(name: str, count: int) -> Node:
    """A FROM item whose one column counts from 0."""
    return subquery(union_all([select({name: literal(i)}) for i in range(count)]), f"{name}_list")


def chosen(index: str, nodes: Sequence[Node]) -> Node:
    """The node that the index column points to."""
    choice = case((literal(i), node) for i, node in enumerate(nodes))
    choice.set("this", column(index))
    return choice
