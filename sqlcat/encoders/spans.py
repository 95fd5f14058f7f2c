"""Spans of time, and the encoders that can look back over one."""

import math
import re
from itertools import product
from typing import Annotated, Any, Self

from pydantic import BeforeValidator

from sqlcat.encoders.base import Encoder
from sqlcat.errors import SpecError, quoted
from sqlcat.model import as_list

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_DURATION = re.compile(rf"([0-9]{{1,7}}) *({'|'.join(_SECONDS)})s?")

Span = str | float  # a duration such as `7 days`, or a number for a numeric time


def as_span(value: Any) -> Span:
    if isinstance(value, str) and _DURATION.fullmatch(value):
        return value
    try:
        span = float(value)
    except (TypeError, ValueError, OverflowError):
        span = -1
    if isinstance(value, bool) or not 0 <= span < math.inf:
        raise SpecError(f"should be a number or a duration such as `7 days`, not {quoted(value)}.")
    return int(span) if span % 1 == 0 and span < 2**62 else span


def in_units(span: Span) -> float:
    """The span in the time's own units, which for a duration are microseconds."""
    if isinstance(span, str) and (match := _DURATION.fullmatch(span)):
        return int(match[1]) * _SECONDS[match[2]] * 1_000_000
    return float(span) if isinstance(span, str) else span


def _short(span: Span) -> str:
    """The span as the end of a name, such as `3h`."""
    match = _DURATION.fullmatch(str(span))
    return f"{int(match[1])}{match[2][0]}" if match else re.sub(r"\W+", "_", str(span))


def _as_spans(value: Any) -> tuple[Span, ...]:
    spans = tuple(map(as_span, as_list(value)))
    if not all(map(in_units, spans)):
        raise SpecError("should be more than 0.")
    return spans


_Spans = Annotated[
    tuple[Any, ...], BeforeValidator(_as_spans, json_schema_input_type=Span | list[Span])
]


class LooksBack(Encoder):
    """An encoder whose values, under `time`, may come from a part of the past.

    Parameters
    ----------
    window : a span, or a list of them. Only rows that recent count.
    half_life : a span, or a list of them. A row's weight halves each time that it passes.
    """

    window: _Spans = ()
    half_life: _Spans = ()

    @property
    def spans(self) -> tuple[Span, ...]:
        return (*self.window, *self.half_life)

    @property
    def ending(self) -> str:
        words = [*map(_short, self.window), *(f"half_life_{_short(h)}" for h in self.half_life)]
        return "".join(f"_{word}" for word in words)

    def needs_history(self) -> bool:
        return bool(self.spans)

    def variants(self) -> list[Self]:
        if len(self.window) < 2 and len(self.half_life) < 2:
            return [self]
        each = product(self.window or [None], self.half_life or [None])
        pairs = ([(span,) if span else () for span in pair] for pair in each)
        return [self.model_copy(update={"window": w, "half_life": h}) for w, h in pairs]

    def options(self) -> dict[str, Any]:
        single = (name for name in ("window", "half_life") if len(getattr(self, name)) == 1)
        return super().options() | {name: getattr(self, name)[0] for name in single}
