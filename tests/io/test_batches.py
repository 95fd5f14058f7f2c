"""A row is read the same way whichever rows, files or reader it comes with."""

import datetime
import gzip
import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqlcat
from sqlcat import ReadOptions, SqlcatError

COUNT = sqlcat.Spec(features={"c": "count"}, keep="all")


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def counts(fit, source):
    return fit.transform(source)["c_count"].tolist()


@pytest.mark.parametrize(
    "label", ["9:30", "09:30:00", "01-02-2024", "2024-1-2", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"]
)
def test_a_json_string_stays_as_typed_in_a_batch_of_its_own(tmp_path, label):
    line = json.dumps({"c": label}) + "\n"
    fit = COUNT.fit(written(tmp_path / "train.jsonl", line * 2 + '{"c": "other"}\n'))
    scored = fit.transform(written(tmp_path / "one.jsonl", line))
    assert scored.values.tolist() == [[label, 2]]


def test_json_dates_and_mixed_values(tmp_path):
    lines = '{"c": 1, "d": "2024-01-02"}\n{"c": "x", "d": null}\n'
    rows = COUNT.fit_transform(written(tmp_path / "a.jsonl", lines))
    assert rows.values.tolist() == [["1", datetime.date(2024, 1, 2), 1], ["x", None, 1]]


def test_json_keeps_nested_strings_long_integers_and_keys_of_either_case(tmp_path):
    nested = {"d": "01-02-2024", "at DATE,": ["9:30"], "t": "2024-01-01T10:00:00+02:00"}
    written(tmp_path / "1.jsonl", json.dumps({"c": 1.0, "m": nested, "n": 10**23 + 1}))
    (tmp_path / "2.jsonl.gz").write_bytes(gzip.compress(b'{"C": "x", "n": 5}\n{"c": 1}'))
    COUNT.fit_write(tmp_path / "*.jsonl*", tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == [
        {"c": "1", "m": nested, "n": str(10**23 + 1), "c_count": 2},
        {"c": "x", "m": None, "n": "5", "c_count": 1},
        {"c": "1", "m": None, "n": None, "c_count": 2},
    ]


@pytest.mark.parametrize("value", ["20", "2024-01-02", "true"])
def test_a_stray_value_changes_no_other_row(tmp_path, value):
    fit = COUNT.fit(written(tmp_path / "train.csv", f"id,c\n1,{value}\n2,{value}\n3,\n"))
    batch = f"id,c\n1, {value}\n2,NA\n"
    assert counts(fit, written(tmp_path / "clean.csv", batch)) == [2, 1]
    assert counts(fit, written(tmp_path / "stray.csv", batch + "3,oops\n")) == [2, 1, 0]


def test_each_value_of_a_mixed_column_scores_alone_as_it_did_among_the_others():
    values = ["A", *[0] * 2, *[2.0] * 3, *[True] * 4]
    fit = COUNT.fit(pd.DataFrame({"c": values}))
    for batch, expected in ([2.0], [3]), ([True], [4]), ([0], [2]), ([2.0, True], [3, 4]):
        assert counts(fit, pd.DataFrame({"c": batch})) == expected


@pytest.mark.parametrize(
    ("expression", "trained", "scored"),
    [
        ("cast(x as varchar)", [20, 20], [20.0, None]),
        ("x || ''", [20.0, 20.0], pd.array([20, None])),
        ("x // 7", [20, 20], ["20", "NA"]),
        ("floor(x / 10)", [20, 20], [20.5, None]),
        ("dayname(x)", [datetime.date(2024, 1, 2)] * 2, ["2024-01-02", ""]),
        ("hour(x)", [datetime.datetime(2024, 1, 2, 5)] * 2, ["2024-01-02T05:00:00", None]),
        ("x % 10", [2**53 + 1] * 2, [str(2**53 + 1), "4"]),
        (
            "hour(x)",
            pd.to_datetime(["2024-01-01T23:30-05:00"] * 2),
            ["2024-01-01 23:30:00-05:00", ""],
        ),
        ("left(x, 1)", ["20", "2a"], pd.array([21, None])),
        ("not x", [True, True], ["Yes", "No"]),
    ],
)
def test_an_expression_reads_columns_in_their_training_types(expression, trained, scored):
    spec = sqlcat.Spec(features={"c": {"sql": expression, "encode": "count"}})
    assert counts(spec.fit(pd.DataFrame({"x": trained})), pd.DataFrame({"x": scored})) == [2, 0]


def test_intervals_and_periods_are_labelled_as_pandas_prints_them(tmp_path):
    rows = pd.DataFrame({"c": pd.cut([1, 2, 7, 99], [0, 5, 10])})
    rows["month"] = pd.period_range("2024-01", periods=4, freq="M")
    spec = sqlcat.Spec(features={"c": "category"})
    spec.fit_write(rows, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[2:] == [
        '2024-02,"(0, 5]"',
        '2024-03,"(5, 10]"',
        "2024-04,",
    ]


def test_frames_that_cannot_be_read_are_refused():
    stream = pa.table({"c": ["a"]}).to_reader()
    fit = COUNT.fit(stream)
    with pytest.raises(SqlcatError, match="was read before"):
        fit.transform(stream)
    with pytest.raises(SqlcatError, match="cannot read the frame"):
        fit.transform(pl.LazyFrame({"c": ["a"]}).select("d"))


def test_folders_of_parquet(tmp_path):
    def part(name, **columns):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(columns).to_parquet(tmp_path / name)

    def read(name):
        return COUNT.fit_transform(tmp_path / name).to_dict("list")

    for name in ("1", "2", "_temporary/3", ".4"):
        part(f"c=x/{name}.parquet", c=["a"])
    assert read("c=x") == {"c": ["a", "a"], "c_count": [2, 2]}
    part("c=x/5.PQ", c=["a"])
    (tmp_path / "c=x/_SUCCESS").touch()
    assert read("c=x") == read("c=x/**") == {"c": ["a"] * 3, "c_count": [3] * 3}
    part("run=7/zip=007/year=2024/1.parquet", c=["a"])
    assert read("run=7") == {"c": ["a"], "zip": ["007"], "year": [2024], "c_count": [1]}


def test_files_of_a_glob_match_by_name_or_are_refused(tmp_path):
    written(tmp_path / "1.csv", "c,d\na,p\n")
    written(tmp_path / "2.csv", "D,C\nq,a\n")
    assert COUNT.fit_transform(tmp_path / "*.csv").values.tolist() == [["a", "p", 2], ["a", "q", 2]]
    written(tmp_path / "3.csv", "a,r\nb,s\n")
    with pytest.raises(SqlcatError, match=r"3\.csv shares no column"):
        COUNT.fit(tmp_path / "*.csv")


@pytest.mark.parametrize("header", [False, None])
def test_a_first_row_with_one_value_is_no_title_when_there_is_no_header(tmp_path, header):
    path = written(tmp_path / "a.csv", "a,,\nb,1,2\nb,3,4\n")
    spec = sqlcat.Spec(features={"c": {"from": "column0", "encode": "count"}})
    assert spec.fit_transform(path, read=ReadOptions(header=header))["c_count"].tolist() == [
        1,
        2,
        2,
    ]


@pytest.mark.parametrize(
    "call",
    [
        lambda: COUNT.fit("a.csv", read={"header": True}),
        lambda: COUNT.fit(pd.DataFrame({"c": [1]})).diff("other.json"),
        lambda: COUNT.fit("~nobody-at-all/a.csv"),
        lambda: COUNT.fit("t", db="x" * 300),
        lambda: COUNT.fit_write(pd.DataFrame({"c": [1]}), "x" * 300 + ".csv"),
        lambda: COUNT.save("~nobody-at-all/a.yml"),
        lambda: sqlcat.Spec.load({"features": {}}),
        lambda: sqlcat.Spec.from_yaml(None),
        lambda: sqlcat.Fit.load(None),
    ],
)
def test_an_argument_of_the_wrong_kind_is_a_clear_error(call):
    with pytest.raises(SqlcatError):
        call()


def test_dates_that_are_not_iso_are_named_when_an_expression_needs_dates(tmp_path):
    spec = sqlcat.Spec(features={"c": {"sql": "month(day)", "encode": "count"}})
    with pytest.raises(SqlcatError, match=r'^[^\n]*Read as text.*"day"\.$'):
        spec.fit(written(tmp_path / "a.csv", "id,day\n1,01/02/2024\n"))
