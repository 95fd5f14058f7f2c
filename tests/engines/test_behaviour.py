"""What a user relies on besides the values: refusals, tables, files, large mappings, profiles."""

import random
from contextlib import ExitStack
from datetime import UTC, date, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlcat
from sqlcat.engines import dbapi, postgres, spark
from sqlcat.engines.connect import connect
from tests.cases import AWKWARD, TRAIN
from tests.engines.conftest import on, on_writable


def spec_of(features, **options):
    return sqlcat.Spec.from_dict({"features": features, **options})


STRICT = spec_of({"order": {"encode": "ordinal", "unseen": "error"}}, keep=["id"])
UNSEEN = 'feature "order" has a label that it has not seen, and its `unseen` is `error`.'


@on()
def test_refusals_read_the_same(site):
    def refusal(spec, rows):
        with pytest.raises(sqlcat.SqlcatError) as raised:
            spec.fit(rows).transform("faulty", **site.at)
        return str(raised.value)

    columns = {"id": [1, 2], "order": ["asc", "née"], "gap": ["a", None], "x": [2.0, 2.5]}
    site.load("faulty", pa.table(columns))
    clean = pa.table(columns).slice(0, 1)
    assert refusal(STRICT, clean) == f"{UNSEEN} Found: née"
    assert refusal(spec_of({"gap": {"encode": "count", "missing": "error"}}), clean) == (
        'feature "gap" has a missing label, and its `missing` is `error`. Found: NULL'
    )
    fractional = refusal(spec_of({"x": {"encode": "count", "unseen": "error"}}), clean)
    assert fractional.startswith(UNSEEN.replace("order", "x"))
    assert float(fractional.partition("Found: ")[2]) == 2.5


@on()
def test_sql_written_for_integers_gives_the_same_on_floats(site):
    rows = pa.table({"id": [1, 2, 3], "x": [20, -1, 30_000_000]})
    site.load("retyped", rows.set_column(1, "x", rows["x"].cast("double")))
    spec = spec_of({"x": ["hash", "category", {"ordinal": {"order": [-1, 20]}}]}, keep=["id"])
    expected = spec.fit_transform(rows).to_dict("list")
    for writer in (spec, spec.fit(rows)):
        assert site.frame(writer.sql("retyped", dialect=site.dialect)).to_dict("list") == expected


@on()
def test_times_as_text_are_ordered_by_their_offsets(site):
    times = ["2024-01-01T10:00:00+09:00", "2024-01-01 05:00:00Z", "2024-01-01T01:00:00.5-05:00"]
    times += ["2024-01-01T05:00:00+00:00", "2023-12-30", "2024-01-03 04:00:00"]
    site.load("zoned", pa.table({"id": range(6), "label": ["a"] * 6, "at": times}))
    spec = spec_of({"label": "count"}, time="at", keep=["id"])
    encoded = spec.fit_transform("zoned", **site.at).sort_values("id")
    assert encoded["label_count"].tolist() == [1, 2, 4, 2, 0, 5]


@on()
def test_whole_floats_are_labels_and_nan_is_missing(site):
    rows = pa.table({"id": range(4), "x": [2.0, float("nan"), None, -1.0]})
    site.load("floats", rows)
    encoded = spec_of({"x": "ordinal"}).fit("floats", **site.at).transform(rows)
    assert encoded["x_ordinal"].tolist() == [1, 2, 2, 0]


@on_writable
def test_into_replaces_only_when_asked_and_only_on_success(site):
    fit, before = STRICT.fit(TRAIN), site.tables()
    with pytest.raises(sqlcat.SqlcatError, match="has not seen"):
        fit.write("score", into="encoded", **site.at)
    assert site.tables() == before
    fit.write("train", into="encoded", **site.at)
    with pytest.raises(sqlcat.SqlcatError, match=r"encoded already exists.*--replace"):
        fit.write("train", into="encoded", **site.at)
    with pytest.raises(sqlcat.SqlcatError, match="has not seen"):
        fit.write("score", into="encoded", replace=True, **site.at)
    kept = site.frame("SELECT * FROM encoded")
    assert kept["order_ordinal"].tolist() == fit.transform(TRAIN)["order_ordinal"].tolist()

    spec_of({"order": "count"}).fit_write("train", into="encoded", replace=True, **site.at)
    assert site.frame("SELECT * FROM encoded")["order_count"].tolist() == [30] * 60
    assert site.tables() == before | {"encoded"}
    site.rows("DROP TABLE encoded")


