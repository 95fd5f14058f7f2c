"""A refresh relearns statistics, while codes and flags keep their meaning."""

import pandas as pd
import pytest

import sqlcat
from tests.fit.helpers import fit, score

OLD = pd.DataFrame({"x": ["b", "d", "d", "f", None], "y": [1, 0, 0, 1, 1]})
NEW = pd.DataFrame({"x": ["e", "a", "a", "f", "f", "f", "b", None], "y": [0, 1, 1, 0, 0, 1, 0, 0]})
KNOWN = {"x": ["b", "d", "f", None]}


@pytest.mark.parametrize(
    ("order", "added"), [("sorted", [4, 5]), ("frequency", [4, 5]), ("appearance", [5, 4])]
)
def test_codes_stay_and_new_labels_get_the_next(order, added):
    before = fit({"x": {"ordinal": {"order": order}}}, OLD)
    after = before.refresh(NEW)
    assert score(after, KNOWN).equals(score(before, KNOWN))
    assert score(after, {"x": ["a", "e", "z"]})["x_ordinal"].tolist() == [*added, -1]
    assert score(before, {"x": ["a"]})["x_ordinal"].tolist() == [-1]


def test_flags_stay_and_new_labels_get_new_ones():
    before = fit({"x": "one_hot"}, OLD)
    after = before.refresh(NEW)
    assert set(after.columns) == {*before.columns, "x_a", "x_e"}
    assert score(after, KNOWN)[before.columns].equals(score(before, KNOWN))
    assert score(after, {"x": ["a", "e"]}).idxmax(axis=1).tolist() == ["x_a", "x_e"]


def test_a_flag_keeps_its_name_when_a_lookalike_arrives():
    after = fit({"x": "one_hot"}, {"x": ["us"]}).refresh(pd.DataFrame({"x": ["US", "us"]}))
    flags = score(after, {"x": ["us", "US"]})
    assert flags.pop("x_us").tolist() == [1, 0]
    assert flags.to_numpy().tolist() == [[0], [1]]


def test_the_dropped_label_stays_dropped():
    after = fit({"x": {"one_hot": {"drop": "first"}}}, OLD).refresh(NEW)
    assert score(after, {"x": ["b", "a"]}).sum(axis=1).tolist() == [0, 1]


def test_features_that_share_a_query_each_keep_their_own_codes():
    old, new = (frame.assign(z=frame.x[::-1].str.upper().tolist()) for frame in (OLD, NEW))
    before = fit({"x": "ordinal", "z": "ordinal"}, old)
    assert score(before.refresh(new), old).equals(score(before, old))


def test_statistics_are_relearned():
    features = {"x": ["ordinal", "count", {"target": {"smooth": 1}}]}
    labels = {"x": [*"abdefz", None]}
    refreshed = score(fit(features, OLD, target="y").refresh(NEW), labels)
    fresh = score(fit(features, NEW, target="y"), labels)
    pd.testing.assert_frame_equal(refreshed.iloc[:, 1:], fresh.iloc[:, 1:], rtol=1e-9)


def test_codes_survive_saving_and_a_second_refresh(tmp_path):
    fit({"x": "ordinal"}, OLD).refresh(NEW).save(tmp_path / "fit.json")
    latest = sqlcat.Fit.load(tmp_path / "fit.json").refresh(pd.DataFrame({"x": ["c", "d"]}))
    codes = score(latest, {"x": ["b", "d", "f", None, "a", "e", "c"]})["x_ordinal"]
    assert codes.tolist() == list(range(7))


def test_binary_keeps_its_digits_while_the_width_allows():
    before = fit({"x": "binary"}, OLD)
    after = before.refresh(NEW)
    assert score(after, KNOWN).equals(score(before, KNOWN))
    assert score(after, {"x": ["a"]}).to_numpy().tolist() == [[1, 0, 1]]


@pytest.mark.parametrize("encoder", ["binary", "sum", "polynomial"])
def test_a_change_of_width_or_contrasts_is_refused(encoder):
    before = fit({"shade": encoder}, {"shade": list("abc")})
    with pytest.raises(sqlcat.SqlcatError, match="shade"):
        before.refresh(pd.DataFrame({"shade": list("abcd")}))
