"""Rows that the library itself predicts, which the SQL must match before it is used."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from sqlcat.errors import SqlcatError
from sqlcat.plan import Learned
from sqlcat.predict.model import Examples, Model
from sqlcat.predict.readers.base import Reading

_PROBES = 200
_KEPT = 8


def checked_examples(
    model: Model, reading: Reading, learned: Learned, by_sql: Callable[[pd.DataFrame], Any]
) -> Examples:
    """Refuse a model whose SQL and library disagree, and otherwise give a few of the rows."""
    probes = _probes(model)
    types = {output.name: output.type for output in learned.plan.outputs}
    kinds = [types.get(name) or learned.column_type(name) for name in model.inputs]
    kept = tuple(tuple(map(_storable, row, kinds)) for row in probes[:_KEPT].tolist())
    rows = np.vstack([np.array(kept, dtype=float), probes])
    given = rows if reading.names is None else pd.DataFrame(rows, columns=list(reading.names))
    expected = np.asarray(reading.predict(given), dtype=float).reshape(len(rows), -1)
    if len(model.classes) == 2:
        expected = expected[:, [0 if model.complement else 1]]
    found = np.asarray(by_sql(pd.DataFrame(rows, columns=list(model.inputs))), dtype=float)
    tolerance = reading.precision * max(1.0, float(np.abs(expected).max()))
    if found.shape != expected.shape or not np.abs(found - expected).max() <= tolerance:
        raise SqlcatError(
            "the model's SQL does not match its own `predict` on trial rows. It has a setting "
            "that sqlcat cannot reproduce."
        )
    predictions = expected[:_KEPT]
    tolerance = reading.precision * max(1.0, float(np.abs(predictions).max()))
    return Examples(kept, tuple(map(tuple, predictions.tolist())), tolerance)


def _probes(model: Model) -> Any:
    """Rows of values on each side of the thresholds, and missing ones."""
    random = np.random.default_rng(0)
    if any(score.weights for score in model.scores):
        # Small enough that the link does not flatten every row.
        sizes = np.abs([score.weights for score in model.scores]).max(axis=0)
        return random.uniform(-1, 1, (_PROBES, len(sizes))) / np.maximum(sizes, 1)
    choices = [[0.0] for _ in model.inputs]
    for split, _ in model.splits():
        if split.threshold is not None:
            choices[split.input] += [split.threshold, math.nextafter(split.threshold, math.inf)]
    rows = np.column_stack([random.choice(values, _PROBES) for values in choices])
    return np.where(random.random(rows.shape) < 0.1, np.nan, rows)


def _storable(value: float, kind: str) -> bool | int | float | None:
    """A value that the input's column holds exactly. A kept fraction may be a DECIMAL or REAL."""
    if math.isnan(value):
        return None
    if kind == "double":
        return value
    if kind == "boolean":
        return value > 0.5
    return int(value > 0.5) if kind == "flag" else round(value)
