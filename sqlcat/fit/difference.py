"""What changes from one fit to another."""

import math
from dataclasses import dataclass
from typing import Any

from sqlcat.encoders.row import Level
from sqlcat.errors import listing, quoted
from sqlcat.plan import Learned, MappingTable

_SHOWN = 3


@dataclass(frozen=True)
class Change:
    category: Level
    before: Any
    after: Any

    @property
    def size(self) -> float:
        numbers = all(isinstance(value, int | float) for value in (self.before, self.after))
        return abs(self.after - self.before) if numbers else math.inf


@dataclass(frozen=True)
class FeatureDifference:
    feature: str
    added: list[Level]
    removed: list[Level]
    changed: dict[str, list[Change]]  # by value, the largest change first


@dataclass(frozen=True)
class Difference:
    """False when the fits encode alike."""

    options: list[str]  # the parts of the spec that differ
    added_columns: list[str]
    removed_columns: list[str]
    features: list[FeatureDifference]

    def __bool__(self) -> bool:
        return any((self.options, self.added_columns, self.removed_columns, self.features))

    def __str__(self) -> str:
        lists = {
            "Spec changed": self.options,
            "Columns added": self.added_columns,
            "Columns removed": self.removed_columns,
        }
        lines = [f"{title}: {listing(names)}" for title, names in lists.items() if names]
        for feature in self.features:
            lines.append(f"Feature {quoted(feature.feature)}")
            for title, categories in (("added", feature.added), ("removed", feature.removed)):
                if categories:
                    more = ", ..." * (len(categories) > 8)
                    names = ", ".join(map(_name, categories[:8]))
                    lines.append(f"  {len(categories):,} {title}: {names}{more}")
            for value, changes in feature.changed.items():
                lines.append(f"  {quoted(value)[1:-1]} changed in {len(changes):,}:")
                lines += [
                    f"    {_name(c.category)} {_number(c.before)} -> {_number(c.after)}"
                    for c in changes[:_SHOWN]
                ]
        return "\n".join(lines) or "No difference."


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
            Change(category, before[category][value], row[value])
            for category, row in after.items()
            if category in before and not _same(before[category][value], row[value])
        ]
        if changes:
            changed[value] = sorted(changes, key=lambda change: -change.size)
    added, removed = [c for c in after if c not in before], [c for c in before if c not in after]
    return FeatureDifference(name, added, removed, changed)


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
    names = [dict.fromkeys(output.name for output in fit.plan.outputs) for fit in (old, new)]
    added = [name for name in names[1] if name not in names[0]]
    return Difference(options, added, [name for name in names[0] if name not in names[1]], features)
