"""What an encoder is: options, the values that it learns, and the columns that it makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol, TypeAlias

from pydantic import BeforeValidator

from sqlcat.encoders.formula import Setting, Value
from sqlcat.errors import SpecError, SqlcatError, quoted
from sqlcat.limits import OUTPUT_COLUMNS
from sqlcat.model import Model, Name, as_label, as_list
from sqlcat.sql.trees import Node, ValueType

Labels: TypeAlias = tuple[str | int | None, ...]


def as_listed(value: Any) -> tuple[Any, ...]:
    """Read a list of labels, in which a cross's label is itself a list."""
    if not isinstance(value, list | tuple) or not value:
        raise SpecError(f"should be a list of labels, not {quoted(value)}.")
    listed = tuple(
        tuple(map(as_label, item)) if isinstance(item, list | tuple) else as_label(item)
        for item in value
    )
    seen = set()
    for item in listed:
        spelled = tuple(None if part is None else str(part) for part in as_list(item))
        if spelled in seen:
            raise SpecError(f"{quoted(item)} is listed twice.")
        seen.add(spelled)
    return listed


Listed = Annotated[tuple[Any, ...], BeforeValidator(as_listed)]


def check_width(columns: int) -> None:
    if columns > OUTPUT_COLUMNS:
        raise SqlcatError(
            f"it would make {columns:,} columns, and the limit is {OUTPUT_COLUMNS:,}. "
            "Keep the frequent labels with `top`, or use `target`, `count` or `binary`."
        )


class Category(NamedTuple):
    kind: Literal["label", "null", "rare", "unseen"]
    labels: Labels

    @classmethod
    def of(cls, listed: Any) -> "Category":
        labels = tuple(as_list(listed))
        return cls("null" if labels == (None,) else "label", labels)


@dataclass(frozen=True)
class Output:
    """A generated column. Its name is the encoder's stem, then `suffix` or the `category`."""

    expression: Node
    type: ValueType
    suffix: str | int | None = None
    category: Category | None = None
    nullable: bool = False


@dataclass(frozen=True)
class Companion:
    """A second feature that an encoder draws on: a parent column, or the items of a list."""

    encoder: "Encoder"
    reads: str | None = None
    split: str | None = None


class Row(Protocol):
    """One row being encoded, as one feature sees it. Every method gives SQL or learned labels."""

    @property
    def setting(self) -> Setting: ...

    def value(self, value: Value) -> Node:
        """The row's value in the mapping."""

    def categories(self, position: Value, top: int | None = None) -> list[Category]:
        """The learned categories by position, or the first few of them."""

    def size(self) -> int:
        """The number of learned categories."""

    def has(self, category: Category) -> Node:
        """Whether the row is in the category."""

    def choose(self, codes: Sequence[tuple[Category, float]], default: float | None) -> Node:
        """The number that is listed for the row's label."""

    def text(self) -> Node:
        """The row's label as text."""

    def number(self) -> Node:
        """The row's number, for a numeric feature."""

    def own_weight(self) -> Node | None:
        """What the row itself added to its counts, or None if nothing."""

    def pooled(self) -> bool:
        """Whether the feature asks for a rare category."""

    def companion(self, encoder: "Encoder") -> "Row":
        """The same row, as the encoder's companion feature sees it."""


class Encoder(Model):
    kind: ClassVar[str]
    supervised: ClassVar[bool] = False
    numeric: ClassVar[bool] = False  # reads a number, not a label
    stateless: ClassVar[bool] = False  # needs no mapping of its feature
    named_by_label: ClassVar[bool] = False
    target_range: ClassVar[Literal["any", "unit", "number"]] = "any"
    needs_folds: ClassVar[bool] = False  # compares categories, so cannot follow each row's own past

    name: Name | None = None

    @property
    def id(self) -> str:
        """The name of this encoder's value in the mapping."""
        return f"{self.kind}_{self.name}" if self.name else self.kind

    def values(self, setting: Setting, pooled: bool) -> list[Value]:
        """The columns that this encoder adds to its feature's mapping."""
        return []

    def outputs(self, row: Row) -> list[Output]:
        """The generated columns."""
        raise NotImplementedError

    def listed(self) -> list[Category] | None:
        """The encoder's own vocabulary, when the spec lists one."""
        return None

    def needs_labels(self) -> bool:
        """Whether the training labels decide which columns there are."""
        return False

    def uses_own_row(self) -> bool:
        """Whether a training row takes its own part out of what it looks up."""
        return False

    def stable(self, before: int, after: int) -> bool:
        """Whether its columns keep their meaning when the categories grow in number."""
        return True

    def companion(self) -> Companion | None:
        return None

    def plain(self) -> Any:
        options = super().plain()
        return {self.kind: options} if options else self.kind
