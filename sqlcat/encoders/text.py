"""Encoders of the label's text."""

from typing import Annotated

from pydantic import Field

from sqlcat.encoders.base import Encoder, Output, Row, check_width
from sqlcat.encoders.formula import Own, Setting, Value, inline, step
from sqlcat.sql.trees import flag, sql


class Hash(Encoder):
    """A bucket from the label's MD5, the same on every engine and with no fit."""

    kind = "hash"
    stateless = True

    buckets: Annotated[int, Field(ge=1, le=2**31 - 1)] = 8
    flags: bool = False

    def outputs(self, row: Row) -> list[Output]:
        bucket = sql("_hash32(:text) % :buckets", text=row.text(), buckets=self.buckets)
        if not self.flags:
            return [Output(sql("COALESCE(:bucket, -1)", bucket=bucket), "integer")]
        check_width(self.buckets)
        return [
            Output(flag(sql(":bucket = :j", bucket=bucket, j=j)), "flag", j)
            for j in range(self.buckets)
        ]


class Category(Encoder):
    """The cleaned, reduced label as text."""

    kind = "category"

    def values(self, setting: Setting, pooled: bool) -> list[Value]:
        if not pooled:
            return []
        # One underscore more than the last lookalike makes a name that no kept label has.
        other = step(
            "rare_name",
            """COALESCE(MAX(CASE WHEN :stem = 'other' THEN :text END) OVER () || '_', 'other')""",
            stem=inline("_replace_pattern(:text, '_+$', '')", text=Own("text")),
            text=Own("text"),
        )
        name = inline("CASE WHEN :kind = 'rare' THEN :other END", kind=Own("kind"), other=other)
        return [Value("rare_name", name, "text", nullable=True)]

    def outputs(self, row: Row) -> list[Output]:
        text = row.text()
        for value in self.values(row.setting, row.pooled()):
            text = sql(
                "CASE WHEN NOT :text IS NULL THEN COALESCE(:rare, :text) END",
                rare=row.value(value),
                text=text,
            )
        return [Output(text, "text", nullable=True)]
