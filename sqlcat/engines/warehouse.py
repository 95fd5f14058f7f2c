"""An engine that is sent SQL as text: what all but the embedded DuckDB have in common."""

import tempfile
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import Any, ClassVar

import pyarrow as pa
from sqlglot import exp

from sqlcat.engines import catalog
from sqlcat.engines.base import Engine, scratch_name, table_exists
from sqlcat.errors import SqlcatError
from sqlcat.sql.clauses import subquery
from sqlcat.sql.expressions import parse_table, verbatim
from sqlcat.sql.lookups import inline_rows
from sqlcat.sql.rendering import render_part
from sqlcat.sql.trees import Node

BATCH_ROWS = 50_000


def as_text(values: pa.ChunkedArray) -> list[Any]:
    """A column as text or None, from which the engine reads back the same values."""
    return [None if value is None else str(value) for value in values.to_pylist()]


class Warehouse(Engine):
    """A subclass gives `execute`, `batches` and `describe`. The rest has a default."""

    # Above this many rows a mapping goes to `stage`. By default, the dialect's limit.
    most_inline_rows: ClassVar[int | None] = None

    def __init__(self, cleanup: ExitStack) -> None:
        super().__init__(cleanup)
        self._carried = 0  # bytes of mappings in the query that is being built
        self._spellings: dict[str, str] = {}  # of the last query's columns, by their folded names

    @abstractmethod
    def batches(self, query: str, streaming: bool) -> Iterator[pa.Table]:
        """A query's rows, in one table or more. When `streaming`, all have the same schema."""

    def fetch(self, query: str) -> pa.Table:
        batches = map(self._unfolded, self.batches(query, False))
        return pa.concat_tables(batches, promote_options="permissive")

    def _unfolded(self, rows: pa.Table) -> pa.Table:
        return rows.rename_columns([self._spellings.get(n, n) for n in rows.column_names])

    def stream(self, query: str) -> pa.RecordBatchReader:
        # Through a file, so that drivers run on this thread and their errors reach the caller.
        spool = self.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        batches = map(self._unfolded, self.batches(query, True))
        first = next(batches)
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_stream(spool, first.schema, options=options) as writer:
            for batch in chain([first], batches):
                writer.write_table(batch)
        spool.seek(0)
        return pa.ipc.open_stream(spool)

    def text(self, query: Node) -> str:
        self._carried = 0
        if self.dialect.folds_names == "upper":
            names = [column.alias_or_name for column in query.expressions]
            self._spellings = {n.upper(): n for n in names if n.upper() not in names}
        return super().text(query)

    def literal(self, rows: pa.Table) -> str:
        """A query that gives these rows, in the form that the engine reads fastest."""
        return render_part(inline_rows(rows), self.dialect)

    def _has_room(self, query: str) -> bool:
        """Mappings may fill half of a query between them. Count this one if it fits."""
        size, most = len(query.encode()), self.most_query_bytes
        if most and self._carried + size > most // 2:
            return False
        self._carried += size
        return True

    def lookup_table(self, rows: pa.Table) -> Node | None:
        if rows.num_rows > (self.most_inline_rows or self.dialect.most_literal_rows):
            return self.stage(rows)
        if not (rows.num_rows and self.most_query_bytes):
            return None
        fits = self._has_room(render_part(inline_rows(rows), self.dialect))
        return None if fits else self.scratch_table(rows)

    def stage(self, rows: pa.Table) -> Node:
        return self.scratch_table(rows)

    def carried(self, rows: pa.Table) -> Node:
        """Stage rows inside the query, which takes no permission, if there is room."""
        query = self.literal(rows)
        if not self._has_room(query):
            return self.scratch_table(rows)
        return subquery(verbatim(query), "carried")

    def _pieces(self, rows: pa.Table) -> Iterator[str]:
        """The rows as queries, each short enough for one statement."""
        most = self.most_query_bytes
        if rows.num_rows <= (
            BATCH_ROWS if self.most_inline_rows else self.dialect.most_literal_rows
        ):
            query = self.literal(rows)
            if not most or rows.num_rows == 1 or len(query.encode()) < most * 0.9:
                yield query
                return
        yield from self._pieces(rows.slice(0, rows.num_rows // 2))
        yield from self._pieces(rows.slice(rows.num_rows // 2))

    def scratch_table(self, rows: pa.Table) -> Node:
        pieces = self._pieces(rows)
        try:
            name = self.materialize(next(pieces))
            for piece in pieces:
                self.execute(f"INSERT INTO {name} {piece}")
        except SqlcatError as error:
            raise SqlcatError(
                f"the mappings are too large for one {self.dialect.name} query, and a scratch "
                "table could not be made for them. Connect with a default schema that you can "
                f"write to, or pool rare labels with `top` or `min_count`. {error}"
            ) from None
        return verbatim(name)

    def materialize(self, query: str) -> str:
        name = scratch_name()
        self.cleanup.callback(self._discard, name)
        self.execute(self.dialect.scratch_table.format(name, query))
        return name

    def _discard(self, table: str) -> None:
        self.undo(f"DROP TABLE IF EXISTS {table}")

    def create(self, table: str, query: str, replace: bool) -> None:
        dialect = self.dialect
        old = catalog.look_up(self, parse_table(table, dialect.name)) if replace else None
        if old and dialect.replaces == "in_transaction":
            self._replace_through_draft(table, old, query)
            return
        if old and (carried := catalog.attachments(self, old)):
            raise catalog.would_lose(table, carried)
        with self.creating(table, replace):
            if dialect.replaces == "by_renaming":
                self._create_by_renaming(table, query, replace)
            elif replace and dialect.replaces == "at_once":
                options = " COPY GRANTS" if dialect.name == "snowflake" else dialect.table_options
                self.execute(f"CREATE OR REPLACE TABLE {table}{options} AS {query}")
            else:
                self.execute(f"CREATE TABLE {table}{dialect.table_options} AS {query}")

    def _replace_through_draft(self, table: str, old: catalog.Entry, query: str) -> None:
        """Put a new table in the old one's place, or new rows in it if it carries more."""
        dialect = self.dialect.name
        name = old.table.sql(dialect)
        draft = self._beside(name)
        self.execute(f"CREATE TABLE {draft} AS {query}")
        try:
            new = parse_table(draft, dialect)
            carried = catalog.attachments(self, old, new)
            if not carried:
                self.execute(f"DROP TABLE {name}")
            elif "child tables" not in carried and catalog.same_columns(self, old.table, new):
                # One message is one transaction, even with autocommit.
                self.execute(f"TRUNCATE {name}; INSERT INTO {name} SELECT * FROM {draft}")
            else:
                raise catalog.would_lose(table, carried)
        except SqlcatError:
            self._discard(draft)
            raise
        rename = f"ALTER TABLE {draft} RENAME TO {old.table.this.sql(dialect)}"
        self.execute(f"DROP TABLE {draft}" if carried else rename)

    def _beside(self, table: str) -> str:
        """A new name in the table's schema."""
        other = parse_table(table, self.dialect.name)
        other.set("this", exp.to_identifier(scratch_name()))
        return other.sql(self.dialect.name)

    def _exists(self, table: str) -> bool:
        try:
            self.describe(f"SELECT * FROM {table}")
        except SqlcatError:
            return False
        return True

    def _create_by_renaming(self, table: str, query: str, replace: bool) -> None:
        exists = self._exists(table)
        if exists and not replace:
            raise table_exists(table)
        draft, old = self._beside(table), self._beside(table)
        with ExitStack() as undo:
            undo.callback(self._discard, draft)
            self.execute(f"CREATE TABLE {draft} AS {query}")
            if exists:
                self.execute(f"ALTER TABLE {table} RENAME TO {old}")
                undo.callback(self.execute, f"ALTER TABLE {old} RENAME TO {table}")
            self.execute(f"ALTER TABLE {draft} RENAME TO {table}")
            undo.pop_all()
        if exists:
            self.execute(f"DROP TABLE {old}")
