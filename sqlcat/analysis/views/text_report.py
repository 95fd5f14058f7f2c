"""A profile in words: what the terminal prints, and the page repeats."""

from collections.abc import Iterator

from sqlcat.analysis.summary import RARE_SHARE, ColumnProfile, Redundancy, TableSummary
from sqlcat.errors import listing, quoted
from sqlcat.pages.panel import Finding, Grid, Panel
from sqlcat.pages.words import counted, figure, fixed, label_text, percent, value_text, visible

_UNSEEN = 0.05
_NULL_SHIFT = 0.1
_PAIRS_SHOWN = 10


def profile_panel(profile: TableSummary) -> Panel:
    columns = counted(len(profile.columns) + bool(profile.target), "column")
    title = f"{visible(profile.source.name)}: {counted(profile.rows, 'row')}, {columns}"
    table = Grid([_overview(c) for c in profile.columns], text=("column", "kind", "values"))
    return Panel(title, table, [*_facts(profile)], _findings(profile), [*_footnotes(profile)])


def _facts(profile: TableSummary) -> Iterator[str]:
    if other := profile.against:
        yield f"Against {visible(other.name)}: {counted(other.rows, 'row')}"
    if target := profile.target:
        spread = target.spread
        about = {
            "binary": f"{percent(spread.mean)} positive",
            "numeric": f"mean {figure(spread.mean)}, standard deviation {figure(spread.std)}",
            "multiclass": f"classes {listing(target.classes)}",
        }[target.kind]
        about += "" if target.positive is None else f" ({quoted(target.positive)})"
        if absent := profile.rows - spread.rows:
            about += f", NULL in {counted(absent, 'row')}"
        yield f"Target {visible(target.column)}: {about}"


def _pair_text(pair: Redundancy) -> str:
    first, second = quoted(pair.first), quoted(pair.second)
    if pair.measure == "correlation":
        return f"{first} and {second} move together (r = {fixed(pair.value)})."
    claim = f"{first} and {second} say the same" if pair.mutual else f"{first} determines {second}"
    return f"{claim} ({fixed(pair.value)})."


def _column_findings(column: ColumnProfile, profile: TableSummary) -> Iterator[Finding]:
    name = quoted(column.name)
    if column.leaks:
        yield Finding(f"{name} gives the target away. Is it known when you predict?", serious=True)
    if column.near_duplicates:
        example = listing(column.near_duplicates[0], most=4)
        yield Finding(
            f"{name} has {column.near_duplicate_labels:,} labels that differ only in case or "
            f"spaces, such as {example}. `trim` and `lower` merge them."
        )
    if column.period and profile.time not in (None, column.name):
        yield Finding(
            f"{name} marks a period of {quoted(profile.time)}: its labels will not recur."
        )
    if profile.against is None:
        return
    theirs = column.against_null_share
    if theirs is None:
        yield Finding(f"{name} is not in {visible(profile.against.name)}.", serious=True)
    elif abs(theirs - column.null_share) > _NULL_SHIFT:
        shares = f"{percent(column.null_share)} of rows here, and {percent(theirs)}"
        yield Finding(f"{name} is NULL in {shares} in the other table.")
    if column.categorical and column.overlap and column.overlap.unseen_share > _UNSEEN:
        examples = ", ".join(map(label_text, column.overlap.only_there_examples[:3]))
        share = percent(column.overlap.unseen_share)
        yield Finding(
            f"{name} has an unseen label in {share} of the other table, such as {examples}."
        )


def _findings(profile: TableSummary) -> list[Finding]:
    found = [item for column in profile.columns for item in _column_findings(column, profile)]
    found += [Finding(_pair_text(pair)) for pair in profile.redundant[:_PAIRS_SHOWN]]
    if more := profile.redundant[_PAIRS_SHOWN:]:
        found.append(Finding(f"The JSON lists {counted(len(more), 'more redundant pair')}."))
    return sorted(found, key=lambda finding: not finding.serious)


def _footnotes(profile: TableSummary) -> Iterator[str]:
    yield f"Single and rare: rows whose label is in one row, or under {RARE_SHARE:.0%} of rows."
    if profile.target:
        yield "Strength: the share of the target's variance explained out-of-fold."
    if profile.sampled_rows:
        yield f"Pairs and box plots come from about {profile.sampled_rows:,} rows."
    if profile.unpaired:
        yield f"Left out of the pairs: {listing(profile.unpaired)}."


def _values_text(column: ColumnProfile) -> str:
    if column.numbers and not column.categorical:
        return f"{value_text(column.numbers.low)} to {value_text(column.numbers.high)}"
    text = ", ".join(label_text(label.label) for label in column.top[:4])
    return f"{text[:32]}..." if len(text) > 32 or len(column.top) > 4 else text


def _overview(column: ColumnProfile) -> dict[str, str]:
    overlap = column.overlap if column.categorical else None
    return {
        "column": visible(column.name),
        "kind": column.kind.replace("_", " "),
        "distinct": figure(column.cardinality),
        "NULL": percent(column.null_share),
        "single": percent(column.singleton_share if column.categorical else None),
        "rare": percent(column.rare_share if column.categorical else None),
        "strength": fixed(column.strength),
        "r": fixed(column.correlation),
        "only here": figure(overlap.only_here if overlap else None),
        "only there": figure(overlap.only_there if overlap else None),
        "unseen": percent(overlap.unseen_share if overlap else None),
        "values": _values_text(column),
    }
