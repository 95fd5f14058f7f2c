"""What an engine's catalog says of a table: where it is, what it reads and what it carries."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from sqlcat.engines.base import Engine
from sqlcat.errors import SqlcatError

_DUCKDB_TABLE = """
SELECT database_name, schema_name, name, definition FROM (
    SELECT database_name, schema_name, table_name AS name, NULL AS definition FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, sql FROM duckdb_views() WHERE NOT internal
)
WHERE LOWER(name) = LOWER({name}) AND CASE
    WHEN {catalog} <> '' THEN
        LOWER(database_name) = LOWER({catalog}) AND LOWER(schema_name) = LOWER({schema})
    WHEN {schema} <> '' THEN LOWER({schema}) IN (LOWER(schema_name), LOWER(database_name))
    ELSE in_search_path(database_name, schema_name) END
ORDER BY database_name <> 'temp', LOWER(database_name) <> LOWER({schema}),
    database_name <> current_database(), list_position(current_schemas(true), schema_name)
"""
_POSTGRES_TABLE = """
SELECT current_database(), nspname, relname,
    CASE WHEN relkind = 'v' THEN pg_get_viewdef(c.oid) END AS definition
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
WHERE c.oid = to_regclass({table})
"""
_REDSHIFT_TABLE = _POSTGRES_TABLE.replace(
    "c.oid = to_regclass({table})",
    "relname = LOWER({name}) AND LOWER({catalog}) IN ('', current_database())"
    " AND (nspname = LOWER({schema}) OR {schema} = '' AND pg_table_is_visible(c.oid))",
)
_TABLES = {"duckdb": _DUCKDB_TABLE, "postgres": _POSTGRES_TABLE, "redshift": _REDSHIFT_TABLE}

# For the other engines: the place of a name that has none, and a table's or view's definition.
_DEFAULT_SCHEMA = {
    "clickhouse": "SELECT currentDatabase()",
    "trino": "SELECT current_catalog AS c, current_schema AS s",
    "spark": "SELECT current_catalog(), current_schema()",
    "databricks": "SELECT current_catalog(), current_schema()",
    "snowflake": "SELECT current_database(), current_schema()",
}
_CLICKHOUSE_DEFINITION = """
SELECT create_table_query FROM system.tables
WHERE name = {name} AND database = IF({schema} = '', currentDatabase(), {schema})
"""
_DEFINITIONS = {
    "clickhouse": [_CLICKHOUSE_DEFINITION],
    "trino": ["SHOW CREATE TABLE {sql}", "SHOW CREATE VIEW {sql}"],
    "spark": ["SHOW CREATE TABLE {sql}"],
    "databricks": ["SHOW CREATE TABLE {sql}"],
    "snowflake": ["SELECT GET_DDL('table', {table})"],
}

# Each row is one thing that a table carries, and a detail that tells it from another of its kind.
_DUCKDB_ATTACHMENTS = """
WITH own AS (
    FROM duckdb_tables()
    WHERE table_name = {name} AND schema_name = {schema} AND database_name = {catalog}
), own_columns AS (FROM duckdb_columns() SEMI JOIN own USING (database_oid, table_oid))
SELECT 'comments', '' FROM own WHERE comment <> ''
UNION SELECT 'comments', '' FROM own_columns WHERE comment <> ''
UNION SELECT 'defaults', '' FROM own_columns WHERE column_default IS NOT NULL
UNION SELECT 'indexes', '' FROM duckdb_indexes() SEMI JOIN own USING (database_oid, table_oid)
UNION SELECT 'constraints', '' FROM duckdb_constraints()
    SEMI JOIN own USING (database_oid, table_oid)
UNION SELECT 'temporary storage', '' FROM own WHERE temporary
"""
_REDSHIFT_ATTACHMENTS = """
WITH own AS (
    SELECT c.oid AS id, c.* FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
    WHERE relname = {name} AND nspname = {schema}
)
SELECT 'grants' AS what, array_to_string(relacl, ',') AS detail FROM own WHERE relacl IS NOT NULL
UNION SELECT 'owner', CAST(pg_get_userbyid(relowner) AS TEXT) FROM own
UNION SELECT 'comments', '' FROM pg_description JOIN own ON objoid = id
UNION SELECT 'constraints', '' FROM pg_constraint JOIN own ON conrelid = id
UNION SELECT 'constraints', '' FROM pg_attribute JOIN own ON attrelid = id
    WHERE attnum > 0 AND attnotnull
UNION SELECT 'defaults', '' FROM pg_attrdef JOIN own ON adrelid = id
"""
_POSTGRES_ATTACHMENTS = f"""{_REDSHIFT_ATTACHMENTS}
UNION SELECT 'grants', '' FROM pg_attribute JOIN own ON attrelid = id WHERE attacl IS NOT NULL
UNION SELECT 'indexes', '' FROM pg_index JOIN own ON indrelid = id
UNION SELECT 'triggers', '' FROM pg_trigger JOIN own ON tgrelid = id
UNION SELECT 'rules', '' FROM pg_rewrite JOIN own ON ev_class = id
UNION SELECT 'row security', '' FROM own
    WHERE relrowsecurity OR id IN (SELECT polrelid FROM pg_policy)
