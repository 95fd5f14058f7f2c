"""Under `time`, every row sees what was known at its own time."""

import random
import re
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

import sqlcat
from sqlcat import SqlcatError
from sqlcat.cli import main
from tests.engines.conftest import _sites, on, site  # noqa: F401
from tests.reference import assert_equal
from tests.reference.past import as_of

START = datetime(2024, 3, 28, tzinfo=UTC)  # the clocks of Europe change on the 31st


def events(rows, seed, hours, first_id=0):
    """Unsorted rows with ties, late and missing outcomes, and some that are decades older."""
    rng = random.Random(seed)
    ticks = [rng.choice(hours) - 263_000 * (i % 11 == 0 and not first_id) for i in range(rows)]
    moments = [START + timedelta(hours=tick) for tick in ticks]
    labels = [rng.choice(["a", "a", "a", "b", "b", "c", None, f"r{i % 9}"]) for i in range(rows)]
    late = [rng.choice([0, 3, 30, None]) for _ in range(rows)]
    return pa.table(
        {
            "id": range(first_id, first_id + rows),
            "seen_at": pa.array(moments, pa.timestamp("us", "UTC")),
            "known": pa.array(
                [
                    None if h is None else t + timedelta(hours=h)
                    for t, h in zip(moments, late, strict=True)
                ],
                pa.timestamp("us", "UTC"),
            ),
            "tick": ticks,
            "c": labels,
            "d": [rng.choice([1, 2]) for _ in range(rows)],
            "w": [rng.choice([0.25, 1.0, 3.0]) for _ in range(rows)],
            "y": [rng.choice([int(c == "a"), int(c == "a"), 0, 1, None]) for c in labels],
            "price": [1e6 + rng.random() + (c == "b") * 3 for c in labels],
        }
    )


TRAIN = events(90, 0, range(0, 150, 3))
NEW = events(25, 1, range(100, 220, 3), first_id=1_000)
HISTORY = pa.concat_tables([TRAIN, NEW])


def of(column, *encoders, **options):
    return {"from": column, "encode": list(encoders), **options}


SPECS = {
    "packed": {
        "target": "y",
        "time": {"column": "seen_at", "known_at": "known", "gap": "3 hours"},
        "features": {
            "c": of(
                "c",
                {"count": {"window": "12 hours"}},
                {"target": {"smooth": 5, "half_life": "2 days"}},
                "recency",
            )
        },
    },
    "spans": {
        "target": "y",
        "time": {"column": "seen_at", "known_at": "known"},
        "features": {
            "c": of(
                "c",
                *["count", "frequency", "target", "woe", "recency"],
                {"count": {"window": ["3 hours", "1 day"]}},
                {"frequency": {"window": "1 day"}},
                {"count": {"half_life": "2 days"}},
                {"target": {"window": ["30 hours", "2 weeks"]}},
                {"target": {"half_life": "2 days"}},
                {"woe": {"half_life": "2 days", "window": "3 days"}},
            ),
            "pooled": of(
                "c", {"target": {"smooth": 1, "window": "2 days"}}, "recency", min_count=5
            ),
            "pair": of(["c", "d"], {"count": {"window": "1 day"}}, {"target": {"smooth": 2}}),
        },
    },
    "in_step": {
        "target": "price",
        "time": {"column": "seen_at", "gap": "0 days"},
        "weight": "w",
        "features": {
            "c": of("c", "count", "frequency", "target", "recency"),
            "pair": of(["c", "d"], {"target": {"smooth": 2}}),
        },
    },
    "numbers": {
        "target": "price",
        "time": {"column": "tick", "gap": 3},
        "weight": "w",
        "where": "id % 5 > 0",
        "features": {
            "c": of(
                "c",
                {"count": {"window": 9}},
                {"target": {"smooth": 0, "window": 24}},
                {"target": {"smooth": 2, "half_life": 48}},
                "recency",
            )
        },
    },
}


@cache
def spec_of(case):
    return sqlcat.Spec.from_dict(SPECS[case] | {"keep": ["id"]})


@cache
def expected(case, training):
    return as_of(SPECS[case], TRAIN, *((TRAIN, TRAIN) if training else (HISTORY, NEW)))


def check(frame, case, training):
    assert_equal(frame.sort_values("id", ignore_index=True), expected(case, training))


