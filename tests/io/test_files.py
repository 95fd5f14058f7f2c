"""A file as people save it gives the clean file's result, or a message that names the remedy."""

import gzip
import json

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlcat
from sqlcat import ReadOptions, SqlcatError

CLEAN = """id,city,zip,spend,y
1,Ely,007,1.5,0
2,NO,010,NA,1
3,NA,007,2.25,1
4,Köln,9,,0
5,Ely,9,4,1
"""
ROWS = [line.split(",") for line in CLEAN.splitlines()]
SPEC = sqlcat.Spec(
    target="y",
    key="id",
    keep="all",
    features={"city": ["category", "target"], "zip": "ordinal", "spend": "fill"},
)


def encode(path, data, **read):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return SPEC.fit_transform(path, read=ReadOptions(**read))


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("clean") / "clean.csv", CLEAN)


def test_text_stays_as_typed_and_na_is_a_gap_among_numbers(clean):
    assert list(clean["zip"]) == ["007", "010", "007", "9", "9"]
    assert list(clean["city"]) == list(clean["city_category"]) == ["Ely", "NO", "NA", "Köln", "Ely"]
    assert list(clean["spend_fill"]) == pytest.approx([1.5, 7.75 / 3, 2.25, 7.75 / 3, 4])


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("semicolons.csv", CLEAN.replace(",", ";")),
        ("tabs.tsv", CLEAN.replace(",", "\t")),
        ("pipes.txt", CLEAN.replace(",", "|")),
        ("bom.csv", "\ufeff" + CLEAN),
        ("crlf.csv", CLEAN.replace("\n", "\r\n")),
        ("blank-lines.csv", "\n" + CLEAN.replace("\n", "\n\n")),
        ("blank-cells.csv", CLEAN.replace("\n3", "\n,,,,\n3") + ",,,,\n"),
        ("title.csv", "Sales report\n\n" + CLEAN),
        ("padded-title.csv", "Sales report,,,,\n,,,,\n" + CLEAN),
        ("excel-hint.csv", "sep=;\n" + CLEAN.replace(",", ";")),
        ("spaces.csv", CLEAN.replace(",", ", ")),
        ("quoted.csv", "".join('"' + '","'.join(row) + '"\n' for row in ROWS)),
        ("trailing-comma.csv", CLEAN.replace("\n", ",\n")),
        ("no-last-newline.csv", CLEAN.rstrip()),
        ("zipped.csv.gz", gzip.compress(CLEAN.encode())),
        ("UPPER.CSV.GZ", gzip.compress(CLEAN.encode())),
        ('it\'s "my" [file] {x}=1*.csv', CLEAN),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_the_same_result(clean, tmp_path, name, data):
    pd.testing.assert_frame_equal(encode(tmp_path / name, data), clean)


