"""Contrast codes: k - 1 columns that sum to zero over the categories."""

import math
from fractions import Fraction
from itertools import zip_longest
from typing import Annotated

from pydantic import Field

from sqlcat.encoders.base import check_width
from sqlcat.encoders.formula import Formula, inline
from sqlcat.encoders.positions import Positional
from sqlcat.errors import SqlcatError

# Past this, evaluating a polynomial in doubles loses more than 1e-9.
MOST_DEGREES = 15


class Contrast(Positional):
    output_type = "double"

    def stable(self, before: int, after: int) -> bool:
        return before == after

    def codes(self, i: Formula, k: int) -> list[Formula]:
        check_width(k - 1)
        return [inline("_double(:x)", x=self.contrast(i, j, k)) for j in range(k - 1)]

    def contrast(self, i: Formula, j: int, k: int) -> Formula:
        raise NotImplementedError


class Sum(Contrast):
    """Each category against the grand mean.

    Parameters
    ----------
    order : "sorted", "frequency", "appearance", or a list of labels.
    name : the start of its columns' names.

    Examples
    --------
    >>> Sum().plain()
    'sum'
    """

    kind = "sum"

    def contrast(self, i: Formula, j: int, k: int) -> Formula:
        template = "CASE WHEN :i = :j THEN 1 WHEN :i = :last THEN -1 ELSE 0 END"
        return inline(template, i=i, j=j, last=k - 1)


class Helmert(Contrast):
    """Each category against the mean of those before it.

    Parameters
    ----------
    order : "sorted", "frequency", "appearance", or a list of labels.
    name : the start of its columns' names.

    Examples
    --------
    >>> Helmert().plain()
    'helmert'
    """

    kind = "helmert"

    def contrast(self, i: Formula, j: int, k: int) -> Formula:
        template = "CASE WHEN :i <= :j THEN -1 WHEN :i = :next THEN :next ELSE 0 END"
        return inline(template, i=i, j=j, next=j + 1)


class BackwardDifference(Contrast):
    """Each category against the one before it.

    Parameters
    ----------
    order : "sorted", "frequency", "appearance", or a list of labels.
    name : the start of its columns' names.

    Examples
    --------
    >>> BackwardDifference().plain()
    'backward_difference'
    """

    kind = "backward_difference"

    def contrast(self, i: Formula, j: int, k: int) -> Formula:
        template = "_double(CASE WHEN :i <= :j THEN :low WHEN :i > :j THEN :high ELSE 0 END) / :k"
        return inline(template, i=i, j=j, low=j + 1 - k, high=j + 1, k=k)


class Polynomial(Contrast):
    """The linear, quadratic and higher trends over equally spaced categories.

    Parameters
    ----------
    order : "sorted", "frequency", "appearance", or a list of labels.
    degree : how many trends to keep.
    name : the start of its columns' names.

    Examples
    --------
    >>> Polynomial(degree=2).plain()
    {'polynomial': {'degree': 2}}
    """

    kind = "polynomial"

    degree: Annotated[int, Field(ge=1, le=MOST_DEGREES)] | None = None

    def codes(self, i: Formula, k: int) -> list[Formula]:
        degree = min(self.degree or k - 1, k - 1)
        if degree > MOST_DEGREES:
            raise SqlcatError(
                f"polynomial on {k:,} categories needs `degree`, at most {MOST_DEGREES}."
            )
        centred = inline("_double(2 * :i - :last) / 2", i=i, last=k - 1)
        return [inline("COALESCE(:p, 0)", p=_horner(p, centred)) for p in _orthonormal(k, degree)]


def _orthonormal(k: int, degree: int) -> list[list[float]]:
    """Coefficients, constant first, of the Gram polynomials on k points centred on 0."""
    before, current, norm = [Fraction(1)], [Fraction(0), Fraction(1)], Fraction(k)
    polynomials = []
    for d in range(1, degree + 1):
        beta = Fraction(d * d * (k * k - d * d), 4 * (4 * d * d - 1))
        norm *= beta
        polynomials.append([float(c) / math.sqrt(norm) for c in current])
        pairs = zip_longest([Fraction(0), *current], before, fillvalue=Fraction(0))
        before, current = current, [shifted - beta * older for shifted, older in pairs]
    return polynomials


def _horner(coefficients: list[float], x: Formula) -> Formula:
    result: Formula = coefficients[-1]
    for c in reversed(coefficients[:-1]):
        result = inline(":p * :x + :c" if c else ":p * :x", p=result, x=x, c=c)
    return result
