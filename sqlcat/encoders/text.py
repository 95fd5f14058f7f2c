"""Encoders of the label's text."""

from typing import Annotated

from pydantic import Field

from sqlcat.encoders.base import Column, Context, Encoder, check_width
from sqlcat.encoders.formula import Formula, Own, Value, flag, inline, step


class Hash(Encoder):
    """A bucket from the label's MD5, the same on every engine and with no fit.

    Parameters
    ----------
    buckets : how many there are.
    flags : whether each bucket gets a 0/1 column.
    name : the start of its columns' names.

    Examples
    --------
    >>> Hash(buckets=64).plain()
    {'hash': {'buckets': 64}}
    """

    kind = "hash"
    stateless = True

    buckets: Annotated[int, Field(ge=1, le=2**31 - 1)] = 8
    flags: bool = False

    def columns(self, feature: Context) -> list[Column]:
        bucket = inline("_hash32(:text) % :buckets", text=feature.text, buckets=self.buckets)
        if not self.flags:
            return [Column(inline("COALESCE(:bucket, -1)", bucket=bucket), "integer")]
        check_width(self.buckets)
        return [
            Column(flag(inline(":bucket = :j", bucket=bucket, j=j)), "flag", j)
            for j in range(self.buckets)
        ]


class Category(Encoder):
    """The cleaned, reduced label as text.

    Parameters
    ----------
    name : the start of its columns' names.

    Examples
    --------
    >>> Category().plain()
    'category'
    """

    kind = "category"

    def values(self, feature: Context) -> list[Value]:
        if not feature.pooled:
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

    def columns(self, feature: Context) -> list[Column]:
        text: Formula = feature.text
        for value in self.values(feature):
            text = inline(
                "CASE WHEN NOT :text IS NULL THEN COALESCE(:rare, :text) END",
                rare=feature.lookup(value),
                text=text,
            )
        return [Column(text, "text", nullable=True)]
