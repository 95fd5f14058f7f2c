"""No leakage, and no dependence on the batch or on row order."""

import numpy as np
import pandas as pd
import pytest

import sqlcat
from tests.cases import ALL_CASES, SCORE, TRAIN, expected
from tests.fit.helpers import encode, load, run
from tests.reference import assert_equal, fold_of

RULES = [0, 2, "auto", "sklearn", "james_stein", "sigmoid"]
ANY_SCHEME = [
    *({"target": {"smooth": rule, "name": f"smooth_{rule}"}} for rule in RULES),
    {"target": {"parent": "region"}},
    "probability_ratio",
    "woe",
    "word_target",
]
FOLDS_ONLY = ["target_rank", {"quantile": {"q": 0.7}}, "median"]
SCHEMES = {
    "folds": {"key": "account"},
    "weighted": {"key": "account", "weight": "wt", "folds": 3},
    "own_folds": {"folds": {"column": "account"}},
    "leave_one_out": {"key": "id", "folds": "leave_one_out"},
    "time": {"key": "id", "time": "tick"},
}


def supervised_spec(scheme, extra=()):
    encoders = [*ANY_SCHEME, *([] if scheme in ("leave_one_out", "time") else FOLDS_ONLY), *extra]
    return {"target": "y", **SCHEMES[scheme], "features": {"town": encoders}}


@pytest.fixture
def frame():
    columns = ["id", "account", "y", "wt", "tick", "town", "region"]
    return TRAIN.select(columns).to_pandas().assign(y=lambda f: f["y"].fillna(1).astype(int))


def training_values(spec, frame):
    return encode(spec, frame, frame, True).to_numpy(float)


def assert_only_others_change(before, after, protected):
    same = np.isclose(before, after, rtol=1e-9, atol=1e-11, equal_nan=True)
    assert same[protected].all()
    assert (~same[~protected]).any(axis=0).all(), "every column should have felt the change"


@pytest.mark.parametrize("scheme", SCHEMES)
def test_rows_never_see_the_targets_of_their_own_key(frame, scheme):
    spec = supervised_spec(scheme)
    key = spec.get("key", "account")
    before = training_values(spec, frame)
    felt = np.zeros(before.shape[1], bool)
    for value in frame[key].drop_duplicates()[:4]:
        own = (frame[key] == value).to_numpy()
        after = training_values(spec, frame.assign(y=frame["y"] ^ own))
        np.testing.assert_allclose(after[own], before[own], rtol=1e-9, atol=1e-11)
        felt |= ~np.isclose(after, before, equal_nan=True).all(axis=0)
    assert felt.all(), "every column should have changed for some other row"


@pytest.mark.parametrize("gap", [0, 3])
def test_past_only_rows_ignore_the_present_and_the_future(frame, gap):
    spec = supervised_spec("time", ["count", "frequency"]) | {
        "time": {"column": "tick", "gap": gap}
    }
    later = frame["tick"] >= 10
    changed = frame.assign(y=frame["y"] ^ later)
    newcomers = changed[later].assign(id=lambda f: f["id"] + 1)
    before = training_values(spec, frame)
    after = training_values(spec, pd.concat([changed, newcomers], ignore_index=True))
    assert_only_others_change(before, after[: len(frame)], (frame["tick"] <= 10 + gap).to_numpy())


def test_targets_outside_where_are_never_read(frame):
    spec = supervised_spec("folds") | {"where": "tick < 15"}
    changed = frame.assign(y=frame["y"] ^ (frame["tick"] >= 15))
    np.testing.assert_allclose(
        training_values(spec, changed), training_values(spec, frame), rtol=1e-9, atol=1e-11
    )


@pytest.mark.parametrize("case", ["flags", "counts_and_text", "options", "binary_target", "words"])
def test_a_scored_row_does_not_depend_on_its_batch(case):
    fitted = sqlcat.Spec.from_dict(ALL_CASES[case]).fit(TRAIN)
    for rows in ([0], [24, 3, 3, 3, 11]):
        assert_equal(fitted.transform(SCORE.take(rows)), expected(case, False).iloc[rows])


@pytest.mark.parametrize("case", ["flags", "ordinals", "options", "numeric_target", "past_only"])
def test_row_order_does_not_matter(case):
    order = np.random.default_rng(0).permutation(len(TRAIN))
    actual = sqlcat.Spec.from_dict(ALL_CASES[case]).fit_transform(TRAIN.take(order))
    assert_equal(actual, expected(case, True).iloc[order])


def test_rows_without_a_key_fold_by_position(frame):
    spec = {"target": "y", "features": {"town": "target"}}
    np.testing.assert_allclose(
        training_values(spec, frame),
        training_values(spec | {"key": "id"}, frame.assign(id=range(len(frame)))),
        rtol=1e-9,
    )


def test_a_table_without_a_key_is_refused_for_training(duck):
    load(duck, train=TRAIN)
    spec = sqlcat.Spec.from_dict({"target": "y", "features": {"town": "target"}})
    with pytest.raises(sqlcat.SqlcatError, match="key"):
        spec.fit_transform("train", db=duck)


def test_live_sql_relearns_each_time_it_runs(duck):
    duck.execute("create table train as select 1 as id, 'a' as x")
    sql = sqlcat.Spec.from_dict({"features": {"x": "count"}}).sql("train", db=duck)
    duck.execute("insert into train values (2, 'a'), (3, 'b')")
    assert run(duck, sql)["x_count"].tolist() == [2, 2, 1]


KEYS = {
    "sequential": range(2000),
    **{f"stride_{step}": range(7, 7 + 2000 * step, step) for step in (5, 10, 1000, 2**32)},
    "text": [f"user_{i}" for i in range(2000)],
    "digits": [f"{i * 10**15:020}" for i in range(2000)],
}


@pytest.mark.parametrize("keys", KEYS)
def test_folds_are_balanced_and_as_documented(keys):
    """With one label, a training value is the mean of the other folds, so it reveals the fold."""
    y = np.random.default_rng(0).normal(size=2000)
    frame = pd.DataFrame({"id": KEYS[keys], "x": "a", "y": y})
    spec = {"target": "y", "key": "id", "features": {"x": {"target": {"smooth": 0}}}}
    folds = np.array([fold_of(key, 5) for key in KEYS[keys]])
    means = np.array([y[folds != fold].mean() for fold in range(5)])
    np.testing.assert_allclose(training_values(spec, frame)[:, 0], means[folds], rtol=1e-9)
    # Four standard deviations of a random assignment.
    assert np.abs(np.bincount(folds) - 400).max() < 72
