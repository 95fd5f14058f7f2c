"""Columns that are hashed when they are first needed, by whichever thread needs them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import pyarrow as pa

from sqlcat import limits
from sqlcat.fit.memory.codes import Coded, coded, end_to_end

# `map`, or its like on several threads.
Each: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]

_SAMPLE = 2_000  # rows, whose labels tell which columns have many


class LazyCodes:
    def __init__(self, make: Callable[[Each], Coded], cost: float) -> None:
        """`cost` is higher for a column that is likely to have more labels."""
        self.cost, self._make, self._lock = cost, make, threading.Lock()
        self._made: Coded | None = None

    def get(self, each: Each = map) -> Coded:
        with self._lock:
            if self._made is None:
                self._made = self._make(each)
            return self._made


def of_column(column: pa.ChunkedArray) -> LazyCodes:
    def make(each: Each) -> Coded:
        if each is map or labels < _SAMPLE / 4:  # joining the parts would cost what they save
            return coded(column)
        size = -(-len(column) // pa.cpu_count())
        parts = [column.slice(start, size) for start in range(0, len(column), size)]
        return end_to_end(list(each(coded, parts)))

    plain = len(column) >= limits.SMALL_ROWS and not pa.types.is_dictionary(column.type)
    labels = len(coded(column[:_SAMPLE])) if plain else 0
    return LazyCodes(make, labels)


def of_row_groups(readers: Sequence[Callable[[], pa.ChunkedArray]], size: int) -> LazyCodes:
    def make(each: Each) -> Coded:
        groups = each(lambda read: read(), readers)
        return coded(pa.chunked_array([chunk for group in groups for chunk in group.chunks]))

    return LazyCodes(make, size)
