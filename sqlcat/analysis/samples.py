"""A sample of a source's rows, taken in the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlcat.analysis.learning import key_hash
from sqlcat.engines.duck import DuckDB
from sqlcat.io.sources import Source
from sqlcat.plan import Namer
from sqlcat.sql import (
    PRIME,
    SOURCE,
    Ctes,
    Node,
    Relation,
    fold,
    named,
    over,
    residue,
    select,
    sql,
    subquery,
    table,
)

# A prime, so that being in the sample says nothing of a row's fold.
_BUCKETS = 1_000_003


def over_rows(
    relation: Relation,
    columns: Mapping[str, Node] | Sequence[Node],
    where: Node | None = None,
    order: Sequence[Node] = (),
) -> Node:
    """Select from a relation, under the alias that its columns expect."""
    ctes = Ctes(relation.mentions)
    rows = table(relation.imported(ctes), SOURCE)
    return ctes.finish(select(columns, rows, where=where, order=order))


def _numbered(source: Source) -> Source:
    """The source with row positions. A table has none, so its rows are sorted by their values."""
    relation = source.relation
    if relation.position or not relation.columns:
        return source
    sortable = [name for name, kind in relation.columns.items() if kind not in ("nested", "other")]
    position = Namer(relation.columns)("row_position")
    number = over(exp.RowNumber(), [], [relation.stored(name) for name in sortable])
    rows = over_rows(relation, [exp.Star(), *named({position: number})])
    return replace(
        source, relation=replace(relation, table=subquery(rows, "numbered"), position=position)
    )


def sampled(source: Source, key: tuple[str, ...], share: float) -> Source:
    """About `share` of the keys, the same each time. With no key, rows have positions."""
    source = source if key else _numbered(source)
    if share >= 1:
        return source
    bucket = fold(residue([key_hash(source, key)]), _BUCKETS)
    last = max(1, round(share * _BUCKETS))
    return only(source, sql(":bucket < :last", bucket=bucket, last=last))


def thinned(source: Source, rows: int, wanted: int) -> Source:
    """About `wanted` rows, with no need of a key. Only those of a file or frame are repeatable."""
    if rows <= wanted:
        return source
    if position := source.relation.row_position():
        # Steps of the golden ratio spread evenly over the rows, and follow no cycle of theirs.
        draw = sql("_integer(:i) * 1327217885 % :p", i=position, p=PRIME)
        return only(source, sql(":draw < :limit", draw=draw, limit=PRIME * wanted // rows))
    return only(source, sql(":draw < :share", draw=exp.Rand(), share=wanted / rows))


def only(source: Source, condition: Node) -> Source:
    """The rows that meet a condition."""
    rows = stored(source, over_rows(source.relation, [exp.Star()], condition))
    computed = isinstance(rows, exp.Subquery)
    some = replace(
        source.relation, table=rows, is_query=computed, rows=None, arrow=None, seekable=False
    )
    return replace(source, relation=some, frame=None)


def stored(source: Source, query: Node) -> Node:
    """A query's rows as a FROM item. DuckDB keeps them, so that they are computed once."""
    engine = source.engine
    if isinstance(engine, DuckDB):
        return table(engine.materialize(engine.text(query)))
    return subquery(query, "trial_rows")
