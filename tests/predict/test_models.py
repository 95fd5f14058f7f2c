"""Each kind of model against its own library, and those that are refused."""

import lightgbm
import numpy as np
import pytest
import xgboost
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

from sqlcat import Predictor, Spec, SqlcatError
from sqlcat.sklearn import SqlcatEncoder
from tests.predict.cases import (
    EXTREME,
    LIGHT,
    MODELS,
    TARGETS,
    TRAIN,
    assert_predicts,
    fit,
    hard_rows,
    inputs,
    rows,
    trained,
)

NEW = rows(100, 2)


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_predictor_equals_the_library(name, tmp_path):
    model, predictor = trained(name)
    predictor.save(tmp_path / "p.json")
    loaded, new = Predictor.load(tmp_path / "p.json"), hard_rows(model)
    assert (loaded.model, loaded.examples) == (predictor.model, predictor.examples)
    found = loaded.transform(new)
    assert found.id.tolist() == new.id.tolist()
    assert_predicts(found, model, inputs(new))


def test_early_stopping_ends_at_the_best_tree():
    given, noise = inputs(TRAIN), np.random.default_rng(0).normal(size=len(NEW))
    held_out = [(inputs(NEW), NEW.y + noise)]
    light = LGBMRegressor(**LIGHT | {"n_estimators": 99, "learning_rate": 0.8})
    light.fit(given, TRAIN.y, eval_set=held_out, callbacks=[lightgbm.early_stopping(3)])
    extreme = XGBRegressor(**EXTREME | {"n_estimators": 99}, early_stopping_rounds=3)
    extreme.fit(given, TRAIN.y, eval_set=held_out, verbose=False)
    assert extreme.best_iteration + 1 < extreme.get_booster().num_boosted_rounds()
    for model in (light, extreme):
        assert_predicts(Predictor(fit(), model).transform(NEW), model, inputs(NEW))


def test_bare_boosters():
    light, extreme = trained("lightgbm classes")[0], trained("xgboost binary")[0]
    for model, booster in ((light, light.booster_), (extreme, extreme.get_booster())):
        assert_predicts(Predictor(fit(), booster).transform(NEW), model, inputs(NEW))


def test_inputs_go_by_name_or_else_by_position():
    some = ["city_target", "visits"]
    model = LinearRegression().fit(inputs(TRAIN)[some], TRAIN.y)
    assert_predicts(Predictor(fit(), model).transform(NEW), model, inputs(NEW)[some])
    model = XGBRegressor(**EXTREME).fit(inputs(TRAIN).to_numpy(float), TRAIN.y)
    found = Predictor(fit(), model).transform(NEW).prediction
    np.testing.assert_allclose(found, model.predict(inputs(NEW).to_numpy(float)), atol=1e-5)


def test_a_pipeline():
    columns, labels = ["city", "visits"], TARGETS["classes"].map({0: "Low", 1: "-1", 2: "1"})
    encoder = SqlcatEncoder({"features": {"city": "target"}})
    pipeline = make_pipeline(encoder, LogisticRegression()).fit(TRAIN[columns], labels)
    found = Predictor(pipeline, keep=["id"]).transform(NEW)
    assert (found.columns[0], found.columns[-1], found.shape[1]) == ("id", "prediction_low", 4)
    np.testing.assert_allclose(found.iloc[:, 1:], pipeline.predict_proba(NEW[columns]), atol=1e-9)
    scaled = make_pipeline(encoder, StandardScaler(), LogisticRegression())
    with pytest.raises(SqlcatError, match="StandardScaler"):
        Predictor(scaled.fit(TRAIN[columns], labels))


@pytest.mark.parametrize(("positive", "column"), [("bad", 0), ("good", 1)])
def test_the_spec_names_the_positive_class(positive, column):
    train = TRAIN[["city"]].assign(risk=TARGETS["binary"].map({0: "bad", 1: "good"}))
    own = Spec(target={"column": "risk", "positive": positive}, features={"city": "count"})
    own = own.fit(train)
    given = own.transform(train)[own.inputs]
    model = DecisionTreeClassifier().fit(given, train.risk)
    found = Predictor(own, model).transform(train).prediction
    np.testing.assert_allclose(found, model.predict_proba(given)[:, column], atol=1e-9)


def squared_error(y, predicted):
    return predicted - y, np.ones(len(y))


def as_categories(given):
    return given.assign(visits=(given.visits + 3).astype("category"))


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (LGBMRegressor(**LIGHT), as_categories, "native categorical"),
        (XGBRegressor(enable_categorical=True, **EXTREME), as_categories, "native categorical"),
        (HistGradientBoostingRegressor(max_iter=2), as_categories, "native categorical"),
        (LGBMRegressor(objective=squared_error, **LIGHT), None, "custom"),
        (XGBRegressor(objective=squared_error, **EXTREME), None, "custom"),
        (LGBMRegressor(linear_tree=True, **LIGHT), None, "linear_tree"),
        (LGBMRegressor(zero_as_missing=True, **LIGHT), None, "zero_as_missing"),
        (LGBMRegressor(reg_sqrt=True, **LIGHT), None, "reg_sqrt"),
        (XGBRegressor(objective="binary:hinge", **EXTREME), None, "binary:hinge"),
        (XGBRegressor(booster="gblinear", n_estimators=2), None, "gblinear"),
        (XGBRegressor(booster="dart", **EXTREME), None, "dart"),
        (XGBRegressor(missing=0, **EXTREME), None, "missing=0"),
        (KNeighborsRegressor(), None, "KNeighborsRegressor"),
        (RidgeClassifier(), None, "RidgeClassifier"),
        (LinearRegression(), lambda given: given.assign(id=1), '"id", not among `fit.inputs`'),
        (LinearRegression(), lambda given: given.to_numpy(float)[:, 1:], "inputs with no names"),
        (
            LGBMClassifier(
                pred_early_stop=True, pred_early_stop_freq=1, pred_early_stop_margin=0.1, **LIGHT
            ),
            None,
            "does not match",
        ),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(model, change, message):
    given = inputs(TRAIN).fillna(0)
    model.fit(change(given) if change else given, TARGETS["binary"])
    with pytest.raises(SqlcatError, match=message):
        Predictor(fit(), model)


def test_other_mistakes_are_named():
    given = inputs(TRAIN).fillna(0)
    ranker = xgboost.train({"objective": "rank:pairwise"}, xgboost.DMatrix(given, TRAIN.y), 1)
    for arguments, message in [
        ((fit(),), "give a fit and a model"),
        ((trained("linear")[0], fit()), "a fit and then a model"),
        ((fit(), "model.pkl"), "a str from builtins"),
        ((fit(), LinearRegression()), "not been fitted"),
        ((fit(), LGBMRegressor()), "not been fitted"),
        ((fit(), XGBRegressor()), "not been fitted"),
        ((fit(), ranker), "rank:pairwise"),
        ((fit(), LinearRegression().fit(given, given.iloc[:, :2])), "one target"),
        ((fit(), DecisionTreeRegressor().fit(given, given.iloc[:, :2])), "several targets"),
    ]:
        with pytest.raises(SqlcatError, match=message):
            Predictor(*arguments)
