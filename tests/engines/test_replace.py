"""Replacing a table: never the source, always the one that is named, and with nothing lost."""

from contextlib import ExitStack

import pytest

import sqlcat
from sqlcat.engines.connect import connect
from tests.engines.conftest import on, on_writable
from tests.engines.test_behaviour import spec_of

COUNT = spec_of({"colour": "count"}, keep=["id"])
OTHER_COLUMNS = spec_of({"colour": "ordinal"}, keep=["id"])
SCHEMAS = {"duckdb": "memory.main", "postgres": "public", "clickhouse": "sqlcat"}


def size(site, table):
    return int(site.rows(f"SELECT COUNT(*) AS n FROM {table}")["n"][0])


@on_writable
def test_the_source_is_never_replaced(site):
    qualified = f"{SCHEMAS.get(site.name, 'default')}.raw"
    COUNT.fit_write("train", into="raw", **site.at)
    site.rows("CREATE VIEW over_raw AS SELECT * FROM raw")
    site.rows("CREATE VIEW over_view AS SELECT * FROM over_raw")
    pairs = [
        ("raw", "raw"),
        (qualified, "raw"),
        ("raw", qualified),
        ("SELECT id FROM train WHERE id IN (SELECT id FROM raw)", "raw"),
        ("over_view", "raw"),
    ]
    if site.name != "clickhouse":
        pairs += [("raw", "RAW"), ("WITH raw AS (SELECT id FROM raw) SELECT * FROM raw", "raw")]
    if site.name == "spark":
        pairs.append((site.handle.table("raw").select("id"), "raw"))
    for source, into in pairs:
        with pytest.raises(sqlcat.SqlcatError, match="it is an input"):
            spec_of({"id": "count"}).fit_write(source, into=into, replace=True, **site.at)
    with pytest.raises(sqlcat.SqlcatError, match=r"(?i)view"):
        COUNT.fit_write("train", into="over_view", replace=True, **site.at)
    assert list(site.rows("SELECT * FROM over_view")) == ["id", "colour_count"]

    namesake = "WITH raw AS (SELECT * FROM train) SELECT * FROM raw"
    if site.name != "postgres":  # which does not drop a table under a view
        COUNT.fit_write(namesake, into="raw", replace=True, **site.at)

    site.rows(f"CREATE {'DATABASE' if site.name == 'clickhouse' else 'SCHEMA'} elsewhere")
    for _ in range(2):
        spec_of({"id": "count"}).fit_write("raw", into="elsewhere.raw", replace=True, **site.at)
    assert size(site, "elsewhere.raw") == 60
    for dropped in ("VIEW over_view", "VIEW over_raw", "TABLE raw", "TABLE elsewhere.raw"):
        site.rows(f"DROP {dropped}")


@on("duckdb", "postgres")
def test_the_table_that_a_name_resolves_to_is_replaced(site):
    site.rows("CREATE SCHEMA me; CREATE TABLE feat AS SELECT 1 AS old")
    db, default = (
        (site.handle.cursor(), "main")
        if site.name == "duckdb"
        else (site.handle.connect(), "public")
    )
    with db:
        db.execute(f"SELECT set_config('search_path', 'me,{default}', false)"
                   if site.name == "postgres" else "SET search_path = 'me,main'")  # fmt: skip
        COUNT.fit_write("train", into="feat", replace=True, db=db)
        found = db.execute(
            "SELECT table_schema FROM information_schema.tables WHERE table_name = 'feat'"
        )
        assert found.fetchall() == [(default,)]
    assert size(site, "feat") == 60
    site.rows("DROP SCHEMA me; DROP TABLE feat")


def replaces_rows_only(site, lost):
    """The same columns get new rows. Other columns are refused, as the thing is still there."""
    before = site.tables()
    COUNT.fit_write("score", into="kept", replace=True, **site.at)
    with pytest.raises(sqlcat.SqlcatError, match=f"would lose its .*{lost}"):
        OTHER_COLUMNS.fit_write("train", into="kept", replace=True, **site.at)
    assert size(site, "kept") == 25
    assert site.tables() == before
    site.rows("DROP TABLE kept")


