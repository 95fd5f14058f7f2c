"""Encoders that are a function of a category's position in an order."""

from functools import cached_property
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from sqlcat.encoders.base import Column, Context, Encoder, as_listed, check_width
from sqlcat.encoders.formula import Formula, Order, Position, Value, ValueType, flag, inline
from sqlcat.encoders.row import Level, ListedCode
from sqlcat.errors import SpecError, quoted
from sqlcat.model import one_of


def position(order: Order) -> Value:
    return Value(f"position_{order}", Position(order), "integer", nullable=True)


def _as_order(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return as_listed(value)
    return one_of(value, "sorted", "frequency", "appearance", otherwise="a list of labels")


def _as_numbering(value: Any) -> Any:
    if not isinstance(value, dict):
        return _as_order(value)
    codes = {}
    for label, code in zip(as_listed(list(value)), value.values(), strict=True):
        try:
            number = float(code)
        except (TypeError, ValueError, OverflowError):
            number = float("nan")
        if not abs(number) < 2**53:
            raise SpecError(f"the code of {quoted(label)} should be a number, not {quoted(code)}.")
        codes[label] = int(number) if number.is_integer() else number
    return codes


class Positional(Encoder):
    output_type: ClassVar[ValueType] = "flag"

    order: Annotated[Any, BeforeValidator(_as_order, json_schema_input_type=Order | list[Any])] = (
        "sorted"
    )

    def listed(self) -> list[Level] | None:
        return None if isinstance(self.order, str) else self._levels

    @cached_property
    def _levels(self) -> list[Level]:
        return [Level.of(category) for category in self.order]

    def needs_labels(self) -> bool:
        return self.listed() is None

    def values(self, feature: Context) -> list[Value]:
        return [] if self.listed() else [position(self.order)]

    def columns(self, feature: Context) -> list[Column]:
        i: Formula
        if listed := self.listed():
            codes = tuple((level, place) for place, level in enumerate(listed))
            i, k = ListedCode(feature.mapping, codes, None), len(listed)
        else:
            i, k = feature.lookup(position(self.order)), feature.size
        return [Column(code, self.output_type, j) for j, code in enumerate(self.codes(i, k))]

    def codes(self, i: Formula, k: int) -> list[Formula]:
        """The columns for position `i` of `k`. `i` is NULL for an unseen label."""
        raise NotImplementedError


class Ordinal(Positional):
    """An integer code for each category.

    Parameters
    ----------
    order : "sorted", "frequency", "appearance", or a list of labels.
    start : the first code.
    name : the start of its columns' names.

    Examples
    --------
    >>> Ordinal(start=1).plain()
    {'ordinal': {'start': 1}}
    """

    kind = "ordinal"

    order: Annotated[
        Any,
        BeforeValidator(_as_numbering, json_schema_input_type=Order | list[Any] | dict[str, float]),
    ] = "sorted"
    start: Annotated[int, Field(gt=-(2**31), lt=2**31)] = 0

    def needs_labels(self) -> bool:
        return False

    def values(self, feature: Context) -> list[Value]:
        if self.listed():
            return []
        template = "COALESCE(:i + :start, :unseen)" if self.start else "COALESCE(:i, :unseen)"
        code = inline(template, i=Position(self.order), start=self.start, unseen=self.unseen_code())
        return [Value(self.id, code, "integer")]

    def columns(self, feature: Context) -> list[Column]:
        listed = self.listed()
        if listed is None:
            return [Column(feature.lookup(self.values(feature)[0]), "integer")]
        codes = self._listed_codes()
        chosen = ListedCode(
            feature.mapping, tuple(zip(listed, codes, strict=True)), self.unseen_code()
        )
        if all(isinstance(code, int) for code in codes):
            return [Column(chosen, "integer")]
        return [Column(inline("_double(:code)", code=chosen), "double")]

    def _listed_codes(self) -> list[float]:
        if isinstance(self.order, dict):
            return list(self.order.values())
        return list(range(self.start, self.start + len(self.order)))

    def unseen_code(self) -> float:
        if isinstance(self.order, str):
            return min(self.start, 0) - 1
        codes = self._listed_codes()
        return min(codes) - 1 if -1 in codes else -1


class Digits(Positional):
    """The digits of the position counted from 1, so that an unseen label alone is all 0."""

    def radix(self) -> int:
        return 2

    def places(self, k: int) -> list[int]:
        places = [1]
        while places[0] * self.radix() <= k:
            places.insert(0, places[0] * self.radix())
        return places

    def stable(self, before: int, after: int) -> bool:
        return self.places(before) == self.places(after)

    def codes(self, i: Formula, k: int) -> list[Formula]:
        return [self.digit(inline(":i + 1", i=i), place) for place in self.places(k)]

    def digit(self, code: Formula, place: int) -> Formula:
        return flag(inline(":code % :period >= :place", code=code, period=2 * place, place=place))


class Binary(Digits):
    """The bits of the position counted from 1.

    Parameters
    ----------
    order : "sorted", "frequency", "appearance", or a list of labels.
    name : the start of its columns' names.

    Examples
    --------
    >>> Binary(order="frequency").plain()
    {'binary': {'order': 'frequency'}}
    """

    kind = "binary"


class Gray(Digits):
    """The reflected binary code of the position counted from 1.

    Parameters
    ----------
    order : "sorted", "frequency", "appearance", or a list of labels.
    name : the start of its columns' names.

    Examples
    --------
    >>> Gray().plain()
    'gray'
    """

    kind = "gray"

    def digit(self, code: Formula, place: int) -> Formula:
        # Each bit of the reflected code is a square wave of twice the period, a quarter ahead.
        return super().digit(inline(":code + :place", code=code, place=place), 2 * place)


class BaseN(Digits):
    """The digits of the position counted from 1, in any base.

    Parameters
    ----------
    order : "sorted", "frequency", "appearance", or a list of labels.
    base : the base of the digits.
    name : the start of its columns' names.

    Examples
    --------
    >>> BaseN(base=4).plain()
    {'base_n': {'base': 4}}
    """

    kind = "base_n"
    output_type = "integer"

    base: Annotated[int, Field(ge=2, le=1000)] = 2

    def radix(self) -> int:
        return self.base

    def digit(self, code: Formula, place: int) -> Formula:
        template = "_integer(COALESCE(FLOOR(_double(:code % :period) / :place), 0))"
        return inline(template, code=code, period=self.base * place, place=place)


class Thermometer(Positional):
    """A flag for each position, set up to and including the category's own.

    Parameters
    ----------
    order : "sorted", "frequency", "appearance", or a list of labels.
    name : the start of its columns' names.

    Examples
    --------
    >>> Thermometer(order=["low", "high"]).plain()
    {'thermometer': {'order': ['low', 'high']}}
    """

    kind = "thermometer"

    def codes(self, i: Formula, k: int) -> list[Formula]:
        check_width(k)
        return [flag(inline(":i >= :j", i=i, j=j)) for j in range(k)]
