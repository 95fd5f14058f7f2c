"""The edges and the labels of a number's bins."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray


def quantile_edges(values: NDArray[Any], weights: NDArray[Any], bins: int) -> tuple[float, ...]:
    """The inner edges of bins of equal weight, from the distinct values and their weights.

    An edge that falls on a value is that value to the last bit, since rows are compared with it.
    """
    counted = np.isfinite(values) & (weights > 0)
    if not counted.any():
        return ()
    order = np.argsort(values[counted])
    values, weights = values[counted][order], weights[counted][order]
    ends = np.cumsum(weights / min(weights.min(), 1))  # the lightest is at least one row
    rows, parts = np.divmod(np.arange(1, bins) * (ends[-1] - 1), bins)
    low, high = (values[np.searchsorted(ends[:-1], row, side="right")] for row in (rows, rows + 1))
    edges = np.unique(low + (high - low) * parts / bins + 0.0)
    return tuple(edges[(values[0] < edges) & (edges < values[-1])].tolist())


def bin_labels(edges: Sequence[float]) -> list[str]:
    """Each bin's label, in order, in words that also make the name of a flag."""
    if not edges:
        return ["any"]
    spellings = ([_spelled(edge, digits) for edge in edges] for digits in range(6, 18))
    names = next(names for names in spellings if len(set(names)) == len(names))
    return [f"up to {names[0]}", *(f"{a} to {b}" for a, b in pairwise(names)), f"over {names[-1]}"]


def _spelled(edge: float, digits: int) -> str:
    size = abs(edge)
    text = f"{size:.0f}" if 10**digits <= size < 1e17 else f"{size:.{digits}g}"
    return f"minus {text}" if edge < 0 else text
