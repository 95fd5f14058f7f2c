"""Features of one column, whose SQL need run only on that column's distinct values."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import pyarrow as pa

from sqlcat import limits
from sqlcat.fit.arrays import to_arrow
from sqlcat.fit.memory.rows import MemoryRows
from sqlcat.io.sources import Source
from sqlcat.plan import Learned, Plan
from sqlcat.sql.reader import Reader

_ROWS_A_VALUE = 4  # with fewer, hashing the column costs more than it saves


def distinct_sources(
    learned: Learned, source: Source, features: Collection[str], training: bool
) -> Iterator[tuple[set[str], Source, pa.Array]]:
    """Some of the features, a source of the values that they read, and each row's place in it."""
    if (source.relation.rows or 0) < limits.SMALL_ROWS:
        return  # planning a query for each column would take longer
    rows, by_column = MemoryRows(Reader(learned, source.relation), source), dict[str, set[str]]()
    for feature in features:
        if name := _only_column(learned.plan.only({feature}), source, training):
            by_column.setdefault(name, set()).add(feature)
    for name, coded in rows.stored(set(by_column)).items():
        if len(coded) * _ROWS_A_VALUE <= rows.size:
            relation, used = rows.distinct(name)
            distinct = replace(source, relation=relation, frame=None)
            yield by_column[name], distinct, to_arrow(used.codes)


def _only_column(plan: Plan, source: Source, training: bool) -> str | None:
    """The column on which alone a row's values depend, if there is one."""
    if training and (plan.differs_in_training or plan.needs_history):
        return None
    read = ((name, x.role) for x in plan.scoring_inputs for name in x.reads(plan.spec.dialect))
    names = {source.relation.resolve(name, role) for name, role in read}
    return names.pop() if len(names) == 1 else None
