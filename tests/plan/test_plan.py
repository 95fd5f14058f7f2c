"""A plan is plain data: it needs no connection, prints, and compares."""

from pathlib import Path

import pandas as pd
import pytest

import sqlcat
from tests.reference import assert_matches

EXAMPLE = Path(__file__).parents[2] / "example_project" / "spec.yml"


def test_the_examples_plan():
    plan = sqlcat.Spec.load(EXAMPLE).plan()
    assert f"{plan}\n" == Path(__file__).with_name("example_plan.txt").read_text()
    assert plan == sqlcat.Spec.load(EXAMPLE).plan()
    assert plan != sqlcat.Spec.from_yaml(EXAMPLE.read_text() + "folds: 3\n").plan()


def test_equal_inputs_and_mappings_are_listed_once():
    features = {
        "region": "target",
        "city": {"target": {"parent": "region"}},
        "size": {"from": "city", "encode": "count"},
        "other": {"from": "region", "encode": {"target": {"smooth": 3}}},
        "pair": {"from": ["city", "region"], "encode": "count"},
    }
    plan = sqlcat.Spec(target="y", key="id", features=features).plan()
    assert [one.column for one in plan.inputs] == ["region", "city", "y", None]
    assert list(plan.mappings) == ["region", "city", "other", "pair"]
    assert plan.features["city/target"].mapping == "region"
    assert plan.features["size"].mapping == "city"


@pytest.mark.parametrize(
    "encoders",
    [
        [{"woe": {"name": "iv", "regularization": 5}}, "woe"],
        ["woe", {"woe": {"name": "iv", "regularization": 5}}],
        ["target", {"target": {"name": "fold_0", "smooth": 9}}],
        [{"target": {"name": "a_fold_1", "smooth": 9}}, {"target": {"name": "a", "smooth": 1}}],
        [{"target": {"parent": "p"}}, {"target": {"name": "own_share", "smooth": 9}}],
    ],
    ids=str,
)
def test_no_name_of_a_users_meets_an_internal_one(encoders, tmp_path, duck):
    rows = pd.DataFrame({"id": range(40), "c": list("aabcd" * 8), "p": list("xy" * 20)})
    rows["y"] = (rows.id % 3 == 0) | (rows.c == "d")
    spec = {"target": "y", "key": "id", "features": {"c": encoders}}
    sqlcat.Spec.from_dict(spec).fit(rows).save(tmp_path / "fit.json")
    fit = sqlcat.Fit.load(tmp_path / "fit.json")
    duck.from_df(rows).create("t")
    for training in (True, False):
        assert_matches(fit.transform(rows, training=training), spec, rows, rows, training)
        live = duck.sql(fit.spec.sql("t", training=training)).df().sort_values("id")
        assert_matches(live, spec, rows, rows, training)


def test_too_many_columns_are_refused_before_any_data_is_read():
    target = {"column": "y", "classes": list(range(100))}
    spec = sqlcat.Spec(target=target, features={f"c{i}": "target" for i in range(51)})
    with pytest.raises(sqlcat.SqlcatError, match="the limit is 5,000"):
        spec.plan()
