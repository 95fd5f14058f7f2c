"""Encoders of how often and how lately a label occurs."""

from dataclasses import replace

from sqlcat.encoders.base import Column, Context, Encoder
from sqlcat.encoders.formula import ROWS, SinceLatest, Value, inline, overall
from sqlcat.encoders.row import OwnWeight
from sqlcat.encoders.spans import LooksBack


class Count(LooksBack):
    """The number of training rows with the label.

    Parameters
    ----------
    exclude_self : whether a training row leaves itself out.
    window, half_life : under `time`, the part of the past to look at.
    name : the start of its columns' names.

    Examples
    --------
    >>> Count(window="1 day").plain()
    {'count': {'window': '1 day'}}
    """

    kind = "count"

    exclude_self: bool = False

    def values(self, feature: Context) -> list[Value]:
        count = feature.target.count
        kind = "double" if self.half_life else count.type
        return [replace(count, name=count.name + self.ending, type=kind)]

    def columns(self, feature: Context) -> list[Column]:
        (value,) = self.values(feature)
        count = feature.lookup(value)
        others = inline("CASE WHEN :n > :own THEN :n - :own ELSE 0 END", n=count, own=OwnWeight())
        # A count of the past has left the row out already.
        in_training = others if self.exclude_self and not feature.past_only else None
        return [Column(count, value.type, in_training=in_training)]


class Frequency(LooksBack):
    """The share of training rows with the label.

    Parameters
    ----------
    window, half_life : under `time`, the part of the past to look at.
    name : the start of its columns' names.

    Examples
    --------
    >>> Frequency().plain()
    'frequency'
    """

    kind = "frequency"

    def values(self, feature: Context) -> list[Value]:
        share = inline("COALESCE(:n / NULLIF(:rows, 0), 0)", n=ROWS, rows=overall(ROWS))
        return [Value(f"frequency{self.ending}", share, learns="counts")]

    def columns(self, feature: Context) -> list[Column]:
        return [Column(feature.lookup(self.values(feature)[0]), "double")]


class Recency(Encoder):
    """The time since the latest row with the label: in days, or in a numeric time's own unit.

    Parameters
    ----------
    name : the start of its columns' names.

    Examples
    --------
    >>> Recency().plain()
    'recency'
    """

    kind = "recency"

    def needs_history(self) -> bool:
        return True

    def values(self, feature: Context) -> list[Value]:
        return [Value("recency", SinceLatest(), learns="counts", nullable=True)]

    def columns(self, feature: Context) -> list[Column]:
        return [Column(feature.lookup(self.values(feature)[0]), "double", nullable=True)]
