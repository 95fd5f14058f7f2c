"""The language of formulas: SQL over a category's sums and totals across categories.

A formula does not know which rows its statistics cover, so the same one serves the full mapping,
folds, leave-one-out, the past, window SQL and the dbt macros.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

Constant: TypeAlias = str | int | float | None
ValueType: TypeAlias = Literal["flag", "integer", "double", "text"]
Order: TypeAlias = Literal["sorted", "frequency", "appearance"]


class Leaf:
    """A part of a formula that a back end supplies."""

    @property
    def operands(self) -> tuple[tuple[str, "Formula"], ...]:
        return ()


@dataclass(frozen=True)
class RowSum(Leaf):
    """A category's sum of the product of `factors`, over the rows where `present` is not NULL."""

    name: str
    factors: tuple[str, ...] = ()
    present: str | None = None

    @property
    def inputs(self) -> list[str]:
        return [*self.factors, self.present] if self.present else list(self.factors)


@dataclass(frozen=True)
class ByValue(Leaf):
    """A statistic of the category, or `overall`, that takes the weight `n` of each value."""

    n: RowSum
    overall: bool


@dataclass(frozen=True)
class TargetQuantile(ByValue):
    """A quantile of the target, or of the mapping's own number."""

    q: float


@dataclass(frozen=True)
class Extreme(ByValue):
    """The least value, or the greatest."""

    greatest: bool


@dataclass(frozen=True)
class Distinct(ByValue):
    """The number of the category's values."""


@dataclass(frozen=True)
class Position(Leaf):
    """A category's position from 0 in an order; NULL for the unseen row."""

    order: Order


@dataclass(frozen=True)
class SinceLatest(Leaf):
    """The time since the category's latest row, in days for a date. NULL if it has none."""


@dataclass(frozen=True)
class Own(Leaf):
    """A column of the category's own row: its kind, or its label as text."""

    name: Literal["kind", "text"]


@dataclass(frozen=True)
class Term:
    """A named piece of SQL whose `:placeholders` are its operands.

    A `step` becomes a column, a `total` sums its SQL over all categories, and an `inline` term is
    written where it is used. A total is `linear` when it sums a bare statistic. Its `degree` is
    the power of a factor that it gains when every row's weight is multiplied by that factor.
    """

    name: str
    template: str
    operands: tuple[tuple[str, "Formula"], ...]
    role: Literal["inline", "step", "total"]
    degree: int = 1
    digest: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "digest", hash((self.name, self.template, self.operands)))

    def __hash__(self) -> int:
        return self.digest

    @property
    def linear(self) -> bool:
        return self.template == ":statistic"


Formula: TypeAlias = Term | Leaf | Constant


def inline(template: str, /, **operands: Formula) -> Term:
    return Term("", template, tuple(operands.items()), "inline")


def step(name: str, template: str, /, **operands: Formula) -> Term:
    return Term(name, template, tuple(operands.items()), "step")


def total(name: str, template: str, degree: int = 1, /, **operands: Formula) -> Term:
    """Sum over categories. Its operands are statistics or inline terms, and it is 0 at n = 0."""
    return Term(name, template, tuple(operands.items()), "total", degree)


def flag(condition: Formula) -> Term:
    """1 where the condition holds; 0 where it does not or is NULL."""
    return inline("_flag_if(:condition)", condition=condition)


def overall(statistic: RowSum) -> Term:
    return total(f"total_{statistic.name}", ":statistic", statistic=statistic)


