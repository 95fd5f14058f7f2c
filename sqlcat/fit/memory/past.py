"""Past-only values of rows in memory: running sums by code, with the formulas run over them.

A row sees a range of the rows in order of time, and so a range of its own category's. The running
sums are of whole limbs, so the difference between two of them is exact.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from sqlcat.encoders.formula import Formula, RowSum, Scheme, Term, Value
from sqlcat.engines.duck import DuckDB
from sqlcat.fit.arrays import Array, as_type, stable_order, to_arrow, to_numpy
from sqlcat.fit.memory.rows import MemoryRows
from sqlcat.fit.memory.sums import limbs_of
from sqlcat.fit.training_data import measure
from sqlcat.io.sources import Source
from sqlcat.plan import ARROW_TYPES, MappingKey, MappingPlan, Plan, value_column
from sqlcat.sql.exact_sums import Addend, addend_of
from sqlcat.sql.reader import Reader
from sqlcat.sql.summed import summands_sql, totals_of, values_sql

_Limbs: TypeAlias = list[Array | None]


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
    """The rows in the order in which they come to count, and in the order of their own times.

    Each row of `asking` sees the rows of `adding` from `start` up to `end`.
    """

    adding: Array
    asking: Array
    start: Array | None  # None for the first
    end: Array | None  # None for the row itself, where the two orders are one and have no ties


def _timeline(reader: Reader, rows: MemoryRows, scheme: Scheme) -> _Timeline:
    def moments(known: bool) -> tuple[Array, Array]:
        column = rows.run(reader.checked_time(known))
        column = column if pa.types.is_floating(column.type) else as_type(column, "integer")
        order = stable_order(times := to_numpy(column))
        if column.null_count:
            order = order[to_numpy(column.is_valid().cast(pa.int8())).take(order) == 1]
        return order, times.take(order)

    def plus(times: Array, span: float) -> Array:
        return times + (int(span) if span % 1 == 0 and span < 2**60 else span)

    asking, own = moments(known=False)
    adding, known = moments(known=True) if scheme.known and reader.plan.known_at else (asking, own)
    counts_from = plus(known, scheme.gap)
    start = np.searchsorted(plus(counts_from, scheme.window), own) if scheme.window else None
    in_step = adding is asking and not scheme.gap and (own[:-1] < own[1:]).all()
    return _Timeline(adding, asking, start, None if in_step else np.searchsorted(counts_from, own))


@dataclass(frozen=True)
class _ByCategory:
    """Some rows sorted by category, and within one as they came."""

    places: Array  # of each among the rows as they came
    sizes: Array  # of the categories

    @classmethod
    def of(cls, codes: Array, categories: int) -> "_ByCategory":
        return cls(stable_order(codes), np.bincount(codes, minlength=categories))

    @cached_property
    def first(self) -> Array:
        """Where each category starts."""
        return np.cumsum(self.sizes) - self.sizes

    def keys(self, places: Array) -> Array:
        """Numbers that sort as the rows' categories do, and then as `places`."""
        return np.repeat(np.arange(len(self.sizes)) << 32, self.sizes) | places


def _placed(values: Array, places: Array) -> Array:
    placed = np.empty_like(values)
    placed[places] = values
    return placed


def _running(values: Array) -> Array:
    sums = np.zeros(len(values) + 1)
    np.cumsum(values, out=sums[1:])
    return sums


def _up_to(running: Array, end: Array | None) -> Array:
    return running[:-1] if end is None else running.take(end)


def _between(
    addend: Addend, limbs: _Limbs, size: int, start: Array | None, end: Array | None
) -> Array:
    """An addend's sums over ranges of so many rows. The ends are as in `_Timeline`."""
    running = [np.arange(size + 1.0) if x is None else _running(x) for x in limbs]
    parts = [_up_to(x, end) if start is None else _up_to(x, end) - x.take(start) for x in running]
    return addend.limbs.joined(parts)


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
        self._addends: dict[Formula, Addend] = {
            statistic: addend_of(statistic, used, plan, measured.extents, measured.rows)
            for statistic in used.sums
        }
        limbs = {addend: limbs_of(addend, plan, rows) for addend in set(self._addends.values())}
        schemes = {value.scheme for value in values}
        self._timelines = {scheme: _timeline(reader, rows, scheme) for scheme in schemes}

        def in_time(scheme: Scheme, addend: Addend) -> tuple[_Limbs, Array]:
            line = self._timelines[scheme]
            own = [x if x is None else x.take(line.adding) for x in limbs[addend]]
            total = _between(addend, own, len(line.adding), line.start, line.end)
            return own, _placed(total, line.asking)

        sums = ((value.scheme, x) for value in values for x in _alone([value]).sums)
        wanted = list({(scheme, self._addends[statistic]): 0 for scheme, statistic in sums})
        # Each addend's limbs in the order of time, and the total of it that each row sees.
        self._in_time = dict(zip(wanted, rows.each(lambda x: in_time(*x), wanted), strict=True))

    def values(self, codes: Array, value: Value) -> pa.ChunkedArray:
        """A value for each row, whose category is its code. It may run on any thread."""
        line, formulas = self._timelines[value.scheme], _alone([replace(value, name="past")])
        categories = int(codes.max()) + 1
        adds = _ByCategory.of(codes.take(line.adding), categories)
        same = line.asking is line.adding
        asks = adds if same else _ByCategory.of(codes.take(line.asking), categories)

        def among_own(places: Array) -> Array:
            return np.searchsorted(adds.keys(adds.places), asks.keys(places.take(asks.places)))

        start = np.repeat(adds.first, asks.sizes) if line.start is None else among_own(line.start)
        end = None if line.end is None else among_own(line.end)
        rows = line.asking.take(asks.places)
        sums = self._by_category(value.scheme, formulas, adds, start, end)
        columns = {name: _placed(own, rows) for name, own in sums.items()}
        totals = totals_of(formulas)
        for term, name in totals.items():
            if term.linear:
                columns[name] = self._in_time[value.scheme, self._addends[term.operands[0][1]]][1]
        if not all(term.linear for term in totals):
            columns |= self._other_totals(value.scheme, formulas, adds)
        found = _evaluate(values_sql(formulas), columns)[value_column("past")]
        return found.cast(ARROW_TYPES[value.type])

    def _by_category(
        self,
        scheme: Scheme,
        formulas: MappingPlan,
        adds: _ByCategory,
        start: Array,
        end: Array | None,
    ) -> dict[str, Array]:
        """The sums that some formulas read, over ranges of the sorted rows."""
        sums = {}
        for statistic in formulas.sums:
            addend = self._addends[statistic]
            limbs = [
                x if x is None else x.take(adds.places) for x in self._in_time[scheme, addend][0]
            ]
            sums[statistic.name] = _between(addend, limbs, len(adds.places), start, end)
        return sums

    def _other_totals(
        self, scheme: Scheme, formulas: MappingPlan, adds: _ByCategory
    ) -> dict[str, Array]:
        """The totals that are more than plain sums. Each row moves one through its own category."""
        line, opening = self._timelines[scheme], adds.first[adds.sizes > 0]
        just_after = np.repeat(adds.first, adds.sizes), np.arange(1, len(adds.places) + 1)
        sums = self._by_category(scheme, formulas, adds, *just_after)
        summands, totals = _evaluate(summands_sql(formulas), sums), {}
        for name in summands.column_names:
            now = to_numpy(summands[name].cast(pa.float64()))
            change = np.diff(now, prepend=0)
            change[opening] = now[opening]
            running = _running(_placed(change, adds.places))
            totals[name] = _placed(_up_to(running, line.end), line.asking)
        return totals
