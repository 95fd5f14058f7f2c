"""Encoders that give a 0/1 column for each label."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from sqlcat.encoders.base import (
    Column,
    Companion,
    Context,
    Delimiter,
    Encoder,
    Listed,
    Split,
    check_width,
)
from sqlcat.encoders.formula import Value, flag, inline
from sqlcat.encoders.positions import position
from sqlcat.encoders.row import Flag, Level
from sqlcat.errors import SpecError
from sqlcat.model import Count, one_of

Drop = Annotated[
    Literal["first", "if_binary", "most_frequent"],
    BeforeValidator(lambda word: one_of(word, "first", "if_binary", "most_frequent")),
]


class Flags(Encoder):
    named_by_label = True

    top: Count | None = None
    categories: Listed | None = None

    @model_validator(mode="after")
    def _one_vocabulary(self) -> Self:
        if self.top and self.categories:
            raise SpecError("give `top` or `categories`, not both.")
        return self

    def listed(self) -> list[Level] | None:
        return [Level.of(label) for label in self.categories] if self.categories else None

    def ranking(self) -> Value:
        return position("frequency" if self.top else "sorted")

    def flagged(self, feature: Context) -> list[Level]:
        check_width(min(feature.size, self.top or feature.size))
        learned = feature.levels(self.ranking(), self.top)
        return [c for c in learned if c.kind != "rare"] if self.top else learned


class OneHot(Flags):
    """A 0/1 column for each category.

    Parameters
    ----------
    top : how many of the most frequent get a flag.
    categories : the labels to flag, in the place of learned ones.
    drop : the flag to leave out: "first", "if_binary" or "most_frequent".
    name : the start of its columns' names.

    Examples
    --------
    >>> OneHot(drop="first").plain()
    {'one_hot': {'drop': 'first'}}
    """

    kind = "one_hot"

    drop: Drop | None = None

    def needs_labels(self) -> bool:
        return not self.categories or self.drop == "most_frequent"

    def values(self, feature: Context) -> list[Value]:
        values = [] if self.categories else [self.ranking()]
        return [*values, position("frequency")] if self.drop == "most_frequent" else values

    def columns(self, feature: Context) -> list[Column]:
        categories = self.listed() or self.flagged(feature)
        if self.drop == "most_frequent":
            spelled = {_spelling(category): category for category in categories}
            ranked = map(_spelling, feature.levels(position("frequency")))
            dropped = next((spelled[c] for c in ranked if c in spelled), None)
            categories = [category for category in categories if category != dropped]
        elif self.drop == "first" or (self.drop == "if_binary" and len(categories) == 2):
            categories = categories[1:]
        return [Column(Flag(feature.mapping, c), "flag", level=c) for c in categories]


def _spelling(category: Level) -> tuple[str | None, ...]:
    return (category.kind, *(None if label is None else str(label) for label in category.labels))


class MultiHot(Flags):
    """A 0/1 column for each item of a delimited list.

    Parameters
    ----------
    top : how many of the most frequent get a flag.
    categories : the labels to flag, in the place of learned ones.
    delimiter : the character between the items.
    name : the start of its columns' names.

    Examples
    --------
    >>> MultiHot(delimiter="|").plain()
    {'multi_hot': {'delimiter': '|'}}
    """

    kind = "multi_hot"
    stateless = True

    delimiter: Delimiter = ","

    def needs_labels(self) -> bool:
        return not self.categories

    def companion(self) -> Companion | None:
        items = Split("items", self.delimiter)
        return None if self.categories else Companion(OneHot(top=self.top), split=items)

    def columns(self, feature: Context) -> list[Column]:
        items = inline(
            "_replace_pattern(:mark || :text || :mark, :padded, :mark)",
            text=feature.text,
            mark=self.delimiter,
            padded=f" *[{self.delimiter}] *",
        )
        columns = []
        for category in self.listed() or self.flagged(feature.of_companion):
            item = f"{self.delimiter}{category.labels[0]}{self.delimiter}"
            holds = inline("_contains(:items, :item)", items=items, item=item)
            columns.append(Column(flag(holds), "flag", level=category))
        return columns
