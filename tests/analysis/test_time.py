"""`profile`, `suggest` and `evaluate` on rows in time."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

import sqlcat
from sqlcat import Spec, SqlcatError
from sqlcat.cli import main
from sqlcat.sklearn import SqlcatEncoder
from tests.servers import postgres

TIME = {"column": "at", "known_at": "known"}
RECENT = {"shop": {"target": {"smooth": 1, "window": "1 day"}}}


@pytest.fixture(scope="module")
def events():
    """Each shop's level is drawn anew every five days, so only its recent past says anything."""
    random, rows = np.random.default_rng(0), 2000
    at = pd.Timestamp("2023-12-01") + pd.to_timedelta(np.arange(rows) * 45, unit="m")
    shop, spell = random.integers(3, size=rows), np.arange(rows) // 160
    return pd.DataFrame(
        {
            "at": at,
            "known": at + pd.Timedelta(hours=1),
            "shop": [f"s{n}" for n in shop],
            "campaign": [f"c{n}" for n in spell],
            "year": at.year,
            "y": random.normal(size=(3, 13))[shop, spell] + random.normal(0, 0.5, rows),
        }
    ).sample(frac=1, random_state=0)


def as_text(rows, ending):
    return rows.assign(
        **{n: rows[n].dt.strftime(f"%Y-%m-%dT%H:%M:%S{ending}") for n in TIME.values()}
    )


def windows(spec):
    return {span for encoder in spec.encoders for span in getattr(encoder, "window", ())}


@pytest.mark.parametrize("text", [False, True])
def test_suggest_proposes_a_window_and_nothing_that_will_not_recur(events, text):
    rows = as_text(events, "Z") if text else events
    spec = sqlcat.suggest(rows, "y", time=TIME, sample=1500)
    assert spec.advice.search.rows == 1500
    assert "1 day" in windows(spec)
    assert {"at", "known", "campaign"} <= set(spec.advice.left_out)
    assert not any("campaign" in f.from_ or "year" in f.from_ for f in spec.features.values())
    assert len(Spec.from_yaml(str(spec)).fit(rows).inputs) == spec.advice.width


def test_postgres_gives_the_same_suggestion(events, postgres_server):
    rows = as_text(events.sort_values("at").head(500), "Z").drop(columns="year")
    postgres.load(postgres_server, "events", pa.table(rows.reset_index(drop=True)))
    spec = sqlcat.suggest("events", "y", time=TIME, sample=400, db=postgres_server.url)
    assert windows(spec)
    assert spec == sqlcat.suggest(rows, "y", time=TIME, sample=400)


def test_no_window_where_nothing_changes(events):
    noise = np.random.default_rng(1).normal(size=len(events))
    steady = events.assign(y=(events["shop"] == "s0") + noise)
    assert not sqlcat.suggest(steady, "y", time=TIME).plan().needs_history


def test_a_target_that_is_known_late_teaches_no_short_window(events):
    late = events.assign(known=events["at"] + pd.Timedelta(days=15))
    spec = sqlcat.suggest(late, "y", time=TIME)
    assert not any(e.supervised and "1 day" in e.window for e in spec.encoders if e.needs_history())


@pytest.mark.parametrize("ending", ["", "Z", "+01:00"])
def test_without_time_likely_columns_are_pointed_out(events, ending):
    rows = as_text(events, ending).drop(columns="known").head(400)
    spec = sqlcat.suggest(rows, "y")
    assert 'look like times: "at", "year"' in spec.advice.notes[0]
    assert not any({"at", "year"} & set(f.from_) for f in spec.features.values())
    assert spec.fit_transform(rows)["at_days_fill"].nunique() > 50


def test_profile_finds_periods(events):
    found = sqlcat.profile(events, "y", time="at")
    assert [column.name for column in found.columns if column.period] == ["campaign", "year"]
    assert "will not recur" in str(found)
    nearly = events.assign(at=["soon", *as_text(events, "")["at"][1:]])
    assert sqlcat.profile(nearly)["at"].kind == "identifier"


def test_evaluate_compares_with_and_without_time_on_one_split(events):
    specs = {
        "folds": Spec(target="y", keep=[], features={"shop": "target"}),
        "recent": Spec(target="y", keep=[], time=TIME, features=RECENT),
    }
    found = sqlcat.evaluate(specs, events, holdout=0.4, models="linear", sample=1800)
    assert (found.rows, found.split) == (1800, "40% holdout, forward in time")
    assert found.score("recent", metric="r2").test > 0.4 > found.score("folds", metric="r2").test


def test_evaluate_trains_only_on_targets_that_were_known(events):
    never = events.assign(known=events["at"].max())
    with pytest.raises(SqlcatError, match="no rows to train on"):
        sqlcat.evaluate(None, never, target="y", column="shop", time=TIME, holdout=0.4)


def test_refusals(events):
    spec = Spec(target="y", time=TIME, features=RECENT)
    with pytest.raises(SqlcatError, match="differ in the column of `time`"):
        sqlcat.evaluate(spec, events, time="year")
    with pytest.raises(SqlcatError, match='"when"'):
        sqlcat.suggest(events, "y", time="when")
    with pytest.raises(SqlcatError, match="NULL"):
        sqlcat.suggest(events.assign(at=events["at"].shift()), "y", time="at")
    with pytest.raises(ValueError, match="needs a `history`"):
        SqlcatEncoder(spec).fit(events)


def test_the_commands_take_a_time(events, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events.head(600).to_csv("events.csv", index=False)
    options = ["events.csv", "--target", "y", "--time", "{column: at, known_at: known}"]
    for command, expected in {
        "init": "time: {column: at, known_at: known}",
        "profile": "will not recur",
        "evaluate --column shop --encoder target --model linear --holdout 0.3": "forward in time",
    }.items():
        assert expected in CliRunner().invoke(main, [*command.split(), *options]).output