@pytest.mark.parametrize(
    ("data", "option", "read"),
    [
        (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (CLEAN.replace(",", ";").replace(".", ","), "--decimal", {"decimal": ","}),
        ("Report,2024\n" + CLEAN, "--skip", {"skip": 1}),
    ],
    ids=["cp1252", "utf-16", "decimal-comma", "wide-title"],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(clean, tmp_path, data, option, read):
    with pytest.raises(SqlcatError, match=option):
        encode(tmp_path / "data.csv", data)
    pd.testing.assert_frame_equal(encode(tmp_path / "data.csv", data, **read), clean)


def test_no_header(tmp_path):
    with pytest.raises(SqlcatError, match="--header"):
        encode(tmp_path / "data.csv", CLEAN.split("\n", 1)[1])
    counts = sqlcat.Spec(features={"column1": "count"}).fit_transform(tmp_path / "data.csv")
    assert list(counts["column1_count"]) == [2, 1, 1, 1, 2]
    (tmp_path / "words.csv").write_text("a,x\na,y\n")
    spec = sqlcat.Spec(features={"column0": "count"})
    with pytest.raises(SqlcatError, match="--no-header"):
        spec.fit(tmp_path / "words.csv")
    assert len(spec.fit_transform(tmp_path / "words.csv", read=ReadOptions(header=False))) == 2


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "empty"),
        (",,\n,,\n", "empty"),
        (CLEAN + "Total: 5\n", "line 7 has fewer"),
        (CLEAN + "6,a,b,1,0,extra\n7,a,b,1,0,extra\n", "line 7 has more"),
        (CLEAN + '6,"open,1,1,0\n7,a,1,1,0\n', "quote"),
        (CLEAN.replace("zip", "city"), '"city" twice'),
        (CLEAN.split("\n")[0], "no rows"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_broken_file_loses_no_row_silently(tmp_path, data, cause):
    with pytest.raises(SqlcatError, match=cause):
        encode(tmp_path / "data.csv", data)


def test_quoted_newlines(tmp_path):
    encoded = encode(tmp_path / "data.csv", CLEAN.replace("Köln", '"two\r\nlines, ""quoted"""'))
    assert encoded["city_category"][3] == 'two\r\nlines, "quoted"'


def test_a_row_of_missing_values_is_a_row(tmp_path):
    pd.DataFrame({"a": ["x", None, None], "b": [None, None, "y"]}).to_csv(
        tmp_path / "d.csv", index=False
    )
    assert list(
        sqlcat.Spec(features={"a": "count"}).fit_transform(tmp_path / "d.csv")["a_count"]
    ) == [1, 2, 2]


def test_a_workbook(clean, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Sales report"])
    book.active.append(ROWS[0])
    for key, city, code, spend, y in ROWS[1:]:
        book.active.append(
            [int(key), city, code, float(spend) if spend[:1].isdigit() else spend, int(y)]
        )
    book.save(tmp_path / "Book.XLSX")
    pd.testing.assert_frame_equal(SPEC.fit_transform(tmp_path / "Book.XLSX"), clean)
    book.create_sheet("Notes").append(["hello"])
    book.save(tmp_path / "two.xlsx")
    with pytest.raises(SqlcatError, match="--sheet"):
        SPEC.fit(tmp_path / "two.xlsx")
    chosen = SPEC.fit_transform(tmp_path / "two.xlsx", read=ReadOptions(sheet="Sheet"))
    pd.testing.assert_frame_equal(chosen, clean)


def test_a_type_that_changes_after_100_000_rows(tmp_path):
    rows = "".join(f"{i % 3},{i}\n" for i in range(120_000))
    (tmp_path / "late.csv").write_text(f"code,amount\n{rows}A7,0.5\n")
    spec = sqlcat.Spec(keep="all", features={"code": "count"})
    last = spec.fit_transform(tmp_path / "late.csv").iloc[-1]
    assert list(last) == ["A7", 0.5, 1]


def test_one_row_scores_as_it_does_in_the_whole_file(tmp_path):
    (tmp_path / "all.csv").write_text(CLEAN)
    fit = SPEC.fit(tmp_path / "all.csv")
    whole = fit.transform(tmp_path / "all.csv", training=False)
    for index, row in enumerate(ROWS[1:]):
        (tmp_path / "one.csv").write_text(f"{','.join(ROWS[0])}\n{','.join(row)}\n")
        one = fit.transform(tmp_path / "one.csv", training=False)
        pd.testing.assert_series_equal(one.iloc[0], whole.iloc[index], check_names=False)


def test_scoring_columns_missing_added_reordered_and_retyped(tmp_path):
    fit = sqlcat.Spec(features={"N": "ordinal", "ok": "ordinal"}).fit(
        pd.DataFrame({"n": [20, 3], "ok": ["Yes", "No"]})
    )
    (tmp_path / "new.csv").write_text("extra,OK,n\nx,Yes,20.0\ny,No,oops\nz,No,NA\n")
    scored = fit.transform(tmp_path / "new.csv")
    assert scored.to_dict("list") == {
        "extra": list("xyz"),
        "n_ordinal": [1, -1, -1],
        "ok_ordinal": [1, 0, 0],
    }
    assert fit.transform(pd.DataFrame({"n": ["3"], "ok": [True]})).iloc[0].tolist() == [0, 1]
    with pytest.raises(SqlcatError, match='column "ok"'):
        fit.transform(pd.DataFrame({"n": [3]}))


def test_names_that_differ_in_case_alone(tmp_path):
    (tmp_path / "case.csv").write_text("ab,AB\nx,p\nx,q\n")
    encoded = sqlcat.Spec(features={"f": {"from": "AB", "encode": "count"}}).fit_transform(
        tmp_path / "case.csv"
    )
    assert encoded.to_dict("list") == {"ab": ["x", "x"], "f_count": [1, 1]}
    with pytest.raises(SqlcatError, match="could mean"):
        sqlcat.Spec(features={"Ab": "count"}).fit(tmp_path / "case.csv")


def test_every_kind_of_source_gives_the_same_training_values(tmp_path):
    """With no key the folds follow the rows' positions, which must run on across files."""
    frame = pd.DataFrame(
        {"c": [f"l{i * i % 7}" for i in range(40)], "y": [i % 3 // 2 for i in range(40)]}
    )
    for part, rows in enumerate([frame[:15], frame[15:]]):
        rows.to_parquet(tmp_path / f"{part}.parquet", index=False)
        rows[["y", "c"] if part else ["c", "y"]].to_csv(tmp_path / f"{part}.csv", index=False)
    frame.to_json(tmp_path / "all.jsonl", orient="records", lines=True)
    spec = sqlcat.Spec(target="y", features={"c": {"target": {"smooth": 1}}})
    expected = spec.fit_transform(frame)
    arrow = pa.Table.from_pandas(frame)
    paths = [tmp_path, *(str(tmp_path / name) for name in ("*.parquet", "*.csv", "all.jsonl"))]
    frames = [
        arrow,
        pl.from_arrow(arrow),
        pl.from_arrow(arrow).lazy(),
        frame.astype({"c": "category"}),
    ]
    for source in [*paths, *frames]:
        pd.testing.assert_frame_equal(spec.fit_transform(source), expected)


def test_json_text_stays_text(tmp_path):
    rows = [{"day": "01-02-2024", "mixed": "007"}, {"day": "02-01-2024", "mixed": 7}]
    (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, rows)))
    encoded = sqlcat.Spec(features={"mixed": "category"}).fit_transform(tmp_path / "d.jsonl")
    assert encoded.to_dict("list") == {
        "day": ["01-02-2024", "02-01-2024"],
        "mixed_category": ["007", "7"],
    }


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "OUT.PARQUET", "out.jsonl", "out.json"])
def test_output_files_read_back(tmp_path, clean, name):
    (tmp_path / "in.csv").write_text(CLEAN)
    SPEC.fit_write(tmp_path / "in.csv", tmp_path / name)
    back = sqlcat.Spec(keep="all", features={"id": "hash"}).fit_transform(tmp_path / name)
    pd.testing.assert_frame_equal(back[clean.columns], clean)


def test_csv_to_csv_copies_kept_columns_as_typed(tmp_path):
    (tmp_path / "in.csv").write_text("c,price,big\na,1.50,12345678901234567890123\na,NA,+1\n")
    sqlcat.Spec(features={"c": "count"}).fit_write(tmp_path / "in.csv", tmp_path / "out.csv")
    assert (
        tmp_path / "out.csv"
    ).read_text() == "price,big,c_count\n1.50,12345678901234567890123,2\nNA,+1,2\n"


def test_a_large_file_is_written_in_order_a_range_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlcat.fit.run.RANGE_BYTES", 200_000)
    ids = range(45_000)
    table = pa.table({"id": ids, "c": [None if i % 11 == 0 else f"l{i % 97}" for i in ids]})
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=7_000)
    fit = sqlcat.Spec(features={"c": "count"}).fit(table[:60])
    fit.write(tmp_path / "in.parquet", tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), fit.transform(table))
    strict = sqlcat.Spec(features={"c": {"unseen": "error", "encode": "count"}}).fit(table)
    pq.write_table(pa.table({"c": [*table["c"].to_pylist(), "new"]}), tmp_path / "late.parquet")
    with pytest.raises(SqlcatError, match=r"has not seen.* Found: new$"):
        strict.write(tmp_path / "late.parquet", tmp_path / "out.parquet")


