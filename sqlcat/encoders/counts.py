"""Encoders of how often a label occurs."""

from sqlcat.encoders.base import Column, Context, Encoder
from sqlcat.encoders.formula import ROWS, Value, inline, overall
from sqlcat.encoders.row import OwnWeight


class Count(Encoder):
    """The number of training rows with the label."""

    kind = "count"

    exclude_self: bool = False

    def values(self, feature: Context) -> list[Value]:
        return [feature.target.count]

    def columns(self, feature: Context) -> list[Column]:
        count = feature.lookup(feature.target.count)
        others = inline("CASE WHEN :n > :own THEN :n - :own ELSE 0 END", n=count, own=OwnWeight())
        # A count of the past has left the row out already.
        in_training = others if self.exclude_self and not feature.past_only else None
        return [Column(count, feature.target.count.type, in_training=in_training)]


class Frequency(Encoder):
    """The share of training rows with the label."""

    kind = "frequency"

    def values(self, feature: Context) -> list[Value]:
        share = inline("COALESCE(:n / NULLIF(:rows, 0), 0)", n=ROWS, rows=overall(ROWS))
        return [Value("frequency", share, learns="counts")]

    def columns(self, feature: Context) -> list[Column]:
        return [Column(feature.lookup(self.values(feature)[0]), "double")]
