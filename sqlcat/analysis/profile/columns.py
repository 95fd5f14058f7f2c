"""Each column's profile: what to group it by, and what the groups say."""

import math
from dataclasses import replace

from sqlcat import progress
from sqlcat.analysis import queries
from sqlcat.analysis.profile import kinds
from sqlcat.analysis.profile.measures import UNGROUPED, Measures, measure
from sqlcat.analysis.profile.strength import Outcome
from sqlcat.analysis.profile.tallies import EXAMPLES, Grouping, Tally, tally
from sqlcat.analysis.summary import Bin, ColumnProfile, LabelCount, Numbers, Overlap, Spread
from sqlcat.errors import SqlcatError
from sqlcat.io.sources import Source
from sqlcat.plan import ColumnType
from sqlcat.sql import Label, Relation, sql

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


def _bin_of(relation: Relation, name: str, numbers: Numbers) -> Label:
    start, width, count = _edges(numbers)
    template = """CASE WHEN :x < :start THEN 0 WHEN :x >= :end THEN :last
                  ELSE _integer(FLOOR((:x - :start) / :width)) END"""
    number, end = queries.number_of(relation, name), start + width * (count - 1)
    index = sql(template, x=number, start=start, width=width, end=end, last=count - 1)
    return Label(index, "integer")


def _has_labels(column: Measures) -> bool:
    whole = not column.present or (column.numbers and column.numbers.whole)
    return bool(whole) if column.type == "float" else column.type not in ("timestamp", "nested")


def _by_label(
    name: str, like: ColumnType, source: Source, against: Source | None, top: int
) -> Grouping:
    there = queries.label_of(against.relation, name, like) if against else None
    return Grouping(queries.label_of(source.relation, name, like), there, top + 1)


def _by_bin(name: str, numbers: Numbers, source: Source, against: Source | None) -> Grouping:
    there = _bin_of(against.relation, name, numbers) if against else None
    return Grouping(_bin_of(source.relation, name, numbers), there, _BINS + 2)


def describe_columns(
    source: Source, names: list[str], outcome: Outcome | None, against: Source | None, top: int
) -> tuple[list[ColumnProfile], int, int]:
    """The columns, and the number of rows in the source and in the other table."""
    types = queries.types_of(source)
    progress.report("Measuring columns", source.engine.progress)
    rows, measures = measure(source, [n for n in names if types[n] in UNGROUPED], distinct=True)
    if not rows:
        raise SqlcatError(f"{source.relation.name} has no rows to profile.")
    other_rows, others = 0, dict[str, Measures]()
    if against:
        spelled = {name: own for name in names if (own := against.relation.names.find(name))}
        other_rows, found = measure(against, list(spelled.values()), distinct=False)
        if not other_rows:
            raise SqlcatError(f"{against.relation.name} has no rows to compare with.")
        others = {name: found[own] for name, own in spelled.items()}
    groupings: dict[tuple[str, str], Grouping] = {}
    for name in names:
        ours, theirs = measures.get(name), others.get(name)
        if labelled := ours is None or kinds.may_be_labels(name, ours):
            other = against if theirs and _has_labels(theirs) else None
            groupings[name, "labels"] = _by_label(name, types[name], source, other, top)
        few = labelled and (ours is None or (ours.distinct or 0) <= kinds.FEW)
        if ours and ours.numbers and ours.numbers.low < ours.numbers.high and not few:
            other = against if theirs and theirs.type in queries.NUMBERS else None
            groupings[name, "bins"] = _by_bin(name, ours.numbers, source, other)
    progress.report("Counting labels", source.engine.progress)
    counted = tally(source, rows, list(groupings.values()), outcome, against)
    tallies, columns = dict(zip(groupings, counted, strict=True)), []
    for name in names:
        labels, bins = tallies.get((name, "labels")), tallies.get((name, "bins"))
        if labels and name not in measures:
            nulls = labels.count("nulls")
            measures[name] = Measures(
                types[name], rows - nulls, labels.count("labels") - (nulls > 0)
            )
        ours, theirs = measures[name], others.get(name)
        nulls = rows - ours.present
        kind = kinds.kind_of(name, ours, rows, labels)
        varied_text = ours.type == "text" and kind != "constant"
        if varied_text and labels and kinds.holds_iso_times(source, name, labels):
            kind = "time"
        described = ColumnProfile(
            name,
            ours.type,
            kind,
            None if ours.distinct is None else int(ours.distinct) + (nulls > 0),
            nulls,
            nulls / rows,
            unique=ours.distinct == rows,
            numbers=ours.numbers,
            infinite=ours.infinite,
            period=kinds.is_year(name, ours.numbers),
            against_null_share=(other_rows - theirs.present) / other_rows if theirs else None,
        )
        if labels:
            described = _with_labels(described, labels, outcome, rows, top)
        if bins and not described.categorical:
            described = _with_bins(described, bins, outcome)
        columns.append(described)
    return columns, rows, other_rows


def _counts(
    found: Tally, row: queries.Row, outcome: Outcome | None
) -> tuple[int, int | None, Spread | None]:
    there = int(row["n_there"]) if found.grouping.there else None
    return int(row["n"]), there, outcome.spread(row) if outcome else None


def _strength(found: Tally, outcome: Outcome | None) -> float | None:
    baseline = found.total("baseline")
    if not baseline or (outcome and outcome.summary.spread.std == 0):
        return None
    return max(0.0, 1 - found.total("error") / baseline)


def _overlap(found: Tally) -> Overlap:
    def examples(measure: str) -> tuple[str | int | None, ...]:
        return tuple(found.label(row) for row in found.shown if row[measure])[:EXAMPLES]

    return Overlap(
        found.count("only_here"),
        found.count("only_there"),
        found.count("unseen_rows"),
        found.total("unseen_rows") / found.total("n_there"),
        examples("only_here"),
        examples("only_there"),
    )


def _with_labels(
    column: ColumnProfile, found: Tally, outcome: Outcome | None, rows: int, top: int
) -> ColumnProfile:
    alike: dict[str, list[str]] = {}
    for row in found.shown:
        if row["near"]:
            alike.setdefault(row["plain"], []).append(row["label"])
    largest = [row for row in found.shown[:top] if row["n"]]
    return replace(
        column,
        top=tuple(LabelCount(found.label(row), *_counts(found, row, outcome)) for row in largest),
        singleton_share=found.total("singletons") / rows,
        rare_share=found.total("rare_rows") / rows,
        near_duplicates=tuple(tuple(group) for group in alike.values() if len(group) > 1),
        near_duplicate_labels=found.count("near"),
        strength=_strength(found, outcome),
        overlap=_overlap(found) if found.grouping.there else None,
    )


def _with_bins(column: ColumnProfile, found: Tally, outcome: Outcome | None) -> ColumnProfile:
    assert column.numbers is not None
    start, width, count = _edges(column.numbers)
    inner = (start + width * i for i in range(1, count))
    edges = [column.numbers.low, *inner, column.numbers.high]
    counts = {row["label"]: _counts(found, row, outcome) for row in found.shown}
    empty = (0, 0 if found.grouping.there else None, None)
    bins = [Bin(edges[i], edges[i + 1], *counts.get(str(i), empty)) for i in range(count)]
    bins += [Bin(None, None, *counts[None])] if None in counts else []
    strengths = [s for s in (column.strength, _strength(found, outcome)) if s is not None]
    return replace(column, bins=tuple(bins), strength=max(strengths, default=None))
