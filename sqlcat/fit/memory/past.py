"""Past-only values of rows in memory: running sums by code, with the formulas run over them.

A row sees a range of the rows in order of time, and so a range of its own category's. The running
sums are of whole limbs, so the difference between two of them is exact.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from sqlcat.encoders.formula import Formula, RowSum, Scheme, Term, Value
from sqlcat.engines.duck import DuckDB
from sqlcat.fit.arrays import Array, as_type, one_chunk, to_arrow, to_numpy
from sqlcat.fit.memory.rows import MemoryRows
from sqlcat.fit.memory.sums import limbs_of
from sqlcat.fit.training_data import measure
from sqlcat.io.sources import Source
from sqlcat.plan import ARROW_TYPES, MappingKey, MappingPlan, Plan, value_column
from sqlcat.sql.exact_sums import addend_of
from sqlcat.sql.reader import Reader
from sqlcat.sql.summed import summands_sql, totals_of, values_sql

_Range: TypeAlias = tuple[Array, Array]  # for each row, where the rows that it sees start and end


def can_run(plan: Plan, mapping: MappingPlan, value: Value) -> bool:
    """Whether a past-only value takes no more than plain running sums."""
    leaves, scheme = _alone([value]).leaves, value.scheme
    terms = [leaf for leaf in leaves if isinstance(leaf, Term)]
    of_sums = all(isinstance(leaf, RowSum | Term) for leaf in leaves)
    linear = all(term.linear for term in terms if term.role == "total")
    key = mapping.key
    regrouped = key.split or key.number or key.missing != "category" or plan.filters_rows
    return of_sums and not (regrouped or scheme.half_life or (scheme.window and not linear))


def _alone(values: Sequence[Value]) -> MappingPlan:
    return MappingPlan("", MappingKey(), tuple(values))


@dataclass(frozen=True)
class _Timeline:
    """The rows in the order in which they come to count, and in the order of their own times."""

    adding: Array
    asking: Array
    seen: _Range  # places in `adding`, for each row of `asking`


def _timeline(reader: Reader, rows: MemoryRows, scheme: Scheme) -> _Timeline:
    def moments(known: bool) -> tuple[Array, Array]:
        column = rows.run(reader.checked_time(known))
        column = column if pa.types.is_floating(column.type) else as_type(column, "integer")
        present, times = (
            np.flatnonzero(to_numpy(column.is_valid().cast(pa.int8()))),
            to_numpy(column),
        )
        order = present[np.argsort(times[present], kind="stable")]
        return order, times[order]

    def plus(times: Array, span: float) -> Array:
        return times + (int(span) if span % 1 == 0 and span < 2**60 else span)

    asking, own = moments(known=False)
    adding, known = moments(known=True) if scheme.known and reader.plan.known_at else (asking, own)
    counts_from = plus(known, scheme.gap)
    end = np.searchsorted(counts_from, own)
    start = np.searchsorted(plus(counts_from, scheme.window), own) if scheme.window else 0 * end
    return _Timeline(adding, asking, (start, end))


def _by_code(codes: Array, rows: Array) -> tuple[Array, Array]:
    """Sorted keys, of each row's code and then its place in `rows`, and those places."""
    keys = np.sort(codes.take(rows).astype(np.int64) << 32 | np.arange(len(rows)))
    return keys, keys & 0xFFFFFFFF


def _placed(values: Array, places: Array) -> Array:
    placed = np.empty_like(values)
    placed[places] = values
    return placed


def _running(values: Array) -> Array:
    sums = np.zeros(len(values) + 1)
    np.cumsum(values, out=sums[1:])
    return sums


def _evaluate(query: str, columns: Mapping[str, Array]) -> pa.Table:
    with ExitStack() as cleanup:
        duck = DuckDB.single_threaded(cleanup)
        duck.connection.register("sums", pa.table({n: to_arrow(x) for n, x in columns.items()}))
        return duck.fetch(query)


class RunningSums:
    """Gives each row of a source some values as of its own time, with the source as the history."""

    def __init__(
        self, reader: Reader, source: Source, rows: MemoryRows, values: Sequence[Value]
    ) -> None:
        plan, measured, used = reader.plan, measure(reader, source), _alone(values)
        self._addends = {
            statistic: addend_of(statistic, used, plan, measured.extents, measured.rows)
            for statistic in used.sums
        }
        self._limbs = {x: limbs_of(x, plan, rows) for x in set(self._addends.values())}
        schemes = {value.scheme for value in values}
        self._timelines = {scheme: _timeline(reader, rows, scheme) for scheme in schemes}
        self._totals: dict[tuple[Scheme, Formula], Array] = {
            (scheme, statistic): _placed(
                self._sums(statistic, line.adding, line.seen)[0], line.asking
            )
            for scheme, line in self._timelines.items()
            for statistic in _alone([value for value in values if value.scheme == scheme]).sums
        }

    def _sums(self, statistic: RowSum, rows: Array, *ranges: _Range) -> list[Array]:
        """A statistic over ranges of some rows."""
        addend = self._addends[statistic]
        running = [x if x is None else _running(x.take(rows)) for x in self._limbs[addend]]
        return [
            addend.limbs.joined(
                [end - start if x is None else x.take(end) - x.take(start) for x in running]
            )
            for start, end in ranges
        ]

    def values(self, codes: Array, value: Value) -> pa.Array:
        """A value for each row, whose category is its code. It may run on any thread."""
        line, formulas = self._timelines[value.scheme], _alone([replace(value, name="past")])
        added, adds = _by_code(codes, line.adding)
        asked, asks = (added, adds) if line.asking is line.adding else _by_code(codes, line.asking)
        sizes = np.bincount(added >> 32, minlength=codes.max() + 1)
        first = np.cumsum(sizes) - sizes  # where each category starts in `added`

        def among_own(places: Array) -> Array:
            return np.searchsorted(added, asked - asks + places.take(asks))

        start = among_own(line.seen[0]) if value.scheme.window else first.take(asked >> 32)
        ranges, totals = [(start, among_own(line.seen[1]))], totals_of(formulas)
        others = [name for term, name in totals.items() if not term.linear]
        if others:  # a category's sums just after each of its rows
            ranges.append((first.take(added >> 32), np.arange(1, len(adds) + 1)))
        in_order = line.adding.take(adds)
        sums = {x.name: self._sums(x, in_order, *ranges) for x in formulas.sums}
        rows = in_order if asks is adds else line.asking.take(asks)
        columns = {name: _placed(own[0], rows) for name, own in sums.items()}
        for term, name in totals.items():
            if term.linear:
                columns[name] = self._totals[value.scheme, term.operands[0][1]]
        if others:
            parts = _evaluate(summands_sql(formulas), {name: own[1] for name, own in sums.items()})
            opening, upto = first[sizes > 0], _placed(line.seen[1], line.asking)
            for name in others:  # how far each row moves the total, through its own category
                now = to_numpy(parts[name].cast(pa.float64()))
                change = np.diff(now, prepend=0)
                change[opening] = now[opening]
                columns[name] = _running(_placed(change, adds)).take(upto)
        found = _evaluate(values_sql(formulas), columns)[value_column("past")]
        return one_chunk(found.cast(ARROW_TYPES[value.type]))
