"""A fit is a function of one state of its rows, and applying it changes nothing that it learned."""

import random
from datetime import date, timedelta

import pandas as pd
import pyarrow as pa
import pytest

import sqlcat
from sqlcat.engines.warehouse import Warehouse
from tests.engines.conftest import on
from tests.engines.test_behaviour import spec_of

SIZE = 200
TARGETS = {
    "fractions": lambda rng, row: rng.random(),
    "offset": lambda rng, row: 1e9 + rng.random(),
    "outlier": lambda rng, row: 1e15 if row == 7 else rng.random(),
    "negative": lambda rng, row: rng.uniform(-300, 20),
    "tiny": lambda rng, row: rng.uniform(-1, 1) * 10.0 ** rng.randint(-40, -20),
}


def awkward_numbers():
    rng = random.Random(0)
    numbers = {name: [draw(rng, row) for row in range(SIZE)] for name, draw in TARGETS.items()}
    labels = [rng.choice("abcdefg") for _ in range(SIZE)]
    weights = [rng.uniform(0, 3) for _ in range(SIZE)]
    return pa.table({"id": range(SIZE), "label": labels, "w": weights, **numbers})


def assert_same_bits(site, features, **options):
    rows, spec = awkward_numbers(), spec_of(features, key="id", folds=2, **options)
    ours, theirs = spec.fit(rows).learned.tables, spec.fit("numbers", **site.at).learned.tables
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert ours[name].known.equals(theirs[name].known), (options, name)
        assert ours[name].special == theirs[name].special, (options, name)


@on()
def test_mappings_have_the_same_bits_on_every_engine(site):
    site.load("numbers", awkward_numbers())
    features = {"label": ["target", {"target": {"smooth": 2, "name": "plain"}}]}
    # The sums behind `standardize` are those of a target, so one fit tries every kind of number.
    numbers = {name: "standardize" for name in TARGETS if name != "offset"}
    assert_same_bits(site, features | numbers, target="offset", weight="w")
    for target in TARGETS if site.name in ("duckdb", "postgres", "clickhouse") else ["outlier"]:
        assert_same_bits(site, features, target=target)


def keyed_rows(size=9_000):
    rng = random.Random(1)

    def drawn(*labels):
        return [rng.choice([*labels, None]) for _ in range(size)]

    columns = {
        "id": range(size),
        "name": [f"k{row // 7}" for row in range(size)],
        "few": [6, 8] * (size // 2),
        "gappy": [row if row % 3 else None for row in range(size)],
        "label": drawn("a", "A", "b ", ""),
        "size": drawn(1, 2, 30),
        "rate": drawn(0.1, 2.0, -0.0, 0.0),
        "flag": drawn(True, False),
        "y": drawn(0.0, 1.0, 0.3),
        "answer": drawn("Yes", "no"),
    }
    return pa.table(columns)


def fit_and_queries(site, spec, source, monkeypatch):
    queries, run = [], Warehouse.run
    monkeypatch.setattr(Warehouse, "run", lambda *x: queries.append(x[1]) or run(*x))
    return spec.fit(source, **site.at), len(queries)


@on("postgres", "spark", "trino", "clickhouse", "googlesql")
@pytest.mark.parametrize("small_rows", [2, 50_000])
def test_the_sums_bring_the_fingerprint(site, small_rows, monkeypatch):
    monkeypatch.setattr("sqlcat.limits.SMALL_ROWS", small_rows)
    rows = keyed_rows(1_200 if site.name == "googlesql" else 9_000)
    site.load("keyed", rows)
    features = dict.fromkeys(["label", "size", "rate", "flag"], "target")
    features["pair"] = {"from": ["label", "size"], "missing": "skip", "encode": "target"}
    spec = spec_of(features, target="y", key="name")
    there, queries = fit_and_queries(site, spec, "keyed", monkeypatch)
    assert queries == 2
    assert len(there.fingerprint.marks) > 900
    assert there.fingerprint == spec.fit(rows).fingerprint
    # With no target, and where the first statement has no labels.
    spec = spec_of({"rate": "standardize", "label": "count"}, time="id", key="id")
    assert spec.fit("keyed", **site.at).fingerprint == spec.fit(rows).fingerprint


@on("postgres")
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"key": "id"}, 2),
        ({"key": ["name", "few"], "time": "id"}, 2),
        ({"key": "id", "where": "id < 500"}, 2),  # every row is in the sample
        ({"key": "few", "time": "id"}, 3),  # no key hashes below the bound
        ({"key": "gappy"}, 3),  # a third of the rows would
    ],
)
def test_a_fit_file_is_the_same_however_its_sample_came(
    site, options, expected, monkeypatch, tmp_path
):
    site.load("keyed", rows := keyed_rows())
    spec = spec_of({"label": "target", "size": ["count", "target"]}, target="y", **options)
    there, queries = fit_and_queries(site, spec, "keyed", monkeypatch)
    assert queries == expected
    there.save(tmp_path / "there.json")
    spec.fit(rows).save(tmp_path / "here.json")
    assert (tmp_path / "there.json").read_bytes() == (tmp_path / "here.json").read_bytes()


