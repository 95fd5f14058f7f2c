"""Timing, and showing each comparison beside its goal."""

import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median


@dataclass(frozen=True)
class Comparison:
    case: str
    against: str
    ours: float
    theirs: float
    goal: float | None  # the least that theirs / ours should be
    at_least: bool = False  # theirs was stopped at the time limit
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def cells(self) -> list[str]:
        over = "over " * self.at_least
        verdict = "" if self.goal is None else "met" if self.ratio >= self.goal else "missed"
        return [
            self.case,
            self.against,
            f"{self.ours:.3g} {self.unit}",
            f"{over}{self.theirs:.3g} {self.unit}",
            f"{over}{self.ratio:.2f}",
            "" if self.goal is None else f"{self.goal:.3g}, {verdict}",
        ]


def medians(repeats: int, *calls) -> list[float]:
    """Time the calls in turn, so that a slow spell of the machine falls on all of them."""
    times = [[] for _ in calls]
    for _ in range(repeats):
        for call, taken in zip(calls, times, strict=True):
            started = time.perf_counter()
            call()
            taken.append(time.perf_counter() - started)
    return [median(taken) for taken in times]


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def chart(comparisons: list[Comparison], path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    import matplotlib.pyplot as plt

    jobs = list(dict.fromkeys(c.case for c in comparisons))
    figure, panels = plt.subplots(len(jobs), figsize=(7.5, 1.9 * len(jobs)), squeeze=False)
    for job, (panel,) in zip(jobs, panels, strict=True):
        found = [c for c in comparisons if c.case == job]
        bars = [(c.theirs, c.against, c.at_least) for c in found] + [
            (found[0].ours, "sqlcat", False)
        ]
        seconds, names, stopped = zip(*sorted(bars, reverse=True), strict=True)
        drawn = panel.barh(
            names, seconds, color=["#0b6e99" if n == "sqlcat" else "#b5bcc4" for n in names]
        )
        labels = [f"{'over ' * s}{t:.3g} s" for t, s in zip(seconds, stopped, strict=True)]
        panel.bar_label(drawn, labels, padding=3, fontsize=9)
        panel.set_title(job, loc="left", fontweight="bold", fontsize=10)
        panel.set(xticks=[], xlim=(0, max(seconds) * 1.15))
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.tight_layout()
    figure.savefig(path, dpi=90)
