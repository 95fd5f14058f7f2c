"""A dbt project's own connection as an engine, on which sources are named as in dbt."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

from sqlcat.dbt.inputs import Input
from sqlcat.engines.base import Engine
from sqlcat.engines.duck import DuckDB
from sqlcat.engines.results import Field, arrow_table, column_types, fields_of
from sqlcat.engines.warehouse import Warehouse
from sqlcat.errors import SqlcatError, nearest, quoted
from sqlcat.plan import ColumnType
from sqlcat.sql import DUCKDB, dialect_named, is_query

READ_ONLY = "dbt builds a project's tables. Write models with `sqlcat dbt`, or connect with --db."

_QUIET = [
    *("--log-level", "none", "--log-level-file", "none"),
    *("--no-write-json", "--no-version-check", "--no-send-anonymous-usage-stats"),
]
# A quoted name, or a database, a schema and a table. `a.b.v2` is a version of a package's model.
_QUALIFIED = re.compile(r"""(?!source:)(.*["`].*|[\w-]+\.\w+\.(?!v[0-9])\w+)""")
# Adapters that give results only as a dbt table, with no cursor behind it.
_CURSORLESS = {"bigquery", "clickhouse"}


def connect(
    directory: Path, profiles_dir: Path, target: str | None, cleanup: ExitStack
) -> "ProjectEngine":
    """Have dbt parse the project, and open a connection with its adapter."""
    try:
        from dbt.adapters.factory import FACTORY
        from dbt.cli.main import dbtRunner
    except ImportError:
        raise SqlcatError(
            "using a dbt project's connection needs dbt-core 1 and the project's adapter in the "
            "Python environment that has sqlcat, as dbt 2 cannot be called from Python. Give "
            "sqlcat such an environment of its own, or make the fit with `sqlcat fit --db`."
        ) from None
    arguments = ["parse", "--project-dir", str(directory), "--profiles-dir", str(profiles_dir)]
    # A profile's paths are relative to where dbt runs.
    with chdir(directory):
        parsed = dbtRunner().invoke(
            [*arguments, *_QUIET, *(["--target", target] if target else [])]
        )
        if isinstance(parsed.exception, KeyboardInterrupt):
            raise parsed.exception
        if not parsed.success:
            raise SqlcatError(f"dbt cannot parse {directory}: {_reason(parsed.exception)}")
        manifest: Any = parsed.result
        adapter: Any = FACTORY.lookup_adapter(manifest.metadata.adapter_type)
        cleanup.callback(adapter.cleanup_connections)
        with _explained():
            cleanup.enter_context(adapter.connection_named("sqlcat"))
            handle = adapter.connections.get_thread_connection().handle
    nodes = Nodes(manifest, adapter)
    if adapter.type() != "duckdb":
        return AdapterEngine(adapter, nodes, cleanup)
    # Closing leaves the file unlocked, whatever the profile's keep_open says.
    cleanup.callback(adapter.connections.close_all_connections)
    cleanup.callback(adapter.cleanup_connections)
    engine = DuckDBEngine(handle.cursor(), nodes, cleanup)
    engine.execute(f"SET file_search_path = {DUCKDB.string(str(directory))}")
    return engine


def _reason(error: BaseException | None) -> str:
    return " ".join(str(error).split())[:600]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except SqlcatError:
        raise
    except Exception as error:  # adapters let some of their drivers' errors through
        raise SqlcatError(f"dbt: {_reason(error)}") from None


class Nodes:
    """The project's models, seeds, snapshots and sources."""

    def __init__(self, manifest: Any, adapter: Any) -> None:
        self._manifest, self._adapter = manifest, adapter

    def _find(self, wanted: Input) -> Any:
        manifest, root = self._manifest, self._adapter.config.project_name
        if wanted.is_source:
            node = manifest.resolve_source(wanted.owner, wanted.name, root, root)
        else:
            node = manifest.resolve_ref(None, wanted.name, wanted.owner, wanted.version, root, root)
        return node if hasattr(node, "relation_name") else None  # which a disabled one lacks

    def resolve(self, source: str) -> str:
        """A node's relation, or its query if it has none. SQL of the user's own stays as it is."""
        if is_query(source) or _QUALIFIED.fullmatch(source):
            return source
        wanted = Input.parse(source)
        if (node := self._find(wanted)) is None:
            if wanted.owner and not wanted.is_source:
                return source  # a schema and a table
            names = [n.name for n in self._manifest.nodes.values() if n.is_refable]
            names += [f"source:{s.source_name}.{s.name}" for s in self._manifest.sources.values()]
            raise SqlcatError(
                f"the dbt project has no model, seed or source {quoted(source)}. "
                + nearest(source, names)
            )
        if wanted.is_source or not node.is_ephemeral_model:
            return str(node.relation_name)
        from dbt.compilation import Compiler

        with _explained():
            compiled = Compiler(self._adapter.config).compile_node(
                node, self._manifest, write=False
            )
        return f"SELECT * FROM (\n{compiled.compiled_code}\n) AS ephemeral"

    def data_types(self, wanted: Input) -> dict[str, str]:
        """Each column's type, spelled as in the warehouse's DDL."""
        node, adapter = self._find(wanted), self._adapter
        if not wanted.is_source and node.is_ephemeral_model:
            raise SqlcatError(
                f"a contract lists the types of the kept columns, and {wanted} is ephemeral, so "
                "the warehouse does not know them. Make it a view, or leave the contract out."
            )
        with _explained():
            relation = adapter.Relation.create_from(adapter.config, node)
            return {c.name: c.data_type for c in adapter.get_columns_in_relation(relation)}


class ProjectEngine(Engine):
    nodes: Nodes

    def resolve(self, source: str) -> str:
        return self.nodes.resolve(source)


class DuckDBEngine(ProjectEngine, DuckDB):
    """dbt-duckdb's cursor is DuckDB's own, with the profile's settings and attachments."""

    def __init__(self, cursor: Any, nodes: Nodes, cleanup: ExitStack) -> None:
        super().__init__(cursor, cleanup)
        self.nodes = nodes


class AdapterEngine(ProjectEngine, Warehouse):
    """Any other warehouse. It only reads."""

    def __init__(self, adapter: Any, nodes: Nodes, cleanup: ExitStack) -> None:
        super().__init__(cleanup)
        self._adapter, self.nodes = adapter, nodes
        self.dialect = dialect_named(adapter.type())

    def reason(self, error: BaseException) -> str:
        return _reason(error)

    def execute(self, statement: str) -> None:
        raise SqlcatError(READ_ONLY)

    def _cursor(self, query: str) -> tuple[list[Field], Any]:
        _, cursor = self._adapter.connections.add_select_query(query)
        described = [(name, _type_name(code), *rest) for name, code, *rest in cursor.description]
        return fields_of(described, self.dialect.name), cursor

    def _fields(self, query: str) -> list[Field]:
        empty = f"SELECT * FROM (\n{query}\n) AS described WHERE FALSE LIMIT 0"
        if self.dialect.name not in _CURSORLESS:
            return self._cursor(empty)[0]
        columns = self._adapter.get_column_schema_from_query(empty)
        return fields_of(list(dict(map(self._described, columns)).items()), self.dialect.name)

    def _described(self, column: Any) -> tuple[str, str]:
        """dbt-bigquery lists each field of a STRUCT as a column, and a list by its items' type."""
        if self.dialect.name == "bigquery" and ("." in column.name or column.mode == "REPEATED"):
            return column.name.partition(".")[0], "struct"
        return column.name, column.dtype

    def describe(self, query: str) -> list[tuple[str, ColumnType]]:
        with self.explaining(Exception):
            return column_types(self._fields(query))

    def batches(self, query: str, streaming: bool) -> Iterator[pa.Table]:
        with self.explaining(Exception):
            if self.dialect.name in _CURSORLESS:
                fields, (_, table) = self._fields(query), self._adapter.execute(query, fetch=True)
                rows = [tuple(map(_as_sent, fields, row)) for row in table]
            else:
                fields, cursor = self._cursor(query)
                rows = cursor.fetchall()
        yield arrow_table(fields, rows)


def _type_name(code: object) -> object:
    """ODBC names a column's type by a Python class, and Hive with a suffix."""
    if isinstance(code, type):
        return "text" if code is str else code.__name__
    return code.removesuffix("_TYPE") if isinstance(code, str) else code


def _as_sent(field: Field, value: object) -> object:
    """dbt makes a double the Decimal of its shortest spelling, which reads back as it was."""
    return float(value) if isinstance(value, Decimal) and field.arrow == pa.float64() else value