@pytest.mark.parametrize("case", SPECS)
def test_frames_and_files(case, tmp_path):
    check(spec_of(case).fit_transform(TRAIN), case, training=True)
    spec_of(case).fit(TRAIN).save(tmp_path / "fit.json")
    fit = sqlcat.Fit.load(tmp_path / "fit.json")
    check(fit.transform(TRAIN.to_pandas()), case, training=True)
    bare = NEW.drop_columns(["y", "price", "known", "w"])
    check(fit.transform(bare, history=HISTORY), case, training=False)
    berlin = HISTORY.to_pandas()
    for name in ("seen_at", "known"):
        berlin[name] = berlin[name].dt.tz_convert("Europe/Berlin")
    berlin.to_csv(tmp_path / "history.csv", index=False)
    berlin[90:].to_parquet(tmp_path / "new.parquet")
    files = [
        str(tmp_path / name) for name in ("fit.json", "new.parquet", "history.csv", "o.parquet")
    ]
    done = CliRunner().invoke(main, ["run", *files[:2], "--history", files[2], "-o", files[3]])
    assert "as of each row's time" in done.output
    check(pd.read_parquet(files[3]), case, training=False)


@on()
def test_every_engine(site):  # noqa: F811
    for name, table in (("events", TRAIN), ("new_events", NEW), ("all_events", HISTORY)):
        site.load(name, table)
    for case in SPECS if site.name in ("duckdb", "postgres") else ["packed"]:
        check(site.rows(spec_of(case).sql("events", **site.at)), case, training=True)
        fit = spec_of(case).fit(TRAIN)
        frozen = fit.sql("new_events", history="all_events", dialect=site.dialect)
        check(site.rows(frozen), case, training=False)


@on()
def test_rows_that_are_their_own_history_need_no_events_that_only_ask(site):  # noqa: F811
    site.load("own_events", TRAIN)
    spec = spec_of("in_step")
    frozen = spec.fit(TRAIN).sql("own_events", dialect=site.dialect, training=True)
    for text in (frozen, spec.sql("own_events", dialect=site.dialect)):
        assert "asks_and_adds" not in text
        check(site.rows(text), "in_step", training=True)


@on("spark")
@pytest.mark.parametrize("case", ["spans", "in_step"])
def test_spark_puts_no_rows_through_a_window_on_one_partition(site, case):  # noqa: F811
    site.load("timed", TRAIN)
    plan = site.rows(f"EXPLAIN {spec_of(case).sql('timed', **site.at)}").iloc[0, 0]
    windows = re.findall(r"windowspecdefinition\((\w+)#\d+L?( ASC| DESC)?", plan)
    # A window with no partition starts with what it is ordered by. There are at most 501 slices.
    assert len(windows) > 20
    assert {first for first, ordered in windows if ordered} == {"slice"}


@pytest.mark.parametrize("connected", [True, False])
def test_live_sql_learns_from_its_history(duck, connected):
    duck.from_arrow(NEW).create("new")
    duck.from_arrow(HISTORY).create("history")
    text = spec_of("packed").sql("new", learn_from="history", db=duck if connected else None)
    check(duck.sql(text).df(), "packed", training=False)


@pytest.mark.parametrize("case", ["spans", "numbers"])
@pytest.mark.parametrize("seed", range(3))
def test_nothing_at_or_after_a_rows_time_changes_it(case, seed):
    fit, rows = spec_of(case).fit(TRAIN), HISTORY.to_pandas()
    rng = np.random.default_rng(seed)
    now = rng.choice(rows.tick[rows.tick > 50])
    moment = START + timedelta(hours=int(now))
    later = rows.tick >= now
    changed = rows.assign(
        c=rows.c.mask(later, "b"),
        w=rows.w.mask(later, 9),
        price=rows.price.mask(later, -1e15),
        y=rows.y.mask(rows.known >= moment, 1 - rows.y),
    )
    changed = pd.concat([changed, changed[later]]).sample(frac=1, random_state=seed)
    before, after = (fit.transform(rows, history=h)[fit.columns] for h in (rows, changed))
    asked = rows.tick <= now
    pd.testing.assert_frame_equal(after[asked], before[asked], rtol=1e-9)
    assert not np.isclose(after[~asked], before[~asked], equal_nan=True).all(axis=0).any()


