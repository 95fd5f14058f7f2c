"""Past-only values of rows in memory: running sums by code, with the formulas run over them.

A row sees a range of the rows in order of time, and so a range of its own category's.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from sqlcat.encoders.formula import Formula, RowSum, Scheme, SinceLatest, Term, Value
from sqlcat.encoders.spans import in_units
from sqlcat.engines.duck import DuckDB
from sqlcat.fit.arrays import Array, as_type, stable_order, to_arrow, to_numpy
from sqlcat.fit.memory.ranges import DecayingRanges, Parts, Ranges
from sqlcat.fit.memory.rows import MemoryRows
from sqlcat.fit.memory.sums import limbs_of
from sqlcat.fit.training_data import measure
from sqlcat.io.sources import Source
from sqlcat.plan import ARROW_TYPES, MappingKey, MappingPlan, Plan, value_column
from sqlcat.sql.exact_sums import Addend, addend_of
from sqlcat.sql.reader import Reader
from sqlcat.sql.summed import summands_sql, totals_of, values_sql


def can_run(plan: Plan, mapping: MappingPlan, value: Value) -> bool:
    """Whether a past-only value takes no more than sums over ranges of the rows."""
    leaves = _alone([value]).leaves
    terms = [leaf for leaf in leaves if isinstance(leaf, Term)]
    of_sums = all(isinstance(leaf, RowSum | Term) for leaf in leaves)
    linear = all(term.linear for term in terms if term.role == "total")
    key = mapping.key
    regrouped = key.split or key.number or key.missing != "category" or plan.filters_rows
    known = of_sums or value.formula == SinceLatest()
    return known and not (regrouped or (value.scheme.reach and not linear))


def _alone(values: Sequence[Value]) -> MappingPlan:
    return MappingPlan("", MappingKey(), tuple(values))


@dataclass(frozen=True)
class _Timeline:
    """The rows in the order in which they come to count, and in the order of their own times."""

    scheme: Scheme
    adding: Array
    asking: Array
    added_at: Array  # the times of `adding`, before any gap
    asked_at: Array

    @classmethod
    def of(cls, reader: Reader, rows: MemoryRows, scheme: Scheme) -> "_Timeline":
        def moments(known: bool) -> tuple[Array, Array]:
            column = rows.run(reader.checked_time(known))
            column = column if pa.types.is_floating(column.type) else as_type(column, "integer")
            order = stable_order(times := to_numpy(column))
            if column.null_count:
                order = order[to_numpy(column.is_valid().cast(pa.int8())).take(order) == 1]
            return order, times.take(order)

        asking, own = moments(known=False)
        adding, known = moments(True) if scheme.known and reader.plan.known_at else (asking, own)
        return cls(scheme, adding, asking, known, own)

    def seen(self) -> Ranges:
        """The rows of `adding` that each row of `asking` sees."""
        scheme, own = self.scheme, self.asked_at
        counts_from = _plus(self.added_at, scheme.gap)
        start = np.searchsorted(_plus(counts_from, scheme.reach), own) if scheme.reach else None
        in_step = self.adding is self.asking and not scheme.gap and (own[:-1] < own[1:]).all()
        return Ranges(
            len(self.adding), start, None if in_step else np.searchsorted(counts_from, own)
        )

    def weighed(self, ranges: Ranges, adds: Array | slice, asks: Array | slice) -> Ranges:
        """Ranges of the rows in another order, with the weights of any half-life."""
        if not (half_life := self.scheme.half_life):
            return ranges
        times = _plus(self.added_at[adds], self.scheme.gap), self.asked_at[asks]
        return DecayingRanges(ranges.size, ranges.start, ranges.end, *times, half_life)


def _plus(times: Array, span: float) -> Array:
    return times + (int(span) if span % 1 == 0 and span < 2**60 else span)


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

    def own_part(self, seen: Ranges, asks: "_ByCategory") -> Ranges:
        """Each asker's range of all the rows, as the range of these that is in its own category."""

        def among_own(places: Array) -> Array:
            return np.searchsorted(self.keys(self.places), asks.keys(places.take(asks.places)))

        start = np.repeat(self.first, asks.sizes) if seen.start is None else among_own(seen.start)
        return Ranges(seen.size, start, None if seen.end is None else among_own(seen.end))

    def keys(self, places: Array) -> Array:
        """Numbers that sort as the rows' categories do, and then as `places`."""
        return np.repeat(np.arange(len(self.sizes)) << 32, self.sizes) | places


