"""Every way of running a spec on DuckDB gives the reference's values."""

from functools import cache

import pytest

import sqlcat
from tests.cases import ALL_CASES, SCORE, TRAIN, expected, without_learned_columns
from tests.conftest import connect_duckdb
from tests.fit.helpers import load, run
from tests.reference import assert_equal, assert_matches

every_case = pytest.mark.parametrize("case", ALL_CASES)
ASKED_STYLES = [pytest.param(name, marks=pytest.mark.slow) for name in ("case", "join", "window")]
every_style = pytest.mark.parametrize("style", ["auto", *ASKED_STYLES])
both_uses = pytest.mark.parametrize("training", [True, False], ids=["training", "scoring"])


@pytest.fixture(scope="module")
def db():
    with connect_duckdb() as connection:
        load(connection, train=TRAIN, score=SCORE)
        yield connection


@cache
def spec_of(case):
    return sqlcat.Spec.from_dict(ALL_CASES[case])


@cache
def fit_of(case):
    return spec_of(case).fit(TRAIN)


def live_sql(spec, training, **options):
    if training:
        return spec.sql("train", **options)
    return spec.sql("score", learn_from="train", training=False, **options)


@both_uses
@every_style
@every_case
def test_live(db, case, style, training):
    sql = live_sql(spec_of(case), training, style=style, db=db)
    assert_equal(run(db, sql), expected(case, training))


@both_uses
@every_style
@pytest.mark.parametrize("case", [c for c in ALL_CASES if without_learned_columns(ALL_CASES[c])])
def test_live_without_a_connection(db, case, style, training):
    spec = without_learned_columns(ALL_CASES[case])
    sql = live_sql(sqlcat.Spec.from_dict(spec), training, style=style, dialect="duckdb")
    assert_matches(run(db, sql), spec, TRAIN, TRAIN if training else SCORE, training)


@pytest.mark.parametrize("connected", [True, False], ids=["connected", "offline"])
@both_uses
@every_style
@every_case
def test_frozen(db, case, style, training, connected):
    engine = {"db": db} if connected else {"dialect": "duckdb"}
    sql = fit_of(case).sql(
        "train" if training else "score", style=style, training=training, **engine
    )
    assert_equal(run(db, sql), expected(case, training))


@both_uses
@every_style
@every_case
def test_transform(case, style, training):
    """The fit tells its own source from any other by itself."""
    actual = fit_of(case).transform(TRAIN if training else SCORE, style=style)
    assert_equal(actual, expected(case, training))
    width = expected(case, training).shape[1]
    assert list(actual)[-width:] == list(fit_of(case).columns)


@every_style
@every_case
def test_fit_transform(case, style):
    assert_equal(spec_of(case).fit_transform(TRAIN, style=style), expected(case, True))


@every_case
def test_a_saved_fit_gives_the_same_values(case, tmp_path):
    fit_of(case).save(tmp_path / "fit.json")
    loaded = sqlcat.Fit.load(tmp_path / "fit.json")
    assert_equal(loaded.transform(SCORE), expected(case, False))
    assert_equal(loaded.transform(TRAIN, training=True), expected(case, True))


def test_labels_cannot_become_columns_without_a_connection():
    spec = sqlcat.Spec.from_dict({"features": {"colour": "one_hot"}})
    with pytest.raises(sqlcat.SqlcatError, match="colour"):
        spec.sql("train", dialect="duckdb")


@pytest.mark.parametrize(
    ("keep", "kept"),
    [
        ("rest", ["id", "y", "town"]),
        ("all", ["id", "y", "colour", "town"]),
        (["colour"], ["colour"]),
    ],
)
def test_kept_columns_come_first_and_unchanged(keep, kept):
    frame = TRAIN.select(["id", "y", "colour", "town"]).to_pandas().set_axis(range(60, 0, -1))
    spec = {"key": "id", "keep": keep, "features": {"colour": "count", "id": "hash"}}
    actual = sqlcat.Spec.from_dict(spec).fit_transform(frame)
    assert list(actual) == [*kept, "colour_count", "id_hash"]
    assert actual[kept].equals(frame[kept])


def test_many_ordered_folds_with_words_and_a_parent():
    features = {
        "colour": [{"target": {"centered": True}}, {"count": {"exclude_self": True}}],
        "town": {"target": {"parent": "region"}},
        "awkward": "word_target",
    }
    spec = {"target": "y", "key": "account", "folds": {"ordered": 12}, "features": features}
    encoded = sqlcat.Spec.from_dict(spec).fit(TRAIN).transform(TRAIN)
    assert_matches(encoded, spec, TRAIN, TRAIN, training=True)
