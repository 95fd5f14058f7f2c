"""Queries of one row that the embedded DuckDB plans once, and then runs many times."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from sqlcat.engines.duck import DuckDB
from sqlcat.sql.dialects import DUCKDB
from sqlcat.sql.expressions import verbatim
from sqlcat.sql.rendering import render
from sqlcat.sql.trees import Node


def parameter(index: int | None, kind: str) -> Node:
    """A statement's parameter, counted from 0, in one of DuckDB's types. None gives a NULL."""
    return verbatim(f"CAST({'NULL' if index is None else f'${index + 1}'} AS {kind})")


def _argument(value: Any, kind: str) -> str:
    """A value in exactly its parameter's type: with any other, DuckDB plans the query again."""
    if value is None:
        return f"CAST(NULL AS {kind})"
    text = DUCKDB.string(str(value))
    return text if kind == "VARCHAR" else f"CAST({text} AS {kind})"


class Prepared:
    """A query, and the types of its parameters. Each run has a connection to itself."""

    def __init__(self, query: Node, types: Sequence[str]) -> None:
        self._query, self._types = render(query, DUCKDB, pretty=False, checked=False), types
        self._idle: dict[int, list[DuckDB]] = {}  # by process

    def run(self, values: Sequence[Any]) -> tuple[Any, ...]:
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            engine = idle.pop()
        except IndexError:
            engine = DuckDB.single_threaded(ExitStack())  # which closes when it is dropped
            engine.one_row(f"PREPARE one_row AS {self._query}")
        row = engine.one_row(f"EXECUTE one_row({', '.join(map(_argument, values, self._types))})")
        idle.append(engine)
        return row
