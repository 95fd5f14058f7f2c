"""What changes from one fit to another, and what that means for a trained model."""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from sqlcat.encoders.formula import parts
from sqlcat.encoders.positions import Positional, position
from sqlcat.encoders.row import Level, ListedCode
from sqlcat.errors import listing, quoted
from sqlcat.plan import Learned, MappingTable, Output

# From the mildest to the gravest.
Verdict: TypeAlias = Literal["none", "values", "columns", "meaning"]

_SHOWN = 3
_VERDICTS: dict[Verdict, str] = {
    "none": "No difference.",
    "values": "Only values moved. Every column and code means what it did.",
    "columns": "Columns were added. The others and their codes mean what they did.",
    "meaning": "Columns or codes changed meaning. Retrain the model before it gets these features.",
}


@dataclass(frozen=True)
class Change:
    category: Level
    before: Any
    after: Any
    rows: float  # of the newer fit's training rows

    @property
    def size(self) -> float:
        numbers = all(isinstance(value, int | float) for value in (self.before, self.after))
        return abs(self.after - self.before) if numbers else math.inf

    @property
    def effect(self) -> float:
        return self.size * self.rows if self.rows else 0


@dataclass(frozen=True)
class FeatureDifference:
    feature: str
    added: list[Level]
    removed: list[Level]
    changed: dict[str, list[Change]]  # by value, the largest effect first


@dataclass(frozen=True)
class Difference:
    """False when the fits encode alike."""

    options: list[str]  # the parts of the spec that differ
    added_columns: list[str]
    removed_columns: list[str]
    features: list[FeatureDifference]
    redefined_columns: list[str]  # which have the same name and another meaning
    priors: dict[str, tuple[float, float]]  # the mean target before and after, by its title

    @property
    def verdict(self) -> Verdict:
        if self.removed_columns or self.redefined_columns:
            return "meaning"
        if self.added_columns:
            return "columns"
        return "values" if self.options or self.features else "none"

    def __bool__(self) -> bool:
        return self.verdict != "none"

    def __str__(self) -> str:
        return "\n".join([_VERDICTS[self.verdict], *self._summary(), *self._details()])

    def to_markdown(self) -> str:
        """For a pull request. Names and labels stand in code blocks, where nothing is markup."""
        lines = [f"**{_VERDICTS[self.verdict]}**"]
        if summary := self._summary():
            lines += ["", "```text", *summary, "```"]
        if details := self._details():
            lines += ["", "<details><summary>The largest moves</summary>", ""]
            lines += ["```text", *details, "```", "", "</details>"]
        return "\n".join(lines)

    def _summary(self) -> list[str]:
        lists = {
            "Columns that changed meaning": self.redefined_columns,
            "Columns removed": self.removed_columns,
            "Columns added": self.added_columns,
            "Spec changed": self.options,
        }
        lines = [f"{title}: {listing(names)}" for title, names in lists.items() if names]
        for title, (before, after) in self.priors.items():
            lines.append(f"{title}: {before:.6g} -> {after:.6g} ({after - before:+.3g})")
        return lines

    def _details(self) -> list[str]:
        lines = []
        for feature in self.features:
            lines.append(f"Feature {quoted(feature.feature)}")
            for title, categories in (("added", feature.added), ("removed", feature.removed)):
                if categories:
                    more = ", ..." if len(categories) > 8 else ""
                    names = ", ".join(map(_name, categories[:8]))
                    lines.append(f"  {len(categories):,} {title}: {names}{more}")
            for value, changes in feature.changed.items():
                lines.append(f"  {quoted(value)[1:-1]} changed in {len(changes):,}:")
                lines += [
                    f"    {_name(c.category)} {_number(c.before)} -> {_number(c.after)}"
                    f" (rows: {c.rows:,.0f})"
                    for c in changes[:_SHOWN]
                ]
        return lines


def _name(category: Level) -> str:
    if category.kind != "label":
        return f"({category.kind})"
    return " x ".join("(null)" if label is None else quoted(label) for label in category.labels)


