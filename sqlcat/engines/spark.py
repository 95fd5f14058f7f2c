"""Spark, through a SparkSession."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import UTC
from itertools import islice
from typing import Any

import pyarrow as pa

from sqlcat.engines.base import scratch_name
from sqlcat.engines.results import column_types, fields_of
from sqlcat.engines.warehouse import BATCH_ROWS, Warehouse
from sqlcat.plan.inputs import ColumnType
from sqlcat.sql.clauses import table
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.trees import Node


def is_spark(thing: object, kind: str) -> bool:
    """Whether this is pyspark's class of that name, classic or Connect, without importing it."""
    bases = type(thing).__mro__
    return any(c.__name__ == kind and c.__module__.startswith("pyspark.sql") for c in bases)


class Spark(Warehouse):
    most_inline_rows = 500

    def __init__(self, session: Any, dialect: Dialect, cleanup: ExitStack) -> None:
        super().__init__(cleanup)
        self.session, self.dialect = session, dialect

    def execute(self, statement: str) -> None:
        with self.explaining(Exception):
            self.session.sql(statement)

    def batches(self, query: str, streaming: bool) -> Iterator[pa.Table]:
        with self.explaining(Exception):
            frame = self.session.sql(query)
            if not streaming:
                yield frame.toArrow()
                return
            schema = frame.limit(0).toArrow().schema
            yield schema.empty_table()
            rows = frame.toLocalIterator()
            while batch := list(islice(rows, BATCH_ROWS)):
                columns = zip(schema, zip(*batch, strict=True), strict=True)
                arrays = [_array(field.type, values) for field, values in columns]
                yield pa.table(arrays, schema=schema)

    def describe(self, query: str) -> list[tuple[str, ColumnType]]:
        with self.explaining(Exception):
            return column_types(fields_of(self.session.sql(query).dtypes, self.dialect.name))

    def plan(self, query: str) -> str:
        with self.explaining(Exception):
            return str(self.session.sql(f"EXPLAIN FORMATTED {query}").first()[0])

    def materialize(self, query: str) -> str:
        with self.explaining(Exception):
            return self.view(self.session.sql(query).localCheckpoint())

    def view(self, frame: Any) -> str:
        """Name a DataFrame until `cleanup` runs."""
        name = scratch_name()
        with self.explaining(Exception):
            # Dropping a view uncaches its plan, so it must not be the plan of the user's frame.
            frame.where("1 = 1").createTempView(name)
        self.cleanup.callback(self._drop_view, name)
        return name

    def _drop_view(self, name: str) -> None:
        with suppress(Exception):
            self.session.catalog.dropTempView(name)

    def stage(self, rows: pa.Table) -> Node:
        with self.explaining(Exception):
            return table(self.view(self.session.createDataFrame(rows.combine_chunks())))

    def reason(self, error: BaseException) -> str:
        # A failure in a task is wrapped in the stack of each layer that it passed through.
        lines = str(error).strip().splitlines() or [type(error).__name__]
        causes = [line for line in lines if "SQLSTATE" in line]
        return (causes or lines)[0].split(" SQLSTATE")[0][-600:]


def _array(kind: pa.DataType, values: tuple[Any, ...]) -> pa.Array:
    if pa.types.is_nested(kind) or pa.types.is_timestamp(kind):
        values = tuple(_plain(kind, value) for value in values)
    return pa.array(values, kind)


def _plain(kind: pa.DataType, value: Any) -> Any:
    """pyspark gives an instant as this machine's wall time, which Arrow would take for UTC."""
    if value is None:
        return None
    if pa.types.is_timestamp(kind) and kind.tz:
        return value.astimezone(UTC)
    if pa.types.is_struct(kind):
        return {f.name: _plain(f.type, item) for f, item in zip(kind, value, strict=True)}
    if pa.types.is_map(kind):
        return [(_plain(kind.key_type, k), _plain(kind.item_type, v)) for k, v in value.items()]
    return [_plain(kind.value_type, item) for item in value] if pa.types.is_list(kind) else value
