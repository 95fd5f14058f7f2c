"""scikit-learn's linear models, trees, forests and histogram gradient boosting."""

import math
from typing import Any

import numpy as np

from sqlcat.predict.model import Link, Score, Split, Tree
from sqlcat.predict.readers.base import (
    Reading,
    at_most_in_32_bits,
    categorical_splits,
    own_predict,
    unsupported,
)

_LINKS: dict[str, Link] = {
    "IdentityLink": "identity",
    "LogLink": "exp",
    "LogitLink": "sigmoid",
    "MultinomialLogit": "softmax",
}
_FORESTS = ("DecisionTree", "ExtraTree", "RandomForest")


def read(model: Any) -> Reading:
    kind = type(model).__name__
    if kind.startswith("HistGradientBoosting"):
        link, scores = _boosting(model)
    elif kind.startswith(_FORESTS):
        link, scores = _forest(model)
    elif type(model).__module__.startswith("sklearn.linear_model") and hasattr(model, "coef_"):
        link, scores = _linear(model)
    else:
        advice = "It reads linear models, trees, random forests and histogram gradient boosting."
        raise unsupported(f"scikit-learn's {kind}", advice)
    names = getattr(model, "feature_names_in_", None)
    return Reading(names, model.n_features_in_, link, scores, own_predict(model))


def _linear(model: Any) -> tuple[Link, list[Score]]:
    weights = np.atleast_2d(model.coef_)
    link: Link = "identity"
    if hasattr(model, "classes_"):
        if not type(model).__name__.startswith("LogisticRegression"):
            raise unsupported(f"scikit-learn's {type(model).__name__}", "Use LogisticRegression.")
        link = "sigmoid" if len(weights) == 1 else "softmax"
    elif hasattr(model, "_base_loss"):
        link = _LINKS[type(model._base_loss.link).__name__]
    intercepts = np.broadcast_to(model.intercept_, len(weights)).tolist()
    return link, [Score(b, tuple(w)) for b, w in zip(intercepts, weights.tolist(), strict=True)]


def _forest(model: Any) -> tuple[Link, list[Score]]:
    if model.n_outputs_ > 1:
        raise unsupported("a model of several targets")
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
    classes = len(getattr(model, "classes_", ()))
    columns = range(classes) if classes > 2 else [-1]
    return "identity", [
        Score(trees=tuple(_tree(tree, tree.value[:, 0, column] / len(trees)) for tree in trees))
        for column in columns
    ]


def _tree(tree: Any, values: Any) -> Tree:
    """These trees round their inputs to 32 bits, and keep their thresholds in 64."""
    left, right, inputs = tree.children_left, tree.children_right, tree.feature
    thresholds, missing_left = tree.threshold, tree.missing_go_to_left

    def at(node: int) -> Tree:
        if left[node] < 0:
            return float(values[node])
        threshold = float(thresholds[node])
        limit = None if threshold == math.inf else at_most_in_32_bits(threshold)
        branches = at(left[node]), at(right[node])
        return Split(int(inputs[node]), limit, bool(missing_left[node]), *branches)

    return at(0)


def _boosting(model: Any) -> tuple[Link, list[Score]]:
    if model.is_categorical_ is not None:
        raise categorical_splits()
    scores = [
        Score(base, trees=tuple(_boosted_tree(step[index].nodes, 0) for step in model._predictors))
        for index, base in enumerate(np.ravel(model._baseline_prediction).tolist())
    ]
    return _LINKS[type(model._loss.link).__name__], scores


def _boosted_tree(nodes: Any, index: int) -> Tree:
    node = nodes[index]
    if node["is_leaf"]:
        return float(node["value"])
    threshold = float(node["num_threshold"])
    return Split(
        int(node["feature_idx"]),
        None if threshold == math.inf else threshold,
        bool(node["missing_go_to_left"]),
        _boosted_tree(nodes, node["left"]),
        _boosted_tree(nodes, node["right"]),
    )
