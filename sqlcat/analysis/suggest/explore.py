"""The features beyond one for each column that are worth having, each with its reason."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod

from sqlcat.analysis.learning import RowOptions
from sqlcat.analysis.profile import Profile
from sqlcat.analysis.samples import sampled
from sqlcat.analysis.suggest.advice import Search
from sqlcat.analysis.suggest.candidates import Candidate, list_candidates
from sqlcat.analysis.suggest.rules import Choice, Rules
from sqlcat.analysis.suggest.search import search
from sqlcat.analysis.suggest.trials import Columns, Gain, Trials, Tried, Variant
from sqlcat.analysis.suggest.variants import Variants, windows_for
from sqlcat.analysis.summary import ColumnProfile, TargetProfile
from sqlcat.analysis.timeline import Timeline
from sqlcat.encoders import Fill, Target
from sqlcat.errors import quoted
from sqlcat.io.sources import Source
from sqlcat.spec.feature import Feature
from sqlcat.spec.options import TargetColumn
from sqlcat.sql import sql

_CLASSES = 3
_FEWEST_ROWS = 15
_FINE_KEY = 1_000  # values; a sample by a coarser key would be all or nothing
_CROSS_WIDTH = 500


def explore(
    source: Source,
    profile: Profile,
    rules: Rules,
    columns: Sequence[ColumnProfile],
    budget: int,
    sample: int,
    timeline: Timeline | None,
    separators: Mapping[str, str],
) -> tuple[list[Choice], Search | None]:
    """The extras, prefixes and crosses to add, and how much was tried."""
    assert profile.target is not None
    rows = profile.target.spread.rows
    if not (readings := _readings(profile.target, min(rows, sample))):
        return [], None
    fine = rows <= sample or any((profile[n].cardinality or 0) >= _FINE_KEY for n in rules.key)
    if timeline is None:
        source = sampled(source, rules.key if fine else (), sample / rows)
    elif rows > sample:  # a thinned sample would thin every window
        target = source.relation.read(profile.target.column).node
        source = timeline.latest(source, sample, sql("NOT :y IS NULL", y=target))
    candidates = list_candidates(source, profile.rows, columns, budget, timeline, separators)
    numbers_alone = all(candidate.role == "number" for candidate in candidates.values())
    if not candidates or (numbers_alone and rules.model == "tree"):
        return [], None
    features = {
        name: Feature(**c.reads, encode=(Fill() if c.role == "number" else Target(),))
        for name, c in candidates.items()
    }
    kept: dict[Tried, Gain] = {}
    tried: set[Columns] = set()
    for reading in readings:
        options = RowOptions(target=reading, key=rules.key, features=features)
        trials = Trials(source, options, rules.model == "tree" and not timeline, timeline)
        windows = windows_for(trials, timeline.dated) if timeline else {}
        variants = Variants(candidates, rules, windows)
        found, crossed = search(trials, candidates, variants, budget, len(readings))
        kept, tried = found | kept, tried | crossed
    most = max(1, _CROSS_WIDTH // max(1, len(profile.target.classes)))
    plain = {c: gain for c, gain in kept.items() if isinstance(c, tuple)}
    crosses = sorted((c for c in plain if len(c) > 1), key=lambda cross: -kept[cross].z)[:most]
    singles = [(candidates[names[0]], gain) for names, gain in plain.items() if len(names) == 1]
    singles.sort(key=lambda single: single[0].role)
    summary = Search(
        rows=trials.rows,
        budget=budget * len(readings),
        columns=len({name for cross in tried for name in cross}),
        pairs=sum(len(cross) == 2 for cross in tried),
        triples=sum(len(cross) == 3 for cross in tried),
        crosses_kept=len(crosses),
        prefixes=sum(c.role == "prefix" for c in candidates.values()),
        prefixes_kept=sum(c.role == "prefix" for c, _ in singles),
    )
    return [
        *_singles(singles, rules),
        *variants.choices({v: gain for v, gain in kept.items() if isinstance(v, Variant)}),
        *(_cross(c, kept[c], candidates, rules) for c in crosses),
    ], summary


def _readings(target: TargetProfile, rows: int) -> list[TargetColumn]:
    """The target as single numbers: itself, or each of its commonest classes against the rest.

    A label that is too rare to show in so many rows is not among them.
    """
    if target.positive is None and not target.classes:
        return [TargetColumn(column=target.column)]
    labels = target.classes or (target.positive,)
    shares = dict(zip(labels, target.spread.means, strict=True))
    commonest = sorted(labels, key=lambda label: -shares[label])[:_CLASSES]
    common = [label for label in commonest if shares[label] * rows >= _FEWEST_ROWS]
    return [TargetColumn(column=target.column, positive=label) for label in common]


def _singles(kept: Sequence[tuple[Candidate, Gain]], rules: Rules) -> Iterator[Choice]:
    for candidate, gain in kept:
        column, labels = quoted(candidate.column), candidate.labels
        if candidate.role == "prefix":
            suffix, fact = f"prefix_{candidate.reads['prefix']}", f"The start of {column} explains"
        elif candidate.part:
            suffix, fact = candidate.part, f"The {candidate.part} of {column} adds"
        elif rules.model == "linear" or not candidate.few_integers:
            suffix, fact = "label", f"Read as {labels:,} labels, the number adds"
        else:
            continue
        yield rules.labelled(
            f"{candidate.column}_{suffix}", candidate.reads, labels, f"{fact} {gain}"
        )


def _cross(cross: Columns, gain: Gain, candidates: Mapping[str, Candidate], rules: Rules) -> Choice:
    names = [candidates[part].column for part in cross]
    cells = prod(candidates[part].labels or 0 for part in cross)
    fact = f"{'Its count' if gain.unsupervised else 'The cross'} adds {gain}"
    return rules.labelled("_x_".join(names), {"from": names}, cells, fact)
