"""Columns of labels as integer codes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlcat.fit.arrays import Array, to_arrow, to_numpy


@dataclass(frozen=True)
class Coded:
    """Distinct labels, NULL among them, in an array for each column, and each row's place there.

    A column that came as a dictionary may list labels that no row has.
    """

    labels: tuple[pa.Array, ...]
    codes: Array

    def __len__(self) -> int:
        return len(self.labels[0])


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