UNION SELECT 'partitions', '' FROM own WHERE relkind = 'p'
UNION SELECT 'child tables', '' FROM pg_inherits JOIN own ON inhparent = id WHERE relkind <> 'p'
UNION SELECT 'parent table', '' FROM pg_inherits JOIN own ON inhrelid = id
UNION SELECT 'publications', '' FROM pg_publication_rel JOIN own ON prrelid = id
UNION SELECT 'storage options', CONCAT(reloptions, reltablespace, relpersistence) FROM own
"""
_ATTACHMENTS = {
    "duckdb": _DUCKDB_ATTACHMENTS,
    "postgres": _POSTGRES_ATTACHMENTS,
    "redshift": _REDSHIFT_ATTACHMENTS,
}
_CLAUSES = {
    "view definition": r"\ACREATE [A-Z ]*VIEW\b",
    "comments": r"\bCOMMENT( ?=)? ?''",
    "partitions": r"\bPARTITION(ED)? BY\b|\bpartition(ed_by|ing) =",
    "sort order": r"\b(CLUSTER(ED)?|ORDER) BY (?!tuple\(\)|\(\))",
    "indexes": r"\b(INDEX|PROJECTION) \S+ .*\b(TYPE|SELECT)\b",
    "expiry": r"\bTTL \w",
    "row security": r"\b(ROW FILTER|(ROW ACCESS|MASKING) POLICY)\b",
    "table engine": r"\bENGINE = (?!(Shared)?MergeTree\b)",
}
_COLUMN_TYPES = {
    "duckdb": "SELECT column_name, column_type FROM (DESCRIBE {sql})",
    "postgres": """SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid = to_regclass({table}) AND attnum > 0 AND NOT attisdropped
        ORDER BY attnum""",
}


@dataclass(frozen=True)
class Entry:
    """A table or view, as the catalog has it."""

    table: exp.Table  # with its schema and catalog, where the engine says
    definition: str = ""  # a view's query, or a CREATE statement


def _ask(engine: Engine, template: str, table: exp.Table) -> list[tuple[Any, ...]]:
    spelled = ".".join(part.sql(engine.dialect.name, comments=False) for part in table.parts)
    texts = {"name": table.name, "schema": table.db, "catalog": table.catalog, "table": spelled}
    literals = {name: engine.dialect.string(text) for name, text in texts.items()}
    rows = engine.fetch(template.format(sql=spelled, **literals))
    return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))


def look_up(engine: Engine, table: exp.Table) -> Entry | None:
    """What a name resolves to. None if there is no such table, or the engine cannot say."""
    dialect = engine.dialect.name
    if dialect in _TABLES:
        for catalog, schema, name, definition in _ask(engine, _TABLES[dialect], table):
            return Entry(exp.table_(name, schema, catalog, quoted=True), definition or "")
    for template in _DEFINITIONS.get(dialect, ()):
        with suppress(SqlcatError):  # there is no such table, or it is of the other kind
            for (definition,) in _ask(engine, template, table):
                return Entry(table, definition)
    return None


def same_table(engine: Engine, one: exp.Table, other: exp.Table) -> bool:
    """Whether two names, as `look_up` gives them, may be those of one table."""
    if one.name.casefold() != other.name.casefold():
        return False
    if engine.dialect.name in _TABLES:
        return one.parts == other.parts
    query = _DEFAULT_SCHEMA.get(engine.dialect.name)
    default = [str(part) for part in _ask(engine, query, one)[0]] if query else []

    def path(table: exp.Table) -> list[str]:
        parts = [part.name for part in reversed(table.parts)]
        return [part.casefold() for part in parts + default[::-1][len(parts) - 1 :]]

    return all(a == b for a, b in zip(path(one), path(other), strict=False))


def attachments(engine: Engine, entry: Entry, new: exp.Table | None = None) -> list[str]:
    """What a table carries besides its rows and columns, and a `new` one does not."""
    query = _ATTACHMENTS.get(engine.dialect.name)
    if query is None:
        bare = re.sub(r"""'(?:[^'\\]|\\.)*'|`[^`]*`|"[^"]*\"""", "''", entry.definition)
        return [what for what, clause in _CLAUSES.items() if re.search(clause, bare, re.I)]
    carried = set(_ask(engine, query, entry.table)) - set(_ask(engine, query, new) if new else ())
    return sorted({what for what, _ in carried})


def same_columns(engine: Engine, one: exp.Table, other: exp.Table) -> bool:
    """Whether two tables are known to have the same columns, of exactly the same types."""
    query = _COLUMN_TYPES.get(engine.dialect.name)
    return query is not None and _ask(engine, query, one) == _ask(engine, query, other)


def would_lose(table: str, carried: list[str]) -> SqlcatError:
    return SqlcatError(
        f"replacing the table {table} would lose its {', '.join(carried)}. "
        "Write into another table, or drop this one first."
    )
