"""Encoders of how often a label occurs."""

from sqlcat.encoders.base import Encoder, Output, Row
from sqlcat.encoders.formula import ROWS, Setting, Value, inline, overall
from sqlcat.sql.trees import sql


class Count(Encoder):
    """The number of training rows with the label."""

    kind = "count"

    exclude_self: bool = False

    def uses_own_row(self) -> bool:
        return self.exclude_self

    def values(self, setting: Setting, pooled: bool) -> list[Value]:
        return [setting.count]

    def outputs(self, row: Row) -> list[Output]:
        count = row.value(row.setting.count)
        if self.exclude_self and (own := row.own_weight()):
            count = sql("CASE WHEN :n > :own THEN :n - :own ELSE 0 END", n=count, own=own)
        return [Output(count, row.setting.count.type)]


class Frequency(Encoder):
    """The share of training rows with the label."""

    kind = "frequency"

    def values(self, setting: Setting, pooled: bool) -> list[Value]:
        share = inline("COALESCE(:n / NULLIF(:rows, 0), 0)", n=ROWS, rows=overall(ROWS))
        return [Value("frequency", share, learns="counts")]

    def outputs(self, row: Row) -> list[Output]:
        return [Output(row.value(self.values(row.setting, False)[0]), "double")]
