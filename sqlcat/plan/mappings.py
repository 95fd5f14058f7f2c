"""What is learned: for each category of some labels, values as formulas over its sums."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from sqlcat.encoders.base import Split
from sqlcat.encoders.formula import (
    ROWS,
    ByValue,
    Leaf,
    Order,
    Position,
    RowSum,
    Term,
    Value,
    parts,
)
from sqlcat.encoders.positions import position
from sqlcat.plan.inputs import Input, LabelInput
from sqlcat.plan.names import label_columns


@dataclass(frozen=True)
class Pooling:
    """Which categories stay apart. The others pool into the rare one."""

    top: int | None = None
    min_count: int | None = None
    min_share: float | None = None
    of_words: bool = False  # the others are left out, and a share is of the category NULL

    def __bool__(self) -> bool:
        return bool(self.top or self.min_count or self.min_share)


@dataclass(frozen=True)
class MappingKey:
    """What puts a row in a category. With no labels, all rows are one. Formulas call `number` x."""

    labels: tuple[LabelInput, ...] = ()
    number: Input | None = None
    missing: Literal["category", "skip", "mode"] = "category"
    split: Split | None = None
    pooling: Pooling = Pooling()

    @property
    def of_words(self) -> bool:
        return self.split is not None and self.split.into == "words"


@dataclass(frozen=True)
class MappingPlan:
    """A key and its values. With no values there is nothing to learn, as for `hash`."""

    name: str
    key: MappingKey
    values: tuple[Value, ...]
    stem: str = field(default="", compare=False)  # the start of its names in SQL
    role: str = field(default="", compare=False)  # who asks, for messages
    past_values: tuple[Value, ...] = ()  # that exist only as of a time, and are in no table

    @property
    def width(self) -> int:
        """How many labels make one category."""
        return len(self.key.labels)

    @property
    def label_columns(self) -> list[str]:
        return label_columns(self.width)

    def value(self, name: str) -> Value:
        return next(value for value in (*self.values, *self.past_values) if value.name == name)

    @property
    def held_out(self) -> list[Value]:
        """The values that a training row gets from other rows than all."""
        return [value for value in self.values if value.held_out]

    @cached_property
    def leaves(self) -> list[Term | Leaf]:
        return list(dict.fromkeys(part for value in self.values for part in parts(value.formula)))

    @property
    def sums(self) -> list[RowSum]:
        """What the formulas and the pooling need to have added up for each category."""
        sums = [leaf for leaf in self.leaves if isinstance(leaf, RowSum)]
        sums += [statistic.n for statistic in self.quantiles]
        if self.key.pooling or Position("frequency") in self.leaves or not sums:
            sums.insert(0, ROWS)
        return list(dict.fromkeys(sums))

    @property
    def quantiles(self) -> list[ByValue]:
        """Those and the other statistics that take sums by value, in the column `y`."""
        return [leaf for leaf in self.leaves if isinstance(leaf, ByValue)]

    def modes(self) -> list["MappingPlan"]:
        """For `missing: mode`, a mapping of each column in which the mode has position 0."""
        return [
            MappingPlan(
                f"{self.name}/mode {part}",
                MappingKey((label,), missing="skip"),
                (position("frequency"),),
                f"{label.stem}_mode",
                self.role,
            )
            for part, label in enumerate(self.key.labels)
            if self.key.missing == "mode"
        ]


def orders(values: tuple[Value, ...]) -> list[Order]:
    """The orders on which codes and flags rest, and which a refresh must keep."""
    leaves = (part for value in values if value.learns == "labels" for part in parts(value.formula))
    return list(dict.fromkeys(leaf.order for leaf in leaves if isinstance(leaf, Position)))