def _placed(values: Array, places: Array) -> Array:
    placed = np.empty_like(values)
    placed[places] = values
    return placed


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
        self._day = in_units("1 day") if reader.time_kind() == "date" else 1
        self._addends: dict[Formula, Addend] = {
            statistic: addend_of(statistic, used, plan, measured.extents, measured.rows)
            for statistic in used.sums
        }
        limbs = {addend: limbs_of(addend, plan, rows) for addend in set(self._addends.values())}
        schemes = {value.scheme for value in values}
        self._timelines = {scheme: _Timeline.of(reader, rows, scheme) for scheme in schemes}
        self._seen = {scheme: line.seen() for scheme, line in self._timelines.items()}

        def in_time(scheme: Scheme, addend: Addend) -> tuple[Parts, Array]:
            line = self._timelines[scheme]
            parts = [x if x is None else x.take(line.adding) for x in limbs[addend]]
            seen = line.weighed(self._seen[scheme], slice(None), slice(None))
            return parts, _placed(seen.sums(addend.limbs, parts), line.asking)

        sums = ((value.scheme, x) for value in values for x in _alone([value]).sums)
        wanted = list({(scheme, self._addends[statistic]): 0 for scheme, statistic in sums})
        # Each addend's limbs in the order of time, and the total of it that each row sees.
        self._in_time = dict(zip(wanted, rows.each(lambda x: in_time(*x), wanted), strict=True))

    def values(self, codes: Array, value: Value) -> pa.Array | pa.ChunkedArray:
        """A value for each row, whose category is its code. It may run on any thread."""
        scheme, formulas = value.scheme, _alone([replace(value, name="past")])
        line, categories = self._timelines[scheme], int(codes.max()) + 1
        adds = _ByCategory.of(codes.take(line.adding), categories)
        same = line.asking is line.adding
        asks = adds if same else _ByCategory.of(codes.take(line.asking), categories)
        seen, rows = adds.own_part(self._seen[scheme], asks), line.asking.take(asks.places)
        if value.formula == SinceLatest():
            since, never = seen.since_last(line.added_at[adds.places], line.asked_at[asks.places])
            return to_arrow(_placed(since / self._day, rows), _placed(never, rows))
        sums = self._sums(scheme, formulas, adds, line.weighed(seen, adds.places, asks.places))
        columns = {name: _placed(own, rows) for name, own in sums.items()}
        totals = totals_of(formulas)
        for term, name in totals.items():
            if term.linear:
                columns[name] = self._in_time[scheme, self._addends[term.operands[0][1]]][1]
        if not all(term.linear for term in totals):
            columns |= self._other_totals(scheme, formulas, adds)
        found = _evaluate(values_sql(formulas), columns)[value_column("past")]
        return found.cast(ARROW_TYPES[value.type])

    def _sums(
        self, scheme: Scheme, formulas: MappingPlan, adds: _ByCategory, ranges: Ranges
    ) -> dict[str, Array]:
        """The sums that some formulas read, over ranges of the rows by category."""
        addends = {statistic.name: self._addends[statistic] for statistic in formulas.sums}
        sums = {}
        for addend in set(addends.values()):
            parts = [
                x if x is None else x.take(adds.places) for x in self._in_time[scheme, addend][0]
            ]
            sums[addend] = ranges.sums(addend.limbs, parts)
        return {name: sums[addend] for name, addend in addends.items()}

    def _other_totals(
        self, scheme: Scheme, formulas: MappingPlan, adds: _ByCategory
    ) -> dict[str, Array]:
        """The totals that are more than plain sums. Each row moves one through its own category."""
        size, opening = len(adds.places), adds.first[adds.sizes > 0]
        just_after = Ranges(size, np.repeat(adds.first, adds.sizes), np.arange(1, size + 1))
        summands = _evaluate(summands_sql(formulas), self._sums(scheme, formulas, adds, just_after))
        totals = {}
        for name in summands.column_names:
            now = to_numpy(summands[name].cast(pa.float64()))
            change = np.diff(now, prepend=0)
            change[opening] = now[opening]
            seen = self._seen[scheme].added(_placed(change, adds.places))
            totals[name] = _placed(seen, self._timelines[scheme].asking)
        return totals
