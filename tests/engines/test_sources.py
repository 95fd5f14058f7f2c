"""A source on an engine: one state of its rows, and labels that no session's settings change."""

from contextlib import ExitStack, closing
from types import SimpleNamespace

import duckdb
import pytest

import sqlcat
from sqlcat.engines.connect import connect
from sqlcat.engines.duck import DuckDB
from sqlcat.io.sources import open_source
from tests.engines.conftest import on, on_writable
from tests.engines.test_behaviour import spec_of


def rows_in(engine, table):
    return engine.fetch(f"SELECT COUNT(*) FROM {table}").column(0)[0].as_py()


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
@on("postgres")
def test_a_postgres_snapshot_misses_later_commits(site, driver, autocommit):
    site.rows("CREATE TABLE growing AS SELECT 1 AS n")
    with ExitStack() as cleanup:
        cleanup.callback(site.rows, "DROP TABLE growing")
        db = cleanup.enter_context(closing(pytest.importorskip(driver).connect(site.handle.url)))
        db.autocommit = autocommit
        engine = connect(db, None, False, cleanup)
        with engine.snapshot(), engine.snapshot():
            assert rows_in(engine, "growing") == 1
            site.rows("INSERT INTO growing VALUES (2)")
            with pytest.raises(sqlcat.SqlcatError, match="division by zero"):
                engine.fetch("SELECT 1 / 0")
            assert rows_in(engine, "growing") == 1
        assert db.info.transaction_status == 0
        assert rows_in(engine, "growing") == 2


def test_a_duckdb_snapshot_misses_later_commits_and_spares_an_open_transaction(duck):
    duck.execute("CREATE TABLE growing AS SELECT 1 AS n")
    with ExitStack() as cleanup:
        engine = connect(duck, None, False, cleanup)
        with engine.snapshot():
            assert rows_in(engine, "growing") == 1
            duck.cursor().execute("INSERT INTO growing VALUES (2)")
            assert rows_in(engine, "growing") == 1
        with pytest.raises(sqlcat.SqlcatError, match="failed"), engine.snapshot():
            engine.fetch("SELECT error('failed')")
        duck.execute("BEGIN; INSERT INTO growing VALUES (3)")
        with engine.snapshot():
            assert rows_in(engine, "growing") == 3
        duck.execute("ROLLBACK")
        assert rows_in(engine, "growing") == 2


def test_the_single_threaded_database_has_one_thread():
    with ExitStack() as cleanup:
        threads = DuckDB.single_threaded(cleanup).fetch("SELECT current_setting('threads')")
    assert threads.column(0).to_pylist() == [1]


@on("duckdb", "postgres", "clickhouse")
def test_an_enum_declares_its_order(site):
    labels = ("low", "it's, (é)", "high")
    kind = "Nullable(Enum8('high' = 7, 'low' = -1, 'it\\'s, (é)' = 2))"
    if site.name != "clickhouse":
        site.rows("CREATE TYPE level AS ENUM ('low', 'it''s, (é)', 'high')")
        kind = "level"
    with open_source(f"SELECT CAST('high' AS {kind}) AS e, 'a' AS t", **site.at) as source:
        assert source.relation.orders == {"e": labels}


def is_copied(source, **where):
    with open_source(source, **where) as opened:
        return opened.relation.table is not opened.portable.table


SAMPLES = {
    "duckdb": "SELECT * FROM train USING SAMPLE 30 ROWS",
    "postgres": "SELECT * FROM train TABLESAMPLE BERNOULLI (50)",
    "spark": "SELECT * FROM train TABLESAMPLE (50 PERCENT)",
    "trino": "SELECT * FROM train TABLESAMPLE BERNOULLI (50)",
    "clickhouse": "SELECT * FROM train WHERE rand() % 2 = 0",
}
BY_ID = spec_of({"id": "count"}, keep=["id"])


@on_writable
def test_a_sample_is_read_once(site):
    before = site.tables()
    site.rows(f"CREATE VIEW sampled AS {SAMPLES[site.name]}")
    site.rows("CREATE VIEW nested AS SELECT id FROM sampled")
    site.rows("CREATE VIEW whole AS SELECT id, 'random()' AS sample FROM train")
    for source in (SAMPLES[site.name], "nested"):
        # A row that was not learned from would count 0.
        assert set(BY_ID.fit_transform(source, **site.at)["id_count"]) == {1}
        assert is_copied(source, **site.at)
    assert is_copied("SELECT * FROM train LIMIT 5", **site.at)
    for source in ("train", "SELECT id FROM whole", "SELECT * FROM train ORDER BY id LIMIT 5"):
        assert not is_copied(source, **site.at)
    for view in ("nested", "sampled", "whole"):
        site.rows(f"DROP VIEW {view}")
    assert site.tables() == before