def _number(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else quoted(value)[1:-1]


def _same(a: Any, b: Any) -> bool:
    return math.isclose(a, b, rel_tol=1e-9) if type(a) is type(b) is float else bool(a == b)


def _compare(
    name: str, old: MappingTable, new: MappingTable, values: list[str]
) -> FeatureDifference:
    before, after = ({m.level(row): row for row in m.rows.to_pylist()} for m in (old, new))
    changed = {}
    for value in values:
        changes = [
            Change(category, before[category][value], row[value], row["count"])
            for category, row in after.items()
            if category in before and not _same(before[category][value], row[value])
        ]
        if changes:
            changed[value] = sorted(changes, key=lambda change: (-change.effect, -change.size))
    added, removed = [c for c in after if c not in before], [c for c in before if c not in after]
    return FeatureDifference(name, added, removed, changed)


def _definition(fit: Learned, output: Output) -> object:
    """What a column is made of. How a statistic is smoothed or pooled only moves its values."""
    encoder, plan = output.encoder, fit.plan
    key = plan.mappings[plan.features[output.feature].mapping].key
    read: list[object] = [wanted.text for wanted in (*key.labels, key.number) if wanted]
    read += [*map(fit.edges_of, key.labels), encoder.other_column()]
    if encoder.supervised:
        return read, encoder.kind, output.identity[2:], plan.spec.target, encoder.options().get("q")
    others = ("name", "order", "top", "categories")  # whose effects the names and the codes show
    options = {name: value for name, value in encoder.options().items() if name not in others}
    return read, encoder.kind, output.identity[2:], options, key.labels if encoder.stateless else ()


def _codes(fit: Learned, output: Output) -> dict[Level, float]:
    """The number from which each category's code is made."""
    assert isinstance(output.encoder, Positional)
    for part in parts(output.formula):
        if isinstance(part, ListedCode):
            return dict(part.codes)
    table = fit.tables[fit.plan.features[output.feature].mapping]
    levels = table.levels(position(output.encoder.order).name)
    return {level: place for place, level in enumerate(levels)}


def _is_redefined(old: Learned, before: Output, new: Learned, after: Output) -> bool:
    if _definition(old, before) != _definition(new, after):
        return True
    if not isinstance(after.encoder, Positional):
        return False
    then, now = _codes(old, before), _codes(new, after)
    moved = any(now.get(level, code) != code for level, code in then.items())
    taken = {code for level, code in now.items() if level not in then} & set(then.values())
    return moved or bool(taken) or not after.encoder.stable(len(then), len(now))


def difference(old: Learned, new: Learned) -> Difference:
    specs = [fit.plan.spec.plain() for fit in (old, new)]
    a, b = ({f"features.{k}": v for k, v in spec.pop("features").items()} | spec for spec in specs)
    options = [name for name in a | b if a.get(name) != b.get(name)]
    features = []
    for name, feature in new.plan.features.items():
        if (earlier := old.plan.features.get(name)) is None:
            continue
        if old.modes.get(earlier.mapping) != new.modes.get(feature.mapping):
            options.append(f"the mode of {name}")
        if earlier.values and feature.values:
            shared = [value for value in feature.values if value in earlier.values]
            found = _compare(name, old.tables[earlier.mapping], new.tables[feature.mapping], shared)
            if found.added or found.removed or found.changed:
                features.append(found)
    then, now = ({output.name: output for output in fit.plan.outputs} for fit in (old, new))
    common = [name for name in now if name in then]
    before, after = old.named_target_rates, new.named_target_rates
    return Difference(
        options,
        added_columns=[name for name in now if name not in then],
        removed_columns=[name for name in then if name not in now],
        features=features,
        redefined_columns=[n for n in common if _is_redefined(old, then[n], new, now[n])],
        priors={
            f"Prior of {title}": (before[title], rate)
            for title, rate in after.items()
            if not _same(before.get(title, rate), rate)
        },
    )
