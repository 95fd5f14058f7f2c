import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from sqlcat import Spec, SqlcatError
from sqlcat.dbt import write_models
from sqlcat.sklearn import SqlcatEncoder

RANDOM = np.random.default_rng(5)
ROWS = 600
X = pd.DataFrame(
    {
        "city": RANDOM.choice(list("abcdef"), ROWS),
        "noise": RANDOM.integers(0, 300, ROWS),
        "age": RANDOM.normal(40, 9, ROWS),
    },
    index=np.arange(ROWS)[::-1] * 3,
)
Y = pd.Series(
    RANDOM.random(ROWS) < np.where(X.city.isin(["b", "e"]), 0.9, 0.1), name="Churned"
).astype(int)
LABELS = X[["city", "noise"]]
LIKE_SKLEARN = {"target": {"smooth": "sklearn"}}


def test_fit_transform_is_out_of_fold_and_transform_is_not():
    encoder = SqlcatEncoder({"target": {"smooth": 0}})
    held_out = encoder.fit_transform(X[["noise"]], Y)
    assert roc_auc_score(Y, held_out["noise_target"]) < 0.6
    assert roc_auc_score(Y, encoder.transform(X[["noise"]])["noise_target"]) > 0.8
    assert held_out.index.equals(X.index)


@pytest.mark.parametrize(
    ("y", "names"),
    [
        (Y, ["city_target"]),
        (Y.map({0: "stay", 1: "go"}), ["city_target"]),
        (Y + 1, ["city_target"]),
        (X.age, ["city_target"]),
        (X.noise % 3, ["city_target_0", "city_target_1", "city_target_2"]),
        (np.array(list("xyz"))[X.noise % 3], ["city_target_x", "city_target_y", "city_target_z"]),
    ],
    ids=["binary", "labels", "one and two", "continuous", "integer classes", "text classes"],
)
def test_y_is_read_as_scikit_learn_reads_it(y, names):
    found = SqlcatEncoder(LIKE_SKLEARN).fit(X[["city"]], y).transform(X[["city"]])
    expected = TargetEncoder().fit(X[["city"]], y).transform(X[["city"]])
    assert list(found.columns) == names
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize(("y", "kind"), [(X.noise, "auto"), (X.noise % 3, "continuous")])
def test_whole_numbers_can_be_a_quantity(y, kind):
    encoder = SqlcatEncoder({"target": {"smooth": 0}}, target_type=kind).fit(X[["city"]], y)
    expected = y.groupby(X.city).transform("mean")
    np.testing.assert_allclose(encoder.transform(X[["city"]])["city_target"], expected)


