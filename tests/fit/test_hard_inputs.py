"""Inputs that break other tools."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sqlcat
from tests.cases import AWKWARD
from tests.fit.helpers import encode, fit, learned, load, run, score
from tests.reference import assert_matches


def flag_of_each(labels):
    flags = score(fit({"x": "one_hot"}, {"x": labels}), {"x": labels})
    assert flags.shape == (len(labels), len(labels))
    assert (flags.sum(axis=0) == 1).all()
    assert (flags.sum(axis=1) == 1).all()
    return dict(zip(labels, flags.idxmax(axis=1), strict=True))


def test_each_awkward_label_is_its_own_category():
    counts = {label: i + 1 for i, label in enumerate([*AWKWARD, None])}
    rows = {"x": [label for label, count in counts.items() for _ in range(count)]}
    fitted = fit({"x": "count"}, rows)
    assert learned(fitted, "x") == counts
    assert score(fitted, {"x": list(counts)})["x_count"].tolist() == list(counts.values())


def test_a_new_lookalike_label_changes_no_other_columns_meaning():
    labels = [*AWKWARD, None]
    before, after = flag_of_each(labels), flag_of_each([*labels, "C!"])
    assert {label: after[label] for label in labels} == before


def test_long_labels_get_distinct_short_names():
    names = flag_of_each(["x" * 80 + "a", "x" * 80 + "b", "é" * 80]).values()
    assert all(name.isascii() and len(name) <= 63 for name in names)


NAMES = ["order", "Month", "a b", 'a"b', "a.b", "n", "category", "kind", "fold", "prior", "count"]
NAMES += ["source", "target", "label", "value", "row", "weight", "total", "mapping", "train"]


@pytest.mark.parametrize("style", ["case", "join", "window"])
@pytest.mark.parametrize("role", ["feature", "kept"])
def test_awkward_column_names(duck, role, style):
    rng = np.random.default_rng(0)
    columns = {name: rng.choice(list("abc"), 12) for name in ["x", *NAMES]}
    train = pa.table({"id": range(12), "select": rng.random(12), **columns})
    read = NAMES if role == "feature" else ["x"]
    features = {
        f"f{i}": {"from": name, "encode": ["count", "target"]} for i, name in enumerate(read)
    }
    written = {"target": "select", "key": "id", "keep": "all", "features": features}
    spec = sqlcat.Spec.from_dict(written)
    load(duck, train=train)
    live = run(duck, spec.sql("train", db=duck, style=style))
    for actual in (live, spec.fit(train).transform(train, style=style)):
        assert_matches(actual, written, train, train, True)
        assert actual[train.column_names].to_dict("list") == train.to_pydict()


@pytest.mark.parametrize("column", ["x_count", "X_Count"])
def test_an_output_that_clashes_with_a_kept_column_is_refused(column):
    spec = sqlcat.Spec.from_dict({"features": {"x": "count"}})
    with pytest.raises(sqlcat.SqlcatError, match=r"(?i)x_count"):
        spec.fit_transform(pd.DataFrame({"x": ["a"], column: [7]}))


@pytest.mark.parametrize("label", ["Other", "other"])
def test_a_label_spelled_other_stays_apart_from_the_rare_category(label):
    feature = {"min_count": 2, "encode": ["count", "category", "one_hot"]}
    fitted = fit({"x": feature}, {"x": [label] * 3 + ["p", "q"]})
    encoded = score(fitted, {"x": [label, "p", "new"]})
    rare = "other_" if label == "other" else "other"
    assert encoded.to_numpy().tolist() == [[3, label, 1, 0], [2, rare, 0, 1], [2, rare, 0, 1]]


def test_integers_with_nan_stay_integers():
    rows = {"x": [1, 1, 2, 2, 3, np.nan, np.nan]}
    fitted = fit({"x": {"min_count": 2, "encode": ["one_hot", "category"]}}, rows)
    assert list(fitted.columns) == ["x_1", "x_2", "x_null", "x_other", "x_category"]
    assert score(fitted, rows)["x_category"][:5].tolist() == ["1", "1", "2", "2", "other"]


@pytest.mark.parametrize("values", [[20, 5], [20.0, 5.0], ["20", "5"]])
def test_a_fit_applies_whichever_type_was_read(values):
    fitted = fit({"x": "count"}, {"x": [20, 20, 5]})
    assert score(fitted, {"x": values})["x_count"].tolist() == [2, 1]


def test_yes_and_no_are_the_same_labels_as_booleans():
    fitted = fit({"x": "count"}, {"x": ["Yes", "Yes", "No"]})
    assert score(fitted, {"x": [True, False]})["x_count"].tolist() == [2, 1]


@pytest.mark.parametrize("seed", range(3))
def test_ties_at_the_top_boundary_break_by_label(seed):
    rows = {"x": np.random.default_rng(seed).permutation([*"abcdefghij" * 2, *"zzz"])}
    assert set(learned(fit({"x": {"top": 4, "encode": "count"}}, rows), "x")) == set("zabc")


def test_min_count_is_inclusive():
    fitted = fit({"x": {"min_count": 10, "encode": "category"}}, {"x": ["a"] * 10 + ["b"] * 9})
    assert score(fitted, {"x": ["a", "b"]})["x_category"].tolist() == ["a", "other"]


def test_nulls_are_counted():
    rows = {"x": [None, "a", None, None]}
    assert score(fit({"x": "count"}, rows), rows)["x_count"].tolist() == [3, 1, 3, 3]


def test_a_single_row_gets_the_training_share():
    fitted = fit({"x": "frequency"}, {"x": list("abbb")})
    assert score(fitted, {"x": ["a"]})["x_frequency"].tolist() == [0.25]


def test_fixed_smoothing():
    fitted = fit({"x": {"target": {"smooth": 1}}}, {"x": ["a", "b"], "y": [1, 0]}, target="y")
    assert score(fitted, {"x": list("abc")})["x_target"].tolist() == pytest.approx(
        [0.75, 0.25, 0.5]
    )


@pytest.mark.parametrize("scheme", [{}, {"folds": "leave_one_out"}, {"time": "id"}], ids=str)
def test_a_large_offset_does_not_change_the_smoothing(scheme):
    rows = pd.DataFrame({"id": range(40), "x": list("aabacbbccdcddeedeeef" * 2)})
    rows["y"] = np.tile(np.arange(20.0), 2)
    rules = ["auto", "sklearn", "james_stein"]
    encoders = [{"target": {"smooth": rule, "name": rule}} for rule in rules]
    spec = {"target": "y", "key": "id", **scheme, "features": {"x": encoders}}
    shifted = rows.assign(y=rows["y"] + 1e9)
    for training in (True, False):
        plain = encode(spec, rows, rows, training).to_numpy(float)
        offset = encode(spec, shifted, shifted, training).to_numpy(float)
        # Doubles near 1e9 are 1.2e-7 apart.
        np.testing.assert_allclose(offset - 1e9, plain, rtol=0, atol=1e-5)


def test_weights():
    rows = {"x": ["a", "a"], "y": [1, 0], "w": [3, 1]}
    fitted = fit({"x": {"target": {"smooth": 0}}}, rows, target="y", weight="w")
    assert learned(fitted, "x", "target") == pytest.approx({"a": 0.75})


@pytest.mark.parametrize("weight", [None, -1.0])
def test_a_null_or_negative_weight_is_refused(weight):
    with pytest.raises(sqlcat.SqlcatError, match="mass"):
        fit({"x": "count"}, {"x": ["a", "b"], "mass": [1.0, weight]}, weight="mass")


@pytest.mark.parametrize("y", [[1, 1, 1, 0, 0, 1], [1, 1, 1, 0, 0, 0]], ids=["one", "all"])
def test_pure_labels_stay_finite(y):
    fitted = fit({"x": ["woe", "probability_ratio"]}, {"x": list("aaabbb"), "y": y}, target="y")
    assert np.isfinite(score(fitted, {"x": list("abc")}).to_numpy(float)).all()


def test_information_value():
    fitted = fit({"x": "woe"}, {"x": list("aaab"), "y": [1, 1, 0, 0]}, target="y")
    values = {"a": (3 / 4 - 2 / 4) * np.log(3 / 2), "b": (1 / 4 - 2 / 4) * np.log(1 / 2)}
    assert learned(fitted, "x", "woe_iv") == pytest.approx(values)


def test_an_unseen_label_looks_like_the_dropped_one():
    fitted = fit({"x": {"one_hot": {"drop": "first"}}}, {"x": list("abc")})
    assert score(fitted, {"x": ["a", "new", "b"]}).to_numpy().tolist() == [[0, 0], [0, 0], [1, 0]]


def test_a_constant_column_is_only_centred():
    fitted = fit({"x": "standardize"}, {"x": [0.1] * 7})
    assert score(fitted, {"x": [0.1, 2.1]})["x_standardize"].tolist() == pytest.approx([0, 2])


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("select 'a' as x, 1 as outcome where false", r"(?i)no (training )?rows"),
        ("absent_table", "absent_table"),
        ("select 'a' as x, null::int as outcome", r"(?is)outcome.*null|null.*outcome"),
        ("select 'a' as x, unnest(['p', 'q', 'r']) as outcome", r"(?s)outcome.*(positive|classes)"),
        ("select timestamp '2024-01-01 09:30' as x, 1 as outcome", "times of day"),
    ],
    ids=["no_rows", "absent_table", "null_target", "three_labels", "timestamps"],
)
def test_an_error_names_its_cause(duck, query, cause):
    spec = sqlcat.Spec.from_dict({"target": "outcome", "features": {"x": "target"}})
    with pytest.raises(sqlcat.SqlcatError, match=cause):
        spec.fit(query, db=duck)


@pytest.mark.parametrize(("option", "value"), [("unseen", "new"), ("missing", None)])
def test_error_policies(option, value):
    fitted = fit({"shade": {option: "error", "encode": "count"}}, {"shade": ["a", "b"]})
    with pytest.raises(sqlcat.SqlcatError, match="shade"):
        score(fitted, {"shade": ["a", value]})


def test_one_hot_of_very_many_labels_is_refused(duck):
    spec = sqlcat.Spec.from_dict({"features": {"x": "one_hot"}})
    with pytest.raises(sqlcat.SqlcatError, match=r"\btop\b"):
        spec.fit("select 'label ' || i as x from range(100000) as t(i)", db=duck)