@on()
def test_kept_columns_reach_frames_and_files_unchanged(site, tmp_path, monkeypatch):
    for module in (dbapi, postgres, spark):
        monkeypatch.setattr(module, "BATCH_ROWS", 2)
    rows = pa.table(
        {
            "id": [1, 2, 2**60 + 1, 4],
            "text": [None, None, "{{ é }}", ""],
            "x": [None, 0.1 + 0.2, 5e-324, -1.7976931348623157e308],
            "yes": [None, None, True, False],
            "day": [None, None, date(1960, 1, 2), date(2024, 2, 29)],
            "at": [None, None, None, datetime(2024, 3, 31, 1, 30, 0, 7, UTC)],
            "label": ["a", "b", "a", None],
        }
    )
    site.load("kinds", rows)
    fit = spec_of({"label": "count"}).fit(rows)
    fit.write("kinds", tmp_path / "out.parquet", **site.at)
    expected = rows.drop_columns("label").append_column("label_count", [[2, 1, 2, 1]])
    frame = pa.Table.from_pandas(fit.transform("kinds", **site.at))
    for actual in (pq.read_table(tmp_path / "out.parquet"), frame):
        assert actual.sort_by("id").to_pylist() == expected.sort_by("id").to_pylist()
    fit.write("SELECT * FROM kinds WHERE id < 0", tmp_path / "none.csv", **site.at)
    assert (tmp_path / "none.csv").read_text() == ",".join(expected.column_names) + "\n"


def many_labels(count, width=0):
    rng = random.Random(count)
    labels = [*AWKWARD, "NULL", "{a,b}", *(f"{i:0{width}}x" for i in range(count))]
    y = [rng.uniform(-1, 1) * 10.0 ** rng.randint(-30, 30) for _ in labels]
    return pa.table({"id": range(len(labels)), "label": labels, "y": y})


@on()
def test_a_large_mapping_keeps_its_labels_and_exact_doubles(site):
    rows = many_labels(1_100)
    site.load("many", rows)
    fit = spec_of({"label": {"target": {"smooth": 0}}}, target="y").fit(rows)
    actual = fit.transform("many", training=False, **site.at).sort_values("id")
    expected = fit.transform(rows, training=False)
    assert expected["label_target"].nunique() == rows.num_rows
    assert actual["label_target"].tolist() == expected["label_target"].tolist()


@on("trino", "clickhouse")
def test_mappings_that_together_pass_the_query_limit_still_run(site):
    rows = many_labels(400, width=900)
    site.load("long_labels", rows)
    # Equal mappings would be shared, so each has a prefix of its own, which cuts nothing.
    features = {
        f"f{n}": {"from": "label", "prefix": 1000 + n, "encode": "ordinal"} for n in range(3)
    }
    fit, before = spec_of(features, keep=["id"]).fit(rows), site.tables()
    with pytest.raises(sqlcat.SqlcatError, match=r"bytes.*`sqlcat run`"):
        fit.sql("long_labels", dialect=site.dialect)
    actual = fit.transform("long_labels", **site.at).sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(actual, fit.transform(rows))
    assert site.tables() == before


# Trino and ClickHouse have no such columns, and the GoogleSQL evaluator has no such collation.
CASE_BLIND = {
    "duckdb": "SELECT id, awkward COLLATE NOCASE AS awkward FROM train",
    "postgres": "SELECT id, awkward COLLATE blind AS awkward FROM train",
    "spark": "SELECT id, awkward COLLATE UTF8_LCASE AS awkward FROM train",
}


@on(*CASE_BLIND)
def test_a_case_insensitive_column_keeps_its_labels_apart(site):
    if site.name == "postgres":
        site.rows(
            "CREATE COLLATION IF NOT EXISTS blind "
            "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    source, spec = CASE_BLIND[site.name], spec_of({"awkward": ["ordinal", "count"]}, keep=["id"])
    matching = site.rows(f"SELECT id FROM ({source}) AS t WHERE awkward = 'us'")
    assert len(matching) > TRAIN["awkward"].to_pylist().count("us")
    actual = spec.fit_transform(source, **site.at).sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(actual, spec.fit_transform(TRAIN))


@on()
def test_profile_is_the_same(site):
    columns = ["colour", "num", "flag", "amount", "day", "y"]
    actual = sqlcat.profile(f"SELECT {', '.join(columns)} FROM train", target="y", **site.at)
    expected = sqlcat.profile(TRAIN.select(columns), target="y")
    assert actual.rows == 60
    for ours, theirs in zip(actual.columns, expected.columns, strict=True):
        for field in ("name", "kind", "nulls", "unique", "cardinality", "top"):
            assert getattr(ours, field) == getattr(theirs, field), (ours.name, field)
        assert ours.strength == pytest.approx(theirs.strength)


@on()
def test_another_failure_is_not_taken_for_a_refusal(site):
    """Engines repeat the query in their errors, and the query holds the refusal's words."""
    features = {"order": {"encode": "count", "missing": "error"}}
    spec = spec_of(features, dialect=site.dialect, where="no_such_function(id) > 0")
    with pytest.raises(sqlcat.SqlcatError, match=r"(?i)no_such_function"):
        spec.sql("train", **site.at)
    guarded = spec.sql("train", dialect=site.dialect)
    with ExitStack() as cleanup, pytest.raises(sqlcat.SqlcatError, match=r"(?i)no_such_function"):
        connect(site.at["db"], site.dialect, False, cleanup).fetch(guarded)
