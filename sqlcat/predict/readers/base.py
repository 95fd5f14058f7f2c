"""What every library's reader gives, and the rounding that some of them share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sqlcat.errors import SqlcatError
from sqlcat.predict.model import Link, Score


@dataclass(frozen=True)
class Reading:
    names: Sequence[str] | None  # of the inputs, if it was trained with any
    width: int
    link: Link
    scores: Sequence[Score]
    predict: Callable[[Any], Any]  # the library's own, for a frame: numbers or probabilities
    precision: float = 1e-9


def own_predict(model: Any) -> Callable[[Any], Any]:
    predict: Callable[[Any], Any] = getattr(model, "predict_proba", None) or model.predict
    return predict


def unsupported(what: str, advice: str = "") -> SqlcatError:
    return SqlcatError(f"sqlcat cannot reproduce {what} in SQL. {advice}".strip())


def categorical_splits() -> SqlcatError:
    advice = "Encode those columns in the spec, and train on the numbers in `fit.inputs`."
    return unsupported("native categorical splits", advice)


def at_most_in_32_bits(threshold: float) -> float:
    """The largest double that is at most `threshold` once it is rounded to 32 bits.

    Comparing with it gives the library's branch with no 32-bit type, which some engines lack.
    """
    below = np.float32(threshold)
    if float(below) > threshold:
        below = np.nextafter(below, np.float32(-np.inf))
    halfway = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
    return halfway if np.float32(halfway) == below else math.nextafter(halfway, -math.inf)