@on("duckdb", "postgres")
def test_a_function_of_the_users_that_is_random_is_read_once(site):
    definitions = {
        "duckdb": "CREATE MACRO coin() AS random() < 0.5; CREATE MACRO heads() AS true",
        "postgres": """CREATE FUNCTION coin() RETURNS bool RETURN random() < 0.5;
            CREATE FUNCTION heads() RETURNS bool IMMUTABLE RETURN true""",
    }
    site.rows(definitions[site.name])
    assert is_copied("SELECT * FROM train WHERE coin()", **site.at)
    assert is_copied("SELECT id, random() AS r FROM train", **site.at)
    assert not is_copied("SELECT * FROM train WHERE heads()", **site.at)


@on("spark")
def test_a_spark_data_frame_that_is_left_to_chance_is_read_once(site):
    frame = site.handle.table("train").selectExpr("reflect('java.lang.Math', 'random') AS id")
    assert set(BY_ID.fit_transform(frame)["id_count"]) == {1}


@on("postgres")
def test_a_sample_that_cannot_be_copied_is_refused(site):
    connection = site.handle.connect(options="-c default_transaction_read_only=on")
    with connection, pytest.raises(sqlcat.SqlcatError, match=r"other rows each time.*read-only"):
        BY_ID.fit(SAMPLES["postgres"], db=connection)


@on("postgres")
def test_exported_rows_have_the_labels_of_their_table(site, tmp_path):
    site.rows(
        """CREATE TABLE own_types (c char(5), digits char(5), i inet, b bytea, t time, m money,
            j jsonb, r int4range);
        INSERT INTO own_types VALUES
            ('a', '007', '10.0.0.1', 'ab', '10:00:00.5', 1.5, '{"a": 1.50}', '[1,3)'),
            ('b c', '7', '::1', '\\x00ff', '23:00', 2, '[]', 'empty')"""
    )
    spec = spec_of(dict.fromkeys(["c", "digits", "i", "b", "t", "m", "j", "r"], "count"))
    fit = spec.fit("own_types", **site.at)
    export = spec_of({"one": {"sql": "1", "encode": "count"}})
    sources = [export.fit_transform("own_types", **site.at)]
    for name in ("rows.csv", "rows.parquet", "rows.jsonl"):
        export.fit_write("own_types", tmp_path / name, **site.at)
        sources.append(tmp_path / name)
    for source in sources:
        assert fit.transform(source)[fit.columns].to_numpy().tolist() == [[1] * 8] * 2
    site.rows("DROP TABLE own_types")


HOUR = spec_of({"h": {"sql": "hour(ts)", "encode": "category"}})


def hours(source, **where):
    return HOUR.fit_transform(source, **where).iloc[:, -1].astype(int).tolist()


@on("duckdb", "postgres", "spark")
def test_an_hour_is_the_same_in_any_session_whose_zone_comes_back(site):
    kind = "TIMESTAMP" if site.name == "spark" else "TIMESTAMPTZ"
    query = f"SELECT CAST('2024-01-01 03:30:00+00:00' AS {kind}) AS ts"
    own_hour = f"SELECT EXTRACT(HOUR FROM ts) FROM ({query}) AS q"
    with ExitStack() as cleanup:
        if site.name == "spark":
            db, before = site.handle, site.handle.conf.get("spark.sql.session.timeZone")
            cleanup.callback(db.conf.set, "spark.sql.session.timeZone", before)
        else:
            db = site.handle.cursor() if site.name == "duckdb" else site.handle.connect()
            cleanup.callback(db.close)
        run = db.sql if site.name == "spark" else db.execute
        run("SET TIME ZONE 'America/New_York'")
        assert hours(query, db=db) == [3]
        if site.name == "postgres":
            assert hours(query, db=SimpleNamespace(cursor=db.cursor), dialect="postgres") == [3]
        found = run(own_hour)
        assert (found.first() if site.name == "spark" else found.fetchone())[0] == 22


@on("clickhouse")
def test_an_hour_is_the_same_in_any_clickhouse_session(site):
    site.handle.set_client_setting("session_timezone", "America/New_York")
    try:
        assert site.rows("SELECT toHour(toDateTime(12600)) AS h")["h"].tolist() == [22]
        assert hours("SELECT toDateTime(12600) AS ts", **site.at) == [3]
    finally:
        site.handle.set_client_setting("session_timezone", "UTC")


def test_a_duckdb_zone_comes_back_after_a_failure_in_the_users_transaction(duck):
    duck.execute("SET TimeZone = 'Asia/Tokyo'; BEGIN; CREATE TABLE t AS SELECT NULL::TEXT AS c")
    with pytest.raises(sqlcat.SqlcatError, match="missing label"):
        spec_of({"c": {"missing": "error", "encode": "count"}}).fit("t", db=duck)
    with pytest.raises(duckdb.TransactionException, match="aborted"):
        duck.execute("SELECT 1")
    assert duck.execute("ROLLBACK; SELECT current_setting('TimeZone')").fetchone() == (
        "Asia/Tokyo",
    )