@pytest.mark.parametrize("case", SPECS)
def test_a_row_is_scored_as_it_was_trained(case):
    fit, rows = spec_of(case).fit(TRAIN), TRAIN.to_pandas()
    trained = fit.transform(rows)
    for seed, size in enumerate((1, 7, 40)):
        some = rows.sample(size, random_state=seed)
        scored = fit.transform(some.drop(columns=["y", "price", "known"]), history=rows)
        pd.testing.assert_frame_equal(scored, trained.loc[some.index], rtol=1e-9)


def test_with_no_history_only_later_rows_get_the_mapping():
    time = {"column": "seen_at", "known_at": "known"}
    fit = sqlcat.Spec(target="y", time=time, features={"c": ["count", "target"]}).fit(TRAIN)
    rows = NEW.to_pandas()
    for late in (rows[rows.tick > 180], rows.drop(columns="seen_at")):
        assert fit.transform(late).equals(fit.transform(late, training=False))
    with pytest.raises(SqlcatError, match="history"):  # some outcomes were not known by then
        fit.transform(rows[rows.tick > 148])
    for training in (None, False):
        with pytest.raises(SqlcatError, match="history"):
            spec_of("packed").fit(TRAIN).transform(rows[rows.tick > 180], training=training)


@pytest.mark.parametrize(
    ("source", "history", "cause"),
    [
        (
            lambda f: f.assign(seen_at=f.seen_at.mask(f.id == 1_003)),
            lambda f: f,
            '"seen_at" is NULL',
        ),
        (lambda f: f, lambda f: f.assign(seen_at=f.seen_at.mask(f.id == 3)), '"seen_at" is NULL'),
        (lambda f: f, lambda f: f.assign(known=f.seen_at - timedelta(1)), "before its row's time"),
        (lambda f: f, lambda f: f.drop(columns="y"), '"y", which the history'),
        (lambda f: f.drop(columns="seen_at"), lambda f: f, '"seen_at", which the frame'),
    ],
)
def test_bad_rows(source, history, cause):
    fit = spec_of("packed").fit(TRAIN)
    with pytest.raises(SqlcatError, match=cause):
        fit.transform(source(NEW.to_pandas()), history=history(HISTORY.to_pandas()))


@pytest.mark.parametrize(
    ("options", "encoder", "cause"),
    [
        ({}, {"count": {"window": "1 day"}}, "Add `time: COLUMN`"),
        ({}, "recency", "Add `time: COLUMN`"),
        ({"time": "tick"}, {"count": {"window": "1 day"}}, "should be a number"),
        ({"time": "seen_at"}, {"count": {"half_life": 3}}, "should be a duration"),
        ({"time": "tick"}, {"count": {"window": [1, "1 day"]}}, "all durations or all numbers"),
        ({"time": "tick"}, {"count": {"window": 0}}, "more than 0"),
        ({"time": "tick"}, {"count": {"window": [2, 2]}}, "listed twice"),
        ({"time": "tick"}, {"median": {"window": 2}}, "needs folds"),
        ({"time": {"column": "known", "known_at": "seen_at"}}, "target", "NULL|before its row"),
    ],
)
def test_bad_specs(options, encoder, cause):
    with pytest.raises(SqlcatError, match=cause):
        sqlcat.Spec(target="y", features={"c": encoder}, **options).fit(TRAIN)


def test_a_parent_looks_back_as_far_as_its_child_and_the_prior_is_worked_out_once():
    options = {"smooth": 2, "window": "2 days"}
    features = {"d": {"target": options}, "c": {"target": options | {"parent": "d"}}}
    features["w"] = {"target": options}
    spec = sqlcat.Spec(target="y", time="seen_at", features=features)
    rows = spec.fit_transform(TRAIN)
    counted = sqlcat.Spec(
        target="y",
        time="seen_at",
        where="y IS NOT NULL",
        features={"c": [{"count": {"window": "2 days"}}, {"target": options | {"smooth": 0}}]},
    ).fit_transform(TRAIN)
    n = counted.c_count_2d
    blend = (n * counted.c_target_2d + 2 * rows.d_target_2d) / (n + 2)
    np.testing.assert_allclose(rows.c_target_2d, blend, rtol=1e-9)
    text = spec.sql("t")
    assert (text.count("_past_mapping AS"), text.count("all_answers AS (")) == (3, 1)
