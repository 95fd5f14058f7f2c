"""PostgreSQL, through psycopg or psycopg2."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pyarrow as pa

from sqlcat.engines.base import scratch_name
from sqlcat.engines.dbapi import DbApi
from sqlcat.engines.results import column_types, fields_of
from sqlcat.engines.urls import Url, driver
from sqlcat.engines.warehouse import BATCH_ROWS, as_text
from sqlcat.errors import SqlcatError
from sqlcat.plan.inputs import ColumnType
from sqlcat.sql.dialects import DIALECTS
from sqlcat.sql.trees import Node

_SETTINGS = {
    "extra_float_digits": "3",  # doubles come back exact
    "datestyle": "ISO",  # a label is a value's text, whatever the session's style
    "standard_conforming_strings": "on",
    "bytea_output": "hex",
    "intervalstyle": "postgres",
    "timezone": "UTC",  # a date part is the same in every session
    "jit": "off",  # compiling a wide query takes longer than running it
    "cursor_tuple_fraction": "1",
}
_TIME, _INTERVAL = 1083, 1186  # the types' numbers
_ARRAYS = {pa.string(): "TEXT", pa.float64(): "DOUBLE PRECISION"}


class Postgres(DbApi):
    most_inline_rows = 1_000
    _has_other_types = False  # in any source, each of which is described before it is read

    def __init__(self, connection: Any, cleanup: ExitStack) -> None:
        super().__init__(connection, DIALECTS["postgres"], cleanup)

    @classmethod
    def open(cls, url: Url, cleanup: ExitStack) -> "Postgres":
        psycopg = driver("psycopg", extra="postgres")
        given = {"user": url.user, "password": url.password}
        options = {"connect_timeout": "30", "client_encoding": "utf8"} | url.options
        with url.connecting():
            connection = psycopg.connect(
                f"postgresql://{url.address}/{url.path}",
                **options | {name: value for name, value in given.items() if value},
            )
        cleanup.callback(connection.close)
        return cls(connection, cleanup)

    def _apply(self, settings: Mapping[str, str]) -> None:
        pairs = ((name, self.dialect.string(value)) for name, value in settings.items())
        self.execute("SELECT " + ", ".join(f"SET_CONFIG('{n}', {v}, TRUE)" for n, v in pairs))

    def _end(self, own: bool, keep: bool) -> None:
        if not own:
            if not keep:
                self.execute("ROLLBACK TO SAVEPOINT sqlcat")
            self.execute("RELEASE SAVEPOINT sqlcat")
        elif self.connection.autocommit:
            self.execute("COMMIT" if keep else "ROLLBACK")
        else:
            with self.explaining(Exception):
                self.connection.commit() if keep else self.connection.rollback()

    def _is_idle(self) -> bool:
        with self.explaining(Exception):
            return bool(self.connection.info.transaction_status == 0)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        if not self._is_idle():  # the user's transaction has its own isolation level
            yield
            return
        with self._transaction(keep=True, repeatable=True):
            yield

    @contextmanager
    def _transaction(self, keep: bool = False, repeatable: bool = False) -> Iterator[None]:
        """Work in a transaction of sqlcat's own, or in a savepoint of one that is open."""
        own = self._is_idle()
        if not own or self.connection.autocommit:
            self.execute("BEGIN" if own else "SAVEPOINT sqlcat")
        try:
            if repeatable:
                self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            before: dict[str, str] = {}
            if keep and not own:
                current = ", ".join(f"CURRENT_SETTING('{name}') AS {name}" for name in _SETTINGS)
                before = next(super().batches(f"SELECT {current}", False)).to_pylist()[0]
            self._apply(_SETTINGS)
            yield
            if before:
                self._apply(before)
        except BaseException:
            with suppress(SqlcatError):
                self._end(own, keep=False)
            raise
        self._end(own, keep)

    def use_utc(self) -> None:
        """Each transaction does this for itself."""

    def _description(self, query: str) -> list[Any]:
        with self._transaction(), self.cursor(f"SELECT * FROM (\n{query}\n) AS q LIMIT 0") as empty:
            return list(empty.description)

    def describe(self, query: str) -> list[tuple[str, ColumnType]]:
        columns = column_types(fields_of(self._description(query), "postgres"))
        self._has_other_types |= any(kind == "other" for _, kind in columns)
        return columns

    def _as_labelled(self, query: str, streaming: bool) -> str:
        """Cast PostgreSQL's own types to text, as labels are, so that exported rows match a fit.

        A driver spells them otherwise: `char` with its padding, and `inet` without its mask.
        """
        description, columns = self._description(query), []
        native = (_TIME,) if streaming else (_TIME, _INTERVAL)
        for field, (_, oid, *_) in zip(
            fields_of(description, "postgres"), description, strict=True
        ):
            name = self.dialect.quote(field.name)
            cast = field.type == "other" and oid not in native
            columns.append(f"CAST({name} AS TEXT) AS {name}" if cast else name)
        if not any(column.startswith("CAST") for column in columns):
            return query
        return f"SELECT {', '.join(columns)} FROM (\n{query}\n) AS exported"

    def batches(self, query: str, streaming: bool) -> Iterator[pa.Table]:
        with self._transaction():
            if self._has_other_types:
                query = self._as_labelled(query, streaming)
            if not streaming:  # a cursor would rule out a parallel plan
                yield from super().batches(query, streaming)
                return
            name, rows = scratch_name(), BATCH_ROWS
            self.execute(f"DECLARE {name} NO SCROLL CURSOR FOR {query}")
            while rows == BATCH_ROWS:
                (batch,) = super().batches(f"FETCH {BATCH_ROWS} FROM {name}", streaming)
                rows = batch.num_rows
                yield batch

    def materialize(self, query: str) -> str:
        with self._transaction(keep=True):
            name = super().materialize(query)
            self.execute(f"ANALYZE {name}")
        return name

    def undo(self, statement: str) -> None:
        with suppress(SqlcatError), self._transaction(keep=True):
            self.execute(statement)

    def orders(self, query: str) -> dict[str, tuple[str, ...]]:
        types = {column[0]: column[1] for column in self._description(query)}
        enums = self.fetch(
            "SELECT CAST(enumtypid AS BIGINT) AS type, "
            "ARRAY_AGG(CAST(enumlabel AS TEXT) ORDER BY enumsortorder) AS labels FROM pg_enum "
            f"WHERE enumtypid IN ({', '.join(map(str, types.values()))}) GROUP BY enumtypid"
        )
        labels = {enum["type"]: tuple(enum["labels"]) for enum in enums.to_pylist()}
        return {name: labels[kind] for name, kind in types.items() if kind in labels}

    def create(self, table: str, query: str, replace: bool) -> None:
        with self._transaction(keep=True):
            super().create(table, query, replace)

    def stage(self, rows: pa.Table) -> Node:
        return self.carried(rows)

    def literal(self, rows: pa.Table) -> str:
        """A constant array for each column, whose length the planner knows."""
        arrays = []
        for values in rows.columns:
            items = ",".join(map(_array_item, as_text(values)))
            if "\0" in items:
                raise SqlcatError("postgres cannot hold the NUL character in one of the labels.")
            kind = _ARRAYS.get(values.type, "BIGINT")
            arrays.append(f"CAST({self.dialect.string(f'{{{items}}}')} AS {kind}[])")
        names = ", ".join(map(self.dialect.quote, rows.column_names))
        return f"SELECT * FROM UNNEST({', '.join(arrays)}) AS t({names})"


def _array_item(text: str | None) -> str:
    return "NULL" if text is None else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
