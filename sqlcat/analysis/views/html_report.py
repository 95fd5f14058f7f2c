"""A profile as HTML: where each bar and box goes. The templates escape every value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sqlcat.analysis.summary import (
    Bin,
    ColumnProfile,
    LabelCount,
    Spread,
    TableSummary,
    TargetProfile,
)
from sqlcat.analysis.views.text_report import profile_panel
from sqlcat.pages import words

_Z = 1.959964  # of a 95% interval


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    def __call__(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5


@dataclass(frozen=True)
class Line:
    """One label or bin of a chart."""

    text: str
    special: bool  # not a label of the user's
    group: LabelCount | Bin
    reach: tuple[float, ...]  # the ends of its whiskers or interval, with the box between them


@dataclass(frozen=True)
class Chart:
    column: ColumnProfile
    lines: list[Line]
    widest: float  # the share that fills a bar
    scale: Scale  # of the target


def _reach(spread: Spread | None, target: TargetProfile | None) -> tuple[float, ...]:
    if spread is None or target is None or target.kind == "multiclass":
        return ()
    if target.kind == "numeric":
        std = spread.std or 0
        return spread.quantiles or (spread.mean - std, spread.mean + std)
    # Wilson's interval, which stays wide for a small label that is pure.
    p, pull = spread.mean, _Z * _Z / spread.rows
    half = math.sqrt(pull * p * (1 - p) + pull * pull / 4)
    return tuple((p + pull / 2 + side * half) / (1 + pull) for side in (-1, 1))


def _bin_text(group: Bin) -> str:
    return "NULL" if group.low is None else words.value_text(group.low, digits=10)


def _chart(column: ColumnProfile, profile: TableSummary) -> Chart:
    target, other = profile.target, profile.against

    def line(text: str, special: bool, group: LabelCount | Bin) -> Line:
        return Line(text, special, group, _reach(group.target, target))

    lines = [line(_bin_text(group), group.low is None, group) for group in column.bins]
    if not lines:
        labels: Sequence[LabelCount] = column.top
        if column.kind == "numeric":
            labels = sorted(labels, key=lambda c: (c.label is None, c.label))
        lines = [line(words.label_text(c.label), c.label is None, c) for c in labels]
        rest = profile.rows - sum(c.count for c in labels)
        matched = sum(c.against or 0 for c in labels)
        theirs = other.rows - matched if other and column.overlap else None
        if labels and (rest or theirs):
            others = (column.cardinality or 0) - len(labels)
            text = f"{others:,} more" if others else "unseen"
            lines.append(line(text, True, LabelCount(None, rest, theirs)))
    # The rest of a long tail would dwarf every label, so its bar may run over.
    groups: Sequence[LabelCount | Bin] = column.bins or column.top
    shares = [group.count / profile.rows for group in groups]
    shares += [group.against / other.rows for group in groups if other and group.against]
    ends = [end for item in lines for end in item.reach]
    ends += [item.group.target.mean for item in lines if item.group.target]
    ends += [target.spread.mean] if target else [0]
    return Chart(column, lines, max(shares, default=1), Scale(min(ends), max(ends)))


def profile_html(profile: TableSummary, template: str, folded: bool) -> str:
    """A whole `page.html`, or `profile.html` for a notebook's cell."""
    columns = [column for column in profile.columns if column.top or column.bins]
    columns = [column for column in columns if column.kind != "identifier" or column.leaks]
    columns.sort(key=lambda column: (not column.categorical, -(column.strength or 0)))
    charts = [_chart(column, profile) for column in columns]
    values = {"profile": profile, "charts": charts, "folded": folded}
    return profile_panel(profile).html(template, "sqlcat.analysis.views", **values)
