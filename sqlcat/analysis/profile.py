"""`profile`: what each column is like, how it bears on a target, and how another table differs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlcat import progress
from sqlcat.analysis import pairs, row_sample, scans
from sqlcat.analysis.columns import describe_columns
from sqlcat.analysis.outcome import Outcome, outcome_of, quantiles, read_target
from sqlcat.analysis.summary import ColumnProfile, Profile, Table
from sqlcat.errors import SqlcatError, quoted
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import Source, open_source, source_on
from sqlcat.spec.options import TargetColumn
from sqlcat.sql.trees import Node

LEAK = 0.9
MOST_TOP = 1_000
_SAMPLE = 20_000
_PAIRED_COLUMNS = 50
_PAIRED_CELLS = 2_000_000  # rows times pairs
_FEWEST_ROWS = 20  # below this, a perfect column may be luck


def profile(
    source: object,
    target: str | Mapping[str, Any] | None = None,
    *,
    against: object = None,
    db: object = None,
    dialect: str | None = None,
    read: ReadOptions | None = None,
    top: int = 10,
) -> Profile:
    """Describe every column of a source, with its `top` most frequent labels.

    `target` is written as in a spec. `against` is a second source, such as the rows to be scored.
    """
    with open_source(source, db, dialect, read) as opened:
        other = None
        if against is not None:
            other = source_on(opened.engine, against, read, db is None, scans.types_of(opened))
        return profile_source(opened, target, other, top=top)


def profile_source(
    source: Source,
    target: str | Mapping[str, Any] | TargetColumn | None = None,
    against: Source | None = None,
    *,
    top: int = 10,
    details: bool = True,
) -> Profile:
    """Profile a source that is open. Without `details` there are no pairs and no quantiles."""
    if not isinstance(top, int) or not 1 <= top <= MOST_TOP:
        raise SqlcatError(f"`top` should be a number from 1 to {MOST_TOP:,}, not {quoted(top)}.")
    outcome = None if target is None else outcome_of(source, read_target(source, target))
    names = [n for n in scans.types_of(source) if not outcome or n != outcome.summary.column]
    columns, rows, other_rows = describe_columns(source, names, outcome, against, top)
    found = Profile(
        Table(source.relation.name, rows),
        tuple(_with_target(source, columns, outcome) if outcome else columns),
        outcome.summary if outcome else None,
        Table(against.relation.name, other_rows) if against else None,
    )
    return _with_details(source, found, outcome, top) if details else found


def _numbers(source: Source, columns: Sequence[ColumnProfile]) -> dict[str, Node]:
    return {
        column.name: pairs.centred(scans.number_of(source.relation, column.name), numbers.mean)
        for column in columns
        if (numbers := column.numbers) and numbers.std and column.kind != "identifier"
    }


def _with_target(
    source: Source, columns: list[ColumnProfile], outcome: Outcome
) -> list[ColumnProfile]:
    related = {}
    if outcome.summary.kind != "multiclass":
        progress.report("Correlating", source.engine.progress)
        related = pairs.with_target(source, _numbers(source, columns), outcome)
    judged = []
    for column in columns:
        r, separates = related.get(column.name, (None, False))
        explained = max(column.strength or 0, (r or 0) ** 2 * (1 - column.null_share))
        leaks = outcome.summary.spread.rows >= _FEWEST_ROWS and (separates or explained >= LEAK)
        judged.append(replace(column, correlation=r, leaks=leaks))
    return judged


def _strongest(columns: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    """As many columns as can be paired, in their own order."""
    kept = {c.name for c in sorted(columns, key=lambda c: -(c.strength or 0))[:_PAIRED_COLUMNS]}
    return [column for column in columns if column.name in kept]


def _with_details(source: Source, found: Profile, outcome: Outcome | None, top: int) -> Profile:
    progress.report("Comparing columns", source.engine.progress)
    categorical = [column for column in found.columns if column.categorical]
    numeric = [c for c in found.columns if c.numbers and c.kind in ("numeric", "binary")]
    labelled, measured = _strongest(categorical), _strongest(numeric)
    paired = {column.name for column in (*labelled, *measured)}
    widest = max(len(labelled), len(measured), 2)
    wanted = min(_SAMPLE, _PAIRED_CELLS * 2 // (widest * (widest - 1)))
    some = row_sample.thinned(source, found.rows, wanted)
    numbers, target = _numbers(some, measured), found.target
    if outcome and target and target.kind != "multiclass" and target.spread.std:
        y = outcome.cells(some.relation)["y"]
        numbers[target.column] = pairs.centred(y, target.spread.mean)
    correlations, correlated = pairs.correlations(some, numbers, target.column if target else None)
    labels = {c.name: scans.label_of(some.relation, c.name, c.type).text().node for c in labelled}
    redundant = pairs.determinations(some, labels)
    known = [{pair.first, pair.second} for pair in redundant]
    redundant += [pair for pair in correlated if {pair.first, pair.second} not in known]
    if target and target.kind == "numeric":
        found = _with_quantiles(some, found, top)
    return replace(
        found,
        redundant=tuple(sorted(redundant, key=lambda pair: -round(abs(pair.value), 9))),
        correlations=correlations,
        sampled_rows=None if some is source else wanted,
        unpaired=tuple(
            dict.fromkeys(c.name for c in categorical + numeric if c.name not in paired)
        ),
    )


def _with_quantiles(source: Source, found: Profile, top: int) -> Profile:
    assert found.target is not None
    names = [c.name for c in found.columns if c.top and not c.bins and c.kind != "identifier"]
    # A sample ranks labels a little differently, so it keeps more of them.
    learned = quantiles(source, found.target.column, names, 3 * top)
    columns = []
    for column in found.columns:
        own = learned.get(column.name, {})
        labels = (
            replace(c, target=c.target and replace(c.target, quantiles=own.get(c.label, ())))
            for c in column.top
        )
        columns.append(replace(column, top=tuple(labels)))
    return replace(found, columns=tuple(columns))
