"""Words, aggregates, bins, second targets and min-hashes, beyond what the reference checks."""

import numpy as np
import pandas as pd
import pytest

import sqlcat
from tests.cases import ALL_CASES, SCORE, TRAIN
from tests.fit.helpers import fit, score

OWN_CASES = ["words", "aggregates", "bins", "second_targets"]


@pytest.mark.parametrize("bins", [2, 4, 7, 10])
def test_bins_are_those_of_qcut(bins):
    random = np.random.default_rng(bins)
    for x in (random.normal(size=203), random.poisson(1.5, 200) / 10, random.integers(-9, 9, 99)):
        codes = score(fit({"x": {"bins": bins, "encode": "ordinal"}}, {"x": x}), {"x": x})
        expected = pd.qcut(x, bins, labels=False, duplicates="drop")
        assert codes["x_ordinal"].tolist() == pd.factorize(expected, sort=True)[0].tolist()


def test_bins_read_well_and_a_refresh_keeps_their_edges():
    fitted = fit({"age": {"bins": 3, "encode": "one_hot"}}, {"age": [-9, -5, 20, None, 100]})
    assert fitted.columns == ["age_up_to_minus_5", "age_minus_5_to_20", "age_over_20", "age_null"]
    labels = ["up to minus 5", "minus 5 to 20", "over 20", None, None]
    assert fitted.mapping("age")["category"].tolist() == labels
    later = pd.DataFrame({"age": [20, 30.5, 40, np.inf]})
    assert fitted.refresh(later).mapping("age")["count"].tolist() == [0, 1, 3, 0, 0]
    assert "over 20" in str(fitted.diff(fitted.spec.fit(later)))


def test_a_mapping_shows_words_aggregates_and_second_targets():
    rows = {"t": ["A b, a", "b", None], "y": [1, 0, 0], "z": [2, 4, 9], "x": [1, 2, 6]}
    by_label = [{"aggregate": {"of": "x"}}, {"target": {"column": "z", "smooth": 0}}]
    features = {"t": {"word_target": {"smooth": 0}}, "u": {"from": "t", "encode": by_label}}
    fitted = fit(features, rows, target="y")
    words = fitted.mapping("t")
    assert words["kind"].tolist() == ["label", "label", "all", "unseen"]
    assert words["word_target"][:3].tolist() == pytest.approx([1, 1 / 2, 1 / 3])
    assert fitted.mapping("u")["x_mean"].tolist() == [1, 2, 6, 3]
    assert fitted.mapping("u")["z_target"].tolist() == [2, 4, 9, 5]
    assert fitted.inputs == ["x", *fitted.columns]


@pytest.mark.parametrize("case", OWN_CASES)
def test_the_rest_of_a_fits_life(case, tmp_path):
    spec = sqlcat.Spec.from_dict(ALL_CASES[case])
    assert sqlcat.Spec.from_yaml(spec.to_yaml()) == spec
    fitted = spec.fit(TRAIN)
    assert fitted.columns[-1] in str(fitted.learned.plan) and "Mapping" in fitted._repr_html_()
    fitted.save(tmp_path / "a.json")
    spec.fit(TRAIN.take(np.arange(len(TRAIN))[::-1])).save(tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()
    assert not fitted.diff(fitted.refresh(TRAIN))
    assert fitted.diff(fitted.refresh(TRAIN[:40])).features
    assert next(iter(spec.features)) in str(sqlcat.check(fitted, SCORE))
    scored = fitted.transform(SCORE, output="arrow").to_pylist()
    assert [fitted.transform_one(row) for row in SCORE[:3].to_pylist()] == scored[:3]


def test_windows_cover_words_and_aggregates():
    rows = pd.DataFrame({"t": [1, 2, 3, 9], "c": ["a b", "a b", "b", "a b"], "y": [1, 0, 1, 1]})
    encoders = [
        {"aggregate": {"of": "t", "stats": "sum", "window": [2, 10]}},
        {"word_target": {"smooth": 0, "window": 7}},
    ]
    encoded = sqlcat.Spec(target="y", time="t", features={"c": encoders}).fit_transform(rows)
    assert encoded["c_t_sum_2"].tolist() == [0, 1, 0, 0]
    assert encoded["c_t_sum_10"].tolist() == [0, 1, 0, 3]
    np.testing.assert_allclose(encoded["c_word_target_7_mean"], [np.nan, 1, 0.5, 0.25])


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        ({"colour": {"aggregate": {"of": "Y"}}}, {}, "cannot read the target"),
        ({"colour": {"woe": {"column": "flag"}}, "flag": "count"}, {}, "cannot read the target"),
        ({"colour": {"target": {"column": "wt"}}}, {"weight": "wt"}, "cannot be the target"),
        ({"colour": {"target": {"column": "grade"}}}, {}, '"grade" is not numeric'),
        ({"colour": {"woe": {"column": "price"}}}, {}, "woe needs a target from 0 to 1"),
        ({"colour": {"woe": {"column": "grade", "positive": "hi"}}}, {}, 'is never "hi"'),
        ({"colour": {"aggregate": {"of": "town"}}}, {}, "`of`.* needs numbers"),
        ({"colour": {"aggregate": {"of": "prize"}}}, {}, 'Did you mean "price"'),
        ({"colour": {"aggregate": {"of": "num", "stats": "max"}}}, {"time": "tick"}, "`max` under"),
        ({"f": {"from": ["town", "tags"], "encode": "word_target"}}, {}, "not a cross"),
        ({"tags": {"word_target": {"smooth": "auto"}}}, {}, "several words"),
        ({"num": {"bins": [2, 1], "encode": "count"}}, {}, "rising edges"),
        ({"num": {"bins": 3, "prefix": 1, "encode": "count"}}, {}, "`prefix`"),
        ({"town": {"bins": 3, "encode": "count"}}, {}, "needs numbers"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(features, options, message):
    with pytest.raises(sqlcat.SqlcatError, match=message):
        fit(features, TRAIN, target="y", **options)


def test_learned_edges_need_a_connection():
    spec = sqlcat.Spec(features={"age": {"bins": 3, "encode": "count"}})
    with pytest.raises(sqlcat.SqlcatError, match=r"`bins`.*Give the database"):
        spec.sql("people", dialect="trino")
