"""Each column's profile: what to group it by, and what the groups say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlcat import progress
from sqlcat.analysis import kinds, scans
from sqlcat.analysis.measures import UNGROUPED, Measures, measure
from sqlcat.analysis.outcome import Outcome
from sqlcat.analysis.scans import Row
from sqlcat.analysis.summary import Bin, ColumnProfile, LabelCount, Numbers, Overlap, Spread
from sqlcat.analysis.tallies import EXAMPLES, Grouping, Tally, tally
from sqlcat.errors import SqlcatError
from sqlcat.io.sources import Source
from sqlcat.sql.labels import Label
from sqlcat.sql.relation import ColumnType
from sqlcat.sql.trees import Node, sql

_BINS = 20
_REACH = 3  # standard deviations; the end bins take what lies beyond


def _edges(numbers: Numbers) -> tuple[float, float, int]:
    """Where a histogram starts, the round width of its bins, and their number."""
    low = max(numbers.low, numbers.mean - _REACH * numbers.std)
    high = min(numbers.high, numbers.mean + _REACH * numbers.std)
    least = max((high - low) / _BINS, 1.0 if numbers.whole else 1e-290)
    unit = 10.0 ** math.floor(math.log10(least))
    width = next(unit * step for step in (1, 2, 5, 10, 20) if unit * step >= least)
    start = math.floor(low / width) * width
    return start, width, int(min((high - start) // width, _BINS)) + 1


def _bin_of(number: Node, numbers: Numbers) -> Label:
    start, width, count = _edges(numbers)
    template = """CASE WHEN :x < :start THEN 0 WHEN :x >= :end THEN :last
                  ELSE _integer(FLOOR((:x - :start) / :width)) END"""
    end = start + width * (count - 1)
    index = sql(template, x=number, start=start, width=width, end=end, last=count - 1)
    return Label(index, "integer")


@dataclass(frozen=True)
class _Other:
    """The table to compare with."""

    source: Source
    rows: int
    names: dict[str, str]  # its spelling of each column that it shares
    measures: dict[str, Measures]

    @classmethod
    def of(cls, source: Source, wanted: Sequence[str]) -> "_Other":
        names = {name: found for name in wanted if (found := source.relation.names.find(name))}
        rows, found_measures = measure(source, list(names.values()), distinct=False)
        if not rows:
            raise SqlcatError(f"{source.relation.name} has no rows to compare with.")
        return cls(source, rows, names, {name: found_measures[c] for name, c in names.items()})

    def label(self, name: str, like: ColumnType) -> Label | None:
        theirs = self.measures.get(name)
        if theirs is None or theirs.type in ("timestamp", "nested"):
            return None
        whole = theirs.numbers and theirs.numbers.whole
        if theirs.type == "float" and theirs.present and not whole:
            return None
        return scans.label_of(self.source.relation, self.names[name], like)

    def bin(self, name: str, numbers: Numbers) -> Label | None:
        if name not in self.measures or self.measures[name].type not in scans.NUMBERS:
            return None
        return _bin_of(scans.number_of(self.source.relation, self.names[name]), numbers)


def describe_columns(
    source: Source, names: list[str], outcome: Outcome | None, against: Source | None, top: int
) -> tuple[list[ColumnProfile], int, int]:
    """The columns, and the number of rows in the source and in the other table."""
    relation, types = source.relation, scans.types_of(source)
    progress.report("Measuring columns", source.engine.progress)
    rows, measures = measure(source, [n for n in names if types[n] in UNGROUPED], distinct=True)
    if not rows:
        raise SqlcatError(f"{relation.name} has no rows to profile.")
    other = _Other.of(against, names) if against else None
    groupings: dict[tuple[str, str], Grouping] = {}
    for name in names:
        own = measures.get(name)
        labelled = own is None or kinds.may_be_labels(name, own)
        if labelled:
            here = scans.label_of(relation, name, types[name])
            there = other.label(name, types[name]) if other else None
            groupings[name, "labels"] = Grouping(here, there, top + 1)
        few = labelled and (own is None or (own.distinct or 0) <= kinds.FEW)
        if own and own.numbers and own.numbers.low < own.numbers.high and not few:
            here = _bin_of(scans.number_of(relation, name), own.numbers)
            there = other.bin(name, own.numbers) if other else None
            groupings[name, "bins"] = Grouping(here, there, _BINS + 2)
    progress.report("Counting labels", source.engine.progress)
    counted = tally(source, rows, list(groupings.values()), outcome, against)
    groups = {
        key: _Groups(found, grouping, outcome)
        for (key, grouping), found in zip(groupings.items(), counted, strict=True)
    }
    columns = []
    for name in names:
        labels, bins = groups.get((name, "labels")), groups.get((name, "bins"))
        own = measures.get(name) or Measures(
            types[name], rows - groups[name, "labels"].tally.count("nulls"), None, None
        )
        described = _described(name, own, rows, labels.tally if labels else None)
        if labels:
            described = labels.as_labels(described, rows, top)
        if bins and not described.categorical:
            described = bins.as_bins(described)
        if other and name in other.measures:
            nulls = other.rows - other.measures[name].present
            described = replace(described, against_null_share=nulls / other.rows)
        columns.append(described)
    return columns, rows, other.rows if other else 0


def _described(name: str, own: Measures, rows: int, labels: Tally | None) -> ColumnProfile:
    distinct, nulls = kinds.distinct_values(own, rows, labels), rows - own.present
    return ColumnProfile(
        name,
        own.type,
        kinds.kind_of(name, own, rows, labels),
        None if distinct is None else int(distinct) + (nulls > 0),
        nulls,
        nulls / rows,
        unique=distinct == rows,
        numbers=own.numbers,
    )


@dataclass(frozen=True)
class _Groups:
    tally: Tally
    grouping: Grouping
    outcome: Outcome | None

    def _label(self, row: Row) -> str | int | None:
        label: str | None = row["label"]
        whole = self.grouping.here.type == "integer" and row["n"]
        return int(label) if label is not None and whole else label

    def _counts(self, row: Row) -> tuple[int, int | None, Spread | None]:
        there = int(row["n_there"]) if self.grouping.there else None
        targets = self.outcome.setting.targets if self.outcome else []
        if not targets or not (n := row[targets[0].n.name]):
            return int(row["n"]), there, None
        std = math.sqrt(row["scatter"] / n) if len(targets) == 1 else None
        means = tuple(row[y.sum.name] / n for y in targets)
        return int(row["n"]), there, Spread(int(n), means, std)

    def _strength(self) -> float | None:
        baseline = self.tally.total("baseline")
        if not baseline or (self.outcome and self.outcome.summary.spread.std == 0):
            return None
        return max(0.0, 1 - self.tally.total("error") / baseline)

    def _overlap(self) -> Overlap:
        found = self.tally

        def examples(measure: str) -> tuple[str | int | None, ...]:
            return tuple(self._label(row) for row in found.shown if row[measure])[:EXAMPLES]

        return Overlap(
            found.count("only_here"),
            found.count("only_there"),
            found.count("unseen_rows"),
            found.total("unseen_rows") / found.total("n_there"),
            examples("only_here"),
            examples("only_there"),
        )

    def as_labels(self, column: ColumnProfile, rows: int, top: int) -> ColumnProfile:
        found = self.tally
        alike: dict[str, list[str]] = {}
        for row in found.shown:
            if row["near"]:
                alike.setdefault(row["plain"], []).append(row["label"])
        largest = [row for row in found.shown[:top] if row["n"]]
        return replace(
            column,
            top=tuple(LabelCount(self._label(row), *self._counts(row)) for row in largest),
            singleton_share=found.total("singletons") / rows,
            rare_share=found.total("rare_rows") / rows,
            near_duplicates=tuple(tuple(group) for group in alike.values() if len(group) > 1),
            near_duplicate_labels=found.count("near"),
            strength=self._strength(),
            overlap=self._overlap() if self.grouping.there else None,
        )

    def as_bins(self, column: ColumnProfile) -> ColumnProfile:
        assert column.numbers is not None
        start, width, count = _edges(column.numbers)
        inner = (start + width * i for i in range(1, count))
        edges = [column.numbers.low, *inner, column.numbers.high]
        counts = {row["label"]: self._counts(row) for row in self.tally.shown}
        empty = (0, 0 if self.grouping.there else None, None)
        bins = [Bin(edges[i], edges[i + 1], *counts.get(str(i), empty)) for i in range(count)]
        bins += [Bin(None, None, *counts[None])] if None in counts else []
        strengths = [s for s in (column.strength, self._strength()) if s is not None]
        return replace(column, bins=tuple(bins), strength=max(strengths, default=None))
