"""What a profile holds: plain data, which the text, JSON and HTML views only render."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from sqlcat.analysis.report import SourceSize
from sqlcat.plan import ColumnType

TargetKind: TypeAlias = Literal["binary", "numeric", "multiclass"]
Kind: TypeAlias = Literal[
    "binary", "nominal", "integer_category", "identifier", "constant", "numeric", "time", "other"
]

RARE_SHARE = 0.01


@dataclass(frozen=True)
class Spread:
    """The target among some rows."""

    rows: int  # those that have a target
    means: tuple[float, ...]  # one, or each class's share
    std: float | None  # None for a multiclass target
    quantiles: tuple[float, ...] = ()  # 5, 25, 50, 75 and 95%, for a numeric target

    @property
    def mean(self) -> float:
        return self.means[0]


@dataclass(frozen=True)
class LabelCount:
    label: str | int | None
    count: int
    against: int | None = None  # its rows in the other table
    target: Spread | None = None


@dataclass(frozen=True)
class Bin:
    """Numbers from `low` up to `high`. Both are None for the NULLs."""

    low: float | None
    high: float | None
    count: int
    against: int | None = None
    target: Spread | None = None


@dataclass(frozen=True)
class Numbers:
    """Of a column's finite values."""

    low: float
    high: float
    mean: float
    std: float
    whole: bool


@dataclass(frozen=True)
class Overlap:
    """How a column's labels meet those of the other table. NULL counts as a label."""

    only_here: int
    only_there: int
    unseen_rows: int  # rows of the other table whose label is only there
    unseen_share: float
    only_here_examples: tuple[str | int | None, ...]
    only_there_examples: tuple[str | int | None, ...]


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    type: ColumnType
    kind: Kind
    cardinality: int | None  # NULL counts as a label; None for lists and structs
    nulls: int
    null_share: float
    unique: bool  # no NULL and no value twice, so it can be a key
    top: tuple[LabelCount, ...] = ()  # most frequent first
    singleton_share: float | None = None  # of rows, whose label is in no other row
    rare_share: float | None = None  # of rows, whose label is in under RARE_SHARE of the rows
    near_duplicates: tuple[tuple[str, ...], ...] = ()  # differ only in case or outer spaces
    near_duplicate_labels: int = 0
    numbers: Numbers | None = None
    infinite: int = 0  # rows whose number is infinite, or too large to square
    bins: tuple[Bin, ...] = ()
    strength: float | None = None  # the share of the target's variance explained out-of-fold
    correlation: float | None = None  # with the target
    leaks: bool = False
    period: bool = False  # its labels will not recur: it is a year, or marks a stretch of `time`
    against_null_share: float | None = None  # None if there is no other table, or it lacks this
    overlap: Overlap | None = None

    @property
    def categorical(self) -> bool:
        return self.kind in ("binary", "nominal", "integer_category")


@dataclass(frozen=True)
class TargetProfile:
    column: str
    kind: TargetKind
    positive: str | int | None
    classes: tuple[str | int, ...]
    spread: Spread


@dataclass(frozen=True)
class Redundancy:
    """`first` all but fixes `second`; with `mutual`, each fixes the other."""

    first: str
    second: str
    measure: Literal["determination", "correlation"]
    value: float
    mutual: bool


@dataclass(frozen=True)
class Correlations:
    columns: tuple[str, ...] = ()
    matrix: tuple[tuple[float | None, ...], ...] = ()


@dataclass(frozen=True, repr=False)
class TableSummary:
    source: SourceSize
    columns: tuple[ColumnProfile, ...]  # all but the target
    target: TargetProfile | None = None
    against: SourceSize | None = None
    redundant: tuple[Redundancy, ...] = ()
    correlations: Correlations = Correlations()
    sampled_rows: int | None = None  # about how many rows gave the pairs and quantiles, if not all
    unpaired: tuple[str, ...] = ()  # columns left out of the pairs, in a very wide table
    time: str | None = None  # the column that was given as the time

    @property
    def time_like(self) -> list[str]:
        """The columns that might be given as `time`, if none was."""
        dated = [column.name for column in self.columns if column.kind == "time" or column.period]
        return [] if self.time else dated

    @property
    def rows(self) -> int:
        return self.source.rows
