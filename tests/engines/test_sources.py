"""A source on an engine: one state of its rows, and labels that no session's settings change."""

from contextlib import ExitStack, closing

import pytest

import sqlcat
from sqlcat.engines.connect import connect
from sqlcat.engines.duck import DuckDB
from sqlcat.io.sources import open_source
from tests.engines.conftest import on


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
