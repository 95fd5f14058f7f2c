"""The search for prefixes and crosses whose out-of-fold gain is more than noise."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from math import comb
from typing import Any, TypeVar

from sqlcat import progress
from sqlcat.analysis.suggest.candidates import Candidate
from sqlcat.analysis.suggest.trials import NO_GAIN, Columns, Gain, Trials, Tried, Variant
from sqlcat.analysis.suggest.variants import Variants

# The chance that noise alone yields any candidate at all.
_FALSE_ALARM = 0.001
# Once there is one, the share of those kept that may be noise.
_FALSE_DISCOVERIES = 0.02
_BASE_COLUMNS = 24
_LEAST_SHARE = 0.0002  # of the target's variance, for a feature not to be a repeat of others
_LEAST_SHARE_OF_A_COUNT = 0.00002  # trees get more from a cross's count than a line does

T = TypeVar("T", bound=Tried)


def _beyond_noise(gains: Mapping[T, Gain], searches: int) -> list[T]:
    """The candidates to keep, best first: none unless the best passes Bonferroni's test, and then
    those that pass Benjamini and Hochberg's."""
    ranked = sorted(gains, key=lambda candidate: gains[candidate].chance)
    chances = [gains[candidate].chance * len(ranked) * searches for candidate in ranked]
    if not ranked or chances[0] > _FALSE_ALARM:
        return []
    last = max(n for n, chance in enumerate(chances, 1) if chance <= n * _FALSE_DISCOVERIES)
    return ranked[:last]


def search(
    trials: Trials,
    candidates: Mapping[str, Candidate],
    variants: Variants,
    budget: int,
    searches: int,
) -> tuple[dict[Tried, Gain], set[Columns]]:
    """The candidates and crosses to keep for one target, and the crosses that were tried.

    `searches` is how many targets share the allowance for noise.
    """

    def in_role(role: str) -> list[str]:
        return [name for name, candidate in candidates.items() if candidate.role == role]

    def strongest(names: Sequence[str]) -> list[str]:
        return sorted(names, key=lambda name: -alone[name,].share)

    progress.report("Trying columns and prefixes")
    alone = trials.gains({(name,): () for name in candidates})
    added = trials.gains({(name,): [(candidates[name].base,)] for name in in_role("extra")})
    extras = {extra: added[extra] for extra in _beyond_noise(added, searches)}
    prefixes = _prefixes(trials, {n: candidates[n] for n in in_role("prefix")}, alone, searches)
    labels = [name for name, c in candidates.items() if c.role == "label" or c.few_integers]
    labels += [name for (name,) in extras if name not in labels]
    # A cross reads columns, not expressions.
    columns = strongest([name for name in labels if "sql" not in candidates[name].reads])
    # Two thirds of the budget go to every pair of as many columns as that allows.
    while len(columns) > 2 and comb(len(columns), 2) > budget * 2 / 3:
        columns.pop()
    base = strongest([*labels, *in_role("number"), *(name for (name,) in prefixes)])
    singles: list[Tried] = [(name,) for name in base[:_BASE_COLUMNS]]
    trials.fit_base(singles)
    progress.report("Trying other encoders")
    varied = variants.to_try(strongest(labels), strongest(in_role("number")))
    parts = {v: [v.columns, (v.of,)] if v.of else [v.columns] for v in varied}
    kept = _worth_keeping(trials, trials.gains(parts, over_base=True), searches)
    crosses = {}
    if budget and len(columns) > 1:
        trials.fit_base([*singles, *kept])
        crosses = _crosses(trials, [name for name in candidates if name in columns], budget)
    return {**extras, **prefixes, **kept, **_worth_keeping(trials, crosses, searches)}, set(crosses)


def _worth_keeping(trials: Trials, gains: Mapping[Any, Gain], searches: int) -> dict[Tried, Gain]:
    """The candidates that are more than noise, and do not only repeat one another."""
    real = _beyond_noise(gains, searches)
    counts = {
        Variant(c, "count"): c for c in real if isinstance(c, tuple) and gains[c].unsupervised
    }
    others = [candidate for candidate in real if candidate not in counts.values()]

    def distinct(values: list[Any], least: float) -> list[Any]:
        return (trials.without_repeats(values, least) or values[:1]) if len(values) > 1 else values

    kept = distinct(others, _LEAST_SHARE)
    kept += [counts[count] for count in distinct(list(counts), _LEAST_SHARE_OF_A_COUNT)]
    return {candidate: gains[candidate] for candidate in kept}


def _prefixes(
    trials: Trials, prefixes: Mapping[str, Candidate], alone: Mapping[Columns, Gain], searches: int
) -> dict[Columns, Gain]:
    """Each column's strongest prefix, if it beats the whole label or adds to it."""
    best: dict[str, Columns] = {}
    signals = _beyond_noise({(name,): alone[name,] for name in prefixes}, searches)
    for signal in sorted(signals, key=lambda signal: (-alone[signal].share, signal)):
        best.setdefault(prefixes[signal[0]].column, signal)
    wholes: dict[Columns, Columns] = {p: (prefixes[p[0]].base,) for p in best.values()}
    weaker = {p: [w] for p, w in wholes.items() if alone[p].share <= alone.get(w, NO_GAIN).share}
    adding = _beyond_noise(trials.gains(weaker), searches)
    return {prefix: alone[prefix] for prefix in wholes if prefix not in weaker or prefix in adding}


def _parts(cross: Columns) -> list[Columns]:
    return [part for size in range(1, len(cross)) for part in combinations(cross, size)]


def _crosses(trials: Trials, columns: Sequence[str], budget: int) -> dict[Columns, Gain]:
    """What each cross adds to the single columns and to its own parts."""
    progress.report("Trying pairs of columns")
    pairs = trials.gains({pair: _parts(pair) for pair in combinations(columns, 2)}, over_base=True)
    promising = sorted(
        combinations(columns, 3),
        key=lambda triple: -sum(pairs[pair].z for pair in combinations(triple, 2)),
    )
    progress.report("Trying triples of columns")
    triples: dict[Columns, list[Columns]] = {t: _parts(t) for t in promising[: budget - len(pairs)]}
    return pairs | trials.gains(triples, over_base=True)
