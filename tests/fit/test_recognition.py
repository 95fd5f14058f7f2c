"""A fit gives training values to the rows that it learned from, and to no others."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import sqlcat
from sqlcat import SqlcatError

TARGET = {"target": {"smooth": 1}}
KEYED = sqlcat.Spec(target="y", key="id", features={"c": TARGET})
KEYLESS = sqlcat.Spec(target="y", features={"c": TARGET})
LEAVE_ONE_OUT = sqlcat.Spec(target="y", key="id", folds="leave_one_out", features={"c": TARGET})
PAST = sqlcat.Spec(
    target="y", key="id", time="t", features={"c": {"min_count": 3, "encode": [TARGET, "count"]}}
)
every_spec = pytest.mark.parametrize(
    "spec", [KEYED, KEYLESS, LEAVE_ONE_OUT, PAST], ids=["keyed", "keyless", "loo", "time"]
)


def noise(rows=3_000, seed=0, start=0, labels=1_500):
    random = np.random.default_rng(seed)
    ids = np.arange(start, start + rows)
    c = [f"c{label}" for label in random.integers(0, labels, rows)]
    return pd.DataFrame({"id": ids, "t": ids // 3, "c": c, "y": random.integers(0, 2, rows)})


TRAIN, LATER = noise(), noise(1_000, seed=1, start=3_000)


def values(frame):
    return frame.sort_values("id")["c_target"].fillna(-1).tolist()


def assert_training(fit, source, rows=TRAIN, **where):
    expected = fit.spec.fit_transform(rows)
    actual = fit.transform(source, **where)
    assert values(actual) == pytest.approx(values(expected[expected.id.isin(actual.id)]))


def assert_scored(fit, source, **where):
    assert values(fit.transform(source, **where)) == values(
        fit.transform(source, training=False, **where)
    )


def as_format_1(fit, path):
    """The fit as the first release wrote it: no fingerprint, and the name of its source."""
    fit.save(path)
    data = json.loads(path.read_text())
    del data["fingerprint"]
    data["source"].pop("last_time", None)
    data["source"] |= {"kind": "frame", "name": [], "digest": ""}
    path.write_text(json.dumps(data | {"format_version": 1}))
    return sqlcat.Fit.load(path)


@every_spec
def test_a_copy_gets_training_values_from_any_copy_of_the_fit(spec, tmp_path):
    fit = spec.fit(TRAIN)
    fit.save(tmp_path / "fit.json")
    loaded = sqlcat.Fit.load(tmp_path / "fit.json")
    old = as_format_1(fit, tmp_path / "old.json")
    for twin in (fit, loaded, copy.deepcopy(fit), pickle.loads(pickle.dumps(loaded)), old):
        assert_training(twin, TRAIN.copy())
        assert_scored(twin, LATER)


@pytest.mark.parametrize("spec", [KEYED, LEAVE_ONE_OUT, PAST], ids=["keyed", "loo", "time"])
def test_reordered_rows_in_another_engine(spec, duck):
    duck.from_df(TRAIN.sample(frac=1, random_state=0)).create("t")
    assert_training(spec.fit("t", duck), "select * from t", db=duck)
    assert_training(spec.fit(TRAIN), "t", db=duck)


@pytest.mark.parametrize("old", [False, True], ids=["format_2", "format_1"])
@pytest.mark.parametrize(
    "part",
    [
        TRAIN[:2_000],
        TRAIN[TRAIN.y == 1],
        TRAIN[TRAIN.c < "c2"],
        TRAIN.sample(300, random_state=0),
        TRAIN.drop(columns="y"),
        TRAIN[:1_600].drop(columns="y"),
        TRAIN.assign(y=None),
        TRAIN.assign(y=TRAIN.y.where(TRAIN.id % 2 == 0)),
        TRAIN.astype(str).assign(y=TRAIN.y),
    ],
    ids=["head", "ones", "labels", "tenth", "no_y", "half", "all_null", "half_null", "text"],
)
def test_a_part_of_the_rows_under_a_key(part, old, tmp_path):
    fit = KEYED.fit(TRAIN)
    fit = as_format_1(fit, tmp_path / "fit.json") if old else fit
    expected = KEYED.fit_transform(TRAIN).c_target[part.index]
    assert fit.transform(part).c_target.tolist() == pytest.approx(expected.tolist())


def test_a_few_rows_of_a_small_fit():
    rows = TRAIN[:500]
    assert_training(KEYED.fit(rows), rows[:2], rows)


@every_spec
@pytest.mark.parametrize("new", [3, 1_000])
def test_rows_with_a_null_target_beside_the_training_rows_get_the_full_mapping(spec, new):
    fit, later = spec.fit(TRAIN), LATER[:new].assign(y=None)
    both = fit.transform(pd.concat([TRAIN, later]).astype({"y": float}))
    assert values(both[:3_000]) == pytest.approx(values(spec.fit_transform(TRAIN)))
    assert values(both[3_000:]) == pytest.approx(values(fit.transform(later, training=False)))


@every_spec
def test_training_rows_that_had_no_target_keep_their_training_values(spec):
    rows = TRAIN.assign(y=TRAIN.y.where(TRAIN.id % 7 > 0))
    assert_training(spec.fit(rows), rows.copy(), rows)


@pytest.mark.parametrize("spec", [KEYED, KEYLESS, LEAVE_ONE_OUT], ids=["keyed", "keyless", "loo"])
@pytest.mark.parametrize("labels", [3, 50, 1_500])
def test_new_rows_with_the_same_name_keys_or_labels_are_scored(spec, labels, tmp_path):
    rows, fresh = noise(labels=labels), noise(seed=5, labels=labels)
    rows.to_csv(path := tmp_path / "batch.csv", index=False)
    fit = spec.fit(path)
    for other in (fresh, fresh.drop(columns="y"), fresh[:5], rows.assign(y=fresh.y)):
        other.to_csv(path, index=False)
        assert_scored(fit, path)


def test_a_balanced_design_with_new_outcomes_is_scored():
    random = np.random.default_rng(0)
    effect = random.normal(size=200)

    def month(days, start):
        shop = np.tile(np.arange(200), days)
        y = effect[shop] + random.normal(size=len(shop))
        return pd.DataFrame({"id": start + np.arange(len(shop)), "c": shop, "y": y})

    for spec in (KEYED, KEYLESS):
        fit = spec.fit(month(6, 0))
        for days in (1, 3, 6, 12):
            assert_scored(fit, month(days, 0))
            assert_scored(fit, month(days, 10_000))


def test_serving_runs_no_query(monkeypatch):
    fit = KEYED.fit(TRAIN)
    monkeypatch.setattr("sqlcat.engines.duck.DuckDB.fetch", None)
    assert len(fit.transform(TRAIN[:1_499].drop(columns="y"))) == 1_499


@every_spec
def test_training_and_validation_rows_together_are_refused(spec):
    with pytest.raises(
        SqlcatError, match=r"about [23],\d{3} of its 4,000 rows.*`where`.*training="
    ):
        spec.fit(TRAIN).transform(pd.concat([TRAIN, LATER]))


def test_where_sets_the_validation_rows_apart():
    spec = sqlcat.Spec(target="y", key="id", where="id < 3000", features={"c": TARGET})
    both = pd.concat([TRAIN, LATER], ignore_index=True)
    assert_training(spec.fit(both), both.copy(), both)
    assert_scored(spec.fit(both), LATER)


@pytest.mark.parametrize("training", [None, True])
@pytest.mark.parametrize("old", [False, True], ids=["format_2", "format_1"])
@pytest.mark.parametrize(
    "rows",
    [
        TRAIN.assign(id=TRAIN.id + 1),
        TRAIN.assign(id=TRAIN.id + 10**6).drop(columns="y"),
        TRAIN.sample(frac=0.6, random_state=0).assign(id=range(1_800)),
    ],
    ids=["shifted", "no_target", "filtered"],
)
def test_renumbered_keys_are_refused(rows, old, training, tmp_path):
    fit = KEYED.fit(TRAIN)
    fit = as_format_1(fit, tmp_path / "fit.json") if old else fit
    with pytest.raises(SqlcatError, match=r'key or fold \("id"\) is not what it was'):
        fit.transform(rows, training=training)


@pytest.mark.parametrize("training", [None, True])
@pytest.mark.parametrize(
    ("spec", "rows", "cause"),
    [
        (KEYLESS, TRAIN[:2_000], "With no `key`"),
        (KEYLESS, TRAIN.drop(columns="y"), 'without the column "y"'),
        (KEYLESS, TRAIN.assign(y=TRAIN.y * 10), "changed since the fit"),
        (KEYED, TRAIN.drop(columns="id"), 'without the column "id"'),
        (LEAVE_ONE_OUT, TRAIN[:2_000], "Under `leave_one_out`"),
        (PAST, TRAIN[-300:], "their future"),
        (PAST, TRAIN[-30:].drop(columns="y"), 'their future|without the column "y"'),
        (PAST, TRAIN.drop(columns="t"), 'without the column "t"'),
    ],
)
def test_what_cannot_be_recovered_is_refused(spec, rows, cause, training):
    with pytest.raises(SqlcatError, match=cause):
        spec.fit(TRAIN).transform(rows, training=training)


@pytest.mark.parametrize("key", [None, "id"])
def test_a_change_to_one_column_does_not_hide_the_training_rows(key):
    rows = TRAIN.assign(name=TRAIN.c + TRAIN.id.astype(str))
    spec = sqlcat.Spec(target="y", key=key, features={"name": TARGET, "c": TARGET})
    fit, changed = spec.fit(rows), rows.assign(name=rows.name.str.upper())
    if key:
        assert_training(fit, changed, rows)
    else:
        with pytest.raises(SqlcatError, match="changed since the fit"):
            fit.transform(changed)


def test_with_no_key_a_fit_never_learns_from_test_rows():
    with pytest.raises(SqlcatError, match="With no `key`"):
        KEYLESS.fit(TRAIN).transform(pd.concat([TRAIN, LATER]), training=True)


def test_an_appended_month_changes_no_old_row(duck):
    fit, both = PAST.fit(TRAIN), pd.concat([TRAIN, LATER])
    duck.from_df(both).create("grown")
    before = PAST.fit_transform(TRAIN)
    by_sql = duck.sql(fit.sql("grown", training=True)).df().sort_values("id")
    for after in (fit.transform(both, training=True), by_sql):
        assert values(after[:3_000]) == pytest.approx(values(before))
        assert after.c_count[:3_000].tolist() == before.c_count.tolist()


def test_rows_outside_where_see_only_their_own_past():
    spec = sqlcat.Spec(target="y", time="t", where="id % 2 = 0", features={"c": "count"})
    rows = noise(300, labels=5)
    taught = rows[rows.id % 2 == 0]
    past = [((taught.c == row.c) & (taught.t < row.t)).sum() for row in rows.itertuples()]
    assert spec.fit(rows).transform(rows).c_count.tolist() == past
    with pytest.raises(SqlcatError, match="their future"):
        spec.fit(rows).transform(rows[rows.id % 2 == 1])


def test_a_count_without_the_row_itself_knows_its_rows():
    fit = sqlcat.Spec(features={"c": {"count": {"exclude_self": True}}}).fit(TRAIN)
    sizes = TRAIN.c.value_counts()
    assert (
        fit.transform(TRAIN[:2_000]).c_count.tolist() == (TRAIN.c[:2_000].map(sizes) - 1).tolist()
    )
    fresh = noise(seed=3)
    assert fit.transform(fresh).c_count.tolist() == fresh.c.map(sizes).fillna(0).tolist()


def test_folds_of_the_users_own_are_known_without_a_key():
    rows = TRAIN.assign(part=TRAIN.id % 4)
    fit = sqlcat.Spec(target="y", folds={"column": "part"}, features={"c": TARGET}).fit(rows)
    assert_training(fit, rows[:2_000], rows)
    with pytest.raises(SqlcatError, match='"part"'):
        fit.transform(rows.assign(part=rows.id // 750))


def test_titanic_tickets(shared_data, tmp_path):
    path = shared_data / "titanic.csv"
    spec = sqlcat.Spec(target="Survived", key="PassengerId", features={"Ticket": "target"})
    train = pd.read_csv(path)
    train.to_parquet(tmp_path / "train.parquet")
    honest = spec.fit_transform(train).ticket_target
    assert roc_auc_score(train.Survived, honest) == pytest.approx(0.634, abs=5e-4)
    for fit in (spec.fit(train), spec.fit(path)):
        for rows in (train.copy(), train[["PassengerId", "Ticket", "Survived"]], train.dropna()):
            assert fit.transform(rows).ticket_target.equals(honest[rows.index])
        assert fit.transform(tmp_path / "train.parquet").ticket_target.equals(honest)


def test_the_fingerprint_is_a_few_kilobytes(tmp_path):
    KEYED.fit(noise(100_000, labels=3)).save(tmp_path / "fit.json")
    assert (tmp_path / "fit.json").stat().st_size < 9_000


def test_sql_says_which_values_it_holds(duck):
    duck.from_df(TRAIN).create("t")
    fit = KEYED.fit("t", duck)
    assert fit.sql("t").startswith("-- Scoring values")
    for text in (fit.sql("t", training=True), fit.sql("t", db=duck), KEYED.sql("t")):
        assert text.startswith("-- Training values")


def test_live_sql_that_learns_from_its_own_source_is_out_of_fold():
    training = KEYED.sql("shop.people")
    assert KEYED.sql("shop.people", learn_from="SHOP.People") == training
    assert KEYED.sql("shop.people", learn_from="old.people") != training
    with pytest.raises(SqlcatError, match="may be one table"):
        KEYED.sql("shop.people", learn_from="people")


@pytest.mark.parametrize("option", [{"folds": {"column": "Y"}}, {"weight": "y"}, {"time": "y"}])
def test_the_target_cannot_decide_what_a_row_learns_from(option):
    with pytest.raises(SqlcatError, match="cannot be the target"):
        sqlcat.Spec(target="y", features={"c": "target"}, **option)


@pytest.mark.parametrize("key", [7, "x", None])
def test_a_key_that_is_always_the_same_is_refused(key):
    with pytest.raises(SqlcatError, match="`key` is the same in every training row"):
        KEYED.fit(TRAIN.assign(id=key))


@pytest.mark.parametrize(
    "key",
    [np.where(TRAIN.id % 2, "M", "F"), TRAIN.id.where(TRAIN.id < 3), TRAIN.id.clip(upper=300)],
    ids=["two_values", "nearly_all_null", "nearly_all_one_value"],
)
@pytest.mark.parametrize("style", ["auto", "window"])
def test_a_key_that_makes_no_real_folds_is_refused(key, style):
    with pytest.raises(SqlcatError, match="Name a column that identifies a row"):
        KEYED.fit_transform(TRAIN.assign(id=key), style=style)


@pytest.mark.parametrize(
    "options",
    [
        {"key": "c", "features": {"c": "target"}},
        {"key": "C", "features": {"pair": {"from": ["t", "c"], "encode": "woe"}}},
        {"key": "t", "features": {"c": {"target": {"parent": "t"}}}},
        {"folds": {"column": "c"}, "features": {"c": "target"}},
    ],
)
def test_a_label_that_decides_the_fold_is_refused(options):
    spec = sqlcat.Spec(target="y", **options)
    for work in (lambda: spec.fit(TRAIN), lambda: spec.sql("t")):
        with pytest.raises(SqlcatError, match="decides a row's fold"):
            work()


def test_a_slice_whose_codes_lost_their_zeros_is_refused():
    rows = noise(labels=30).assign(c=lambda f: f.c.str[1:].str.zfill(2))
    fit = KEYED.fit(rows)
    with pytest.raises(SqlcatError, match="some of their labels or targets have changed"):
        fit.transform(rows[::2].astype({"c": int}))
    assert_scored(fit, rows[::2].assign(y=noise(seed=2).y).astype({"c": int}))
