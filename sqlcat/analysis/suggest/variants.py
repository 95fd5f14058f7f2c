"""Other encoders to try on a column than its own, and the features of those that help."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sqlcat.analysis.suggest.candidates import Candidate
from sqlcat.analysis.suggest.rules import Choice, Rules
from sqlcat.analysis.suggest.text import WORDS
from sqlcat.analysis.suggest.trials import BINS, SMOOTH, Gain, Trials, Variant
from sqlcat.encoders.spans import Span, in_units
from sqlcat.errors import listing, quoted

_DURATIONS = ("1 minute", "15 minutes", "3 hours", "1 day", "7 days", "30 days", "365 days")
_WINDOWS = 4
_LOOKED_BACK = 8  # columns
_AGGREGATED = 4  # labels, and as many numbers


def windows_for(trials: Trials, dated: bool) -> dict[float, Span]:
    """The longest few spans that the sample covers and can tell apart, by their length."""
    if not trials.span:
        return {}
    power = math.floor(math.log10(trials.span))
    numbers = [float(f"{digit}e{n}") for n in range(power - 2, power + 1) for digit in (1, 3)]
    spans: list[Span] = [*_DURATIONS] if dated else [n if n % 1 else int(n) for n in numbers]
    fitting = [span for span in spans if trials.step / 2 <= in_units(span) < trials.span]
    return {in_units(span): span for span in fitting[-_WINDOWS:]}


@dataclass(frozen=True)
class Variants:
    candidates: Mapping[str, Candidate]
    rules: Rules
    windows: Mapping[float, Span]

    def to_try(self, labels: list[str], numbers: list[str]) -> Iterator[Variant]:
        """The variants of some candidates, which come strongest first."""
        candidates, rules = self.candidates, self.rules
        for name, candidate in candidates.items():
            if candidate.separator and rules.may_learn(candidate.reads):
                delimiter = "" if candidate.separator == WORDS else candidate.separator
                yield Variant((name,), "word_target", delimiter=delimiter)
        plain = [name for name in numbers if candidates[name].labels]  # finite, and no date
        if rules.model == "linear":
            yield from (Variant((n,), "bins") for n in plain if (candidates[n].labels or 0) > BINS)
        # With a flag for each label, a model needs no mean by label.
        many = [name for name in labels if (candidates[name].labels or 0) > rules.most_flags]
        for label in many[:_AGGREGATED]:
            others = [n for n in plain if candidates[n].column != candidates[label].column]
            yield from (Variant((label,), "aggregate", of=n) for n in others[:_AGGREGATED])
        for name in labels[:_LOOKED_BACK] if rules.timed else ():
            yield from (Variant((name,), k, w) for k in ("target", "count") for w in self.windows)
            if rules.model == "tree":  # it is NULL for a new label
                yield Variant((name,), "recency")

    def choices(self, kept: Mapping[Variant, Gain]) -> Iterator[Choice]:
        """One feature for each column and sort of variant."""
        groups: dict[tuple[str, str], list[Variant]] = {}
        for variant in sorted(kept, key=lambda variant: (variant.columns, variant.window)):
            sort = "recent" if variant.window or variant.kind == "recency" else variant.kind
            groups.setdefault((variant.columns[0], sort), []).append(variant)
        for (name, sort), variants in groups.items():
            best = max((kept[variant] for variant in variants), key=lambda gain: gain.z)
            yield self._choice(self.candidates[name], sort, variants, best)

    def _choice(
        self, candidate: Candidate, sort: str, variants: list[Variant], gain: Gain
    ) -> Choice:
        stem = "_".join(filter(None, [candidate.column, candidate.part]))
        reads, column = candidate.reads, quoted(candidate.column)
        if sort == "recent":
            reason = f"The label's recent past adds up to {gain} to its whole past."
            return Choice(f"{stem}_recent", reads, self._looking_back(variants), reason)
        if sort == "bins":
            reason = f"The effect of {column} is no straight line: bins add {gain}."
            return Choice(f"{stem}_bin", reads | {"bins": BINS}, ["one_hot"], reason)
        if sort == "aggregate":
            numbers = [self.candidates[variant.of].column for variant in variants]
            reason = f"The mean of {listing(numbers)} by {column} adds up to {gain}."
            return Choice(f"by_{stem}", reads, [{"aggregate": {"of": numbers}}], reason)
        parts, suffix = ("items", "item") if variants[0].delimiter else ("words", "text")
        encode = [variants[0].feature()["encode"]]
        return Choice(f"{stem}_{suffix}", reads, encode, f"The {parts} of {column} add {gain}.")

    def _looking_back(self, variants: list[Variant]) -> list[Any]:
        encode: list[Any] = []
        for kind, options in (("target", {"smooth": SMOOTH}), ("count", {})):
            if spans := [self.windows[v.window] for v in variants if v.kind == kind]:
                encode.append({kind: options | {"window": spans if len(spans) > 1 else spans[0]}})
        return [*encode, *(variant.kind for variant in variants if not variant.window)]