def test_grid_search_over_a_column_transformer():
    columns = ColumnTransformer(
        [("labels", SqlcatEncoder(), ["city", "noise"])], remainder="passthrough"
    )
    grid = {"columntransformer__labels__spec": ["count", "target"]}
    pipeline = make_pipeline(columns, LogisticRegression()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc", error_score="raise").fit(X, Y)
    assert search.best_params_ == {"columntransformer__labels__spec": "target"}
    assert search.best_score_ > 0.8
    names = ["labels__city_target", "labels__noise_target", "remainder__age"]
    assert list(search.best_estimator_[0].get_feature_names_out()) == names
    assert list(search.best_estimator_[0].transform(X).columns) == names


def test_a_whole_spec_keeps_other_columns_but_never_the_target():
    spec = Spec.from_dict({"target": "churned", "features": {"city": "woe", "noise": "count"}})
    with_target = X.assign(Churned=Y.to_numpy())
    apart = SqlcatEncoder(spec).fit_transform(X, Y)
    assert list(apart.columns) == ["age", "city_woe", "noise_count"]
    encoder = SqlcatEncoder(spec)
    pd.testing.assert_frame_equal(encoder.fit_transform(with_target), apart)
    pd.testing.assert_frame_equal(encoder.transform(with_target), encoder.transform(X))


def test_clone_and_pickle():
    spec = Spec.from_dict({"features": {"city": {"top": 2, "encode": "one_hot"}}, "keep": []})
    encoder = SqlcatEncoder(spec).fit(X)
    twin = clone(encoder)
    assert twin.get_params() == encoder.get_params()
    with pytest.raises(NotFittedError):
        twin.transform(X)
    restored = pickle.loads(pickle.dumps(encoder))
    pd.testing.assert_frame_equal(restored.transform(X), encoder.transform(X))


def test_arrays_lists_and_polars():
    rows = [["a", 1], ["a", 2], [None, 2]]
    encoder = SqlcatEncoder("count").fit(rows)
    assert encoder.transform(np.array(rows, dtype=object)).tolist() == [[2, 1], [2, 2], [1, 2]]
    assert list(encoder.get_feature_names_out()) == ["x0_count", "x1_count"]
    assert list(encoder.set_output(transform="pandas").transform(rows)) == ["x0_count", "x1_count"]
    found = (
        SqlcatEncoder("count")
        .set_output(transform="polars")
        .fit_transform(pl.DataFrame({"c": list("aab")}))
    )
    assert found.to_dict(as_series=False) == {"c_count": [2, 2, 1]}


def test_sample_weight():
    rows = pd.DataFrame({"target": ["a", "a"]})
    encoder = SqlcatEncoder({"target": {"smooth": 0}}).fit(rows, [1, 0], sample_weight=[3, 1])
    assert encoder.transform(rows).to_dict("list") == {"target_target": [0.75, 0.75]}


def test_its_fit_becomes_sql_and_dbt_models(duck, tmp_path):
    encoder = SqlcatEncoder(["count", "target"]).fit(LABELS, Y)
    duck.register("customers", LABELS.assign(id=range(ROWS)))
    found = duck.sql(encoder.fit_.sql("customers")).df().sort_values("id")
    np.testing.assert_array_equal(found[encoder.get_feature_names_out()], encoder.transform(LABELS))
    (tmp_path / "dbt_project.yml").write_text("name: shop\nprofile: shop\n")
    write_models(
        encoder.fit_,
        tmp_path,
        ref="customers",
        name="features",
        dialect="duckdb",
        training=False,
        connect=False,
    )
    (model,) = tmp_path.rglob("features.sql")
    assert "ref('customers')" in model.read_text()
    assert "city_target" in model.read_text()


@pytest.mark.parametrize(
    ("encoder", "y", "message"),
    [
        (SqlcatEncoder(), None, "requires y"),
        (SqlcatEncoder(), Y[:5], "X has 600 rows, but y has 5"),
        (SqlcatEncoder("targit"), Y, 'Did you mean "target"'),
        (SqlcatEncoder(target_type="classes"), Y, "not a choice"),
        (SqlcatEncoder(target_type="binary"), X.noise % 3, "target_type is binary"),
    ],
)
def test_refusals(encoder, y, message):
    with pytest.raises(SqlcatError, match=message):
        encoder.fit(LABELS, y)


def test_other_columns_than_at_fit_time_are_refused():
    encoder = SqlcatEncoder("count").fit(LABELS)
    with pytest.raises(ValueError, match="feature names should match"):
        encoder.transform(LABELS[["noise", "city"]])


def test_the_column_that_y_was_taken_from_is_not_passed_on():
    rows = pd.DataFrame({"c": list("aabb") * 5, "y": [0, 1, 1, 1] * 5})
    for spec in ("target", {"features": {"c": "target"}}):
        encoder = SqlcatEncoder(spec)
        assert list(encoder.fit_transform(rows, rows["y"])) == ["c_target"]
        assert list(encoder.transform(rows[["c"]])) == ["c_target"]


def test_it_says_which_label_is_positive():
    risk = Y.map({0: "good", 1: "bad"})
    encoder = SqlcatEncoder({"target": {"smooth": 0}}).fit(X[["city"]], risk)
    assert encoder.positive_ == encoder.fit_.spec.target.positive == "good"
    expected = (risk == "good").groupby(X.city.to_numpy()).transform("mean")
    np.testing.assert_allclose(encoder.transform(X[["city"]])["city_target"], expected)
    assert SqlcatEncoder().fit(X[["city"]], X.age).positive_ is None


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_names_pass_through_a_step_that_gives_an_array(output):
    rows = pd.DataFrame({"Colour": ["red", np.nan, "red", "blue"], "size": list("ssmm")})
    steps = make_pipeline(SimpleImputer(strategy="most_frequent"), SqlcatEncoder("one_hot"))
    names = steps.set_output(transform=output).fit(rows).get_feature_names_out()
    assert list(names) == ["colour_blue", "colour_red", "size_m", "size_s"]


@pytest.mark.parametrize(
    "y",
    [
        [Decimal("0.5"), Decimal("1.25"), Decimal(2), None],
        [0.5, Decimal("1.25"), 2, pd.NA],
        pl.Series([Decimal("0.50"), Decimal("1.25"), Decimal("2.00"), None]),
    ],
    ids=["decimals", "mixed", "polars"],
)
def test_any_kind_of_number_is_a_quantity(y):
    rows, weights = pd.DataFrame({"c": list("aabb")}), [Decimal("0.5")] * 4
    encoder = SqlcatEncoder({"target": {"smooth": 0}}).fit(rows, y, sample_weight=weights)
    assert encoder.transform(rows)["c_target"].tolist() == [0.875, 0.875, 2, 2]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_series_is_one_column(library):
    found = SqlcatEncoder("count").fit_transform(library.DataFrame({"c": list("aab")})["c"])
    assert found.to_dict("list") == {"c_count": [2, 2, 1]}
    assert list(SqlcatEncoder("count").fit_transform(library.Series(list("aab")))) == ["x0_count"]


@pytest.mark.parametrize("spec", ["one_hot", "ordinal", ["count", "binary"]], ids=str)
def test_inverse_transform(spec):
    rows = pd.DataFrame(
        {"c": ["a", "b", None], "n": [3, 1, 3], "on": [True, False, True], "day": date(2024, 1, 2)},
        index=[7, 8, 9],
    )
    encoder = SqlcatEncoder(spec)
    encoded = encoder.fit_transform(rows)
    pd.testing.assert_frame_equal(encoder.inverse_transform(encoded), rows)
    first = encoder.inverse_transform(encoded.to_numpy())[0]
    assert first.tolist() == ["a", 3, True, date(2024, 1, 2)]


def test_inverse_transform_keeps_kept_columns_and_names_what_is_lost():
    encoder = SqlcatEncoder({"features": {"city": "ordinal"}})
    pd.testing.assert_frame_equal(encoder.inverse_transform(encoder.fit_transform(X)), X)
    encoder = SqlcatEncoder({"features": {"city": "ordinal", "noise": "count"}})
    with pytest.raises(ValueError, match='labels of "noise" apart'):
        encoder.inverse_transform(encoder.fit_transform(X))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_y_is_known_in_x_by_its_values(frame):
    rows = frame({"c": list("aabb") * 5, "y": [0, 1, 1, 1] * 5})
    for y in (rows["y"], rows["y"].to_numpy().astype(float), rows["y"].to_list()):
        assert list(SqlcatEncoder().fit_transform(rows, y)) == ["c_target"]


@parametrize_with_checks([SqlcatEncoder()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_errors_are_value_errors():
    with pytest.raises(ValueError, match="weights"):
        SqlcatEncoder().fit(LABELS, Y, sample_weight=-np.ones(ROWS))
    with pytest.raises(ValueError, match="every sample_weight is zero"):
        SqlcatEncoder().fit(LABELS, Y, sample_weight=np.zeros(ROWS))


def test_auto_suggests_within_each_fit_and_gives_only_inputs():
    random = np.random.default_rng(0)
    city = random.integers(20, size=400)
    X = pd.DataFrame(
        {"id": range(400), "city": [f"c{n}" for n in city], "spend": random.random(400)}
    )
    y = np.where(city % 2 + random.normal(0, 0.4, 400) > 0.5, "yes", "no")
    encoder = SqlcatEncoder("auto").fit(X, y)
    assert (
        list(encoder.transform(X)) == encoder.fit_.inputs == ["spend", "city_target", "city_count"]
    )
    pipeline = make_pipeline(SqlcatEncoder("auto", model="linear"), LogisticRegression())
    assert cross_val_score(pipeline, X, y, cv=2, scoring="roc_auc").min() > 0.8
    assert "city_ordinal" in SqlcatEncoder("auto").fit_transform(X)
