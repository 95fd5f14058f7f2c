"""URLs and users' own connections: left as found, and with no password shown."""

import sys
from contextlib import closing
from dataclasses import replace
from decimal import Decimal

import pytest
from click.testing import CliRunner

import sqlcat
from sqlcat.cli import main
from sqlcat.engines.urls import Url
from tests import reference
from tests.cases import TRAIN
from tests.engines.conftest import on
from tests.engines.test_behaviour import STRICT, many_labels, spec_of
from tests.servers import trino
from tests.servers._support import LOOPBACK, free_port

COUNT = spec_of({"colour": "count"}, keep=["id"])
COUNTS = sorted(COUNT.fit_transform(TRAIN)["colour_count"])


def counts(source="train", **where):
    return sorted(COUNT.fit_transform(source, **where)["colour_count"])


@pytest.mark.parametrize("password", ["p@ss/w:rd", "a?b=c", "50%zz#", "x y"])
def test_a_password_may_hold_any_character(password):
    url = Url.parse(f"postgresql+psycopg://me:{password}@host:5432/db?sslmode=require")
    assert (url.scheme, url.user, url.password) == ("postgresql", "me", password)
    assert (url.host, url.port, url.path) == ("host", 5432, "db")
    assert url.options == {"sslmode": "require"}
    assert Url.parse(f"trino://me:{password}@host/db").password == password


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://me:hunter@2/x@{place}/db",
        "postgresql://{place}/db?password=hunter2",
        "postgresql://me:hunter2",
        "clickhouse://me:hunter2@{place}/db",
        "trino://me:hunter2@{place}/db",
        "mysql://me:hunter2@{place}/db",
        "me:hunter2@{place}/db",
        "dbname=db password=hunter2",
    ],
)
def test_no_message_shows_a_password(template, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    db = template.format(place=f"{LOOPBACK}:{free_port()}")
    with pytest.raises(sqlcat.SqlcatError) as raised:
        COUNT.fit_write("train", into="out", db=db)
    assert "hunter" not in str(raised.value) + caplog.text
    assert not list(tmp_path.iterdir())


def test_a_url_given_as_the_source_is_not_repeated():
    with pytest.raises(sqlcat.SqlcatError, match="--db") as raised:
        COUNT.fit("postgresql://me:hunter2@host/db")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("scheme", "module", "extra"),
    [
        ("postgresql", "psycopg", "postgres"),
        ("trino", "trino.dbapi", "trino"),
        ("clickhouse", "clickhouse_connect", "clickhouse"),
    ],
)
def test_a_missing_driver_names_its_extra(monkeypatch, scheme, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(sqlcat.SqlcatError, match=rf"sqlcat\[{extra}\]"):
        COUNT.fit("train", db=f"{scheme}://{LOOPBACK}:{free_port()}/db")


def test_other_connections_need_a_known_dialect():
    import sqlite3

    with closing(sqlite3.connect(":memory:")) as connection:
        with pytest.raises(sqlcat.SqlcatError, match="dialect="):
            COUNT.fit("train", db=connection)
        with pytest.raises(sqlcat.SqlcatError, match='no SQL for the dialect "sqlite"'):
            COUNT.fit("train", db=connection, dialect="sqlite")


class Plain:
    """A connection of which sqlcat knows only what the DB-API says."""

    def __init__(self, connection):
        self.cursor = connection.cursor


@on("postgres")
def test_any_db_api_connection_works_and_is_not_committed(site):
    with site.handle.connect() as connection:
        where = {"db": Plain(connection), "dialect": "postgres"}
        assert counts(**where) == COUNTS
        COUNT.fit_write("train", into="public.plain", **where)
        COUNT.fit_write("score", into="public.plain", replace=True, **where)
        assert connection.execute("SELECT COUNT(*) FROM plain").fetchone() == (25,)
        connection.rollback()
    assert "plain" not in site.tables()


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
@on("postgres")
def test_a_postgres_connection_is_left_as_found(site, driver):
    with closing(pytest.importorskip(driver).connect(site.handle.url)) as connection:
        for connection.autocommit in (True, False):
            assert counts(db=connection) == COUNTS
            COUNT.fit_write("train", into="made", db=connection)
            assert connection.info.transaction_status == 0
            site.rows("DROP TABLE made")

        cursor = connection.cursor()
        cursor.execute("SET extra_float_digits = -3; CREATE TABLE pending AS SELECT * FROM train")
        with pytest.raises(sqlcat.SqlcatError, match="has not seen"):
            STRICT.fit("pending", db=connection).transform("score", db=connection)
        frame = spec_of({"colour": "frequency"}).fit_transform("pending", db=connection)
        assert frame["colour_frequency"].min() == 1 / 60
        COUNT.fit_write("pending", into="made", db=connection)
        cursor.execute("SELECT COUNT(*), CURRENT_SETTING('extra_float_digits') FROM made")
        assert cursor.fetchall() == [(60, "-3")]
        connection.rollback()
    assert not {"pending", "made"} & site.tables()


@on("postgres")
def test_reading_works_in_a_read_only_session(site, tmp_path):
    rows = many_labels(2_000)
    site.load("many_more", rows)
    with site.handle.connect(options="-c default_transaction_read_only=on") as connection:
        fit = spec_of({"label": "ordinal"}).fit("many_more", db=connection)
        fit = fit.refresh("many_more", db=connection)
        fit.write("many_more", tmp_path / "out.csv", db=connection)
        assert fit.transform("many_more", db=connection)["label_ordinal"].is_unique
        with pytest.raises(sqlcat.SqlcatError, match="read-only"):
            fit.write("many_more", into="made", db=connection)


@on("postgres")
def test_postgres_types_of_its_own(site):
    site.rows(
        """CREATE SCHEMA "My Schema"; CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE TABLE "My Schema"."T" (c char(3), m mood, n numeric(5), d numeric, u uuid, a int[]);
        INSERT INTO "My Schema"."T" VALUES ('a', 'sad', 10, 1.5, NULL, '{1}'),
            ('b', 'glad', 9, 2, gen_random_uuid(), NULL)"""
    )
    spec = spec_of({"c": "category", "m": "ordinal", "n": "ordinal", "u": "count"})
    for into in [None, '"My Schema"."Out"', '"My Schema"."Out"']:
        if into:
            spec.fit_write('"My Schema"."T"', into=into, replace=True, **site.at)
            frame = site.rows(f"SELECT * FROM {into}")
        else:
            frame = spec.fit_transform('"My Schema"."T"', **site.at)
        first = frame.sort_values("d").iloc[0].tolist()
        assert [first[0], list(first[1]), *first[2:]] == [Decimal("1.5"), [1], "a", 0, 1, 1]
    site.rows('DROP SCHEMA "My Schema" CASCADE; DROP TYPE mood')


@on("postgres")
def test_a_lost_connection_says_so(site):
    with closing(site.handle.connect()) as connection:
        site.rows(f"SELECT pg_terminate_backend({connection.info.backend_pid}, 5000)")
        with pytest.raises(sqlcat.SqlcatError, match="the connection was lost"):
            COUNT.fit("train", db=connection)


@on("postgres")
def test_the_command_line_keeps_the_password_to_itself(site, tmp_path):
    COUNT.save(spec := str(tmp_path / "spec.yml"))
    fit, wrong = tmp_path / "fit.json", replace(site.handle, password="hunter2")
    done = CliRunner().invoke(main, ["fit", spec, "train", "--db", site.handle.url, "-o", str(fit)])
    assert done.exit_code == 0
    assert site.handle.password not in done.output + fit.read_text()
    failed = CliRunner().invoke(main, ["run", spec, "train", "--db", wrong.url])
    assert failed.exit_code == 2
    assert "authentication failed" in failed.output
    assert "hunter2" not in failed.output


@on("trino")
def test_a_trino_connection_and_a_qualified_name(site):
    with closing(trino.connect(site.handle)) as connection:
        assert counts("memory.default.train", db=connection) == COUNTS


@on("spark")
def test_a_spark_data_frame_is_encoded_by_its_session(site):
    spec = {"target": "y", "key": "id", "features": {"colour": {"target": {"smooth": 1}}}}
    frame, before = site.handle.table("train").select("id", "y", "colour").cache(), site.tables()
    encoded = sqlcat.Spec.from_dict(spec).fit(frame).transform(frame)
    reference.assert_matches(encoded.sort_values("id"), spec, TRAIN, TRAIN, training=True)
    assert frame.storageLevel.useMemory
    assert site.tables() == before
    frame.unpersist()


@on("clickhouse")
def test_clickhouse_types_of_its_own_by_client_url_and_chdb_session(site, tmp_path):
    from chdb.session import Session

    site.rows(
        """CREATE OR REPLACE TABLE sqlcat.native ENGINE = Memory AS SELECT
            number AS id, toLowCardinality(toString(number % 2)) AS low,
            CAST(number + 1 AS Enum8('z' = 1, 'y' = 2, 'x' = 3)) AS named,
            toDecimal32(number % 2, 2) AS price, toDate('2024-01-01') + number AS day,
            toDateTime('2024-01-01 10:00:00', 'UTC') AS at, number % 2 AS y
        FROM numbers(3)"""
    )
    features = {"low": {"target": {"smooth": 0}}, "named": "ordinal", "price": "count"}
    spec = spec_of(features | {"id": "ordinal"}, target="y", key="id", keep="all")
    folder = site.rows("SELECT path FROM system.disks")["path"][0].rstrip("/")
    with closing(Session(folder)) as session:
        for db in (site.handle, f"chdb:///{folder}", session):
            fit = spec.fit("sqlcat.native", db=db)
            frame = fit.transform("sqlcat.native", db=db, training=False).sort_values("id")
            assert frame[fit.columns].to_numpy().T.tolist() == [
                [0, 1, 0],
                [0, 1, 2],
                [2, 1, 2],
                [0, 1, 2],
            ]
            fit.write("sqlcat.native", tmp_path / "out.csv", db=db)
            lines = sorted((tmp_path / "out.csv").read_text().splitlines())
            assert lines[0].startswith("0,0,z,0.00,2024-01-01,2024-01-01 ")
        assert session.query("SELECT getSetting('max_query_size')", "CSV").bytes() == b"262144\n"
