"""DuckDB: the embedded engine for files and frames, or a user's own database."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from sqlcat import progress
from sqlcat.engines import catalog
from sqlcat.engines.base import Engine, scratch_name
from sqlcat.engines.results import column_type
from sqlcat.errors import SqlcatError, quoted
from sqlcat.plan.inputs import ColumnType
from sqlcat.sql.clauses import table
from sqlcat.sql.dialects import DUCKDB
from sqlcat.sql.expressions import parse_table
from sqlcat.sql.trees import Node

T = TypeVar("T")

_ROW_GROUP = 122_880  # as DuckDB writes Parquet

# By process and number of threads, since opening one takes longer than encoding a small frame.
# A forked child leaves its parent's entries alone: closing one waits for threads that it lacks.
_DATABASES: dict[tuple[int, int | None], duckdb.DuckDBPyConnection] = {}


@cache
def _worker(process: int) -> ThreadPoolExecutor:
    """The thread that runs the main thread's queries."""
    return ThreadPoolExecutor(1, "sqlcat")


def _in_memory(limit: str | None, threads: int | None = None) -> duckdb.DuckDBPyConnection:
    config: dict[str, Any] = {
        "temp_directory": str(Path(tempfile.gettempdir(), scratch_name())),
        "autoinstall_known_extensions": False,
        # Lookups are already in the best order, and the search for a better one is not linear.
        # A long IN list would become a join, after which rows are no longer in their order.
        "disabled_optimizers": "join_order,build_side_probe_side,in_clause",
    }
    if limit:
        config["memory_limit"] = limit
    if threads:
        config["threads"] = threads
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
    _database_key: tuple[int, int | None] | None = None  # of an embedded database

    def __init__(self, connection: duckdb.DuckDBPyConnection, cleanup: ExitStack) -> None:
        super().__init__(cleanup)
        self.connection = connection
        self._staged: dict[str, pa.Table | pa.RecordBatchReader] = {}  # that no query has read yet

    @classmethod
    def embedded(cls, cleanup: ExitStack, threads: int | None = None) -> "DuckDB":
        """A cursor on this process's own database."""
        key = (os.getpid(), threads)
        database = _DATABASES.get(key)
        if database is None:
            database = _DATABASES[key] = _in_memory(os.environ.get("SQLCAT_MEMORY_LIMIT"), threads)
        engine = cls._own(database.cursor(), cleanup)
        engine._database_key = key
        return engine

    @classmethod
    def single_threaded(cls, cleanup: ExitStack) -> "DuckDB":
        """An embedded database that adds floats in the order of its rows, on every machine."""
        return cls.embedded(cleanup, threads=1)

    @classmethod
    def writer(cls, columns: int, cleanup: ExitStack) -> "DuckDB":
        """A database with threads of its own, which may wait for the rows of another."""
        # It buffers a quarter of its limit, and with less than this a column it uses one thread.
        return cls._own(_in_memory(f"{max(512, 20 * columns)}MB"), cleanup)

    @classmethod
    def open(cls, path: str, write: bool, cleanup: ExitStack) -> "DuckDB":
        path = os.path.expanduser(path)  # noqa: PTH111 (pathlib raises for an unknown user)
        if "\0" in path:
            raise SqlcatError(f"{quoted(path)} is not a valid path.")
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
        with self._explaining():
            if threading.current_thread() is not threading.main_thread():  # which gets no signals
                return work()
            running = _worker(os.getpid()).submit(work)
            try:
                return running.result()
            finally:
                while not running.done():
                    self.connection.interrupt()
                    wait([running], timeout=0.1)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        with self.explaining(duckdb.Error):
            try:
                yield
            except (duckdb.FatalException, duckdb.InternalException):
                if self._database_key:  # these end the database, so the next work needs another
                    _DATABASES.pop(self._database_key, None)
                raise

    def _value(self, expression: str) -> Any:
        with self._explaining():
            return self.connection.execute(f"SELECT {expression}").fetchall()[0][0]

    @property
    def keeps_order(self) -> bool:
        return self._database_key is not None

    @cached_property
    def memory_limit(self) -> float:
        """In bytes: SQLCAT_MEMORY_LIMIT if it is set, and else most of the machine's memory."""
        size, unit = self._value("CURRENT_SETTING('memory_limit')").split()
        return float(size) * 1024.0 ** "bKMGTP".index(unit[0])

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        # BEGIN would abort a transaction that is open. Outside one, each query has a new id.
        if self._database_key or self._value("txid_current()") == self._value("txid_current()"):
            yield
            return
        self.execute("BEGIN")
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):
                self.connection.execute("ROLLBACK")
            raise
        self.execute("COMMIT")

    def execute(self, statement: str) -> None:
        self._register(statement)
        self._interruptible(lambda: self.connection.execute(statement))

    def fetch(self, query: str) -> pa.Table:
        self._register(query)
        return self._interruptible(lambda: self.connection.sql(query).to_arrow_table())

    def one_row(self, statement: str) -> tuple[Any, ...]:
        """Run a statement that is too brief to need interrupting."""
        with self._explaining():
            return self.connection.execute(statement).fetchone() or ()

    def stream(self, query: str) -> pa.RecordBatchReader:
        self._register(query)
        # So that a UUID, say, reaches the writer as one.
        setting = "arrow_lossless_conversion"
        before = self._value(f"CURRENT_SETTING('{setting}')")
        self.cleanup.callback(self.undo, f"SET SESSION {setting} = {before}")
        self.execute(f"SET SESSION {setting} = true")
        rows = self._interruptible(lambda: self.connection.sql(query).to_arrow_reader(_ROW_GROUP))

        def batches() -> Iterator[pa.RecordBatch]:
            with self.explaining(duckdb.Error, pa.ArrowException, OSError):
                yield from rows

        return pa.RecordBatchReader.from_batches(rows.schema, batches())

    def _types(self, query: str) -> list[tuple[str, Any]]:
        self._register(query)
        with self._explaining():
            relation = self.connection.sql(query)
            return list(zip(relation.columns, relation.types, strict=True))

    def describe(self, query: str) -> list[tuple[str, ColumnType]]:
        return [
            (name, column_type(str(kind) if kind.id == "decimal" else kind.id))
            for name, kind in self._types(query)
        ]

    def orders(self, query: str) -> dict[str, tuple[str, ...]]:
        types = self._types(query)
        return {name: tuple(kind.children[0][1]) for name, kind in types if kind.id == "enum"}

    def undo(self, statement: str) -> None:
        with suppress(duckdb.Error):
            try:
                self.connection.execute(statement)
            except duckdb.TransactionException:
                # The user's transaction has failed and runs nothing, yet a setting outlives its
                # rollback. So step out of it, and leave another that has failed in its place.
                self.connection.execute("ROLLBACK")
                try:
                    self.connection.execute(statement)
                finally:
                    self.connection.execute("BEGIN; SELECT error('an earlier query failed')")

    def stage(self, rows: pa.Table | pa.RecordBatchReader) -> Node:
        self._staged[name := scratch_name()] = rows
        return table(name)

    def _register(self, query: str) -> None:
        """Hand DuckDB the staged rows that a query reads. Many a small frame meets no query."""
        for name in [name for name in self._staged if name in query]:
            with self._explaining():
                self.connection.register(name, self._staged.pop(name))
            self.cleanup.callback(self._unregister, name)

    def _unregister(self, name: str) -> None:
        with suppress(duckdb.Error):
            self.connection.unregister(name)

    def materialize(self, query: str) -> str:
        """Store a query's rows, in order, in a temporary table."""
        name = scratch_name()
        self.cleanup.callback(self.undo, f"DROP TABLE IF EXISTS {name}")
        self.execute(f"CREATE TEMPORARY TABLE {name} AS {query}")
        return name

    def lookup_table(self, rows: pa.Table) -> Node | None:
        return self.stage(rows)

    def create(self, table: str, query: str, replace: bool) -> None:
        old = catalog.look_up(self, parse_table(table, "duckdb")) if replace else None
        name = old.table.sql("duckdb") if old else table
        if old and (carried := catalog.attachments(self, old)):
            draft = self.materialize(query)
            if not catalog.same_columns(self, old.table, parse_table(draft, "duckdb")):
                raise catalog.would_lose(table, carried)
            with self.snapshot():
                self.execute(f"DELETE FROM {name}; INSERT INTO {name} FROM {draft}")
            return
        with self.creating(table, replace):
            self.execute(f"CREATE {'OR REPLACE ' if replace else ''}TABLE {name} AS {query}")

    def reason(self, error: BaseException) -> str:
        return super().reason(error).partition("\n\tCandidate functions")[0]

    def progress(self) -> float | None:
        with suppress(duckdb.Error):
            percent = self.connection.query_progress()
            return percent / 100 if percent >= 0 else None
        return None
