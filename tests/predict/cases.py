"""A small table with gaps, its fit, and models of each library trained on it."""

import re
from functools import cache

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, tree
from xgboost import XGBClassifier, XGBRegressor

import sqlcat

SPEC = sqlcat.Spec(
    target="y",
    key="id",
    keep=["id", "Spend total", "visits", "member"],
    features={"city": ["target", "count"], "plan": "one_hot"},
)


def rows(count, seed, cities=30):
    random = np.random.default_rng(seed)
    city, spend = random.integers(cities, size=count), random.normal(size=count)
    frame = pd.DataFrame(
        {
            "id": np.arange(count) + seed * 10_000,
            "city": pd.Series(city).map("city {}".format).mask(random.random(count) < 0.05),
            "plan": random.choice(["basic", "plus"], count),
            "Spend total": np.where(random.random(count) < 0.15, np.nan, spend),
            "visits": random.integers(-3, 4, size=count),
            "member": random.random(count) < 0.5,
        }
    )
    signal = np.sin(city) + spend + 2 * frame["Spend total"].isna() + frame.member
    signal += frame.visits / 2 + (frame.plan == "plus") + random.normal(size=count)
    return frame.assign(y=np.exp(signal / 4))


TRAIN = rows(600, 0)
TARGETS = {
    "number": TRAIN.y,
    "binary": (TRAIN.y > TRAIN.y.median()).astype(int),
    "classes": pd.qcut(TRAIN.y, 3, labels=False),
}
LIGHT = {"n_estimators": 4, "num_leaves": 8, "verbose": -1, "n_jobs": 1}
EXTREME = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}
FOREST = {"n_estimators": 3, "max_depth": 4, "random_state": 0}
BAGGED = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
BOOSTED = {"max_iter": 4, "max_leaf_nodes": 8}
MODELS = {
    "linear": ("number", linear_model.LinearRegression()),
    "lasso": ("number", linear_model.Lasso(alpha=0.02)),
    "poisson": ("number", linear_model.PoissonRegressor()),
    "logistic": ("binary", linear_model.LogisticRegression(max_iter=999)),
    "logistic classes": ("classes", linear_model.LogisticRegression(max_iter=999)),
    "tree": ("number", tree.DecisionTreeRegressor(random_state=0)),
    "tree binary": ("binary", tree.DecisionTreeClassifier(max_depth=5, random_state=0)),
    "forest": ("number", ensemble.RandomForestRegressor(**FOREST)),
    "forest classes": ("classes", ensemble.RandomForestClassifier(**FOREST)),
    "extra trees": ("binary", ensemble.ExtraTreesClassifier(**FOREST)),
    "hist": ("number", ensemble.HistGradientBoostingRegressor(**BOOSTED)),
    "hist gamma": ("number", ensemble.HistGradientBoostingRegressor(loss="gamma", **BOOSTED)),
    "hist binary": ("binary", ensemble.HistGradientBoostingClassifier(**BOOSTED)),
    "hist classes": ("classes", ensemble.HistGradientBoostingClassifier(**BOOSTED)),
    "lightgbm": ("number", LGBMRegressor(**LIGHT)),
    "lightgbm tweedie": ("number", LGBMRegressor(objective="tweedie", **LIGHT)),
    "lightgbm binary": ("binary", LGBMClassifier(sigmoid=0.7, **LIGHT)),
    "lightgbm classes": ("classes", LGBMClassifier(**LIGHT)),
    "lightgbm one against all": ("classes", LGBMClassifier(objective="multiclassova", **LIGHT)),
    "lightgbm forest": ("binary", LGBMClassifier(**BAGGED, **LIGHT)),
    "lightgbm dart": ("number", LGBMRegressor(boosting_type="dart", skip_drop=0, **LIGHT)),
    "xgboost": ("number", XGBRegressor(**EXTREME)),
    "xgboost poisson": ("number", XGBRegressor(objective="count:poisson", **EXTREME)),
    "xgboost binary": ("binary", XGBClassifier(base_score=0.3, **EXTREME)),
    "xgboost classes": ("classes", XGBClassifier(num_parallel_tree=2, **EXTREME)),
    "xgboost softmax of two": (
        "binary",
        XGBClassifier(objective="multi:softmax", num_class=2, **EXTREME),
    ),
}


@cache
def fit():
    return SPEC.fit(TRAIN)


def inputs(frame, **how):
    return fit().transform(frame, **how)[fit().inputs]


def is_linear(model):
    return type(model).__module__.startswith("sklearn.linear_model")


@cache
def trained(name):
    target, model = MODELS[name]
    given = inputs(TRAIN)
    model.fit(given.fillna(0) if is_linear(model) else given, TARGETS[target])
    return model, sqlcat.Predictor(fit(), model)


def own_thresholds(model):
    """Where the library itself says that it splits the first input."""
    if hasattr(model, "booster_"):
        nodes = model.booster_.trees_to_dataframe()
        return nodes.threshold[nodes.split_feature == "Spend_total"].tolist()
    if hasattr(model, "get_booster"):
        dump = "".join(model.get_booster().get_dump())
        return np.float32(re.findall(r"Spend total<(.*?)]", dump)).tolist()
    if hasattr(model, "_predictors"):
        nodes = np.concatenate([x.nodes for step in model._predictors for x in step])
        return nodes["num_threshold"][nodes["feature_idx"] == 0].tolist()
    trees = [] if is_linear(model) else [x.tree_ for x in getattr(model, "estimators_", [model])]
    return [t for x in trees for t in x.threshold[x.feature == 0].tolist()]


def hard_rows(*models):
    """New rows with unseen labels, NULLs, and values on and beside thresholds in each precision."""
    edges = np.array(sorted({t for m in models for t in own_thresholds(m) if abs(t) < 1e30} | {0}))
    single = edges.astype(np.float32)
    beside = [np.nextafter(single, np.float32(end)).astype(float) for end in (-9, 9)]
    centres = np.concatenate([edges, single, *beside, *((x + single) / 2 for x in beside)])
    values = np.concatenate([centres, np.nextafter(centres, -9), np.nextafter(centres, 9)])
    values = np.concatenate([values[(values == 0) | (abs(values) > 1e-300)], [np.nan] * 20])
    frame = rows(len(values), 1, cities=36).drop(columns="y").assign(**{"Spend total": values})
    return frame.assign(visits=frame.visits.astype("Int64").mask(frame.id % 11 == 0))


def expected(model, given):
    """The library's own predictions. A linear model has none for a row with a gap."""
    given = given.astype(float)
    gaps = given.isna().any(axis=1).to_numpy() & is_linear(model)
    predict = getattr(model, "predict_proba", model.predict)
    values = predict(given.fillna(0) if is_linear(model) else given).reshape(len(given), -1)
    return np.where(gaps[:, None], np.nan, values[:, 1:] if values.shape[1] == 2 else values)


def assert_predicts(found, model, given):
    found = found.filter(regex="^prediction").to_numpy(dtype=float, na_value=np.nan)
    tolerance = 1e-5 if hasattr(model, "get_booster") else 1e-9
    np.testing.assert_allclose(found, expected(model, given), rtol=0, atol=tolerance)
