"""DuckDB: the embedded engine for files and frames, or a user's own database."""

import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from sqlcat import progress
from sqlcat.engines.base import Engine
from sqlcat.errors import SqlcatError
from sqlcat.io.disk import as_path
from sqlcat.sql.dialects import DUCKDB
from sqlcat.sql.lookups import LookupTable
from sqlcat.sql.query import table
from sqlcat.sql.relation import ColumnType
from sqlcat.sql.trees import Node

T = TypeVar("T")

_ROW_GROUP = 122_880  # as DuckDB writes Parquet

_TYPES: dict[str, ColumnType] = {
    "varchar": "text",
    "boolean": "boolean",
    "date": "date",
    **dict.fromkeys(["float", "double", "decimal"], "float"),
    **dict.fromkeys(["list", "array", "struct", "map", "union"], "nested"),
}


def column_type(duck_type: Any) -> ColumnType:
    name: str = duck_type.id
    if name.endswith(("int", "integer")) or (name == "decimal" and str(duck_type).endswith(",0)")):
        return "integer"
    return "timestamp" if name.startswith("timestamp") else _TYPES.get(name, "other")


@lru_cache(maxsize=1)
def _embedded(process: int) -> duckdb.DuckDBPyConnection:
    """One database a process: opening one takes longer than encoding a small frame."""
    return _in_memory(os.environ.get("SQLCAT_MEMORY_LIMIT"))


def _in_memory(limit: str | None) -> duckdb.DuckDBPyConnection:
    spill = Path(tempfile.gettempdir(), f"sqlcat-{uuid.uuid4().hex}")
    config: dict[str, Any] = {
        "temp_directory": str(spill),
        "autoinstall_known_extensions": False,
        # Lookups are already in the best order, and the search for a better one is not linear.
        "disabled_optimizers": "join_order,build_side_probe_side",
    }
    if limit:
        config["memory_limit"] = limit
    try:
        connection = duckdb.connect(config=config)
    except duckdb.Error as error:
        raise SqlcatError(f"SQLCAT_MEMORY_LIMIT should be a size such as 2GB: {error}") from None
    connection.execute("SET GLOBAL TimeZone = 'UTC'")  # the same features on every machine
    return connection


def _remove_after_failure(path: str, failure: object, *_: object) -> None:
    with suppress(OSError):
        if failure:
            Path(path).unlink()


class DuckDB(Engine):
    dialect = DUCKDB
    in_process = True

    def __init__(self, connection: duckdb.DuckDBPyConnection, cleanup: ExitStack) -> None:
        super().__init__(cleanup)
        self.connection = connection

    @classmethod
    def embedded(cls, cleanup: ExitStack) -> "DuckDB":
        try:
            cursor = _embedded(os.getpid()).cursor()
            cursor.execute("SELECT 1").fetchall()
        except duckdb.FatalException:  # an internal error in an earlier query ended the database
            _embedded.cache_clear()
            cursor = _embedded(os.getpid()).cursor()
        return cls._own(cursor, cleanup)

    @classmethod
    def writer(cls, columns: int, cleanup: ExitStack) -> "DuckDB":
        """A database with threads of its own, which may wait for the rows of another."""
        # It buffers a quarter of its limit, and with less than this a column it uses one thread.
        return cls._own(_in_memory(f"{max(512, 20 * columns)}MB"), cleanup)

    @classmethod
    def open(cls, path: str, write: bool, cleanup: ExitStack) -> "DuckDB":
        path = str(as_path(path))
        if not os.path.isfile(path):  # noqa: PTH113 (may be no valid path)
            if not write:
                raise SqlcatError(f"there is no DuckDB file {path}.")
            cleanup.push(partial(_remove_after_failure, path))
        try:
            try:
                connection = duckdb.connect(path, read_only=not write)
            except duckdb.ConnectionException:  # this process has it open in the other mode
                connection = duckdb.connect(path)
        except duckdb.Error as error:
            raise SqlcatError(f"cannot open {path}: {error}") from None
        return cls._own(connection, cleanup)

    @classmethod
    def _own(cls, connection: duckdb.DuckDBPyConnection, cleanup: ExitStack) -> "DuckDB":
        cleanup.callback(connection.close)
        if progress.listener.get():
            connection.execute(
                "SET enable_progress_bar = true; SET enable_progress_bar_print = false"
            )
        return cls(connection, cleanup)

    def _interruptible(self, work: Callable[[], T]) -> T:
        """Wait for a query in a way that Ctrl-C always ends: DuckDB can miss it for minutes."""
        with self.explaining(duckdb.Error), ThreadPoolExecutor(1) as worker:
            running = worker.submit(work)
            try:
                return running.result()
            finally:
                while not running.done():
                    self.connection.interrupt()
                    wait([running], timeout=0.1)

    def execute(self, statement: str) -> None:
        self._interruptible(lambda: self.connection.execute(statement))

    def fetch(self, query: str) -> pa.Table:
        return self._interruptible(lambda: self.connection.sql(query).to_arrow_table())

    def stream(self, query: str) -> pa.RecordBatchReader:
        # So that a UUID, say, reaches the writer as one.
        setting = "arrow_lossless_conversion"
        before = self.fetch(f"SELECT CURRENT_SETTING('{setting}')").column(0)[0].as_py()
        self._undo(f"SET SESSION {setting} = {before}")
        self.execute(f"SET SESSION {setting} = true")
        rows = self._interruptible(lambda: self.connection.sql(query).to_arrow_reader(_ROW_GROUP))

        def batches() -> Iterator[pa.RecordBatch]:
            with self.explaining(duckdb.Error, pa.ArrowException, OSError):
                yield from rows

        return pa.RecordBatchReader.from_batches(rows.schema, batches())

    def describe(self, query: str) -> list[tuple[str, ColumnType]]:
        with self.explaining(duckdb.Error):
            relation = self.connection.sql(query)
            return list(zip(relation.columns, map(column_type, relation.types), strict=True))

    def scratch_name(self) -> str:
        return f"sqlcat_{uuid.uuid4().hex}"

    def _undo(self, statement: str) -> None:
        def undo() -> None:
            # In a transaction that has failed, the user's rollback removes it.
            with suppress(duckdb.Error):
                self.connection.execute(statement)

        self.cleanup.callback(undo)

    def stage(self, rows: pa.Table | pa.RecordBatchReader) -> Node:
        name = self.scratch_name()
        with self.explaining(duckdb.Error):
            self.connection.register(name, rows)
        self.cleanup.callback(self._unregister, name)
        return table(name)

    def _unregister(self, name: str) -> None:
        with suppress(duckdb.Error):
            self.connection.unregister(name)

    def materialize(self, query: str) -> str:
        """Store a query's rows, in order, in a temporary table."""
        name = self.scratch_name()
        self._undo(f"DROP TABLE IF EXISTS {name}")
        self.execute(f"CREATE TEMPORARY TABLE {name} AS {query}")
        return name

    def lookup_table(self, lookup: LookupTable) -> Node | None:
        return None if lookup.rows is None else self.stage(lookup.rows)

    def create(self, table: str, query: str, replace: bool) -> None:
        with self.creating(table, replace):
            self.execute(f"CREATE {'OR REPLACE ' * replace}TABLE {table} AS {query}")

    def reason(self, error: BaseException) -> str:
        return super().reason(error).partition("\n\tCandidate functions")[0]

    def progress(self) -> float | None:
        with suppress(duckdb.Error):
            percent = self.connection.query_progress()
            return percent / 100 if percent >= 0 else None
        return None
