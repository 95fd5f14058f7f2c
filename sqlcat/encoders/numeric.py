"""Encoders for the numeric columns beside the categorical ones."""

from sqlcat.encoders.base import Encoder, Output, Row
from sqlcat.encoders.formula import Moments, Setting, Value, inline
from sqlcat.sql.trees import sql

_X = Moments.of("x", present="x", binary=False)
_MEAN = Value("mean", _X.mean, nullable=True)
_SCALE = Value(
    "scale",
    inline("COALESCE(NULLIF(SQRT(:scatter / NULLIF(:n, 0)), 0), 1)", scatter=_X.scatter, n=_X.n),
)


class Fill(Encoder):
    """The number, with the training mean or a constant in the place of NULL."""

    kind = "fill"
    numeric = True

    value: float | None = None

    def values(self, setting: Setting, pooled: bool) -> list[Value]:
        return [_MEAN] if self.value is None else []

    def outputs(self, row: Row) -> list[Output]:
        filler = row.value(_MEAN) if self.value is None else self.value
        return [Output(sql("COALESCE(:x, :filler)", x=row.number(), filler=filler), "double")]


class Standardize(Encoder):
    """The number less its training mean, over its population standard deviation."""

    kind = "standardize"
    numeric = True

    fill: bool = False

    def values(self, setting: Setting, pooled: bool) -> list[Value]:
        return [_MEAN, _SCALE]

    def outputs(self, row: Row) -> list[Output]:
        z = sql("(:x - :mean) / :s", x=row.number(), mean=row.value(_MEAN), s=row.value(_SCALE))
        filled = sql("COALESCE(:z, 0)", z=z) if self.fill else z
        return [Output(filled, "double", nullable=not self.fill)]
