"""What `evaluate` finds, and how it is shown."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from sqlcat.analysis.report import Report
from sqlcat.errors import quoted
from sqlcat.pages.panel import Grid, Panel
from sqlcat.pages.words import figure, visible

Task: TypeAlias = Literal["binary", "multiclass", "regression"]
Metric: TypeAlias = Literal["roc_auc", "accuracy", "rmse", "r2"]

_TITLES = {"roc_auc": "ROC AUC", "accuracy": "accuracy", "rmse": "RMSE", "r2": "R squared"}


@dataclass(frozen=True)
class Score:
    """One metric of one spec with one model. `train` and `test` are means over the splits."""

    spec: str
    model: str
    metric: Metric
    train: float
    test: float
    test_by_split: tuple[float, ...]

    @property
    def overfit(self) -> float:
        """How much better the model does on its training rows."""
        return self.test - self.train if self.metric == "rmse" else self.train - self.test


@dataclass(frozen=True)
class Comparison:
    """How far a spec's test score is behind the best. `margin` is half its 95% interval."""

    spec: str
    best: str
    model: str
    metric: Metric
    behind: float
    margin: float
    within_noise: bool


@dataclass(frozen=True, repr=False)
class Evaluation(Report):
    target: str
    positive: str | int | None  # the label that counts as 1, if the target names one
    task: Task
    rows: int
    split: str
    widths: dict[str, int]  # each spec's model inputs, in the first split
    scores: tuple[Score, ...]
    comparisons: tuple[Comparison, ...]
    notes: tuple[str, ...]

    def score(
        self, spec: str | None = None, model: str | None = None, metric: Metric | None = None
    ) -> Score:
        """The first score that matches. The first metric is ROC AUC, or else RMSE."""
        for score in self.scores:
            wanted = ((spec, score.spec), (model, score.model), (metric, score.metric))
            if all(given in (None, actual) for given, actual in wanted):
                return score
        raise KeyError((spec, model, metric))

    def panel(self) -> Panel:
        task = self.task if self.positive is None else f"{quoted(self.positive)} is positive"
        title = f"{quoted(self.target)} ({task}), {self.rows:,} rows, {self.split}"
        rows = [self._overview(score) for score in self.scores]
        table = Grid(rows, text=("metric", "model", "spec", "against the best"))
        return Panel(title, table, footnotes=self.notes)

    def _overview(self, score: Score) -> dict[str, str]:
        number = figure if score.metric == "rmse" else "{:.4f}".format
        verdict = "best" if self.comparisons else ""
        for c in self.comparisons:
            if (c.spec, c.model, c.metric) == (score.spec, score.model, score.metric):
                gap = f"{number(c.behind)} +/- {number(c.margin)}"
                verdict = f"{'within noise' if c.within_noise else 'worse'} ({gap})"
        return {
            "metric": _TITLES[score.metric],
            "model": visible(score.model),
            "spec": visible(score.spec),
            "columns": f"{self.widths[score.spec]:,}",
            "train": number(score.train),
            "test": number(score.test),
            "against the best": verdict,
        }
