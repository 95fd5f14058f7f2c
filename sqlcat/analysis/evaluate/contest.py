"""Fitting each spec and model on every split, and setting their scores against each other."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from sqlcat import progress
from sqlcat.analysis.evaluate import models
from sqlcat.analysis.evaluate.evaluation import Comparison, Metric, Score
from sqlcat.analysis.evaluate.rows import Rows, Split
from sqlcat.errors import SqlcatError, listing, quoted
from sqlcat.fit.api import Spec

_MOST_CATEGORIES = 255  # what scikit-learn's boosted trees take


class Contest:
    """Fits each spec and model on every split, and keeps the predictions."""

    def __init__(self, rows: Rows, splits: list[Split], seed: int) -> None:
        self._rows, self._splits, self._seed = rows, splits, seed
        self._predictions: dict[tuple[str, str], list[list[models.Predictions]]] = {}
        self._ignored: dict[str, None] = {}
        self.widths: dict[str, int] = {}

    def run(self, name: str, spec: Spec, estimators: Mapping[str, Any]) -> None:
        rows = self._rows
        for number, split in enumerate(self._splits):
            try:
                inputs = self._inputs(spec, split)
            except SqlcatError as error:
                problem = str(error).replace("the frame", "the source")
                raise SqlcatError(f"{quoted(name)}: {problem}") from None
            self.widths.setdefault(name, inputs[0].shape[1])
            sides = [
                (x, rows.y[indexes], None if rows.weight is None else rows.weight[indexes])
                for x, indexes in zip(inputs, split, strict=True)
            ]
            for model, estimator in estimators.items():
                progress.report(f"Fitting {model} on {name}, {number + 1} of {len(self._splits)}")
                try:
                    trained = models.fitted(estimator, *sides[0])
                    found = [models.predictions(trained, rows.task, *side) for side in sides]
                except (ValueError, TypeError) as error:
                    raise SqlcatError(
                        f"model {quoted(model)} fails on {quoted(name)}: {error}"
                    ) from None
                self._predictions.setdefault((name, model), []).append(found)

    def _inputs(self, spec: Spec, split: Split) -> list[pd.DataFrame]:
        """The model's inputs: out-of-fold for the train rows and the full mapping for the test, or
        under `time`, values as of each row's own time."""
        train, test = (self._rows.table.take(indexes) for indexes in split)
        fit = spec.fit(train)
        if spec.time:
            frames = [fit.transform(side, history=self._rows.table) for side in (train, test)]
        else:
            frames = [fit.transform(train, training=True), fit.transform(test, training=False)]
        roles = {name.casefold() for name in (*spec.key, *spec.training_columns.values())}
        generated = set(fit.columns)
        sides: list[dict[str, Any]] = [{}, {}]
        for name, values in frames[0].items():
            if name not in generated and str(name).casefold() in roles:
                continue
            kind = pd.api.types.infer_dtype(values)
            if pd.api.types.is_numeric_dtype(values) or kind in ("boolean", "decimal"):
                for side, frame in zip(sides, frames, strict=True):
                    side[str(name)] = frame[name].astype("Float64").astype(float)
            elif name in generated:
                labels = values.value_counts().index[:_MOST_CATEGORIES]
                for side, frame in zip(sides, frames, strict=True):
                    known = frame[name].where(frame[name].isin(labels))
                    side[str(name)] = known.astype(pd.CategoricalDtype(labels))
            else:
                self._ignored[str(name)] = None
        return [pd.DataFrame(side) for side in sides]

    def score(self, spec: str, model: str, metric: Metric) -> Score:
        splits = self._predictions[spec, model]
        train, test = ([split[side].metric(metric) for split in splits] for side in (0, 1))
        return Score(spec, model, metric, sum(train) / len(train), sum(test) / len(test), (*test,))

    def compare(self, scores: list[Score]) -> Iterator[Comparison]:
        """Set each of one model's scores against the best, on the same rows."""
        best = max(scores, key=lambda score: -score.test if score.metric == "rmse" else score.test)
        ratio = sum(len(test) for _, test in self._splits) / sum(len(t) for t, _ in self._splits)
        for score in (score for score in scores if score is not best):
            if len(self._splits) == 1:
                ours, theirs = (self._predictions[s.spec, s.model][0][1] for s in (best, score))
                margin = models.margin_over_resamples(ours, theirs, score.metric, self._seed)
            else:
                pairs = zip(best.test_by_split, score.test_by_split, strict=True)
                margin = models.margin_over_folds([a - b for a, b in pairs], ratio)
            behind = abs(best.test - score.test)
            yield Comparison(
                score.spec, best.spec, score.model, score.metric, behind, margin, behind <= margin
            )

    def notes(self) -> Iterator[str]:
        if self._rows.available > len(self._rows.y):
            some = "a sample" if self._rows.time is None else "the latest"
            yield f"The rows are {some} of {self._rows.available:,}."
        if self._ignored:
            yield f"Kept columns that are not numbers were left out: {listing(self._ignored)}."
