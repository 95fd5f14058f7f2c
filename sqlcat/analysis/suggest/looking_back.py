"""The windows to try over a sample of the latest rows, and the features of those that help."""

import math
from collections.abc import Mapping
from typing import Any

from sqlcat.analysis.suggest.trials import SMOOTH, Gain, Trials, Variant
from sqlcat.encoders.spans import Span, in_units

_DURATIONS = ("1 minute", "15 minutes", "3 hours", "1 day", "7 days", "30 days", "365 days")
_WINDOWS = 4


def windows_for(trials: Trials, dated: bool) -> dict[float, Span]:
    """The longest few spans that the sample covers and can tell apart, by their length."""
    if not trials.span:
        return {}
    power = math.floor(math.log10(trials.span))
    numbers = [float(f"{digit}e{n}") for n in range(power - 2, power + 1) for digit in (1, 3)]
    spans: list[Span] = [*_DURATIONS] if dated else [n if n % 1 else int(n) for n in numbers]
    fitting = [span for span in spans if trials.step / 2 <= in_units(span) < trials.span]
    return {in_units(span): span for span in fitting[-_WINDOWS:]}


def encoders_for(kept: Mapping[Variant, Gain], windows: Mapping[float, Span]) -> list[Any]:
    """One feature's variants, as a spec writes them."""
    encode: list[Any] = []
    for kind, options in (("target", {"smooth": SMOOTH}), ("count", {})):
        if spans := [windows[w] for w in sorted(v.window for v in kept if v.kind == kind)]:
            encode.append({kind: options | {"window": spans if len(spans) > 1 else spans[0]}})
    return [*encode, *(variant.kind for variant in kept if not variant.window)]
