"""Statistics of another column by category."""

from itertools import product
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field

from sqlcat.encoders.base import Column, Context, OtherColumn
from sqlcat.encoders.formula import (
    Distinct,
    Extreme,
    Formula,
    Moments,
    TargetQuantile,
    Value,
    inline,
    overall,
)
from sqlcat.encoders.spans import LooksBack
from sqlcat.model import Names, as_list, one_of

Statistic = Literal[
    "mean", "sum", "std", "min", "max", "median", "distinct", "difference", "ratio", "zscore"
]

_X = Moments.of("x", present="x", binary=False)


def _or_overall(own: Formula, whole: Formula) -> Formula:
    return inline("CASE WHEN :n > 0 THEN :own ELSE :whole END", n=_X.n, own=own, whole=whole)


def _deviation(scatter: Formula, n: Formula) -> Formula:
    return inline("SQRT(:scatter / NULLIF(:n, 0))", scatter=scatter, n=n)


_OF_SUMS = {
    "mean": _or_overall(_X.mean, _X.prior),
    "sum": _X.sum,
    "std": _or_overall(_deviation(_X.scatter, _X.n), _deviation(_X.overall_scatter, overall(_X.n))),
}
_OF_VALUES = {
    "min": _or_overall(*(Extreme(_X.n, whole, greatest=False) for whole in (False, True))),
    "max": _or_overall(*(Extreme(_X.n, whole, greatest=True) for whole in (False, True))),
    "median": _or_overall(*(TargetQuantile(_X.n, whole, 0.5) for whole in (False, True))),
    "distinct": Distinct(_X.n, overall=False),
}
# What compares the row's own number with its category, and the statistics that it reads.
_OF_THE_ROW = {
    "difference": (":x - :mean", ["mean"]),
    "ratio": (":x / NULLIF(:mean, 0)", ["mean"]),
    "zscore": ("(:x - :mean) / NULLIF(:std, 0)", ["mean", "std"]),
}


def _as_statistics(value: Any) -> Any:
    return tuple(one_of(word, *get_args(Statistic)) for word in as_list(value))


class Aggregate(LooksBack):
    """Statistics of other columns over the training rows with the label.

    Parameters
    ----------
    of : the column, or the columns, to take statistics of.
    stats : which statistics: by default the mean.
    window, half_life : under `time`, the part of the past to look at.
    name : the start of its columns' names.

    Examples
    --------
    >>> Aggregate(of="sales", stats=["mean", "std"]).plain()
    {'aggregate': {'of': 'sales', 'stats': ['mean', 'std']}}
    """

    kind = "aggregate"
    named_by_label = True

    of: Annotated[Names, Field(min_length=1)]
    stats: Annotated[
        tuple[Statistic, ...],
        Field(min_length=1),
        BeforeValidator(_as_statistics, json_schema_input_type=Statistic | list[Statistic]),
    ] = ("mean",)

    def variants(self) -> list[Self]:
        each = product(self.of, self.stats, super().variants())
        return [one.model_copy(update={"of": (of,), "stats": (stat,)}) for of, stat, one in each]

    @property
    def ending(self) -> str:
        return f"_{self.of[0]}_{self.stats[0]}{super().ending}"

    def other_column(self) -> OtherColumn:
        return OtherColumn(self.of[0], "value" if self.stats == ("distinct",) else "number")

    def problem_under_time(self) -> str | None:
        if self.stats[0] not in _OF_VALUES:
            return None
        return f"cannot give `{self.stats[0]}` under `time`: only sums can follow each row's past."

    def _value(self, statistic: str) -> Value:
        return Value(
            f"{self.of[0]}_{statistic}{super().ending}",
            (_OF_SUMS | _OF_VALUES)[statistic],
            "integer" if statistic == "distinct" else "double",
            "counts",
            nullable=statistic not in ("sum", "distinct"),
        )

    def values(self, feature: Context) -> list[Value]:
        (statistic,) = self.stats
        names = _OF_THE_ROW[statistic][1] if statistic in _OF_THE_ROW else [statistic]
        return list(map(self._value, names))

    def columns(self, feature: Context) -> list[Column]:
        (statistic,) = self.stats
        if statistic not in _OF_THE_ROW:
            value = self._value(statistic)
            return [Column(feature.lookup(value), value.type, nullable=value.nullable)]
        template, names = _OF_THE_ROW[statistic]
        learned = {name: feature.lookup(self._value(name)) for name in names}
        return [Column(inline(template, x=feature.number, **learned), "double", nullable=True)]

    def options(self) -> dict[str, Any]:
        return super().options() | ({"of": self.of[0]} if len(self.of) == 1 else {})