@on("googlesql")
def test_a_sample_leaves_the_sets_within_the_engines_limit(site, monkeypatch):
    monkeypatch.setattr("sqlcat.limits.SMALL_ROWS", 2)
    labels = {f"f{i}": [f"v{row % (i + 2)}" for row in range(9)] for i in range(24)}
    site.load("many", rows := pa.table({"id": range(9), "y": [0, 1, 1] * 3, **labels}))
    spec = spec_of(dict.fromkeys(labels, "target"), target="y", key="id")
    assert spec.fit("many", **site.at).fingerprint == spec.fit(rows).fingerprint


@on("postgres")
@pytest.mark.parametrize("target", ["y", "answer"])
def test_a_fit_scans_its_table_twice(site, target, monkeypatch):
    monkeypatch.setattr("sqlcat.limits.SMALL_ROWS", 2)
    site.load("keyed", keyed_rows())
    features = {"label": "target", "size": ["count", "target"], "rate": "standardize"}
    with site.handle.connect() as db:
        scans = "SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relname = 'keyed'"
        (before,) = db.execute(scans).fetchone()
        spec_of(features, target=target, key="id").fit("keyed", db)
        assert db.execute(scans).fetchone() == (before + 2,)


@on("duckdb", "postgres")
def test_a_target_of_other_words_is_refused_with_its_labels(site):
    site.load("worded", pa.table({"label": [*"abab"], "y": ["Yes", "no", None, "maybe"]}))
    with pytest.raises(sqlcat.SqlcatError, match=r"not numeric.*maybe.*classes: all"):
        spec_of({"label": "target"}, target="y").fit("worded", **site.at)


@on("postgres")
def test_rows_committed_during_a_fit_are_not_learned(site, monkeypatch):
    rows = pa.table({"id": range(40), "label": ["a", "b"] * 20, "y": [0.25, 0.5, 1.0, 0.0] * 10})
    site.load("busy", rows)
    spec, run = spec_of({"label": ["count", "target"]}, target="y", key="id"), Warehouse.run

    def run_and_commit(engine, query):
        result = run(engine, query)
        site.rows("INSERT INTO busy SELECT id + 1000, 'c', 1e6 FROM busy LIMIT 40")
        return result

    monkeypatch.setattr(Warehouse, "run", run_and_commit)
    fit = spec.fit("busy", **site.at)
    assert len(site.rows("SELECT id FROM busy")) >= 3 * 40
    pd.testing.assert_frame_equal(fit.mapping("label"), spec.fit(rows).mapping("label"))


@on("duckdb")
def test_a_sample_is_encoded_by_what_was_learned_from_it(site):
    source = "SELECT range AS id, range % 500 AS label FROM range(50000) USING SAMPLE 1000 ROWS"
    encoded = spec_of({"label": "count"}, keep="all").fit_transform(source, **site.at)
    assert len(encoded) == 1000
    assert encoded["label_count"].equals(encoded.groupby("label")["id"].transform("size"))


@on("duckdb", "postgres", "clickhouse")
@pytest.mark.parametrize("style", ["auto", "case", "join", "window"])
def test_a_missing_label_is_refused_where_every_label_has_the_prior(site, style):
    flat = pa.table({"id": range(8), "label": ["a", "b"] * 4, "y": [1.0] * 8})
    site.load("flat", flat)
    site.load("gappy", flat.set_column(1, "label", [["a", "b"] * 3 + ["a", None]]))
    spec = spec_of({"label": {"encode": "target", "missing": "error"}}, target="y", key="id")
    fit, how = spec.fit(flat), {"dialect": site.dialect, "style": style}
    queries = [
        fit.sql("gappy", training=False, **how),
        fit.sql("gappy", training=True, **how),
        spec.sql("gappy", **how),
        spec.sql("gappy", learn_from="flat", **how),
    ]
    for query in queries:
        with pytest.raises(Exception, match=r"has a missing label.*Found: NULL"):
            site.rows(query)
    with pytest.raises(sqlcat.SqlcatError, match="has a missing label"):
        fit.transform("gappy", training=False, **site.at)


@on()
def test_an_appended_month_leaves_the_old_rows_of_frozen_sql_as_they_were(site):
    labels = [*"aabcaabdab" * 2, *"ccccccdddd"]  # c and d are rare until the last ten days
    days = [date(2024, 1, 1) + timedelta(3 * row) for row in range(30)]
    y = [float(row % 3 == 0) for row in range(30)]
    rows = pa.table({"id": range(30), "label": labels, "day": days, "y": y})
    site.load("appended", rows)
    features = {"label": {"min_count": 5, "encode": ["count", {"target": {"smooth": 1}}]}}
    spec = spec_of(features, target="y", time="day", keep=["id"])
    fit, before = spec.fit(rows.slice(0, 20)), spec.fit_transform(rows.slice(0, 20))
    after = site.frame(fit.sql("appended", dialect=site.dialect, training=True))
    assert len(after) == 30
    pd.testing.assert_frame_equal(after.head(20).astype(float), before.astype(float))
