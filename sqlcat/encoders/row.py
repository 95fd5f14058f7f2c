"""What the formula of a column can ask about the row that is being encoded."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from sqlcat.encoders.formula import Formula, Leaf, Term
from sqlcat.model import as_list

Labels: TypeAlias = tuple[str | int | float | None, ...]


class Level(NamedTuple):
    """One category of a feature: a label for each of its columns, or a special kind."""

    kind: Literal["label", "null", "rare", "unseen"]
    labels: Labels

    @classmethod
    def of(cls, listed: Any) -> "Level":
        labels = tuple(as_list(listed))
        return cls("null" if labels == (None,) else "label", labels)


@dataclass(frozen=True)
class OfMapping(Leaf):
    """Something about the row, as one mapping of the plan sees it."""

    mapping: str


@dataclass(frozen=True)
class Lookup(OfMapping):
    """The row's value in a mapping."""

    value: str


@dataclass(frozen=True)
class Flag(OfMapping):
    """1 if the row is in this category, else 0."""

    level: Level


@dataclass(frozen=True)
class ListedCode(OfMapping):
    """The number that the spec lists for the row's label."""

    codes: tuple[tuple[Level, float], ...]
    default: float | None


@dataclass(frozen=True)
class Among(OfMapping):
    """Whether the row is in one of these categories. Never NULL."""

    levels: tuple[Level, ...]


@dataclass(frozen=True)
class Known(OfMapping):
    """Whether the mapping has the row's labels, or `or_rare` a rare category. Never NULL."""

    or_rare: bool = False


@dataclass(frozen=True)
class LabelPart(OfMapping):
    """The row's cleaned label in one column of a mapping's key."""

    part: int


@dataclass(frozen=True)
class LabelText(OfMapping):
    """The row's labels as one text, before pooling. NULL if its one label is."""


@dataclass(frozen=True)
class Item(OfMapping):
    """One of the parts into which the row's label is split."""


@dataclass(frozen=True)
class OverItems(OfMapping):
    """The mean, min or max of a formula over the label's parts, where it is not NULL.

    Its `Item` and its lookups are each in a `step`.
    """

    summary: str
    of: Term

    @property
    def operands(self) -> tuple[tuple[str, Formula], ...]:
        return (("of", self.of),)


@dataclass(frozen=True)
class Number(OfMapping):
    """The row's number, for a numeric feature or an aggregate."""


@dataclass(frozen=True)
class OwnWeight(Leaf):
    """What the row itself added to the counts."""
