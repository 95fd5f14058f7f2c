"""How engines spell text, numbers, names and rows. `dialects` says who uses which."""

import json
import math
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from itertools import count

from sqlcat.sql.layout import INDENTED, LINE, WIDTH, Group, Text, enclosed, separated

# Control characters, line separators, and what a template engine might act on.
# Each pattern starts with one set of characters, for which a long text is searched far faster.
_CONTROLS = r"\x00-\x1f\x7f\x85\u2028\u2029"
_IF_ACTIVE = r"(?:(?<!\{)|(?=[{%#])|(?<=\$\{))"  # a brace counts only as part of an opener
_UNSAFE = re.compile(rf"[{_CONTROLS}{{]{_IF_ACTIVE}")
_CODED_OR_BACKSLASH = re.compile(rf"[{_CONTROLS}{{\\]{_IF_ACTIVE}")
# dbt splits SQL with sqlparse, which takes any backslash before a quote to escape it.
_CODED = re.compile(rf"{_CODED_OR_BACKSLASH.pattern}(?:(?<!\\)|(?='|\Z))")

Rows = Sequence[Sequence[str]]


def is_unsafe(text: str) -> bool:
    return bool(_UNSAFE.search(text))


def concatenated(text: str, coded: re.Pattern[str] = _CODED) -> str:
    pieces = []
    for plain, unsafe in zip(coded.split(text), [*coded.findall(text), ""], strict=True):
        if plain:
            pieces.append("'" + plain.replace("'", "''") + "'")
        if unsafe:
            pieces.append(f"CHR({ord(unsafe)})")
    if len(pieces) <= 1:
        return pieces[0] if pieces else "''"
    while len(pieces) > 1:  # a balanced tree, which no parser finds too deep
        pieces = [f"({' || '.join(pieces[i : i + 16])})" for i in range(0, len(pieces), 16)]
    return pieces[0]


def without_backslashes(text: str) -> str:
    return concatenated(text, _CODED_OR_BACKSLASH)


def _with_escapes(text: str, quote: str, code: Callable[[str], str]) -> str:
    plain = (piece.replace("\\", "\\\\").replace("'", quote) for piece in _CODED.split(text))
    coded = [*map(code, _CODED.findall(text)), ""]
    return "'" + "".join(a + b for a, b in zip(plain, coded, strict=True)) + "'"


def escaped(text: str, quote: str = "\\'", code: str = "\\u{:04X}") -> str:
    return _with_escapes(text, quote, lambda character: code.format(ord(character)))


def without_double_percent(text: str) -> str:
    """BigQuery's DB-API makes one percent sign of two, even with no parameters."""
    return re.sub("%(?=%)", r"\\u0025", escaped(text))


def prefixed(prefix: str, code: str) -> Callable[[str], str]:
    def write(text: str) -> str:
        if "\\" in text or _UNSAFE.search(text):
            return prefix + escaped(text, "''", code)
        return concatenated(text)

    return write


def hex_escaped(text: str) -> str:
    return _with_escapes(text, "\\'", lambda c: "".join(f"\\x{b:02X}" for b in c.encode()))


def json_object(entries: Mapping[str, str], string: Callable[[str], str]) -> Text:
    """One string, which may break between its entries, as JSON ignores white space there."""
    texts = "".join([*entries, *entries.values()])
    mark = next(mark for mark in map(chr, count(0xE000)) if mark not in texts)
    written = string(json.dumps(entries, ensure_ascii=False, separators=(f",{mark}", ": ")))
    return Group(*separated(written.split(mark), INDENTED))


def double_quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def comment_lines(text: str) -> list[str]:
    """Text as lines that cannot end their comment, or be acted on by a template engine."""
    return textwrap.wrap(_UNSAFE.sub(" ", text), WIDTH - len("-- "))


def double(number: float) -> str:
    """A finite number with an exponent, which on most engines makes it a double."""
    text = repr(float(number))
    return text if "e" in text else f"{text}e0"


def decimal_digits(numbers: Sequence[float]) -> float:
    """A precision with which one decimal type holds 17 digits of each of the numbers."""
    if not all(map(math.isfinite, numbers)):
        return math.inf
    sizes = [abs(number) for number in numbers if number] or [1.0]
    whole, scale = math.log10(max(sizes)) + 1, 17 - math.log10(min(sizes))
    return max(whole, 1) + max(scale, 1)


def binary_parts(number: float) -> tuple[int, int]:
    """The odd integer and the power of two whose product is a number other than 0."""
    numerator, denominator = number.as_integer_ratio()
    twos = math.gcd(numerator, 2**1024)
    return numerator // twos, twos.bit_length() - denominator.bit_length()


def as_values(names: Sequence[str], rows: Rows) -> Text:
    values = enclosed("(VALUES", [f"({', '.join(row)})" for row in rows], ")", broken=True)
    return Group(values, enclosed(" AS t(", names, ")"))


def _first_row_named(names: Sequence[str], rows: Rows) -> list[str]:
    first = [f"{value} AS {name}" for name, value in zip(names, rows[0], strict=True)]
    return [", ".join(row) for row in (first, *rows[1:])]


def as_structs(names: Sequence[str], rows: Rows) -> Text:
    structs = [f"STRUCT({row})" for row in _first_row_named(names, rows)]
    return enclosed("UNNEST([", structs, "]) AS t", broken=True)


def as_selects(names: Sequence[str], rows: Rows) -> Text:
    selects = [f"SELECT {row}" for row in _first_row_named(names, rows)]
    return enclosed("(", [Group(*separated(selects, " UNION ALL", LINE), broken=True)], ") AS t")


def as_arrays(names: Sequence[str], rows: Rows) -> Text:
    columns = zip(names, zip(*rows, strict=True), strict=True)
    arrays = [f"[{', '.join(values)}] AS {name}" for name, values in columns]
    listed = Group("SELECT", INDENTED, *separated(names, ",", INDENTED))
    source = Group("FROM system.one ARRAY JOIN", INDENTED, *separated(arrays, ",", INDENTED))
    return enclosed("(", [Group(listed, LINE, source, broken=True)], ") AS t")
