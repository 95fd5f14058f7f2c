"""Columns of labels as integer codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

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


def _code_type(labels: int) -> np.dtype[Any]:
    """The narrowest that will do, since most of the time goes into touching memory."""
    return np.min_scalar_type(-labels - 1)


def coded(values: pa.Array | pa.ChunkedArray) -> Coded:
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    if pa.types.is_dictionary(values.type):
        return end_to_end(list(map(_from_dictionary, chunks)))
    chunks = pc.dictionary_encode(pa.chunked_array(chunks), null_encoding="encode").chunks
    labels, indices = chunks[-1].dictionary, [to_numpy(chunk.indices) for chunk in chunks]
    codes = np.concatenate(indices, dtype=_code_type(len(labels)), casting="unsafe")
    views = pa.types.is_string_view(labels.type)  # for which Arrow has few functions
    return Coded((labels.cast(pa.large_string()) if views else labels,), codes)


def _from_dictionary(chunk: pa.DictionaryArray) -> Coded:
    """Its labels are not yet distinct: a dictionary may list one twice."""
    labels = pa.concat_arrays([chunk.dictionary, pa.nulls(1, chunk.dictionary.type)])
    return Coded((labels,), to_numpy(chunk.indices.cast(pa.int32()), null=len(labels) - 1))


def end_to_end(parts: Sequence[Coded]) -> Coded:
    """One column of some stretches of rows. Only their labels are hashed."""
    listed = coded(pa.chunked_array([part.labels[0] for part in parts]))
    codes, row, start = np.empty(sum(len(part.codes) for part in parts), listed.codes.dtype), 0, 0
    for part in parts:
        listed.codes[start:].take(part.codes, out=codes[row : row + len(part.codes)], mode="clip")
        row, start = row + len(part.codes), start + len(part)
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
