"""Frames in and out: their types, their declared orders and zones, and their kept columns."""

import multiprocessing
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqlcat
from sqlcat.io import frames
from sqlcat.io.sources import open_source

SIZES = ("low", "mid", "high")
FLAG = pa.table({"flag": pa.array([1, 0], pa.int8())})


def spec_of(features, **options):
    return sqlcat.Spec.from_dict({"features": features, **options})


def orders(source):
    with open_source(source) as opened:
        return opened.relation.orders


def test_ordered_columns_declare_their_order(tmp_path):
    ordered = pd.Categorical(["high", "low"], SIZES, ordered=True)
    frame = pd.DataFrame({"size": ordered, "loose": ordered.as_unordered()})
    enum = pl.DataFrame({"size": ["high", "low"]}, {"size": pl.Enum(SIZES)})
    frame.to_parquet(tmp_path / "pandas.parquet")
    enum.write_parquet(tmp_path / "polars.parquet")
    for source in (frame, pa.table(frame), enum, enum.lazy(), *tmp_path.iterdir()):
        assert orders(source) == {"size": SIZES}
    numbers = pd.Categorical([1.0, 20.0], [20.0, 1.0], ordered=True)
    frame = pd.DataFrame({"bin": pd.cut([1, 11], [0, 5, 10, 20]), "number": numbers})
    assert orders(frame) == {"bin": ("(0, 5]", "(5, 10]", "(10, 20]"), "number": (20, 1)}


def test_columns_have_the_family_of_their_arrow_type():
    families = {
        "text": [pa.string(), pa.large_string(), pa.string_view(), pa.null()],
        "integer": [pa.int8(), pa.uint64(), pa.decimal128(5, 0)],
        "float": [pa.float16(), pa.float32(), pa.float64(), pa.decimal128(5, 2)],
        "boolean": [pa.bool_()],
        "date": [pa.date32(), pa.date64()],
        "timestamp": [pa.timestamp("ns"), pa.timestamp("s", "Asia/Tokyo")],
        "nested": [pa.large_list(pa.int8()), pa.list_(pa.int8(), 2), pa.struct({"a": pa.int8()})],
        "other": [pa.binary(), pa.time32("s"), pa.duration("s")],
    }
    expected = {str(kind): family for family, kinds in families.items() for kind in kinds}
    rows = pa.table({str(k): pa.nulls(1, k) for kinds in families.values() for k in kinds})
    with open_source(rows) as opened:
        assert opened.relation.columns == expected


@pytest.mark.parametrize("output", ["pandas", "polars", "arrow"])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_any_frame_gives_any_output(make, output):
    frame = frames.as_frame(make({"a": [2**60 + 1, 3], "b": ["x", "y"], "c": [0, 0]}))
    result = frames.beside(frame, ["b", "a"], FLAG, output)
    assert type(result) is {"pandas": pd.DataFrame, "polars": pl.DataFrame}.get(output, pa.Table)
    assert list(pa.table(result).to_pydict().items()) == [
        ("b", ["x", "y"]),
        ("a", [2**60 + 1, 3]),
        ("flag", [1, 0]),
    ]


def test_kept_columns_come_back_unchanged():
    at = pd.to_datetime(["2024-01-01", None]).tz_localize("Europe/Berlin")
    frame = pd.DataFrame({"at": at, "mixed": [1, "a"], 7: [Decimal(1), None]}, index=["r", "r"])
    result = frames.beside(frame, ["at", "mixed", "7"], FLAG, numeric=["7"])
    pd.testing.assert_frame_equal(result.drop(columns="flag"), frame)
    schema = {"enum": pl.Enum(SIZES), "loose": pl.Categorical, "n": pl.UInt8}
    frame = pl.DataFrame({"enum": ["mid", None], "loose": ["b", "a"], "n": [None, 1]}, schema)
    result = frames.beside(frames.as_frame(frame), frame.columns, None, "polars")
    assert result.schema == frame.schema
    assert result.equals(frame)


@pytest.mark.parametrize("output", ["pandas", "polars", "arrow"])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_kept_number_that_is_none_stays_a_number(make, output):
    row = frames.as_frame(make({"age": [None], "note": [None]}))
    result = frames.beside(row, ["age", "note"], FLAG[:1], output, numeric=["age"])
    assert pa.table(result).schema.types[:2] == [pa.float64(), pa.null()]


def test_one_row_with_none_keeps_the_type_of_a_number_that_was_trained_on():
    fit = spec_of({"c": "count"}).fit(pd.DataFrame({"c": ["a"], "age": [30]}))
    assert fit.transform(pd.DataFrame([{"c": "a", "age": None}]))["age"].dtype == "float64"


