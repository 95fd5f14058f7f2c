"""Between Arrow and NumPy. Arrow's own conversions import pandas, which takes half a second."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlcat.errors import SqlcatError

_TYPES = {"text": pa.string(), "integer": pa.int64(), "double": pa.float64()}

Array: TypeAlias = NDArray[Any]


def to_arrow(values: Array, missing: Array | None = None) -> pa.Array:
    """Numbers as Arrow, with NULL where `missing`."""
    present = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [present, data])


def to_numpy(values: pa.Array | pa.ChunkedArray, null: float = 0) -> Array:
    """Numbers as NumPy, with `null` in the place of NULL."""
    values = one_chunk(values)
    if values.null_count:
        values = values.fill_null(to_arrow(np.array([null])).cast(values.type)[0])
    return np.from_dlpack(values)


def one_chunk(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def stable_order(values: Array) -> Array:
    """The places of numbers in rising order. Equal ones stay as they came."""
    if values.dtype.kind == "i" and len(values):
        low, bits = int(values.min()), len(values).bit_length()
        span = int(values.max()) - low
        if span < 2**16:  # a radix sort
            return np.argsort((values - low).astype(np.uint16), kind="stable")
        if span < 2 ** (63 - bits):  # sorting numbers is several times faster than sorting places
            keys = (values.astype(np.int64) - low) << bits | np.arange(len(values))
            keys.sort()
            return keys & (1 << bits) - 1
    return np.argsort(values, kind="stable")


def as_type(labels: pa.Array | pa.ChunkedArray, kind: str, safe: bool = True) -> pa.Array:
    """Labels in the type that they have on every engine."""
    try:
        return one_chunk(labels.cast(_TYPES[kind], safe=safe))
    except pa.ArrowInvalid:
        raise SqlcatError("an integer label is beyond 64 bits. Cast it to text in `sql`.") from None
