"""Doubles are written as numbers, and every engine reads back the same bits."""

import math
import random
import re

import pytest

from sqlcat.sql.clauses import select
from sqlcat.sql.dialects import DIALECTS
from sqlcat.sql.rendering import literal_rows, render
from sqlcat.sql.trees import case, literal, sql
from tests.engines.conftest import _sites, on, site  # noqa: F401

_random = random.Random(0)
ORDINARY = [0.0, 1.0, -0.5, 0.252, 0.1 + 0.2, 1 / 3, 24.85151199165796, -1e-5, 2.0**53 + 2]
AWKWARD = [
    *ORDINARY,
    *[2.0**-200, -(2.0**200), 2.0**-1022, 1e22, 1e23, 1e-38, 1.7976931348623157e308, 5e-324],
    *[_random.uniform(-1, 1) * 10.0 ** _random.randint(-300, 300) for _ in range(30)],
    *[_random.random() for _ in range(30)],
]


def check_exactness(run, dialect, numbers):
    def first_row(columns):
        names = {f"c{i}": node for i, node in enumerate(columns)}
        return run(render(select(names), dialect)).iloc[0].tolist()

    assert first_row(map(literal, numbers)) == numbers
    small = [x for x in numbers if 1e-300 < abs(x) < 1e300]
    sums = [sql("1 - -:x / 3 * 7", x=x) for x in small]
    assert first_row(sums) == [1 - -x / 3 * 7 for x in small]

    ids = list(range(len(numbers) + 1))
    rows = literal_rows({"id": ("integer", ids), "x": ("double", [None, *numbers])})
    chosen = case((sql("t.id = :i", i=i), literal(x)) for i, x in enumerate(numbers, 1))
    rows.append("expressions", sql(":x AS chosen", x=chosen))
    found = run(render(rows, dialect)).sort_values("id")
    for name in ("x", "chosen"):
        assert found[name].isna().tolist() == [i == 0 for i in ids]
        assert found[name].tolist()[1:] == numbers


@on()
def test_doubles_are_exact(site):  # noqa: F811
    for numbers in (ORDINARY, AWKWARD):
        check_exactness(site.rows, DIALECTS[site.dialect], numbers)


@on("postgres")
def test_the_spellings_for_38_digit_decimals_are_exact(site):  # noqa: F811
    for numbers in (ORDINARY, AWKWARD):
        check_exactness(site.rows, DIALECTS["redshift"], numbers)


@on()
def test_infinities_and_the_floor_of_large_doubles(site):  # noqa: F811
    numbers = [-2.5, -1e-20, 3.0, 1e19, -1e300, math.inf, -math.inf]
    floors = {f"c{i}": sql("_floor(:x)", x=x) for i, x in enumerate(numbers)}
    found = site.rows(render(select(floors), DIALECTS[site.dialect]))
    assert found.iloc[0].tolist() == [-3.0, -1.0, *numbers[2:]]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_finite_number_is_text(dialect):
    for tree in (literal_rows({"x": ("double", AWKWARD)}), select([*map(literal, AWKWARD)])):
        assert "'" not in render(tree, DIALECTS[dialect]).partition("SETTINGS")[0]


@pytest.mark.parametrize("dialect", ["snowflake", "redshift"])
def test_numbers_never_meet_as_decimals_of_over_38_digits(dialect):
    text = render(literal_rows({"x": ("double", [1e15, 1e-15 / 3, 1e-60])}), DIALECTS[dialect])
    assert len(re.findall(r"CAST\([0-9]", text)) == 4
    assert "e-60" not in text
