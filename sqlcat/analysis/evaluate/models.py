"""The models that `evaluate` fits, their metrics, and the noise in a difference of metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import ensemble, linear_model
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sqlcat.analysis.evaluate.evaluation import Metric, Task
from sqlcat.analysis.evaluate.rows import Array
from sqlcat.errors import SqlcatError, nearest, quoted

_RESAMPLES = 200


def _dense(*steps: Any) -> Any:
    """A pipeline for a model that takes neither gaps nor categories."""
    flags = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numbers = make_column_transformer(
        (flags, make_column_selector(dtype_include="category")),
        remainder=SimpleImputer(keep_empty_features=True),
    )
    return make_pipeline(numbers, *steps)


def _named(name: str, task: Task, seed: int) -> Any:
    def of(family: str, **options: Any) -> Any:
        kind = "Regressor" if task == "regression" else "Classifier"
        return getattr(ensemble, family + kind)(random_state=seed, **options)

    linear = (
        linear_model.RidgeCV(alphas=np.logspace(-2, 4, 13))
        if task == "regression"
        else linear_model.LogisticRegression(max_iter=2000)
    )
    models = {
        "linear": _dense(StandardScaler(), linear),
        "boosting": of("HistGradientBoosting"),
        "forest": _dense(of("RandomForest", n_estimators=200)),
        "adaboost": _dense(of("AdaBoost", n_estimators=200)),
    }
    if name not in models:
        raise SqlcatError(f"there is no model {quoted(name)}. {nearest(name, models)}")
    return models[name]


def estimators(models: object, task: Task, seed: int) -> dict[str, Any]:
    """Unfitted estimators by name, from a name or an estimator, or a list or mapping of those."""
    if not isinstance(models, Mapping):
        listed = list(models) if isinstance(models, list | tuple) else [models]
        names = [model if isinstance(model, str) else type(model).__name__ for model in listed]
        names = [f"{n} {i}" if names.count(n) > 1 else n for i, n in enumerate(names, 1)]
        models = dict(zip(names, listed, strict=True))
    found = {str(n): _named(m, task, seed) if isinstance(m, str) else m for n, m in models.items()}
    if not found or not all(hasattr(model, "get_params") for model in found.values()):
        raise SqlcatError("`models` takes names such as linear, or scikit-learn estimators.")
    return found


@dataclass(frozen=True)
class Predictions:
    """Its metrics skip scikit-learn's checks and sorting, as a bootstrap needs hundreds."""

    y: Array
    weight: Array
    predicted: Array
    ranks: Mapping[int, Array]  # by class: higher where it is more likely, and equal for ties

    def metric(self, name: Metric, repeats: Array | None = None) -> float:
        """The metric, with each row counted `repeats` times. NaN where it has no meaning."""
        weight = self.weight * (1 if repeats is None else repeats)
        with np.errstate(all="ignore"):
            share = weight / weight.sum()
            if name == "roc_auc":
                return self._roc_auc(weight)
            if name == "accuracy":
                return float((self.y == self.predicted) @ weight / weight.sum())
            error = (self.y - self.predicted) ** 2 @ share
            variance = (self.y - self.y @ share) ** 2 @ share
            return float(np.sqrt(error) if name == "rmse" else 1 - error / variance)

    def _roc_auc(self, weight: Array) -> float:
        """The mean over the classes present of each one's area against the rest."""
        areas = []
        for label, ranks in self.ranks.items():
            positive = np.bincount(ranks, weight * (self.y == label))
            negative = np.bincount(ranks, weight * (self.y != label))
            if pairs := positive.sum() * negative.sum():
                areas.append(positive @ (np.cumsum(negative) - negative / 2) / pairs)
        return float(np.mean(areas)) if areas else np.nan


def fitted(estimator: Any, inputs: pd.DataFrame, y: Array, weight: Array | None) -> Any:
    model = clone(estimator)
    step = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
    return model.fit(inputs, y, **({} if weight is None else {f"{step}sample_weight": weight}))


def predictions(
    model: Any, task: Task, inputs: pd.DataFrame, y: Array, weight: Array | None
) -> Predictions:
    weight = np.ones(len(y)) if weight is None else weight
    if task == "regression":
        return Predictions(y, weight, model.predict(inputs), {})
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(inputs)
        predicted = model.classes_[scores.argmax(axis=1)]
    elif hasattr(model, "decision_function"):
        scores, predicted = model.decision_function(inputs), model.predict(inputs)
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    else:
        raise SqlcatError("the target has classes, so it needs a classifier.")
    ranks = (np.unique(column, return_inverse=True)[1] for column in scores.T)
    by_class = dict(zip(model.classes_.tolist(), ranks, strict=True))
    return Predictions(y, weight, predicted, {1: by_class[1]} if task == "binary" else by_class)


def margin_over_folds(differences: Sequence[float], test_over_train: float) -> float:
    """Half the 95% interval of a mean difference. Folds share training rows, so its variance is
    widened as in Nadeau and Bengio (2003)."""
    folds = len(differences)
    variance = np.var(differences, ddof=1) * (1 / folds + test_over_train)
    return float(stats.t.ppf(0.975, folds - 1) * np.sqrt(variance))


def margin_over_resamples(a: Predictions, b: Predictions, metric: Metric, seed: int) -> float:
    """Half the 95% interval of a difference on the same rows, from bootstrap samples of them."""
    random, rows = np.random.default_rng(seed), len(a.y)
    draws = (
        np.bincount(random.integers(rows, size=rows), minlength=rows) for _ in range(_RESAMPLES)
    )
    differences = [a.metric(metric, repeats) - b.metric(metric, repeats) for repeats in draws]
    return float(stats.norm.ppf(0.975) * np.nanstd(differences, ddof=1))
