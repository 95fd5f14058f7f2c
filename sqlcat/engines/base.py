"""What sqlcat needs of an engine."""

import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import ClassVar

import pyarrow as pa

from sqlcat.engines.urls import without
from sqlcat.errors import SqlcatError
from sqlcat.plan.inputs import ColumnType
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.rendering import check_size, render
from sqlcat.sql.trees import Node

# Some engines also repeat the query, in which the message is followed by more SQL.
_OWN_REFUSAL = re.compile(
    r"""sqlcat: ((?:feature|the|`)[^\n]*? Found: )(?!\\?'[,) ]|\\?'_|, coalesce)([^\n]*)"""
)
_LOST = re.compile(
    r"connection (is |was |already )?(closed|lost|refused|reset|aborted)|closed the connection|"
    r"terminating connection|max retries exceeded|SparkContext.*(stopped|shut down)",
    re.I,
)

# A query whose second column is the session's time zone, and the statement that sets it.
_TIME_ZONE = {
    "duckdb": ("SELECT 1, CURRENT_SETTING('TimeZone')", "SET SESSION TimeZone = {}"),
    "postgres": ("SELECT 1, CURRENT_SETTING('timezone')", "SET TIME ZONE {}"),
    "redshift": ("SELECT 1, CURRENT_SETTING('timezone')", "SET TIME ZONE {}"),
    "spark": ("SELECT 1, CURRENT_TIMEZONE()", "SET TIME ZONE {}"),
    "databricks": ("SELECT 1, CURRENT_TIMEZONE()", "SET TIME ZONE {}"),
    "snowflake": ("SHOW PARAMETERS LIKE 'TIMEZONE'", "ALTER SESSION SET TIMEZONE = {}"),
}


def scratch_name() -> str:
    """A name for a temporary table, view or cursor."""
    return f"sqlcat_{uuid.uuid4().hex}"


def table_exists(table: str) -> SqlcatError:
    return SqlcatError(
        f"the table {table} already exists. To replace it, pass replace=True (--replace)."
    )


class Engine(ABC):
    """One connection, for one piece of work. `cleanup` undoes what the work added to it."""

    dialect: Dialect
    in_process: ClassVar[bool] = False  # mappings cost nothing to fetch and to hand back
    secrets: tuple[str, ...] = ()  # what no message may show

    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup = cleanup

    @abstractmethod
    def fetch(self, query: str) -> pa.Table:
        """Run a query and return all its rows."""

    @abstractmethod
    def execute(self, statement: str) -> None:
        """Run a statement that gives no rows."""

    @abstractmethod
    def describe(self, query: str) -> list[tuple[str, ColumnType]]:
        """The names and types of a query's columns, without reading its rows."""

    @abstractmethod
    def stage(self, rows: pa.Table) -> Node:
        """Make rows readable until `cleanup` runs, and return them as a FROM item."""

    @abstractmethod
    def materialize(self, query: str) -> str:
        """Store a query's rows until `cleanup` runs, and return the name that reads them."""

    @abstractmethod
    def create(self, table: str, query: str, replace: bool) -> None:
        """Store a query's rows as a table. On failure any old table stays as it was."""

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Within this, all queries see one state of the data, where the engine can promise it."""
        yield

    def use_utc(self) -> None:
        """Until `cleanup` runs, read a zoned timestamp's date parts as any other session would."""
        if self.dialect.name not in _TIME_ZONE:
            return
        query, statement = _TIME_ZONE[self.dialect.name]
        before = self.fetch(query).column(1)[0].as_py()
        if before not in ("UTC", "Etc/UTC"):
            self.execute(statement.format("'UTC'"))
            self.cleanup.callback(self.undo, statement.format(self.dialect.string(before)))

    def undo(self, statement: str) -> None:
        """Run a statement that tidies up. Its failure must not hide the one that came before."""
        with suppress(SqlcatError):
            self.execute(statement)

    def orders(self, query: str) -> dict[str, tuple[str, ...]]:
        """The labels of each of a query's enum columns, in their declared order."""
        return {}

    def resolve(self, source: str) -> str:
        """The table or query that a source's name stands for."""
        return source

    def stream(self, query: str) -> pa.RecordBatchReader:
        return self.fetch(query).to_reader()

    def lookup_table(self, rows: pa.Table) -> Node | None:
        """Keep a mapping outside the query, if it is too large to be written in."""
        return self.stage(rows) if rows.num_rows > self.dialect.most_literal_rows else None

    def progress(self) -> float | None:
        return None

    @property
    def keeps_order(self) -> bool:
        """Whether a query with no join is sure to give a file's or a frame's rows in order."""
        return False

    @property
    def most_query_bytes(self) -> int | None:
        return self.dialect.most_query_bytes

    def text(self, query: Node) -> str:
        text = render(query, self.dialect, pretty=False, checked=False)
        return check_size(text, self.dialect, self.most_query_bytes)

    def run(self, query: Node) -> pa.Table:
        return self.fetch(self.text(query))

    @contextmanager
    def explaining(self, *errors: type[BaseException]) -> Iterator[None]:
        """Turn a driver's errors into sqlcat's."""
        try:
            yield
        except SqlcatError:
            raise
        except errors as error:
            if refusal := _OWN_REFUSAL.search(self.reason(error)) or _OWN_REFUSAL.search(
                str(error)
            ):
                found = re.sub(f"(?:{self.dialect.after_refusal})$", "", refusal[2])[:80]
                found = "".join(c if c.isprintable() else "?" for c in found)
                raise SqlcatError(refusal[1] + found) from None
            reason = without(self.secrets, self.reason(error))
            lost = "the connection was lost: " if _LOST.search(reason) else ""
            raise SqlcatError(f"{self.dialect.name}: {lost}{reason}") from None

    @contextmanager
    def creating(self, table: str, replace: bool) -> Iterator[None]:
        """Give each engine's complaint about a table that exists the same words."""
        try:
            yield
        except SqlcatError as error:
            if not replace and re.search("already.exists", str(error), re.I):
                raise table_exists(table) from None
            raise

    def reason(self, error: BaseException) -> str:
        """The part of a driver's message that says what went wrong."""
        return str(error).strip().split("\n\n")[0][:600]


class Connector(ABC):
    """Something other than a database that can be passed as `db`, such as a dbt project."""

    @abstractmethod
    def engine(self, write: bool, cleanup: ExitStack) -> Engine: ...
