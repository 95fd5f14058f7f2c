"""Files give the same bytes whether they are encoded in memory or streamed."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlcat
from sqlcat.fit.memory import rows
from sqlcat.fit.memory.distinct import distinct_sources
from sqlcat.io.sources import open_source
from tests.cases import CASES, TRAIN, expected
from tests.fit.test_cases import spec_of
from tests.reference import assert_equal


@pytest.fixture
def streaming(monkeypatch):
    return lambda: monkeypatch.setattr(rows, "_SHARE_OF_MEMORY", 0)


@pytest.mark.parametrize("case", CASES)
def test_every_case_from_parquet(case, tmp_path, streaming):
    source, spec = tmp_path / "train.parquet", spec_of(case)
    pq.write_table(TRAIN, source, row_group_size=17)

    def results(name):
        spec.fit_write(source, tmp_path / f"{name}.parquet")
        spec.fit(source).save(tmp_path / f"{name}.json")
        written = pq.read_table(tmp_path / f"{name}.parquet")
        assert_equal(written.to_pandas(), expected(case, True))
        return written.schema.types, (tmp_path / f"{name}.json").read_bytes()

    in_memory = results("memory")
    streaming()
    assert results("streamed") == in_memory


@pytest.mark.parametrize("keep", ["all", []])
@pytest.mark.parametrize("written", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("source", ["a.csv", "a.parquet", "*.parquet"])
def test_kept_columns_are_unchanged(tmp_path, streaming, source, written, keep):
    cells = """SELECT ['x', ' X', NULL][i % 3 + 1] AS "a.b", i % 2 AS n, '007' AS zip,
        CAST(md5(i::TEXT) AS UUID) AS id, i::DECIMAL(30, 2) AS money, [i] AS list, {'k': i} AS pair,
        TIMESTAMPTZ '2024-01-01 10:00:00+02' AS seen, TIMESTAMP_NS '2024-01-01' AS nanos,
        TIME '10:00' AS clock, INTERVAL 3 DAY AS span, 'a'::BLOB AS bytes, '{}'::JSON AS doc,
        i > 2 AS late FROM range(7) AS t(i)"""
    for name in ("a.csv", "a.parquet", "b.parquet"):
        duckdb.execute(f"COPY ({cells}) TO '{tmp_path / name}'")
    features = {"a.b": {"trim": True, "encode": "count"}, "n": "one_hot", "id": "hash"}
    spec = sqlcat.Spec(keep=keep, features=features)
    (tmp_path / "out").mkdir()

    def result(name):
        spec.fit_write(str(tmp_path / source), path := tmp_path / "out" / f"{name}.{written}")
        frame = spec.fit_transform(str(tmp_path / source), output="arrow")
        if written != "parquet":
            return frame, path.read_bytes()
        return frame, pq.read_table(path).columns, duckdb.sql(f"FROM '{path}'").types

    in_memory = result("memory")
    streaming()
    assert result("streamed") == in_memory


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_formulas_over_distinct_values_equal_those_over_rows(
    tmp_path, monkeypatch, streaming, kind
):
    monkeypatch.setattr("sqlcat.limits.SMALL_ROWS", 2)
    path, many = tmp_path / f"rows.{kind}", pa.concat_tables([TRAIN] * 4)
    duckdb.from_arrow(many).query("many", f"COPY many TO '{path}'")
    features = {"awkward": "hash", "tags": "multi_hot", "num": "binary", "day": "hash"}
    fit = sqlcat.Spec(features=features | {"wt": "standardize"}).fit(path)
    with open_source(path) as source:
        parts = distinct_sources(fit.learned, source, features, training=False)
        assert set().union(*(part[0] for part in parts)) >= {"awkward", "tags", "num"}
    in_memory = fit.transform(path, output="arrow")
    streaming()
    assert fit.transform(path, output="arrow") == in_memory


def test_the_memory_limit_decides(tmp_path):
    pq.write_table(pa.table({"n": pa.arange(0, 1_000_000)}), path := tmp_path / "rows.parquet")
    plan = sqlcat.Spec(features={"n": "count"}).plan()
    with open_source(path) as source:
        assert rows.MemoryRows.holds(source, plan)
        source.engine.memory_limit = 50e6
        assert not rows.MemoryRows.holds(source, plan)


@pytest.mark.parametrize("own_connection", [False, True])
def test_a_long_list_of_labels_leaves_rows_in_order(tmp_path, duck, own_connection):
    """DuckDB would run the list as a join, and row groups would finish in any order."""
    many = pa.table({"id": pa.arange(0, 20_000)})
    pq.write_table(many, path := tmp_path / "rows.parquet", row_group_size=100)
    feature = {"from": "id", "missing_values": list(range(9)), "encode": "hash"}
    spec = sqlcat.Spec(key="id", features={"n": feature})
    spec.fit_write(path, tmp_path / "out.parquet", db=duck if own_connection else None)
    assert pq.read_table(tmp_path / "out.parquet")["id"] == many["id"]


@pytest.mark.parametrize("labels", [126, 127, 128, 32_768, 45_000])
@pytest.mark.parametrize("kind", ["arrow", "polars", "parquet"])
def test_codes_of_every_width_on_several_threads(kind, labels, tmp_path):
    numbers = np.random.default_rng(labels).permutation(60_001) % labels
    table = pa.table({"c": pa.array(numbers, mask=numbers == 5).cast("string")})
    pq.write_table(table, path := tmp_path / "rows.parquet", row_group_size=25_000)
    source = {"arrow": table, "polars": pl.read_parquet(path), "parquet": path}[kind]
    found = sqlcat.Spec(features={"c": "count"}).fit_transform(source)
    assert found["c_count"].tolist() == np.bincount(numbers)[numbers].tolist()
