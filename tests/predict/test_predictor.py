"""Sources, destinations, the file and the command line."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from sqlcat import Predictor, Spec, SqlcatError
from sqlcat.cli import main
from sqlcat.sql import DUCKDB, Relation, render
from tests.predict.cases import TRAIN, assert_predicts, fit, inputs, rows, trained

NEW = rows(300, 2, cities=36).drop(columns="y").sample(frac=1, random_state=0)


@pytest.fixture
def saved(tmp_path):
    trained("lightgbm")[1].save(path := tmp_path / "churn.predictor.json")
    return path


def test_training_rows_get_training_values():
    model, predictor = trained("linear")
    assert not inputs(TRAIN).equals(inputs(TRAIN, training=False))
    assert_predicts(predictor.transform(TRAIN), model, inputs(TRAIN))
    found = predictor.transform(TRAIN, training=False)
    assert_predicts(found, model, inputs(TRAIN, training=False))


def test_a_frame_keeps_its_index_and_needs_no_key():
    model, predictor = trained("lightgbm")
    found = predictor.transform(NEW.drop(columns="id"))
    assert list(found) == ["prediction"] and found.index.equals(NEW.index)
    assert_predicts(found, model, inputs(NEW))
    with pytest.raises(SqlcatError, match='the model reads column "visits"'):
        predictor.transform(NEW.drop(columns="visits"))


def test_the_command_line(saved, tmp_path, duck):
    def sqlcat(*words):
        return CliRunner().invoke(main, list(map(str, words)))

    NEW.to_csv(source := tmp_path / "new.csv", index=False)
    assert "prediction" in sqlcat("run", saved, source).stdout
    assert sqlcat("run", saved, source, "-o", tmp_path / "out.csv").exit_code == 0
    by_sql = duck.sql(sqlcat("sql", saved, source).stdout).df()
    for found in (
        pd.read_csv(tmp_path / "out.csv"),
        by_sql.set_index("id").loc[NEW.id].reset_index(),
    ):
        assert list(found) == ["id", "prediction"] and found.id.tolist() == NEW.id.tolist()
        assert_predicts(found, trained("lightgbm")[0], inputs(NEW))
    assert "is a predictor" in sqlcat("fit", saved, source, "-o", tmp_path / "f.json").stderr


def test_into_a_table(duck):
    model, predictor = trained("hist classes")
    duck.from_df(NEW).create("new")
    predictor.write("new", into="scores", db=duck)
    found = duck.sql("FROM scores ORDER BY id").df()
    assert_predicts(found, model, inputs(NEW.sort_values("id")))


def test_history_is_passed_on():
    events = TRAIN[["id", "city", "y"]].assign(at=TRAIN.id)
    spec = Spec(target="y", key="id", time="at", features={"city": {"count": {"window": 50}}})
    timed, later = spec.fit(events[:400]), events[400:]
    model = LinearRegression().fit(timed.transform(events[:400])[timed.inputs], events.y[:400])
    found = Predictor(timed, model).transform(later, history=events)
    assert_predicts(found, model, timed.transform(later, history=events)[timed.inputs])


def test_a_wide_fit():
    wide = pd.DataFrame(np.random.default_rng(0).integers(3, size=(80, 50))).add_prefix("c")
    own = Spec(features=dict.fromkeys(list(wide)[1:], "count")).fit(wide)
    model = LinearRegression().fit(given := own.transform(wide)[own.inputs], wide.index)
    assert_predicts(Predictor(own, model).transform(wide), model, given)


def test_the_model_alone_gives_its_stored_examples(saved, duck):
    predictor = Predictor.load(saved)
    examples = predictor.examples
    encoded = pd.DataFrame(examples.inputs, columns=predictor.model.inputs).convert_dtypes()
    duck.from_df(encoded).create("encoded")
    query = predictor.query_over(Relation.named("encoded", "duckdb"), DUCKDB, [])
    found = duck.sql(render(query, DUCKDB)).fetchall()
    assert len(set(found)) > 1
    np.testing.assert_allclose(found, examples.predictions, rtol=0, atol=examples.tolerance)


def test_loading_needs_no_model_library(saved):
    code = (
        "import sys; sys.modules.update(sklearn=None, lightgbm=None, xgboost=None); import sqlcat; "
        "assert 'prediction' in sqlcat.Predictor.load(sys.argv[1]).sql('t', dialect='trino')"
    )
    subprocess.run([sys.executable, "-c", code, saved], check=True)


def test_a_predictor_and_a_fit_do_not_replace_each_other(saved, tmp_path):
    fit().save(tmp_path / "fit.json")
    assert json.loads(saved.read_text())["fit"] == json.loads((tmp_path / "fit.json").read_text())
    Predictor.load(saved).save(saved)
    with pytest.raises(SqlcatError, match="is not a fit"):
        fit().save(saved)
    with pytest.raises(SqlcatError, match="is not a predictor"):
        Predictor.load(saved).save(tmp_path / "fit.json")
    with pytest.raises(SqlcatError, match="is not a predictor file"):
        Predictor.load(tmp_path / "fit.json")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"sqlcat_predictor": 1', '"sqlcat_predictor": 2', "Upgrade sqlcat"),
        ('"identity"', '"probit"', "damaged.*link"),
        ('"intercept": 0.0', '"intercept": NaN', "damaged.*intercept"),
        ('"inputs": ["Spend total"', '"inputs": ["other"', "its fit does not make"),
        ('"trees": [', '"trees": [[99, 0, true, 1, 2],', "an input that it does not have"),
        ('"trees": [', '"trees": [[0, NaN, true, 1, 2],', "damaged"),
        ('"examples"', "", "not a whole predictor file"),
    ],
)
def test_a_damaged_file(saved, old, new, message):
    saved.write_text(saved.read_text().replace(old, new, 1))
    with pytest.raises(SqlcatError, match=message):
        Predictor.load(saved)


def test_a_tree_too_deep_is_refused():
    given = inputs(TRAIN)[["visits"]].assign(visits=range(len(TRAIN)))
    model = DecisionTreeRegressor().fit(given, given.visits % 2)
    with pytest.raises(SqlcatError, match="too large for SQL"):
        Predictor(fit(), model)


def test_sql_past_an_engines_limit_is_refused():
    many = rows(6_000, 3)
    model = DecisionTreeRegressor().fit(inputs(many, training=False), many.y)
    with pytest.raises(SqlcatError, match="clickhouse takes 262,144"):
        Predictor(fit(), model).sql("new", dialect="clickhouse")
