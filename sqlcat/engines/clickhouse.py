"""ClickHouse, through a clickhouse-connect client or a chdb session."""

import ast
import io
import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from sqlcat.engines.results import Field, column_types, fields_of
from sqlcat.engines.urls import Url, driver
from sqlcat.engines.warehouse import Warehouse, as_text
from sqlcat.plan.inputs import ColumnType
from sqlcat.sql.dialects import DIALECTS
from sqlcat.sql.trees import Node

# The limits on a query's size are settings, so sqlcat's own queries lift them.
_SETTINGS: dict[str, Any] = {
    "max_query_size": 1 << 30,
    "max_ast_elements": 5_000_000,
    "max_expanded_ast_elements": 50_000_000,
    "output_format_arrow_string_as_string": 1,
    "session_timezone": "UTC",  # a date part is the same in every session
}
_TYPES = {pa.string(): "_text", pa.float64(): "_double"}


class ClickHouse(Warehouse):
    dialect = DIALECTS["clickhouse"]
    most_inline_rows = 500

    def __init__(self, client: Any, cleanup: ExitStack) -> None:
        super().__init__(cleanup)
        self.client = client

    @classmethod
    def open(cls, url: Url, cleanup: ExitStack) -> "ClickHouse":
        module = driver("clickhouse_connect", extra="clickhouse")
        options: dict[str, Any] = dict(url.options)
        with url.connecting():
            if url.scheme == "chdb":
                options |= {"interface": "chdb", "path": unquote(url.path)}
            else:
                given = {"username": url.user, "password": url.password}
                given["database"] = unquote(url.path)
                options |= {name: value for name, value in given.items() if value}
                options |= {"host": url.host, "port": url.port or 0}
                options.setdefault("secure", url.scheme == "clickhouses")
            client = module.get_client(**options)
        cleanup.callback(client.close)
        return cls(client, cleanup)

    @property
    def most_query_bytes(self) -> int | None:
        return int(_SETTINGS["max_query_size"])

    def _send(self, statement: str, form: str | None = None) -> bytes:
        sent: bytes = self.client.raw_query(statement, settings=_SETTINGS, fmt=form)
        return sent

    def _arrow(self, query: str) -> Iterator[pa.Table]:
        with closing(self.client.raw_stream(query, settings=_SETTINGS, fmt="ArrowStream")) as sent:
            reader = pa.ipc.open_stream(sent)
            yield reader.schema.empty_table()
            yield from (pa.Table.from_batches([batch]) for batch in reader)

    def execute(self, statement: str) -> None:
        with self.explaining(Exception):
            self._send(statement)

    def _types(self, query: str) -> list[list[str]]:
        """Each column's name and the name of its type."""
        with self.explaining(Exception):
            lines = self._send(f"DESCRIBE (\n{query}\n)", "JSONCompactEachRow").splitlines()
        return [json.loads(line)[:2] for line in lines]

    def _fields(self, query: str) -> list[Field]:
        return fields_of(self._types(query), self.dialect.name)

    def orders(self, query: str) -> dict[str, tuple[str, ...]]:
        # A type lists its labels by their numbers, with the escapes of Python's strings.
        return {
            name: tuple(map(ast.literal_eval, re.findall(r"'(?:[^'\\]|\\.)*'", kind)))
            for name, kind in self._types(query)
            if re.match(r"(Nullable\()?Enum", kind)
        }

    def describe(self, query: str) -> list[tuple[str, ColumnType]]:
        return column_types(self._fields(query))

    def _readable(self, query: str) -> str:
        """Convert the columns that ClickHouse writes to Arrow as bare numbers or bytes."""
        templates = {
            "date": "toDate32({})",
            "timestamp": "toDateTime64({}, 6)",
            "other": self.dialect.primitives["_text"],
        }
        converted = [
            f"{template.format(name)} AS {name}"
            for field in self._fields(query)
            for name in [self.dialect.quote(field.name)]
            if (template := templates.get(field.type))
        ]
        return (
            f"SELECT * REPLACE ({', '.join(converted)}) FROM (\n{query}\n)" if converted else query
        )

    def batches(self, query: str, streaming: bool) -> Iterator[pa.Table]:
        query = self._readable(query)
        with self.explaining(Exception):
            if streaming:
                yield from self._arrow(query)
            else:
                yield pa.ipc.open_stream(io.BytesIO(self._send(query, "ArrowStream"))).read_all()

    def stage(self, rows: pa.Table) -> Node:
        return self.carried(rows)

    def literal(self, rows: pa.Table) -> str:
        """A JSON text for each column, which is one node to the parser however long it is."""
        columns, arrays = [], []
        for index, (field, values) in enumerate(zip(rows.schema, rows.columns, strict=True)):
            text = self.dialect.string(json.dumps(as_text(values), ensure_ascii=False))
            arrays.append(f"JSONExtract({text}, 'Array(Nullable(String))') AS cell_{index}")
            cast = self.dialect.spell(_TYPES.get(field.type, "_integer"), f"cell_{index}")
            columns.append(f"{cast} AS {self.dialect.quote(field.name)}")
        return f"SELECT {', '.join(columns)} FROM system.one ARRAY JOIN {', '.join(arrays)}"


class Chdb(ClickHouse):
    """chdb's own session or connection, which has settings for the session only."""

    @contextmanager
    def _lifted(self) -> Iterator[None]:
        current = ", ".join(f"toString(getSetting('{name}'))" for name in _SETTINGS)
        before = json.loads(self.client.query(f"SELECT {current}", "JSONCompactEachRow").bytes())

        def apply(values: Any) -> None:
            pairs = zip(_SETTINGS, values, strict=True)
            self.client.query("SET " + ", ".join(f"{name} = '{v}'" for name, v in pairs))

        apply(_SETTINGS.values())
        try:
            yield
        finally:
            apply(before)

    def _send(self, statement: str, form: str | None = None) -> bytes:
        with self._lifted():
            sent: bytes = self.client.query(statement, form or "CSV").bytes()
            return sent

    def _arrow(self, query: str) -> Iterator[pa.Table]:
        empty = self._send(f"SELECT * FROM (\n{query}\n) LIMIT 0", "ArrowStream")
        yield pa.ipc.open_stream(empty).read_all()
        with self._lifted(), self.client.send_query(query, "Arrow") as chunks:
            yield from (pa.ipc.open_file(chunk.bytes()).read_all() for chunk in chunks)
