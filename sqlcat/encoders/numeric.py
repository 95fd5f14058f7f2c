"""Encoders for the numeric columns beside the categorical ones."""

from sqlcat.encoders.base import Column, Context, Encoder
from sqlcat.encoders.formula import Moments, Value, inline

_X = Moments.of("x", present="x", binary=False)
_MEAN = Value("mean", _X.mean, nullable=True)
_SCALE = Value(
    "scale",
    inline("COALESCE(NULLIF(SQRT(:scatter / NULLIF(:n, 0)), 0), 1)", scatter=_X.scatter, n=_X.n),
)


class Fill(Encoder):
    """The number, with the training mean or a constant in the place of NULL.

    Parameters
    ----------
    value : what fills NULL, in the place of the mean.
    name : the start of its columns' names.

    Examples
    --------
    >>> Fill(value=0).plain()
    {'fill': {'value': 0.0}}
    """

    kind = "fill"
    numeric = True

    value: float | None = None

    def values(self, feature: Context) -> list[Value]:
        return [_MEAN] if self.value is None else []

    def columns(self, feature: Context) -> list[Column]:
        filler = feature.lookup(_MEAN) if self.value is None else self.value
        return [Column(inline("COALESCE(:x, :filler)", x=feature.number, filler=filler), "double")]


class Standardize(Encoder):
    """The number less its training mean, over its population standard deviation.

    Parameters
    ----------
    fill : whether NULL becomes 0.
    name : the start of its columns' names.

    Examples
    --------
    >>> Standardize(fill=True).plain()
    {'standardize': {'fill': True}}
    """

    kind = "standardize"
    numeric = True

    fill: bool = False

    def values(self, feature: Context) -> list[Value]:
        return [_MEAN, _SCALE]

    def columns(self, feature: Context) -> list[Column]:
        z = inline(
            "(:x - :mean) / :s",
            x=feature.number,
            mean=feature.lookup(_MEAN),
            s=feature.lookup(_SCALE),
        )
        filled = inline("COALESCE(:z, 0)", z=z) if self.fill else z
        return [Column(filled, "double", nullable=not self.fill)]
