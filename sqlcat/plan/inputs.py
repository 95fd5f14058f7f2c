"""The typed things that a plan reads from one row."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from sqlcat.spec.expressions import columns_of

ColumnType: TypeAlias = Literal[
    "text", "integer", "float", "boolean", "date", "timestamp", "nested", "other", "unknown"
]
ListedLabel: TypeAlias = str | int | None


@dataclass(frozen=True)
class Input:
    """A column, or the user's SQL over one row. Inputs that read the same thing are equal."""

    column: str | None = None
    sql: str | None = None
    role: str = field(default="", compare=False, repr=False)  # who asks, for messages
    stem: str = field(default="", compare=False, repr=False)  # its name in SQL

    @property
    def text(self) -> str:
        return self.sql or self.column or ""

    def reads(self, dialect: str) -> list[str]:
        if self.sql:
            return columns_of(self.sql, dialect)
        return [self.column] if self.column else []


@dataclass(frozen=True)
class LabelInput(Input):
    """A label, cleaned by these options in this order."""

    trim: bool = False
    lower: bool = False
    missing_values: tuple[ListedLabel, ...] = ()
    prefix: int | None = None
    groups: tuple[tuple[ListedLabel, ListedLabel], ...] = ()
    fill: ListedLabel = None
    required: bool = False  # NULL is an error
    truth_words: tuple[str, ...] = ()  # how the spec spells true and false
    bins: int | tuple[float, ...] | None = None  # how many to learn, or their edges

    @property
    def edges_name(self) -> str:
        """What a fit calls the edges that it learns."""
        gaps = f" without {list(self.missing_values)}" if self.missing_values else ""
        return f"{self.bins} bins of {self.text}{gaps}"

    @property
    def renames(self) -> bool:
        """Whether a label may differ from the cell's own value."""
        return bool(self.trim or self.lower or self.prefix or self.groups)


@dataclass(frozen=True)
class NumberInput(Input):
    """A number: a numeric feature, a column that is aggregated, or the weight."""


@dataclass(frozen=True)
class ValueInput(Input):
    """A value of any type, of which only equality counts."""


@dataclass(frozen=True)
class TargetInput(Input):
    """The target as a number, which is 1 for the label `positive` if there is one."""

    positive: ListedLabel = None


@dataclass(frozen=True)
class FoldInput(Input):
    """The user's own column of folds, or else one of `count` folds by key or by position."""

    count: int | None = None


@dataclass(frozen=True)
class TimeInput(Input):
    """The row's time, or when its target was known. Spans in the spec say what `kind` it is."""

    kind: Literal["date", "number"] | None = None


@dataclass(frozen=True)
class ConditionInput(Input):
    """Whether the row is one to learn from."""
