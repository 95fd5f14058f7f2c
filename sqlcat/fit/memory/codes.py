"""Columns of labels as integer codes."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlcat.fit.arrays import Array, as_type, to_arrow, to_numpy

_BLOCK = 65_536  # rows, whose arrays stay in the processor's cache


@dataclass(frozen=True)
class Coded:
    """Distinct labels, NULL among them, in an array for each column, and each row's place there.

    A column that came as a dictionary may list labels that no row has.
    """

    labels: tuple[pa.Array, ...]
    codes: Array

    def __len__(self) -> int:
        return len(self.labels[0])

    def as_type(self, kind: str) -> "Coded":
        return Coded((as_type(self.labels[0], kind),), self.codes)

    def groups(
        self, folds: Array | None, count: int, least: int = 0
    ) -> Iterator[tuple[slice, Array]]:
        """Blocks of at `least` so many rows, with `code * count + fold` for each row."""
        size = max(_BLOCK, least)
        for start in range(0, len(self.codes), size):
            rows = slice(start, start + size)
            groups = self.codes[rows].astype(np.intp)
            if folds is not None:
                groups *= count
                groups += folds[rows]
            yield rows, groups


class LazyCodes:
    """A column's codes, made once by the first thread that needs them."""

    def __init__(self, make: Callable[[], Coded], cost: float) -> None:
        """`cost` is higher for a column that is likely to have more labels."""
        self._make, self.cost, self._lock = cache(make), cost, threading.Lock()

    def get(self) -> Coded:
        with self._lock:
            return self._make()


def coded(values: pa.Array | pa.ChunkedArray) -> Coded:
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    if pa.types.is_dictionary(values.type):
        return _from_dictionaries(chunks)
    chunks = pc.dictionary_encode(pa.chunked_array(chunks), null_encoding="encode").chunks
    labels, codes = chunks[-1].dictionary, pa.chunked_array([chunk.indices for chunk in chunks])
    views = pa.types.is_string_view(labels.type)  # for which Arrow has few functions
    return Coded((labels.cast(pa.large_string()) if views else labels,), to_numpy(codes))


def _from_dictionaries(chunks: list[pa.DictionaryArray]) -> Coded:
    """Only the dictionaries are hashed. Each chunk has its own, which may list a label twice."""
    null = pa.nulls(1, chunks[0].dictionary.type)
    listed = coded(pa.chunked_array([x for chunk in chunks for x in (chunk.dictionary, null)]))
    codes, row, start = np.empty(sum(map(len, chunks)), np.int32), 0, 0
    for chunk in chunks:
        size = len(chunk.dictionary)
        places = to_numpy(chunk.indices.cast(pa.int32()), null=size)
        listed.codes[start:].take(places, out=codes[row : row + len(chunk)], mode="clip")
        row, start = row + len(chunk), start + size + 1
    return Coded(listed.labels, codes)


def without_unused(column: Coded) -> Coded:
    used = np.zeros(len(column), bool)
    used[column.codes] = True
    if used.all():
        return column
    labels = column.labels[0].take(to_arrow(np.flatnonzero(used)))
    return Coded((labels,), (np.cumsum(used, dtype=np.int32) - 1).take(column.codes))


def crossed(parts: list[Coded]) -> Coded:
    cross = parts[0]
    for part in parts[1:]:
        pairs = coded(to_arrow(cross.codes.astype(np.int64) * len(part) + part.codes))
        left, right = map(to_arrow, np.divmod(to_numpy(pairs.labels[0]), len(part)))
        labels = (*(own.take(left) for own in cross.labels), part.labels[0].take(right))
        cross = Coded(labels, pairs.codes)
    return cross
