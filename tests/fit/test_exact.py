"""A fit is a function of its rows."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import sqlcat
from sqlcat.sql.exact_sums import SumsQuery
from tests import reference
from tests.cases import CASES, SCORE, TRAIN, expected
from tests.engines.conftest import _sites, on, site  # noqa: F401

SPEC = {
    "target": "y",
    "key": "id",
    "keep": ["id"],
    "features": {
        "few": ["count", "target", "target_rank", "median"],
        "many": ["frequency", {"target": {"smooth": "james_stein"}}],
        "pooled": {"from": "many", "min_count": 12, "encode": "target"},
        "pair": {"from": ["few", "half"], "encode": "target"},
        "x": "standardize",
    },
}


def table(rows):
    random = np.random.default_rng(0)
    few, many = random.integers(0, 7, rows), random.zipf(1.3, rows) % (rows // 20)
    return pa.table(
        {
            "id": np.arange(rows),
            "few": pa.array(few).cast(pa.string()),
            "many": many,
            "half": random.integers(0, 2, rows),
            "x": random.lognormal(0, 3, rows),
            "y": pa.array(np.round(random.normal(few / 3 + many % 5), 3) / 7, mask=few == many),
        }
    )


def saved(fit, path):
    fit.save(path)
    return path.read_bytes()


@pytest.mark.slow
def test_a_million_rows_in_any_order_on_any_number_of_threads(tmp_path):
    rows, spec, files = table(1_000_000), sqlcat.Spec.from_dict(SPEC), set()
    for threads in (1, 2, 4):
        shuffled = rows.take(np.random.default_rng(threads).permutation(len(rows)))
        with duckdb.connect(config={"threads": threads}) as db:
            db.from_arrow(shuffled).create("t")
            files.add(saved(spec.fit("t", db), tmp_path / "fit.json"))
    files.add(saved(spec.fit(rows), tmp_path / "fit.json"))
    assert len(files) == 1


@on("postgres")
def test_a_million_rows_give_the_same_file_on_postgres(site, tmp_path):  # noqa: F811
    rows, spec = table(1_000_000), sqlcat.Spec.from_dict(SPEC)
    site.load("a_million", rows)
    there = saved(spec.fit("a_million", **site.at), tmp_path / "there.json")
    assert there == saved(spec.fit(rows), tmp_path / "here.json")


@pytest.mark.parametrize("case", CASES)
def test_the_paths_for_large_inputs_give_the_references_values(case, monkeypatch, duck):
    """From 50,000 rows, DuckDB groups in other ways, and each mapping is worked out apart."""
    monkeypatch.setattr("sqlcat.limits.SMALL_ROWS", 2)
    duck.from_arrow(TRAIN).create("train")
    spec = sqlcat.Spec.from_dict(CASES[case])
    for fit in (spec.fit(TRAIN), spec.fit("train", duck)):
        reference.assert_equal(fit.transform(TRAIN), expected(case, True))
        reference.assert_equal(fit.transform(SCORE), expected(case, False))


@on("postgres", "spark", "trino", "clickhouse", "googlesql")
def test_a_warehouse_sums_many_labels_in_one_statement(site, monkeypatch):  # noqa: F811
    monkeypatch.setattr("sqlcat.limits.SMALL_ROWS", 2)
    features = {
        "colour": ["count", "target", "median"],
        "pooled": {"from": "colour", "top": 3, "encode": "target"},
        "num": {"ordinal": {"order": "appearance"}},
        "pair": {"from": ["town", "flag"], "encode": "count"},
        "turned": {"from": ["flag", "town"], "encode": "count"},
        "town": "count",
        "amount": "standardize",
        "wt": "fill",
    }
    spec = sqlcat.Spec(target="price", key="id", features=features)
    statements, tree = [], SumsQuery.tree
    monkeypatch.setattr(SumsQuery, "tree", lambda *x: statements.append(tree(*x)) or statements[-1])
    there = spec.fit("train", **site.at)
    # One for the labels and one for the numbers. PostgreSQL groups them all in turn.
    assert len(statements) == (1 if site.name == "postgres" else 2)
    for name, learned in spec.fit(TRAIN).learned.tables.items():
        assert there.learned.tables[name].rows == learned.rows


@pytest.mark.parametrize("pooling", [{"top": 5}, {"min_count": 30, "missing": "skip"}])
def test_the_engine_pools_labels_that_are_too_many_to_fetch(monkeypatch, pooling, duck):
    rows = table(1_200)
    spec = SPEC | {"features": {"many": pooling | {"encode": ["count", "target"]}, "few": "count"}}
    monkeypatch.setattr("sqlcat.limits.MAPPING_LABELS", 12)
    duck.from_arrow(rows).create("t")
    fit = sqlcat.Spec.from_dict(spec).fit("t", duck)
    for training in (True, False):
        reference.assert_matches(fit.transform(rows, training=training), spec, rows, rows, training)


@pytest.mark.parametrize("outlier", [1e15, -1e15, 1e-200])
def test_a_wild_target_costs_the_other_folds_no_digits(outlier):
    rows = table(400).to_pandas().dropna()
    spec = sqlcat.Spec(target="y", key="id", features={"few": "target"})
    wild = rows.assign(y=rows.y.where(rows.id != rows.id.iloc[0], outlier))
    before, after = (spec.fit_transform(frame).few_target.iloc[0] for frame in (rows, wild))
    assert after == pytest.approx(before, rel=1e-12)
