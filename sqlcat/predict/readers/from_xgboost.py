"""XGBoost's boosters, from their own JSON. Every number in it has 32 bits."""

import json
import math
import sys
from typing import Any

import numpy as np

from sqlcat.errors import quoted
from sqlcat.predict.model import Link, Score, Split, Tree
from sqlcat.predict.readers.base import (
    Reading,
    at_most_in_32_bits,
    categorical_splits,
    own_predict,
    unsupported,
)

_LINKS: dict[str, Link] = {
    **dict.fromkeys(["reg:squarederror", "reg:squaredlogerror", "reg:absoluteerror"], "identity"),
    **dict.fromkeys(["reg:pseudohubererror", "reg:quantileerror"], "identity"),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], "exp"),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], "sigmoid"),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], "softmax"),
}


def read(model: Any) -> Reading:
    wrapped = hasattr(model, "get_booster")
    booster = model.get_booster() if wrapped else model
    # The wrappers predict up to the best iteration, and a bare booster with every tree.
    if wrapped and hasattr(booster, "best_iteration") and model.booster != "gblinear":
        booster = booster[: booster.best_iteration + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    _check(model, learner)
    link, settings = _LINKS[learner["objective"]["name"]], learner["learner_model_param"]
    forest = learner["gradient_booster"]["model"]
    trees = list(zip(forest["tree_info"], map(_tree, forest["trees"]), strict=True))
    count = max(int(settings["num_class"]), 1)
    bases = np.broadcast_to(np.float32(json.loads(settings["base_score"])), count).tolist()
    scores = [
        Score(_before_link(base, link), trees=tuple(t for owner, t in trees if owner == index))
        for index, base in enumerate(bases)
    ]

    def predict(rows: Any) -> Any:
        return own_predict(model)(rows if wrapped else sys.modules["xgboost"].DMatrix(rows))

    width = int(settings["num_feature"])
    return Reading(booster.feature_names, width, link, scores, predict, precision=1e-5)


def _check(model: Any, learner: dict[str, Any]) -> None:
    objective, kind = learner["objective"]["name"], learner["gradient_booster"]["name"]
    if callable(getattr(model, "objective", None)):
        raise unsupported("a custom objective")
    gives_labels = objective == "multi:softmax" and not hasattr(model, "predict_proba")
    if objective not in _LINKS or gives_labels:
        raise unsupported(f"XGBoost's objective {quoted(objective)}")
    if kind != "gbtree":
        raise unsupported(f"XGBoost's booster {quoted(kind)}")
    if "c" in learner["feature_types"]:
        raise categorical_splits()
    if int(learner["learner_model_param"]["num_target"]) > 1:
        raise unsupported("a model of several targets")
    if not math.isnan(missing := getattr(model, "missing", math.nan)):
        raise unsupported(f"XGBoost's `missing={missing}`", "Leave missing values as NULL.")


def _before_link(base: float, link: Link) -> float:
    """The base score is stored as a prediction, except under softmax."""
    if link == "sigmoid":
        return math.log(base / (1 - base))
    return math.log(base) if link == "exp" else base


def _tree(tree: dict[str, Any]) -> Tree:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise unsupported("XGBoost's `multi_output_tree`")
    numbers = np.array(tree["split_conditions"], np.float32)  # a leaf's value, or a threshold
    # XGBoost goes left under its threshold, which is to say at most the number before it.
    before = np.nextafter(numbers, np.float32(-np.inf))

    def at(node: int) -> Tree:
        if tree["left_children"][node] < 0:
            return float(numbers[node])
        return Split(
            tree["split_indices"][node],
            at_most_in_32_bits(float(before[node])),
            bool(tree["default_left"][node]),
            at(tree["left_children"][node]),
            at(tree["right_children"][node]),
        )

    return at(0)
