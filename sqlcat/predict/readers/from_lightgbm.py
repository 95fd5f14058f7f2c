"""LightGBM's boosters, from their own dump."""

import math
from typing import Any

import numpy as np

from sqlcat.errors import quoted
from sqlcat.predict.model import Link, Score, Split, Tree
from sqlcat.predict.readers.base import Reading, categorical_splits, own_predict, unsupported

_LINKS: dict[str, Link] = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile"], "identity"),
    "mape": "identity",
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "exp"),
    **dict.fromkeys(["binary", "cross_entropy", "multiclassova"], "sigmoid"),
    "multiclass": "softmax",
}
_ZERO = float(np.float32(1e-35))  # LightGBM reads any input up to this size as 0
_INFINITY = 1e300  # as its dump writes it


def read(model: Any) -> Reading:
    booster = getattr(model, "booster_", model)
    dump = booster.dump_model()  # up to the best iteration, as `predict` goes
    objective, *settings = dump.get("objective", "custom").split()
    if objective not in _LINKS:
        raise unsupported(f"LightGBM's objective {quoted(objective)}")
    if "sqrt" in settings:
        raise unsupported("LightGBM's `reg_sqrt`")
    if dump.get("pandas_categorical"):
        raise categorical_splits()
    width, count = dump["max_feature_idx"] + 1, dump["num_tree_per_iteration"]
    scale = float(dict(setting.split(":") for setting in settings).get("sigmoid", 1))
    if dump["average_output"]:
        scale /= len(dump["tree_info"]) // count
    trees = tuple(_tree(tree["tree_structure"], scale) for tree in dump["tree_info"])
    scores = [Score(trees=trees[index::count]) for index in range(count)]
    unnamed = dump["feature_names"] == [f"Column_{index}" for index in range(width)]
    names = None if unnamed else dump["feature_names"]
    return Reading(names, width, _LINKS[objective], scores, own_predict(model))


def _tree(node: dict[str, Any], scale: float) -> Tree:
    if "leaf_coeff" in node:
        raise unsupported("LightGBM's `linear_tree`")
    if "leaf_value" in node:
        return float(node["leaf_value"] * scale)
    if node["decision_type"] != "<=":
        raise categorical_splits()
    if node["missing_type"] == "Zero":
        raise unsupported("LightGBM's `zero_as_missing`")
    threshold = float(node["threshold"])
    # An input that was never missing in training is read as 0 when it is.
    missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
    if abs(threshold) <= _ZERO:
        threshold = _ZERO if threshold >= 0 else math.nextafter(-_ZERO, -math.inf)
    return Split(
        node["split_feature"],
        None if threshold >= _INFINITY else threshold,
        missing_left,
        _tree(node["left_child"], scale),
        _tree(node["right_child"], scale),
    )
