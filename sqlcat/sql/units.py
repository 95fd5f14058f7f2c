"""The things that get a mapping: a spec's features, and the companions of their encoders."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from sqlcat.encoders.base import Encoder
from sqlcat.encoders.formula import Order, Position, Setting, Value, parts
from sqlcat.encoders.positions import position
from sqlcat.errors import quoted
from sqlcat.spec.expressions import columns_of
from sqlcat.spec.options import Feature, Options
from sqlcat.sql.names import stems


@dataclass(frozen=True, eq=False)
class Unit:
    name: str
    stem: str  # the start of its names in SQL
    owner: str  # the spec's feature
    feature: Feature
    columns: tuple[str, ...]  # empty when the feature has `sql`
    companions: dict[str, "Unit"]  # by encoder id
    split: str | None = None

    @property
    def role(self) -> str:
        return f"feature {quoted(self.owner)}"

    @property
    def width(self) -> int:
        """How many labels make one category."""
        return 0 if self.feature.numeric else len(self.columns) or 1

    @property
    def label_columns(self) -> list[str]:
        return label_columns(self.width)

    @property
    def has_mapping(self) -> bool:
        return not all(encoder.stateless for encoder in self.feature.encode)

    @cached_property
    def family(self) -> list["Unit"]:
        return [
            self,
            *(unit for companion in self.companions.values() for unit in companion.family),
        ]

    def reads(self, dialect: str) -> list[str]:
        return columns_of(self.feature.sql, dialect) if self.feature.sql else list(self.columns)

    def values(self, setting: Setting, encoders: list[Encoder] | None = None) -> list[Value]:
        """What the encoders look up; by default, all that a fit keeps."""
        chosen = self.feature.encode if encoders is None else encoders
        values = [v for encoder in chosen for v in encoder.values(setting, self.feature.pooled)]
        if encoders is None:
            values = [setting.count, *values, *map(position, orders(values))]
        return list({value.name: value for value in values}.values())


def label_columns(width: int) -> list[str]:
    return ["label"] if width == 1 else [f"label_{index + 1}" for index in range(width)]


def family(units: Mapping[str, Unit]) -> list[Unit]:
    """The units, each followed by its companions."""
    return [member for unit in units.values() for member in unit.family]


def orders(values: list[Value]) -> list[Order]:
    """The orders on which codes and flags rest, and which a refresh must keep."""
    leaves = (part for value in values if value.learns == "labels" for part in parts(value.formula))
    return list(dict.fromkeys(leaf.order for leaf in leaves if isinstance(leaf, Position)))


def units_of(options: Options) -> dict[str, Unit]:
    """The unit of each feature, by the feature's name."""

    def build(
        name: str, stem: str, owner: str, feature: Feature, column: str, split: str | None = None
    ) -> Unit:
        companions = {}
        for encoder in feature.encode:
            if (companion := encoder.companion()) is None:
                continue
            base = options.features.get(companion.reads) if companion.reads else feature
            if base is None or base.numeric:
                base = Feature(encode=companion.encoder)
            changes: dict[str, object] = {"encode": (companion.encoder,), "unseen": "neutral"}
            if companion.split:
                changes |= {"top": None, "min_count": None, "min_share": None}
            path = f"{name}/{encoder.id}"
            while path in options.features:
                path += "/"
            companions[encoder.id] = build(
                path,
                f"{stem}_{'items' if companion.split else 'parent'}",
                owner,
                base.model_copy(update=changes),
                companion.reads or column,
                companion.split,
            )
        columns = () if feature.sql else feature.from_ or (column,)
        return Unit(name, stem, owner, feature, columns, companions, split)

    names = stems(options.features)
    return {
        name: build(name, names[name], name, feature, name)
        for name, feature in options.features.items()
    }
