"""Labels that are not plain text: fractions, midnights, zoned times and declared orders."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sqlcat
from tests.engines.conftest import on
from tests.engines.test_behaviour import spec_of

on_quick = on("duckdb", "postgres", "clickhouse")


def reloaded(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    return sqlcat.Fit.load(tmp_path / "fit.json")


def columns(frame):
    return frame.sort_values("id").drop(columns="id").to_dict("list")


def numbered(**values):
    return pa.table({"id": range(len(next(iter(values.values())))), **values})


FRACTIONS = numbered(x=[1.0, 1.5, 2.0, 1.5, -0.0, 0.0, 10.0, None])
OF_FRACTIONS = spec_of(
    {
        "x": ["count", "ordinal"],
        "listed": {"from": "x", "encode": {"ordinal": {"order": [2, 1.5, 1]}}},
        "mapped": {"from": "x", "map": {1.5: 2}, "encode": "count"},
        "filled": {"from": "x", "missing": "mode", "encode": "count"},
    },
    keep=["id"],
)
FRACTION_VALUES = {
    "x_count": [1, 2, 1, 2, 2, 2, 1, 1],
    "x_ordinal": [1, 2, 3, 2, 0, 0, 4, 5],
    "listed_ordinal": [2, 1, 0, 1, -1, -1, -1, -1],
    "mapped_count": [1, 3, 3, 3, 2, 2, 1, 1],
    "filled_count": [1, 2, 1, 2, 3, 3, 1, 3],
}


@on()
def test_fractions_are_labels(site, tmp_path):
    site.load("fractions", FRACTIONS)
    fit = reloaded(OF_FRACTIONS.fit("fractions", **site.at), tmp_path)
    assert not fit.diff(OF_FRACTIONS.fit(FRACTIONS))
    assert columns(site.rows(fit.sql("fractions", dialect=site.dialect))) == FRACTION_VALUES
    assert columns(site.rows(OF_FRACTIONS.sql("fractions", **site.at))) == FRACTION_VALUES


@on("duckdb", "postgres")
def test_fractions_are_labels_with_no_connection(site):
    site.load("fractions", FRACTIONS)
    live = spec_of({"x": ["count", "ordinal"]}, keep=["id"]).sql("fractions", dialect=site.dialect)
    assert columns(site.rows(live)) == {n: FRACTION_VALUES[n] for n in ("x_count", "x_ordinal")}


def test_fractions_are_the_same_labels_in_any_container(tmp_path):
    fit, frame = OF_FRACTIONS.fit(FRACTIONS), FRACTIONS.to_pandas()
    frame.to_csv(tmp_path / "rows.csv", index=False)
    text = frame.assign(x=["1", "1.50", "2.0", "1.5", "-0.0", "0", "10", None])
    for source in (frame, frame.astype({"x": np.float16}), tmp_path / "rows.csv"):
        assert columns(OF_FRACTIONS.fit_transform(source)) == FRACTION_VALUES
        assert columns(fit.transform(source)) == FRACTION_VALUES
    assert columns(fit.transform(text)) == FRACTION_VALUES


@on_quick
def test_fractions_in_a_batch_of_text(site):
    site.load("spelled", numbered(x=["1", "1.50", "2.0", "1.5", "-0.0", "0", "10", None]))
    assert columns(OF_FRACTIONS.fit(FRACTIONS).transform("spelled", **site.at)) == FRACTION_VALUES


def test_fractions_are_shown_decoded_and_refreshed():
    fit = spec_of({"x": "ordinal"}).fit(numbered(x=[1.0, 1.5, 2.0]))
    assert fit.mapping("x")["category"].tolist()[:3] == [1, 1.5, 2]
    assert fit.decode(fit.transform(numbered(x=[1.5, 2.0])))["x"].tolist() == [1.5, 2]
    whole, later = fit.spec.fit(numbered(x=[1, 2])), numbered(x=[2.0, 0.5, 1.0])
    assert fit.refresh(later).transform(later)["x_ordinal"].tolist() == [2, 3, 0]
    assert whole.refresh(later).transform(later)["x_ordinal"].tolist() == [1, 2, 0]
    assert fit.refresh(numbered(x=[2, 3])).transform(numbered(x=[1.5]))["x_ordinal"].tolist() == [1]


WHOLE = numbered(x=[1.0, 2.0, 2.0])
OF_WHOLE = spec_of(
    {"x": ["count", "ordinal"], "mapped": {"from": "x", "map": {1: "one"}, "encode": "count"}},
    keep=["id"],
)
ONE_UNSEEN = {"x_count": [1, 0, 2], "x_ordinal": [0, -1, 1], "mapped_count": [1, 0, 2]}


@on()
def test_a_fraction_among_whole_numbers_is_unseen(site):
    site.load("whole_numbers", WHOLE)
    site.load("one_fraction", numbered(x=[1.0, 1.5, 2.0]))
    fit = OF_WHOLE.fit(WHOLE)
    queries = [
        fit.sql("one_fraction", dialect=site.dialect),
        OF_WHOLE.fit(numbered(x=[1, 2, 2])).sql("one_fraction", dialect=site.dialect),
        OF_WHOLE.sql("one_fraction", learn_from="whole_numbers", **site.at),
    ]
    for query in queries:
        assert columns(site.rows(query)) == ONE_UNSEEN


def test_a_fraction_in_a_file_or_as_text_is_unseen(tmp_path):
    (tmp_path / "rows.csv").write_text("id,x\n0,1\n1,1.5\n2,2\n")
    for fit in (OF_WHOLE.fit(WHOLE), OF_WHOLE.fit(numbered(x=[1, 2, 2]))):
        for source in (tmp_path / "rows.csv", numbered(x=["1", "1.5", "2.0"])):
            assert columns(fit.transform(source)) == ONE_UNSEEN


MIDNIGHTS = [datetime(2024, 1, 2), datetime(2024, 1, 1), datetime(2024, 1, 2), None]
OF_DAYS = spec_of(
    {
        "x": ["count", "ordinal"],
        "listed": {"from": "x", "encode": {"ordinal": {"order": ["2024-01-02", "2024-01-01"]}}},
        "mapped": {"from": "x", "map": {"2024-01-01": "holiday"}, "encode": "ordinal"},
    },
    keep=["id"],
)
DAY_VALUES = {
    "x_count": [2, 1, 2, 1],
    "x_ordinal": [1, 0, 1, 2],
    "listed_ordinal": [0, 1, 0, -1],
    "mapped_ordinal": [0, 1, 0, 2],
}


@on()
def test_midnights_are_dates(site, tmp_path):
    site.load("midnights", numbered(x=MIDNIGHTS))
    fit = reloaded(OF_DAYS.fit("midnights", **site.at), tmp_path)
    assert fit.mapping("x")["category"].tolist()[:2] == ["2024-01-01", "2024-01-02"]
    assert columns(site.rows(fit.sql("midnights", dialect=site.dialect))) == DAY_VALUES
    assert columns(site.rows(OF_DAYS.sql("midnights", **site.at))) == DAY_VALUES


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Berlin", "-03:30"])
def test_local_midnights_are_dates_in_any_container(zone, tmp_path):
    days = pd.Series(pd.to_datetime(MIDNIGHTS))
    frame = pd.DataFrame({"id": range(4), "x": days.dt.tz_localize(zone)})
    fit = reloaded(OF_DAYS.fit(frame), tmp_path)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    others = [frame.assign(x=x) for x in (days, days.dt.date, frame["x"].astype("string"))]
    for source in (frame, tmp_path / "rows.csv", *others):
        assert columns(fit.transform(source)) == DAY_VALUES
    assert not fit.diff(fit.refresh(frame))


@on()
def test_a_fit_keeps_the_clock_of_its_training_rows(site):
    def clock(column):
        return {"sql": f"dayname({column}) || strftime({column}, ' %H:%M')", "encode": "category"}

    local = pd.Series(pd.to_datetime(["2024-01-01 00:30", "2024-07-07 23:45"]))
    frame = pd.DataFrame(
        {
            "berlin": local.dt.tz_localize("Europe/Berlin"),
            "west": local.dt.tz_localize("-03:30"),
            "day": local.dt.normalize().dt.tz_localize("Europe/Berlin"),
        }
    )
    instants = {n: [t.to_pydatetime().astimezone(UTC) for t in x] for n, x in frame.items()}
    site.load("instants", numbered(**instants))
    features = {"a": clock("berlin"), "b": clock("west"), "day": "category"}
    fit = spec_of(features, keep=["id"]).fit(frame.assign(id=range(2)))
    found = columns(site.rows(fit.sql("instants", dialect=site.dialect)))
    clocks = ["Monday 00:30", "Sunday 23:45"]
    assert list(found.values()) == [clocks, clocks, ["2024-01-01", "2024-07-07"]]


def test_a_truncated_time_is_cut_on_its_own_clock():
    at = pd.to_datetime(["2024-02-01 00:30"]).tz_localize("Europe/Berlin")
    spec = spec_of({"month": {"sql": "date_trunc('month', ts)", "encode": "category"}}, keep=[])
    assert spec.fit_transform(pd.DataFrame({"ts": at})).iloc[0].tolist() == ["2024-02-01"]


LEVELS, GRADES = ["low", "mid", "high"], ["high", "low", "mid", "low"]
OF_GRADES = spec_of({"x": ["ordinal", "one_hot", "thermometer"]}, keep=["id"])


def assert_in_declared_order(frame):
    ordinal, *flags = columns(frame).values()
    assert ordinal == [2, 0, 1, 0]
    assert list(columns(frame))[1:4] == ["x_low", "x_mid", "x_high"]
    assert flags[:3] == [[0, 1, 0, 1], [0, 0, 1, 0], [1, 0, 0, 0]]
    assert flags[-2:] == [[1, 0, 1, 0], [1, 0, 0, 0]]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_an_ordered_column_of_a_frame_gives_its_order(library, tmp_path):
    frame = pd.DataFrame({"id": range(4), "x": pd.Categorical(GRADES, LEVELS, ordered=True)})
    if library == "polars":
        pl = pytest.importorskip("polars")
        frame = pl.DataFrame({"id": range(4), "x": pl.Series(GRADES, dtype=pl.Enum(LEVELS))})
    assert_in_declared_order(OF_GRADES.fit_transform(frame))
    assert_in_declared_order(reloaded(OF_GRADES.fit(frame), tmp_path).transform(numbered(x=GRADES)))


@on_quick
def test_a_database_enum_gives_its_order(site, tmp_path):
    kind = "Nullable(Enum8('low' = 1, 'mid' = 2, 'high' = 3))"
    if site.name != "clickhouse":
        site.rows("CREATE TYPE grade AS ENUM ('low', 'mid', 'high')")
        kind = "grade"
    site.load("grades", numbered(x=GRADES))
    source = f"SELECT id, CAST(g.x AS {kind}) AS x FROM grades AS g"
    fit = reloaded(OF_GRADES.fit(source, **site.at), tmp_path)
    assert_in_declared_order(site.rows(OF_GRADES.sql(source, **site.at)))
    assert_in_declared_order(site.rows(fit.sql(source, dialect=site.dialect)))
    assert_in_declared_order(fit.transform(numbered(x=GRADES)))
