"""`profile`: what each column is like, how it bears on a target, and how another table differs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlcat import progress
from sqlcat.analysis import queries, samples
from sqlcat.analysis.learning import mapping_rows
from sqlcat.analysis.profile import pairs
from sqlcat.analysis.profile.columns import describe_columns
from sqlcat.analysis.profile.strength import Outcome
from sqlcat.analysis.report import Report, SourceSize
from sqlcat.analysis.summary import ColumnProfile, TableSummary
from sqlcat.analysis.target import read_target
from sqlcat.analysis.timeline import Timeline
from sqlcat.analysis.views.html_report import profile_html
from sqlcat.analysis.views.text_report import profile_panel
from sqlcat.encoders import Quantile
from sqlcat.errors import SqlcatError, nearest, quoted
from sqlcat.io.disk import FilePath
from sqlcat.io.paths import save_document
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import Source, open_source, source_on
from sqlcat.pages.panel import Panel
from sqlcat.plan import Columns
from sqlcat.spec.feature import Feature
from sqlcat.spec.options import Options, TargetColumn
from sqlcat.sql import Node

LEAK = 0.9
MOST_TOP = 1_000
_SAMPLE = 20_000
_PAIRED_COLUMNS = 50
_PAIRED_CELLS = 2_000_000  # rows times pairs
_FEWEST_ROWS = 20  # below this, a perfect column may be luck
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


class Profile(TableSummary, Report):
    """A table's columns, described. Look one up with `profile["name"]`."""

    def __getitem__(self, name: str) -> ColumnProfile:
        columns = {column.name: column for column in self.columns}
        if (found := Columns(columns).find(str(name))) is None:
            raise SqlcatError(f"the profile has no column {quoted(name)}. {nearest(name, columns)}")
        return columns[found]

    def panel(self) -> Panel:
        return profile_panel(self)

    def to_html(self) -> str:
        """One page that needs no other file."""
        return profile_html(self, "page.html", folded=False)

    def save_html(self, path: FilePath) -> None:
        """Write that page to `path`. It holds raw labels, and replaces only a report."""
        save_document(path, self.to_html(), "report")

    def _repr_html_(self) -> str:
        return profile_html(self, "profile.html", folded=True)


def profile(
    source: object,
    target: str | Mapping[str, Any] | None = None,
    *,
    time: str | Mapping[str, Any] | None = None,
    against: object = None,
    db: object = None,
    dialect: str | None = None,
    read: ReadOptions | None = None,
    top: int = 10,
) -> Profile:
    """Describe every column of a source.

    Args:
        source: A path, a glob or a frame; or, with `db`, a table or a query.
        target: The column to relate the others to, written as in a spec.
        time: The rows' time, written as in a spec. Columns that mark a period of it are found.
        against: A second source on the same engine, such as the rows to be scored.
        db, dialect, read: Where the sources are and how to read them, as for `Spec.fit`.
        top: How many of each column's most frequent labels to report.

    Example:
        >>> import pandas as pd
        >>> rows = pd.DataFrame({"city": ["ely", "rye", "ayr"] * 10, "churned": [0, 1, 1] * 10})
        >>> profile(rows, target="churned")["city"].kind
        'nominal'
    """
    if not isinstance(top, int) or not 1 <= top <= MOST_TOP:
        raise SqlcatError(f"`top` should be a number from 1 to {MOST_TOP:,}, not {quoted(top)}.")
    with open_source(source, db, dialect, read) as opened:
        other = None
        if against is not None:
            other = source_on(opened.engine, against, read, db is None, queries.types_of(opened))
        reading = None if target is None else read_target(opened, target)
        outcome = Outcome.of(opened, reading) if reading else None
        found = profile_columns(opened, outcome, other, top)
        if time is not None:
            found = with_periods(opened, found, Timeline.of(opened, time, reading))
        return _with_details(opened, found, outcome, top)


def profile_columns(
    source: Source, outcome: Outcome | None, against: Source | None = None, top: int = 10
) -> Profile:
    """Profile each column of an open source by itself, with no pairs and no quantiles."""
    names = [n for n in queries.types_of(source) if not outcome or n != outcome.summary.column]
    columns, rows, other_rows = describe_columns(source, names, outcome, against, top)
    return Profile(
        SourceSize(source.relation.name, rows),
        tuple(_with_target(source, columns, outcome) if outcome else columns),
        outcome.summary if outcome else None,
        SourceSize(against.relation.name, other_rows) if against else None,
    )


def with_periods(source: Source, found: Profile, timeline: Timeline) -> Profile:
    """The profile, with the columns marked whose labels will not recur."""
    progress.report("Looking for labels that will not recur", source.engine.progress)
    whole = [c for c in found.columns if c.kind == "numeric" and c.numbers and c.numbers.whole]
    labelled = [c for c in found.columns if c.categorical and c.kind != "binary"]
    periods = timeline.periods(source, [c for c in (*labelled, *whole) if c.top])
    columns = tuple(replace(column, period=column.name in periods) for column in found.columns)
    return replace(found, columns=columns, time=timeline.option.column)


def _numbers(source: Source, columns: Sequence[ColumnProfile]) -> dict[str, Node]:
    return {
        column.name: pairs.centred(queries.number_of(source.relation, column.name), numbers.mean)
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
    some = samples.thinned(source, found.rows, wanted)
    numbers, target = _numbers(some, measured), found.target
    if outcome and target and target.kind != "multiclass" and target.spread.std:
        numbers[target.column] = pairs.centred(outcome.cells["y"], target.spread.mean)
    correlations, correlated = pairs.correlations(some, numbers, target.column if target else None)
    redundant = pairs.determinations(some, labelled)
    known = [{pair.first, pair.second} for pair in redundant]
    redundant += [pair for pair in correlated if {pair.first, pair.second} not in known]
    if target and target.kind == "numeric":
        found = _with_quantiles(some, found, target.column, top)
    return replace(
        found,
        redundant=tuple(sorted(redundant, key=lambda pair: -round(abs(pair.value), 9))),
        correlations=correlations,
        sampled_rows=None if some is source else wanted,
        unpaired=tuple(
            dict.fromkeys(c.name for c in categorical + numeric if c.name not in paired)
        ),
    )


def _with_quantiles(source: Source, found: Profile, target: str, top: int) -> Profile:
    """Add the target's quantiles to each frequent label, as the `quantile` encoder learns them."""
    encoders = tuple(Quantile(q=q, smooth=0, name=str(i)) for i, q in enumerate(_QUANTILES))
    features = {
        # A sample ranks labels a little differently, so it keeps more of them.
        f"c{i}": Feature(from_=(c.name,), top=3 * top, encode=encoders)
        for i, c in enumerate(found.columns)
        if c.top and not c.bins and c.kind != "identifier"
    }
    if not features:
        return found
    spec = Options(target=TargetColumn(column=target), features=features)
    learned, columns = mapping_rows(spec, source), []
    for i, column in enumerate(found.columns):
        own = {r["label"]: tuple(r[e.id] for e in encoders) for r in learned.get(f"c{i}", ())}
        labels = (
            replace(c, target=c.target and replace(c.target, quantiles=own.get(c.label, ())))
            for c in column.top
        )
        columns.append(replace(column, top=tuple(labels)))
    return replace(found, columns=tuple(columns))
