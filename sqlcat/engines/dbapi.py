"""Any DB-API connection, with a named dialect. It is never committed or rolled back."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pyarrow as pa

from sqlcat.engines.results import arrow_table, column_types, fields_of
from sqlcat.engines.warehouse import BATCH_ROWS, Warehouse
from sqlcat.plan.inputs import ColumnType
from sqlcat.sql.dialects import Dialect


class DbApi(Warehouse):
    def __init__(self, connection: Any, dialect: Dialect, cleanup: ExitStack) -> None:
        super().__init__(cleanup)
        self.connection, self.dialect = connection, dialect

    @contextmanager
    def cursor(self, statement: str) -> Iterator[Any]:
        # Drivers share no base class for their errors, and some let their transport's through.
        with self.explaining(Exception):
            cursor = self.connection.cursor()
            try:
                cursor.execute(statement)  # with no parameters, `%` and `?` are left alone
                yield cursor
            finally:
                with suppress(Exception):
                    cursor.close()

    def execute(self, statement: str) -> None:
        with self.cursor(statement):
            pass

    def batches(self, query: str, streaming: bool) -> Iterator[pa.Table]:
        with self.cursor(query) as cursor:
            rows = cursor.fetchmany(BATCH_ROWS)
            fields = fields_of(cursor.description, self.dialect.name)
            yield arrow_table(fields, rows, infer=not streaming)
            while rows and (rows := cursor.fetchmany(BATCH_ROWS)):
                yield arrow_table(fields, rows, infer=not streaming)

    def describe(self, query: str) -> list[tuple[str, ColumnType]]:
        with self.cursor(f"SELECT * FROM (\n{query}\n) AS described LIMIT 0") as cursor:
            cursor.fetchall()
            return column_types(fields_of(cursor.description, self.dialect.name))
