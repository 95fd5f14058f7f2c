"""Features beyond one for each column, of which the search keeps those that help."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from os.path import commonprefix
from typing import Any

from sqlcat.analysis import scans
from sqlcat.analysis.row_sample import sampled
from sqlcat.analysis.suggest_rules import MOST_FLAGS, Choice, Rules, cycles_of, days_of
from sqlcat.analysis.suggest_search import Candidates, Findings, search
from sqlcat.analysis.suggest_trials import Gain, Trials
from sqlcat.analysis.suggestion import Search
from sqlcat.analysis.summary import ColumnProfile, Profile, TargetProfile
from sqlcat.encoders import Fill, Target
from sqlcat.errors import quoted
from sqlcat.io.sources import Source
from sqlcat.spec.options import Feature, Options, TargetColumn
from sqlcat.sql.trees import sql

_COLUMNS = 24  # of each sort, strongest first, unless the budget can pair more
_PREFIXED_COLUMNS = 10
_PREFIX_LENGTHS = (1, 2, 3)
_CLASSES = 3
_FEWEST_ROWS = 15
_FINE_KEY = 1_000  # values; a sample by a coarser key would be all or nothing
_FEW_VALUES = 30  # a tree can tell this many integers apart, and they may be crossed
_CROSS_WIDTH = 500


@dataclass(frozen=True)
class _Idea:
    column: ColumnProfile
    reads: dict[str, Any]
    numeric: bool = False
    part: str = ""
    labels: int | None = None


@dataclass
class _Ideas:
    """Everything to try, by the plain names that it has in the trial rows."""

    by_name: dict[str, _Idea] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    prefixes: dict[str, str] = field(default_factory=dict)
    extras: dict[str, Sequence[str]] = field(default_factory=dict)

    def add(self, idea: _Idea) -> str:
        name = f"c{len(self.by_name)}"
        self.by_name[name] = idea
        return name


def _prefix_lengths(source: Source, columns: Sequence[ColumnProfile]) -> dict[str, list[int]]:
    """The lengths to try for text with many labels. They start after what all labels begin with."""
    many = [c for c in columns if c.type == "text" and (c.cardinality or 0) > MOST_FLAGS["tree"]]
    many = sorted(many, key=lambda c: -(c.cardinality or 0))[:_PREFIXED_COLUMNS]
    cells = {
        f"x{i}": scans.label_of(source.relation, c.name, c.type).node for i, c in enumerate(many)
    }
    templates = {
        "low": "MIN(_text_order(:x))",
        "high": "MAX(_text_order(:x))",
        "size": "MAX(LENGTH(:x))",
    }
    measures = {f"{k}_{x}": sql(text, x=sql(x)) for x in cells for k, text in templates.items()}
    row = scans.totals(source, cells, measures) if cells else {}
    lengths = {}
    for x, column in zip(cells, many, strict=True):
        if row[f"low_{x}"] is None:  # it is always NULL in the sample
            continue
        stem = len(commonprefix([row[f"low_{x}"], row[f"high_{x}"]]))  # noqa: RUF071
        lengths[column.name] = [stem + n for n in _PREFIX_LENGTHS if stem + n < row[f"size_{x}"]]
    return lengths


def _gather(
    profile: Profile, columns: Sequence[ColumnProfile], lengths: dict[str, list[int]], budget: int
) -> _Ideas:
    def strongest(some: list[ColumnProfile], most: int = _COLUMNS) -> set[str]:
        return {c.name for c in sorted(some, key=lambda c: -(c.strength or 0))[:most]}

    ideas = _Ideas()
    pairable = int((2 * budget) ** 0.5)
    chosen = strongest([c for c in columns if c.categorical], max(_COLUMNS, pairable))
    chosen |= strongest([c for c in columns if not c.categorical])
    wholes = {}
    for column in columns:
        reads, labels = {"from": column.name}, column.cardinality or 0
        if column.name not in chosen and not lengths.get(column.name):
            continue
        if column.categorical:
            wholes[column.name] = ideas.add(_Idea(column, reads, labels=labels))
            ideas.labels.append(wholes[column.name])
        elif column.kind == "time":
            days = ideas.add(_Idea(column, days_of(column), numeric=True))
            ideas.numbers.append(days)
            for part, cycle, size in cycles_of(column):
                ideas.extras[ideas.add(_Idea(column, cycle, part=part, labels=size))] = [days]
        else:
            number = ideas.add(_Idea(column, reads, numeric=True))
            ideas.numbers.append(number)
            if column.type == "integer" and labels <= profile.rows / 5:
                label = ideas.add(_Idea(column, reads, labels=labels))
                ideas.extras[label] = [number]
                ideas.labels += [label] * (labels <= _FEW_VALUES)
    for name in lengths:
        for length in lengths[name]:
            prefix = ideas.add(_Idea(profile[name], {"from": name, "prefix": length}))
            ideas.prefixes[prefix] = wholes.get(name, f"whole {name}")
    return ideas


def _readings(target: TargetColumn, found: TargetProfile, rows: int) -> list[TargetColumn]:
    """The target as single numbers: itself, or each of its commonest classes against the rest.

    A label that is too rare to show in so many rows is not among them.
    """
    if target.positive is None and not found.classes:
        return [target]
    labels = found.classes or (target.positive,)
    shares = dict(zip(labels, found.spread.means, strict=True))
    commonest = sorted(labels, key=lambda label: -shares[label])[:_CLASSES]
    common = [label for label in commonest if shares[label] * rows >= _FEWEST_ROWS]
    return [TargetColumn(column=target.column, positive=label) for label in common]


@dataclass(frozen=True)
class Explorer:
    source: Source
    profile: Profile
    target: TargetColumn
    key: tuple[str, ...]
    rules: Rules

    def explore(
        self,
        columns: Sequence[ColumnProfile],
        identifiers: Sequence[ColumnProfile],
        budget: int,
        sample: int,
    ) -> tuple[list[Choice], Search | None]:
        """The prefixes, crosses and other features that are worth having."""
        assert self.profile.target is not None
        rows = self.profile.target.spread.rows
        if not (readings := _readings(self.target, self.profile.target, min(rows, sample))):
            return [], None
        fine = rows <= sample or any(
            (self.profile[n].cardinality or 0) >= _FINE_KEY for n in self.key
        )
        source = sampled(self.source, self.key if fine else (), sample / rows)
        lengths = _prefix_lengths(source, [*columns, *identifiers])
        ideas = _gather(self.profile, columns, lengths, budget)
        if all(idea.numeric for idea in ideas.by_name.values()):
            return [], None
        features = {
            name: Feature(**idea.reads, encode=(Fill() if idea.numeric else Target(),))
            for name, idea in ideas.by_name.items()
        }
        # A cross reads columns, not expressions.
        crossable = [name for name, idea in ideas.by_name.items() if "sql" not in idea.reads]
        candidates = Candidates(
            ideas.labels, ideas.numbers, ideas.prefixes, ideas.extras, crossable
        )
        found = Findings()
        for reading in readings:
            options = Options(target=reading, key=self.key, features=features)
            trials = Trials(source, options, counts=self.rules.model == "tree")
            found.join(search(trials, candidates, budget, len(readings)))
        prefixes, crosses = list(self._prefixes(ideas, found)), list(self._crosses(ideas, found))
        sizes = [len(cross) for cross in found.tried]
        summary = Search(
            rows=found.rows,
            budget=budget * len(readings),
            columns=len({name for cross in found.tried for name in cross}),
            pairs=sizes.count(2),
            triples=sizes.count(3),
            crosses_kept=len(crosses),
            prefixes=len(ideas.prefixes),
            prefixes_kept=len(prefixes),
        )
        return [*self._extras(ideas, found), *prefixes, *crosses], summary

    def _extras(self, ideas: _Ideas, found: Findings) -> Iterator[Choice]:
        for name, gain in found.extras.items():
            idea = ideas.by_name[name]
            if idea.part:
                fact = f"The {idea.part} of {quoted(idea.column.name)} adds {_measured(gain)}"
            elif self.rules.model == "linear" or (idea.labels or 0) > _FEW_VALUES:
                fact = f"Read as {idea.labels:,} labels, the number adds {_measured(gain)}"
            else:
                continue
            title = f"{idea.column.name}_{idea.part or 'label'}"
            yield self.rules.labelled(title, idea.reads, idea.labels, fact)

    def _prefixes(self, ideas: _Ideas, found: Findings) -> Iterator[Choice]:
        for name, gain in found.prefixes.items():
            idea = ideas.by_name[name]
            fact = f"The start of {quoted(idea.column.name)} explains {_measured(gain)}"
            title = f"{idea.column.name}_prefix_{idea.reads['prefix']}"
            yield self.rules.labelled(title, idea.reads, None, fact)

    def _crosses(self, ideas: _Ideas, found: Findings) -> Iterator[Choice]:
        assert self.profile.target is not None
        most = max(1, _CROSS_WIDTH // max(1, len(self.profile.target.classes)))
        for cross in sorted(found.crosses, key=lambda cross: -found.crosses[cross].z)[:most]:
            parts = [ideas.by_name[name] for name in cross]
            names = [part.column.name for part in parts]
            gain = found.crosses[cross]
            fact = f"{'Its count' if gain.by_count else 'The cross'} adds {_measured(gain)}"
            cells = prod(part.labels or 0 for part in parts)
            yield self.rules.labelled("_x_".join(names), {"from": names}, cells, fact)


def _measured(gain: Gain) -> str:
    return f"{gain.share:.2%} of the variance (z = {gain.z:.1f})"
