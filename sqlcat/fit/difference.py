"""What changes from one fit to another."""

import math
from dataclasses import dataclass
from typing import Any

from sqlcat.encoders.base import Category
from sqlcat.errors import listing, quoted
from sqlcat.sql.encoding import Encoding
from sqlcat.sql.learned import Mapping
from sqlcat.sql.units import family

_SHOWN = 3


@dataclass(frozen=True)
class Change:
    category: Category
    before: Any
    after: Any

    @property
    def size(self) -> float:
        numbers = all(isinstance(value, int | float) for value in (self.before, self.after))
        return abs(self.after - self.before) if numbers else math.inf


@dataclass(frozen=True)
class FeatureDifference:
    feature: str
    added: list[Category]
    removed: list[Category]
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


def _name(category: Category) -> str:
    if category.kind != "label":
        return f"({category.kind})"
    return " x ".join("(null)" if label is None else quoted(label) for label in category.labels)


def _number(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else quoted(value)[1:-1]


def _same(a: Any, b: Any) -> bool:
    return math.isclose(a, b, rel_tol=1e-9) if type(a) is type(b) is float else bool(a == b)


def _compare(name: str, old: Mapping, new: Mapping, values: list[str]) -> FeatureDifference:
    before, after = ({m.category(row): row for row in m.sorted.to_pylist()} for m in (old, new))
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


def difference(old: Encoding, new: Encoding) -> Difference:
    specs = [encoding.options.plain() for encoding in (old, new)]
    a, b = ({f"features.{k}": v for k, v in spec.pop("features").items()} | spec for spec in specs)
    options = [name for name in a | b if a.get(name) != b.get(name)]
    modes = old.learned.modes, new.learned.modes
    options += [f"the mode of {name}" for name in modes[0] if modes[0][name] != modes[1].get(name)]
    features = []
    for unit in family(new.units):
        before, after = (encoding.learned.mappings.get(unit.name) for encoding in (old, new))
        if before and after:
            values = [v.name for v in unit.values(new.learned.setting)]
            shared = [name for name in values if name in before.table.column_names]
            found = _compare(unit.name, before, after, shared)
            features += [found] * any((found.added, found.removed, found.changed))
    names = [dict.fromkeys(column.name for column in encoding.columns) for encoding in (old, new)]
    added = [name for name in names[1] if name not in names[0]]
    return Difference(options, added, [name for name in names[0] if name not in names[1]], features)
