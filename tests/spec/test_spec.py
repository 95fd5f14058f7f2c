import json
import pickle

import jsonschema
import pandas as pd
import pytest

import sqlcat
from sqlcat import Spec, SqlcatError
from sqlcat.encoders import OneHot, Target
from sqlcat.spec.schema import json_schema
from tests.cases import CASES


def test_yaml_keeps_text_as_typed():
    spec = Spec.from_yaml(
        "features:\n  NO: {ordinal: {order: [007, NO, 1.50, 2024-01-01, True, 1_0, 7]}}"
    )
    assert spec.features["NO"].encode[0].order == (
        "007",
        "NO",
        "1.50",
        "2024-01-01",
        "True",
        "1_0",
        7,
    )


def test_options_read_numbers_and_booleans_however_they_are_spelled():
    text = (
        "features: {c: {trim: True, min_share: 0.10, encode: {target: {smooth: 1e1}}}}\ntarget: y"
    )
    feature = Spec.from_yaml(text).features["c"]
    assert (feature.trim, feature.min_share, feature.encode[0].smooth) == (True, 0.1, 10)


def test_typed_objects_dicts_and_yaml_agree():
    deck = sqlcat.Feature(from_="Cabin", prefix=1, encode=[Target(smooth=0)])
    typed = Spec(target="y", features={"a": OneHot(drop="first"), "deck": deck})
    written = {
        "a": {"one_hot": {"drop": "first"}},
        "deck": {"from": "Cabin", "prefix": 1, "encode": {"target": {"smooth": 0}}},
    }
    assert typed.to_dict() == {"target": "y", "features": written}
    assert typed == Spec.from_dict(typed.to_dict()) == pickle.loads(pickle.dumps(typed))


@pytest.mark.parametrize("case", CASES)
def test_a_spec_round_trips_and_fits_the_schema(case):
    spec = Spec.from_dict(CASES[case])
    assert Spec.from_yaml(spec.to_yaml()) == spec
    jsonschema.validate(json.loads(json.dumps(CASES[case])), json_schema())


@pytest.mark.parametrize("features", [{"c": "onehot"}, {"c": {"one_hot": {"tops": 1}}}, {}])
def test_the_schema_refuses_mistakes(features):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"features": features}, json_schema())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("feature: {c: count}", 'no option "feature". Did you mean "features"?'),
        ("features: {c: onehot}", 'features.c: there is no encoder "onehot". Did you mean "one_hot"?'),
        ("features: {c: {one_hot: {drp: first}}}", 'features.c.one_hot: there is no option "drp". Did you mean "drop"?'),
        ("features: {c: {one_hot: {drop: frist}}}", 'features.c.one_hot.drop: "frist" is not a choice. Did you mean "first"?'),
        ("features: {c: {prefx: 1, encode: count}}", 'Did you mean "prefix"?'),
        ("features: {c: {from: x, prefix: 1}}", "needs the key `encode`"),
        ("features: {c: {top: 0, encode: count}}", "features.c.top: should be greater than or equal to 1"),
        ("features: {c: target}", "features.c: target needs a target"),
        ("features: {c: [count, count]}", "listed twice"),
        ("features: {c: [count, fill]}", "fill reads one number"),
        ("target: y\nfeatures: {c: {sql: y + 1, encode: count}}", "cannot read the target"),
        ("features: {c: count}\nfolds: 1", "folds: should be a number from 2"),
        ("features: {c: count}\nfolds: {ordered: 1}", "ordered: should be a number from 2"),
        ("features: {c: {target: {centered: true, parent: d}}}", "`centered` or `parent`, not both"),
        ("features: {c: count}\ndialect: mysql", 'dialect: sqlcat writes no SQL for the dialect "mysql"'),
        ("features: {c: count, c: hash}", "duplicate key"),
        ("features:\n  c: [count", "line 2"),
        ("features: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("", "a spec is a mapping"),
    ],
)  # fmt: skip
def test_a_mistake_names_the_file_the_field_and_the_remedy(tmp_path, text, message):
    (tmp_path / "spec.yml").write_text(text)
    with pytest.raises(SqlcatError) as raised:
        Spec.load(tmp_path / "spec.yml")
    assert str(raised.value).startswith(str(tmp_path / "spec.yml"))
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "c; DROP TABLE t",
        "DROP TABLE t",
        "(SELECT max(c) FROM t)",
        "c IN (FROM read_csv('x'))",
        "c) FROM t --",
        "c, d",
        "c AS d",
        "sum(c)",
        "row_number() over ()",
        "random() < 0.5",
        "unnest([1, 2])",
        "columns('.*')",
        "-- nothing",
    ],
)
def test_sql_and_where_take_one_expression(text):
    with pytest.raises(SqlcatError, match=r"^where"):
        Spec(where=text, features={"c": "count"})
    with pytest.raises(SqlcatError, match=r"^features\.f"):
        Spec(features={"f": {"sql": text, "encode": "count"}})


def test_a_comment_in_an_expression_goes_no_further():
    spec = Spec(where="c <> 'b' -- */ not b", features={"c": "count"})
    assert list(spec.fit_transform(pd.DataFrame({"c": list("aab")}))["c_count"]) == [2, 2, 0]
