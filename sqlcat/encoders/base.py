"""What an encoder is: options, the values that it learns, and the columns that it makes of them."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Protocol, Self

from pydantic import BeforeValidator, Field

from sqlcat.encoders.formula import Formula, TargetInfo, Value, ValueType
from sqlcat.encoders.row import LabelText, Level, Lookup, Number
from sqlcat.errors import SpecError, SqlcatError, quoted
from sqlcat.limits import OUTPUT_COLUMNS
from sqlcat.model import Model, Name, as_label, as_list

# Every encoder by its `kind`. Defining one adds it.
ENCODERS: dict[str, type["Encoder"]] = {}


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
# These characters are special in a regular expression's brackets or replacement.
Delimiter = Annotated[str, Field(pattern=r"^[^\[\]\\^$]$")]


def check_width(columns: int) -> None:
    if columns > OUTPUT_COLUMNS:
        raise SqlcatError(
            f"it would make {columns:,} columns, and the limit is {OUTPUT_COLUMNS:,}. "
            "Keep the frequent labels with `top`, or use `target`, `count` or `binary`."
        )


@dataclass(frozen=True)
class Column:
    """A column that an encoder makes. Its name ends with the `suffix` or the `level`.

    `in_training` is its formula for a training row, where that is another one.
    """

    formula: Formula
    type: ValueType
    suffix: str | int | None = None
    level: Level | None = None
    nullable: bool = False
    in_training: Formula = None


@dataclass(frozen=True)
class Split:
    """How a label is cut into parts, each of which is a category. A row counts once in each.

    Among `words`, the category NULL has every row, and `overall` sums are its sums.
    """

    into: Literal["items", "words", "trigrams"]
    delimiter: str | None = None


@dataclass(frozen=True)
class OtherColumn:
    """A column that formulas read as `x`: a number, a value of any type, or a second target."""

    name: str
    read_as: Literal["number", "value", "target"]
    positive: str | int | None = None


@dataclass(frozen=True)
class Companion:
    """A second feature that an encoder draws on: a parent column, or the parts of a label."""

    encoder: "Encoder"
    reads: str | None = None
    split: Split | None = None


class Vocabulary(Protocol):
    """The categories that a mapping has learned."""

    @property
    def size(self) -> int: ...

    def levels(self, position: str, top: int | None = None) -> list[Level]: ...


@dataclass(frozen=True)
class Context:
    """What an encoder is told of its feature. Only `columns` is told the last three."""

    target: TargetInfo
    pooled: bool = False  # the feature asks for a rare category
    past_only: bool = False  # the spec has `time`
    mapping: str = ""
    vocabulary: Vocabulary | None = None
    companion: "Context | None" = None

    def lookup(self, value: Value) -> Lookup:
        return Lookup(self.mapping, value.name)

    @property
    def text(self) -> LabelText:
        return LabelText(self.mapping)

    @property
    def number(self) -> Number:
        return Number(self.mapping)

    @property
    def size(self) -> int:
        """The number of learned categories, for an encoder that `needs_labels`."""
        assert self.vocabulary is not None
        return self.vocabulary.size

    def levels(self, position: Value, top: int | None = None) -> list[Level]:
        """The learned categories by position, or the first few of them."""
        assert self.vocabulary is not None
        return self.vocabulary.levels(position.name, top)

    @property
    def of_companion(self) -> "Context":
        assert self.companion is not None
        return self.companion


class Encoder(Model):
    """The base of every encoder. Its fields are its options.

    Parameters
    ----------
    name : str, optional
        The start of its columns' names, in place of `<feature>_<kind>`.
    """

    kind: ClassVar[str]
    supervised: ClassVar[bool] = False
    numeric: ClassVar[bool] = False  # reads a number, not a label
    stateless: ClassVar[bool] = False  # needs no mapping of its feature
    named_by_label: ClassVar[bool] = False
    target_range: ClassVar[Literal["any", "unit", "number"]] = "any"
    needs_folds: ClassVar[bool] = False  # compares categories, so cannot follow each row's own past

    name: Name | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls):
            ENCODERS[cls.kind] = cls

    @property
    def id(self) -> str:
        """The name of this encoder's value in the mapping."""
        return (f"{self.title}_{self.name}" if self.name else self.title) + self.ending

    @property
    def title(self) -> str:
        """What follows the feature's name in those of its columns."""
        return self.kind

    @property
    def ending(self) -> str:
        """What some options add to the names of its value and its columns."""
        return ""

    def variants(self) -> list[Self]:
        """One encoder for each item, where an option lists several."""
        return [self]

    def needs_history(self) -> bool:
        """Whether its values exist only as of a time, so that no fit can hold them."""
        return False

    def values(self, feature: Context) -> list[Value]:
        """What the encoder learns for each category."""
        return []

    def columns(self, feature: Context) -> list[Column]:
        """The columns that the encoder makes, as formulas over one row."""
        raise NotImplementedError

    def listed(self) -> list[Level] | None:
        """The encoder's own vocabulary, when the spec lists one."""
        return None

    def needs_labels(self) -> bool:
        """Whether the training labels decide which columns there are."""
        return False

    def stable(self, before: int, after: int) -> bool:
        """Whether its columns keep their meaning when the categories grow in number."""
        return True

    def problem_under_time(self) -> str | None:
        return None

    def other_column(self) -> OtherColumn | None:
        """The column that it learns from, if not the target. That takes a mapping of its own."""
        return None

    def companion(self) -> Companion | None:
        return None

    def plain(self) -> Any:
        options = super().plain()
        return {self.kind: options} if options else self.kind