def test_flags_become_a_frame_that_can_be_changed():
    flags = frames.to_pandas(pa.concat_tables([FLAG, FLAG]))
    flags.iloc[0, 0] = 0
    pd.testing.assert_frame_equal(flags, pd.DataFrame({"flag": [0, 0, 1, 0]}, dtype="int8"))
    assert frames.to_pandas(FLAG[:0]).shape == (0, 1)
    assert frames.to_pandas(FLAG.take(pa.array([0, None])))["flag"].dtype == "Int8"


def test_an_output_that_cannot_be_made_is_refused(monkeypatch):
    with pytest.raises(sqlcat.SqlcatError, match=r'"pandas".*not "numpy"'):
        frames.as_output(FLAG, "numpy")
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(sqlcat.SqlcatError, match="pip install polars"):
        frames.beside(FLAG, [], FLAG, "polars")


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame({"c": pl.Series([object(), object()], dtype=pl.Object)}),
        pd.DataFrame({"c": [object(), None]}),
        pd.DataFrame({"c": ["a", len]}),
        pd.DataFrame({"c": ["a", ("b", object())]}),
        pd.DataFrame({"c": pd.Categorical([object(), object()])}),
    ],
)
def test_python_objects_are_refused(frame):
    with pytest.raises(sqlcat.SqlcatError, match='"c" holds Python objects'):
        spec_of({"c": "count"}).fit(frame)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_half_floats_are_labels_and_numbers(make):
    frame = make({"c": np.array([1, 2, 1], np.float16)})
    spec = spec_of({"c": "count", "twice": {"sql": "c * 2", "encode": "ordinal"}})
    result = spec.fit_transform(frame)
    assert result["c_count"].tolist() == [2, 1, 2]
    assert result["twice_ordinal"].tolist() == [0, 1, 0]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "+05:30", "-03:30"])
@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_expressions_see_a_columns_own_clock(zone, unit):
    at = pd.to_datetime(["2024-01-01 00:30", "2024-07-07 23:45"]).tz_localize(zone).as_unit(unit)
    frame = pd.DataFrame({"ts": at})
    clock = {"sql": "dayname(ts) || strftime(ts, ' %H:%M')", "encode": "category"}
    result = spec_of({"clock": clock}, keep="all").fit_transform(frame)
    assert result.iloc[:, 1].tolist() == ["Monday 00:30", "Sunday 23:45"]
    pd.testing.assert_series_equal(result["ts"], frame["ts"])


def test_a_fit_reads_every_container_on_the_clock_of_its_training_rows(tmp_path):
    frame = pd.DataFrame({"ts": pd.to_datetime(["2024-01-01 00:30"]).tz_localize("Europe/Berlin")})
    spec = spec_of({"day": {"sql": "dayname(ts)", "encode": "category"}}, keep="all")
    frame.to_parquet(tmp_path / "own.parquet")
    frame.to_csv(tmp_path / "own.csv", index=False)
    spec.fit(tmp_path / "own.parquet").save(tmp_path / "fit.json")
    fit = sqlcat.Fit.load(tmp_path / "fit.json")
    spec_of({"n": {"sql": "1", "encode": "count"}}).fit_write(frame, tmp_path / "utc.parquet")
    clocks = [frame["ts"].dt.tz_convert("Asia/Tokyo"), frame["ts"].dt.tz_localize(None)]
    others = [pd.DataFrame({"ts": ts}) for clock in clocks for ts in (clock, clock.astype(str))]
    files = [tmp_path / name for name in ("own.csv", "own.parquet", "utc.parquet")]
    for source in (frame, *others, *files):
        assert fit.transform(source).iloc[:, -1].tolist() == ["Monday"]
    assert "Europe/Berlin" in fit.sql("events", dialect="postgres")


def test_time_sees_the_instant_when_the_clock_goes_back():
    at = pd.to_datetime(["2024-10-27 00:45Z", "2024-10-27 01:15Z"]).tz_convert("Europe/Berlin")
    assert at[1].time() < at[0].time()
    frame = pd.DataFrame({"ts": at, "c": "a"})
    assert spec_of({"c": "count"}, time="ts").fit_transform(frame)["c_count"].tolist() == [0, 1]


def _counts(fit):
    return fit.transform(pd.DataFrame({"c": ["A", "B"]})).iloc[:, -1].tolist()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fit_transforms_in_a_forked_pool():
    spec = spec_of({"c": {"lower": True, "encode": "count"}})
    fit = spec.fit(pd.DataFrame({"c": ["a", "a", "b"]}))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(_counts, [fit] * 4).get(timeout=60) == [[2, 1]] * 4
    assert _counts(fit) == [2, 1]
