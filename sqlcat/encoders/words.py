"""Encoders of the parts of a label: its words, or its trigrams."""

import hashlib
from typing import Annotated

from pydantic import Field, field_validator

from sqlcat.encoders.base import Column, Companion, Context, Delimiter, Encoder, Split
from sqlcat.encoders.formula import Moments, TargetInfo, Term, Value, inline, step
from sqlcat.encoders.row import Item, OverItems
from sqlcat.encoders.smoothing import Smooth, trust
from sqlcat.encoders.target import Supervised, blend
from sqlcat.errors import SpecError

_PRIME = 2**31 - 1


class WordTarget(Supervised):
    """The mean, the least and the greatest of the smoothed mean targets of a label's words.

    Parameters
    ----------
    smooth : the pseudo-count by which a category of few rows is shrunk.
    delimiter : the character between the items.
    column, positive : another target than the spec's, and its label that counts as 1.
    window, half_life : under `time`, the part of the past to look at.
    name : the start of its columns' names.

    Examples
    --------
    >>> WordTarget(smooth=5).plain()
    {'word_target': {'smooth': 5}}
    """

    kind = "word_target"
    stateless = True

    smooth: Smooth = 20
    delimiter: Delimiter | None = None

    @field_validator("smooth")
    @classmethod
    def _suits_words(cls, smooth: Smooth) -> Smooth:
        if smooth in ("auto", "james_stein"):
            raise SpecError(
                f"`{smooth}` takes each row to be in one category, and a row has several words. "
                "Give a number, `sigmoid` or `sklearn`."
            )
        return smooth

    def companion(self) -> Companion:
        own = {name: getattr(self, name) for name in _OfWord.model_fields}
        return Companion(_OfWord.model_construct(**own), split=Split("words", self.delimiter))

    def values(self, feature: Context) -> list[Value]:
        return []

    def columns(self, feature: Context) -> list[Column]:
        words, columns = feature.of_companion, []
        for value in self.companion().encoder.columns(words):
            operands = {"word": Item(words.mapping), "value": value.formula}
            known = step("word_value", "CASE WHEN NOT :word IS NULL THEN :value END", **operands)
            prior = step("prior_value", "CASE WHEN :word IS NULL THEN :value END", **operands)
            for summary in ("mean", "min", "max"):
                formula = inline(
                    "COALESCE(:own, :prior)",
                    own=OverItems(words.mapping, summary, known),
                    prior=OverItems(words.mapping, "max", prior),
                )
                columns.append(Column(formula, "double", summary, value.level))
        return columns


class _OfWord(Supervised):
    """A word's value. It is NULL for a word that the rows learned from do not have."""

    nullable = True

    smooth: Smooth

    @property
    def title(self) -> str:
        return f"{self.column}_word_target" if self.column else "word_target"

    def formula(self, y: Moments, info: TargetInfo) -> Term:
        value = blend(y, trust(self.smooth, y, info))
        return inline("CASE WHEN :n > 0 THEN :value END", n=y.n, value=value)


class MinHash(Encoder):
    """Min-hashes of the label's trigrams. Labels that are spelled alike share many of them.

    Parameters
    ----------
    size : how many columns there are.
    name : the start of its columns' names.

    Examples
    --------
    >>> MinHash(size=8).plain()
    {'minhash': {'size': 8}}
    """

    kind = "minhash"
    stateless = True

    size: Annotated[int, Field(ge=1, le=500)] = 30

    def companion(self) -> Companion:
        return Companion(_OfTrigram(), split=Split("trigrams"))

    def columns(self, feature: Context) -> list[Column]:
        trigrams, columns = feature.of_companion.mapping, []
        hashed = step("trigram_hash", "_hash32(:trigram)", trigram=Item(trigrams))
        for j in range(self.size):
            a, b = _coefficient(f"a{j}"), _coefficient(f"b{j}")
            shuffled = inline("(:hash * :a + :b) % :p", hash=hashed, a=a, b=b, p=_PRIME)
            least = inline("COALESCE(:least, -1)", least=OverItems(trigrams, "min", shuffled))
            columns.append(Column(least, "integer", j))
        return columns


class _OfTrigram(Encoder):
    """Nothing is learned of a trigram."""

    stateless = True

    @property
    def title(self) -> str:
        return "trigram"


def _coefficient(seed: str) -> int:
    digest = hashlib.md5(seed.encode(), usedforsecurity=False).hexdigest()
    return 1 + int(digest[-8:], 16) % (_PRIME - 1)
