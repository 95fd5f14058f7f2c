"""From what a user passes as `db` to an engine."""

import os
from collections.abc import Callable
from contextlib import ExitStack

import duckdb

from sqlcat.engines.base import Connector, Engine
from sqlcat.engines.clickhouse import Chdb, ClickHouse
from sqlcat.engines.dbapi import DbApi
from sqlcat.engines.duck import DuckDB
from sqlcat.engines.postgres import Postgres
from sqlcat.engines.spark import Spark, is_spark
from sqlcat.engines.trino import Trino
from sqlcat.engines.urls import Url, may_hold_password
from sqlcat.errors import SqlcatError, listing
from sqlcat.sql.dialects import dialect_named

_SCHEMES: dict[str, Callable[[Url, ExitStack], Engine]] = {
    "postgresql": Postgres.open,
    "postgres": Postgres.open,
    "trino": Trino.open,
    "clickhouse": ClickHouse.open,
    "clickhouses": ClickHouse.open,
    "chdb": ClickHouse.open,
}


def connect(db: object, dialect: str | None, write: bool, cleanup: ExitStack) -> Engine:
    """Open or wrap a connection. Only one that sqlcat opened is closed by `cleanup`."""
    wanted = dialect_named(dialect).name if dialect else None
    engine = _engine(db, wanted, write, cleanup)
    if wanted not in (None, engine.dialect.name):
        raise SqlcatError(f"the source is on {engine.dialect.name}, not {wanted}.")
    # A dbt adapter only reads, so its session's settings are those of the project's models.
    if db is not None and (engine.in_process or not isinstance(db, Connector)):
        engine.use_utc()
    return engine


def _engine(db: object, dialect: str | None, write: bool, cleanup: ExitStack) -> Engine:
    if db is None:
        return DuckDB.embedded(cleanup)
    if isinstance(db, Connector):
        return db.engine(write, cleanup)
    if isinstance(db, duckdb.DuckDBPyConnection):
        return DuckDB(db, cleanup)
    if isinstance(db, str | os.PathLike):
        return _open(os.fspath(db).removeprefix("duckdb:///"), write, cleanup)
    if is_spark(db, "SparkSession"):
        return Spark(db, dialect_named(dialect if dialect == "databricks" else "spark"), cleanup)
    packages = {base.__module__.partition(".")[0] for base in type(db).__mro__}
    if "chdb" in packages and hasattr(db, "send_query"):
        return Chdb(db, cleanup)
    if "clickhouse_connect" in packages:
        return ClickHouse(getattr(db, "client", db), cleanup)
    if not hasattr(db, "cursor"):
        raise SqlcatError(
            "db= takes a URL, a DuckDB file, a DB-API connection, a SparkSession or a ClickHouse "
            f"client, not a {type(db).__name__}."
        )
    if packages & {"psycopg", "psycopg2"} and dialect != "redshift":
        return Postgres(db, cleanup)
    if "trino" in packages:
        return Trino(db, cleanup)
    if dialect is None:
        raise SqlcatError('say which SQL this connection speaks, such as dialect="snowflake".')
    return DbApi(db, dialect_named(dialect), cleanup)


def _open(text: str, write: bool, cleanup: ExitStack) -> Engine:
    if not may_hold_password(text) or os.path.isfile(text):  # noqa: PTH113 (may be no valid path)
        return DuckDB.open(text, write, cleanup)
    url = Url.parse(text) if "://" in text else None
    if url is None or url.scheme not in _SCHEMES:
        raise SqlcatError(
            f"a database URL starts with one of {listing(f'{name}://' for name in _SCHEMES)}. "
            "For any other warehouse, pass its DB-API connection and `dialect` in Python, or use "
            "a dbt project's connection with --project-dir."
        )
    engine = _SCHEMES[url.scheme](url, cleanup)
    engine.secrets = url.secrets
    return engine
