"""What the profile's queries share: a source's cells, and many columns as one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from sqlcat.errors import quoted
from sqlcat.io.sources import Source
from sqlcat.sql.labels import Label, read_label, without_nan
from sqlcat.sql.query import Ctes, select, subquery, table, union_all
from sqlcat.sql.relation import SOURCE, ColumnType, Relation
from sqlcat.sql.trees import Node, case, cast, column, literal, sql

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
    if cell.type == "integer":
        return x
    return sql("CASE WHEN ABS(:x) < 1e100 THEN :x END", x=x)


def value_of(relation: Relation, name: str) -> Node:
    cell = relation.read(name)
    return without_nan(cast(cell.node, "double")) if cell.type == "float" else cell.node


def reading(ctes: Ctes, relation: Relation, columns: Mapping[str, Node]) -> str:
    """Add a CTE of these expressions over the relation, which each reader scans for itself."""
    imported = relation.imported(ctes)
    rows = ctes.add("cells", select(columns, table(imported, SOURCE)))
    if not relation.is_query:
        ctes.inline(imported)
        ctes.inline(rows)
    return rows


def fetch(source: Source, query: Node, names: Sequence[str]) -> list[Row]:
    """A query's rows. Engines differ in the case of names, so the caller gives them."""
    columns = (values.to_pylist() for values in source.engine.run(query).columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def totals(source: Source, cells: Mapping[str, Node], measures: Mapping[str, Node]) -> Row:
    """Aggregates over some expressions, in one scan."""
    ctes = Ctes(source.relation.mentions)
    rows = reading(ctes, source.relation, cells or {"one": literal(1)})
    return fetch(source, ctes.finish(select(measures, rows)), list(measures))[0]


def indexes(name: str, count: int) -> Node:
    """A FROM item whose one column counts from 0."""
    return subquery(union_all([select({name: literal(i)}) for i in range(count)]), f"{name}_list")


def chosen(index: str, nodes: Sequence[Node]) -> Node:
    """The node that the index column points to."""
    choice = case((literal(i), node) for i, node in enumerate(nodes))
    choice.set("this", column(index))
    return choice