@pytest.mark.parametrize(
    ("lost", "statement"),
    [
        ("comments", "COMMENT ON TABLE kept IS 'x'"),
        ("comments", "COMMENT ON COLUMN kept.id IS 'x'"),
        ("indexes", "CREATE UNIQUE INDEX by_id ON kept (id)"),
        ("constraints", "ALTER TABLE kept ALTER id SET NOT NULL"),
        ("defaults", "ALTER TABLE kept ALTER id SET DEFAULT 0"),
    ],
)
@on("duckdb", "postgres")
def test_what_a_table_carries_is_kept(site, lost, statement):
    COUNT.fit_write("train", into="kept", **site.at)
    site.rows(statement)
    replaces_rows_only(site, lost)


@pytest.mark.parametrize(
    ("lost", "statement"),
    [
        ("grants", "GRANT SELECT ON kept TO PUBLIC"),
        ("grants", "GRANT SELECT (id) ON kept TO PUBLIC"),
        ("row security", "ALTER TABLE kept ENABLE ROW LEVEL SECURITY"),
        (
            "partitions",
            """ALTER TABLE kept RENAME TO part;
            CREATE TABLE kept (LIKE part) PARTITION BY LIST (id);
            ALTER TABLE kept ATTACH PARTITION part DEFAULT""",
        ),
    ],
)
@on("postgres")
def test_what_a_postgres_table_carries_is_kept(site, lost, statement):
    COUNT.fit_write("train", into="kept", **site.at)
    site.rows(statement)
    replaces_rows_only(site, lost)


@on("postgres")
def test_a_partition_is_not_replaced_from_its_parent_or_the_reverse(site):
    site.rows(
        """CREATE TABLE parent (id bigint) PARTITION BY LIST (id);
        CREATE TABLE child PARTITION OF parent DEFAULT; INSERT INTO parent VALUES (1)"""
    )
    for source, into in [("parent", "child"), ("child", "parent")]:
        with pytest.raises(sqlcat.SqlcatError, match="would lose"):
            spec_of({"id": "count"}).fit_write(source, into=into, replace=True, **site.at)
    assert size(site, "child") == 1
    site.rows("DROP TABLE parent")


@on("postgres")
def test_grants_that_every_new_table_gets_are_no_obstacle(site):
    site.rows(
        """CREATE SCHEMA open;
        ALTER DEFAULT PRIVILEGES IN SCHEMA open GRANT SELECT ON TABLES TO PUBLIC"""
    )
    for spec in (COUNT, OTHER_COLUMNS):
        spec.fit_write("train", into="open.feat", replace=True, **site.at)
    assert list(site.rows("SELECT * FROM open.feat")) == ["id", "colour_ordinal"]
    site.rows("DROP SCHEMA open CASCADE")


@on("postgres")
def test_redshifts_catalog_queries_run_on_postgres(site):
    site.rows("CREATE TABLE kept AS SELECT 1 AS n")
    with site.handle.connect() as db, ExitStack() as cleanup:
        engine = connect(db, "redshift", True, cleanup)
        engine.create("kept", "SELECT 2 AS n", replace=True)
        db.execute("GRANT SELECT ON kept TO PUBLIC")
        with pytest.raises(sqlcat.SqlcatError, match="would lose its grants"):
            engine.create("public.KEPT", "SELECT 3 AS n", replace=True)
    assert site.rows("SELECT n FROM kept")["n"].tolist() == [2]
    site.rows("DROP TABLE kept")


@on("clickhouse", "spark", "trino")
def test_other_engines_refuse_to_lose_what_a_table_carries(site):
    clauses = {
        "clickhouse": ("ENGINE = MergeTree ORDER BY id COMMENT 'x'", "comments, sort order"),
        "spark": ("USING parquet PARTITIONED BY (id) COMMENT 'x'", "comments, partitions"),
        "trino": ("COMMENT 'x'", "comments"),
    }
    clause, lost = clauses[site.name]
    site.rows(f"CREATE TABLE kept (n BIGINT, id BIGINT) {clause}")
    with pytest.raises(sqlcat.SqlcatError, match=f"would lose its {lost}"):
        COUNT.fit_write("train", into="kept", replace=True, **site.at)
    site.rows("DROP TABLE kept")
