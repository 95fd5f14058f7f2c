"""Session-scoped engines. One that cannot run skips, or fails if SQLCAT_REQUIRE_ENGINES is set."""

import os

import pytest

from . import clickhouse, duck, googlesql, postgres, spark, trino


def require(reason):
    """Give up on a test, if there is a reason to."""
    if reason:
        if os.environ.get("SQLCAT_REQUIRE_ENGINES"):
            pytest.fail(f"SQLCAT_REQUIRE_ENGINES is set, but {reason}", pytrace=False)
        pytest.skip(reason)


def _serve(engine):
    require(engine.available())
    with engine.start() as handle:
        yield handle


@pytest.fixture(scope="session")
def postgres_server():
    yield from _serve(postgres)


@pytest.fixture(scope="session")
def spark_server():
    yield from _serve(spark)


@pytest.fixture(scope="session")
def trino_server():
    yield from _serve(trino)


@pytest.fixture(scope="session")
def clickhouse_server():
    yield from _serve(clickhouse)


@pytest.fixture(scope="session")
def googlesql_server():
    yield from _serve(googlesql)


@pytest.fixture(scope="session")
def duckdb_server():
    yield from _serve(duck)