def number(value: float) -> int | float:
    """Write a whole option as an integer, which reads better beside statistics that are doubles."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**31
    return int(value) if whole else value


def parts(operand: Formula) -> list[Term | Leaf]:
    """List every term and leaf of a formula once, operands first."""
    found: dict[Term | Leaf, None] = {}

    def visit(item: Formula) -> None:
        if isinstance(item, Term | Leaf) and item not in found:
            for _, child in item.operands:
                visit(child)
            found[item] = None

    visit(operand)
    return list(found)


def substituted(formula: Formula, same: Mapping[RowSum, RowSum]) -> Formula:
    """The formula with some sums in the place of others."""
    if isinstance(formula, Term):
        operands = tuple((name, substituted(x, same)) for name, x in formula.operands)
        return replace(formula, operands=operands)
    if isinstance(formula, ByValue):
        return replace(formula, n=same.get(formula.n, formula.n))
    return same.get(formula, formula) if isinstance(formula, RowSum) else formula


@dataclass(frozen=True)
class Scheme:
    """Which rows a training row's value is learned from.

    The `past` ends `gap` before the row's own time. A row joins it at its own time, or when its
    target is `known`. All spans are in the time's units, and 0 is none.
    """

    rows: Literal["all", "other folds", "earlier folds", "all but one", "past"] = "all"
    gap: float = 0
    window: float = 0
    half_life: float = 0
    known: bool = False

    @property
    def by_fold(self) -> bool:
        return self.rows in ("other folds", "earlier folds")

    @property
    def reach(self) -> float | None:
        """How old a row may be and still count. After 256 half-lives it weighs under 1e-77."""
        return min(filter(None, [self.window, 256.0 * self.half_life]), default=None)


@dataclass(frozen=True)
class Value:
    """A column of a mapping.

    `learns` says what a training row must not see of itself: the `target` is held out under every
    scheme, `counts` only under `time`, and `labels` never. The plan sets `scheme` from that.
    """

    name: str
    formula: Formula
    type: ValueType = "double"
    learns: Literal["labels", "counts", "target"] = "labels"
    nullable: bool = False
    scheme: Scheme = Scheme()

    @property
    def held_out(self) -> bool:
        return self.scheme.rows != "all"


@dataclass(frozen=True)
class Moments:
    """The statistics of one number by category.

    Variances come from deviations from a centre, since raw squares lose every digit near 1e9.
    """

    n: RowSum
    sum: RowSum
    deviations: RowSum
    squares: RowSum
    suffix: str = ""

    @classmethod
    def of(cls, name: str, present: str, binary: bool, suffix: str = "") -> "Moments":
        n = RowSum(f"n_{present}", ("weight",), present)
        added = RowSum(f"sum_{name}", ("weight", name))
        if binary:  # 0 and 1 need no centre, and are their own squares
            return cls(n, added, added, added, suffix)
        deviation = f"{name}_deviation"
        return cls(
            n,
            added,
            RowSum(f"deviations_{name}", ("weight", deviation)),
            RowSum(f"squares_{name}", ("weight", deviation, deviation)),
            suffix,
        )

    @property
    def mean(self) -> Term:
        return inline(":sum / NULLIF(:n, 0)", sum=self.sum, n=self.n)

    @property
    def prior(self) -> Term:
        return inline(":sum / NULLIF(:n, 0)", sum=overall(self.sum), n=overall(self.n))

    @property
    def scatter(self) -> Term:
        """The sum of squares about the category's mean."""
        return _scatter(self.squares, self.deviations, self.n)

    @property
    def overall_scatter(self) -> Term:
        return _scatter(overall(self.squares), overall(self.deviations), overall(self.n))


def _scatter(squares: Formula, deviations: Formula, n: Formula) -> Term:
    # What is left after rounding is no variance: a constant must not get a tiny or negative one.
    template = """CASE WHEN :squares * :n > :sum * :sum * (1 + 1e-13) AND :n > 0
                  THEN :squares - :sum * :sum / :n ELSE 0 END"""
    return inline(template, squares=squares, sum=deviations, n=n)


ROWS = RowSum("n", ("weight",))


@dataclass(frozen=True)
class TargetInfo:
    """What a formula may know of the target and the weights."""

    weighted: bool = False
    classes: tuple[str | int, ...] = ()
    binary: bool = False
    name: str = "y"  # a second target is its mapping's `x`

    @property
    def target_names(self) -> list[str]:
        return [f"y_{index}" for index in range(len(self.classes))] or [self.name]

    @property
    def targets(self) -> list[Moments]:
        present = self.target_names[0]
        return [Moments.of(y, present, self.binary, y[1:]) for y in self.target_names]

    @property
    def count(self) -> Value:
        return Value("count", ROWS, "double" if self.weighted else "integer", "counts")
