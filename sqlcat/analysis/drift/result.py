"""What `check` finds, and how it is shown."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

from sqlcat.analysis.report import Report, SourceSize
from sqlcat.errors import SqlcatError, listing, quoted
from sqlcat.pages.panel import Finding, Grid, Panel
from sqlcat.pages.words import counted, figure, fixed, label_text, percent, visible

Problem: TypeAlias = Literal["unseen", "vanished", "null_shift", "psi", "refused"]


@dataclass(frozen=True)
class Thresholds:
    """The most that passes."""

    unseen: float = 0.05
    vanished: float = 0.05
    null_shift: float = 0.1
    psi: float = 0.25
    target_shift: float = 0.2

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            most = math.inf if name in ("psi", "target_shift") else 1
            if not (isinstance(value, int | float) and 0 <= value <= most and value < math.inf):
                wanted = "a share from 0 to 1" if most == 1 else "a number from 0 up"
                raise SqlcatError(f"max_{name} should be {wanted}, not {quoted(value)}.")


@dataclass(frozen=True)
class FeatureDrift:
    feature: str
    unseen_rows: float
    unseen_share: float
    unseen_examples: tuple[Any, ...]
    read_as_dropped: float  # unseen rows whose flags are those of a dropped label
    vanished_labels: int
    vanished_share: float  # of training rows, in the vanished labels that were to be expected
    vanished_examples: tuple[Any, ...]
    null_share_before: float | None  # None where the fit does not record it
    null_share: float | None
    psi: float
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class TargetDrift:
    target: str
    rows: int  # whose target is known
    rate_before: float
    rate: float
    shifted: bool


@dataclass(frozen=True, repr=False)
class Check(Report):
    """What `check` found. It is true when nothing passes a threshold."""

    source: SourceSize
    thresholds: Thresholds
    features: tuple[FeatureDrift, ...]
    unchecked: tuple[str, ...]  # features that learn no labels
    targets: tuple[TargetDrift, ...] = ()

    @property
    def ok(self) -> bool:
        return not any(f.problems for f in self.features) and not self._target_shifted

    @property
    def _target_shifted(self) -> bool:
        return any(target.shifted for target in self.targets)

    def __bool__(self) -> bool:
        return self.ok

    def __getitem__(self, name: str) -> FeatureDrift:
        for feature in self.features:
            if feature.feature == name:
                return feature
        raise SqlcatError(f"the check has no feature {quoted(name)}.")

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}

    def panel(self) -> Panel:
        failing = sum(bool(feature.problems) for feature in self.features)
        verdict = (
            f"{failing:,} of {len(self.features):,} features drifted" if failing else "no drift"
        )
        if self._target_shifted:
            verdict = f"{verdict}, and the target shifted" if failing else "the target shifted"
        title = f"{visible(self.source.name)}, {counted(self.source.rows, 'row')}: {verdict}."
        findings = [found for f in self.features for found in _findings(f, self.thresholds)]
        findings += [_target_finding(target, self.thresholds) for target in self.targets]
        if self.unchecked:
            findings.append(Finding(f"No training labels to compare: {listing(self.unchecked)}."))
        table = Grid([_overview(f) for f in self.features], text=("feature", "result"))
        return Panel(title, table, findings=findings)


def _overview(drift: FeatureDrift) -> dict[str, str]:
    return {
        "feature": visible(drift.feature),
        "unseen rows": figure(drift.unseen_rows),
        "unseen": percent(drift.unseen_share),
        "vanished labels": figure(drift.vanished_labels),
        "vanished": percent(drift.vanished_share),
        "NULL then": percent(drift.null_share_before),
        "NULL now": percent(drift.null_share),
        "PSI": fixed(drift.psi),
        "result": ", ".join(drift.problems) or "ok",
    }


def _target_finding(drift: TargetDrift, most: Thresholds) -> Finding:
    text = f"The mean of {drift.target} went from {drift.rate_before:.4g} to {drift.rate:.4g}"
    above = f", a change of more than {most.target_shift:.0%}" if drift.shifted else ""
    return Finding(f"{text} in {counted(drift.rows, 'row')}{above}.", serious=drift.shifted)


def _findings(drift: FeatureDrift, most: Thresholds) -> Iterator[Finding]:
    unseen = ", ".join(map(label_text, drift.unseen_examples))
    vanished = ", ".join(map(label_text, drift.vanished_examples))
    texts = {
        "unseen": f"{percent(drift.unseen_share)} of rows are unseen, above "
        f"{percent(most.unseen)}. Most frequent: {unseen}.",
        "vanished": f"labels that had {percent(drift.vanished_share)} of the training rows are "
        f"gone, above {percent(most.vanished)}. Most frequent: {vanished}.",
        "null_shift": f"NULL went from {percent(drift.null_share_before)} of rows to "
        f"{percent(drift.null_share)}, a shift above {percent(most.null_shift)}.",
        "psi": f"the population stability index is {fixed(drift.psi)}, above {most.psi:g}.",
        "refused": "the fit will refuse these rows, as its `unseen` or `missing` is `error`.",
    }
    for problem in drift.problems:
        yield Finding(f"{quoted(drift.feature)}: {texts[problem]}", serious=True)
    if drift.read_as_dropped:
        rows = counted(drift.read_as_dropped, "unseen row")
        yield Finding(f"{quoted(drift.feature)}: {rows} will look like the dropped label.")