def test_an_infinite_number_is_refused(tmp_path):
    with pytest.raises(SqlcatError, match=r'"spend" has infinite'):
        encode(tmp_path / "data.csv", CLEAN.replace("2.25", "inf"))


def test_a_target_of_0_and_1_as_text(clean):
    as_text = clean[["id", "city", "zip", "spend", "y"]].astype({"y": str})
    assert SPEC.fit_transform(as_text)["city_target"].equals(clean["city_target"])


def test_awkward_column_names_in_a_header(tmp_path):
    names = ["two\nlines", "{{ x }}", 'a"b', "O'Brien", "\x1b[2J", "rowid", "row_position", ":x"]
    frame = pd.DataFrame({name: [1, 2] for name in names} | {"c": ["a", "a"]})
    frame.to_csv(tmp_path / "d.csv", index=False)
    spec = sqlcat.Spec(features={"c": "count"})
    pd.testing.assert_frame_equal(spec.fit_transform(tmp_path / "d.csv"), spec.fit_transform(frame))


def test_kept_columns_come_through_ranges_as_they_do_in_one_query(tmp_path, monkeypatch, duck):
    kinds = """
        uuid() AS u, 1.5::DECIMAL(30, 2) AS d, '{"a": 1}'::JSON AS j, [i] AS l, {'a': i} AS s,
        TIMESTAMPTZ '2024-01-01 10:00+02' AS z, TIMESTAMP_NS '2024-01-01' AS ns, true AS b,
        TIMETZ '10:00:00+00' AS t, INTERVAL 1 MONTH AS v, 'x'::BLOB AS bytes, MAP {i: i} AS m"""
    duck.execute(
        f"COPY (SELECT i % 20 AS c, {kinds} FROM range(3000) r(i)) TO '{tmp_path}/in.parquet'"
    )
    spec = sqlcat.Spec(features={"c": "count"})
    spec.fit_write(tmp_path / "in.parquet", tmp_path / "whole.parquet")
    monkeypatch.setattr("sqlcat.fit.run.RANGE_BYTES", 60_000)
    spec.fit_write(tmp_path / "in.parquet", tmp_path / "ranges.parquet")
    whole, ranges = (pq.read_table(tmp_path / f"{name}.parquet") for name in ("whole", "ranges"))
    assert ranges.schema.types == whole.schema.types
    assert ranges.columns == whole.columns
