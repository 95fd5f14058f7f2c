"""A dialect's spelling of one construct, filled in as text that can break over lines.

A template is SQL with numbered holes. Its tokens are read once, into the shape of its brackets,
CASEs and operators.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import sqlglot

from sqlcat.sql.layout import INDENTED, LINE, OPERATOR, Break, Group, Text, bare, enclosed, guarded

_Shape: TypeAlias = Callable[[Sequence[Text]], Text]

# The words before which a line may break, from those that bind most loosely.
_LEVELS: list[tuple[set[str], Break]] = [
    ({"WHEN", "ELSE"}, INDENTED),
    ({"ORDER BY", "ROWS", "RANGE"}, LINE),
    ({"THEN", "ON"}, OPERATOR),
    ({"OR"}, INDENTED),
    ({"AND"}, INDENTED),
    ({","}, INDENTED),
    ({"=", "<>", "<", "<=", ">", ">=", "~", "IS"}, OPERATOR),
    ({"+", "-", "||"}, OPERATOR),
    ({"*", "/", "%"}, OPERATOR),
]
# A hole between two of these needs no brackets.
_DELIMITERS = {"(", ")", ",", "WHEN", "THEN", "ELSE", "END", "AS", "WHERE", "ON", ""}


class _Item(NamedTuple):
    """A token, or all that is between a pair of brackets or in a CASE."""

    space: str  # before it
    word: str
    shape: str | _Shape


def hole(number: int) -> str:
    return f"\0{number}\0"


def filled(template: str, dialect: str, values: Sequence[Text]) -> Text:
    return _shape(template, dialect)(values)


@lru_cache(maxsize=4096)
def _shape(template: str, dialect: str) -> _Shape:
    items, _ = _nested(_tokens(template, dialect), closer=None)
    return _broken(items)


def _tokens(template: str, dialect: str) -> Iterator[_Item]:
    tokens = sqlglot.tokenize(template, dialect)
    spans = [(0, 0), *((token.start, token.end + 1) for token in tokens)]
    words = ["", *(template[start:end] for start, end in spans[1:]), ""]
    for i, ((_, last_end), (start, _)) in enumerate(pairwise(spans), 1):
        word, space = words[i], template[last_end:start]
        alone = len(tokens) > 1 and {words[i - 1], words[i + 1]} <= _DELIMITERS
        yield _Item(space, word, _with_holes(word, alone) if "\0" in word else word)


def _with_holes(word: str, alone: bool) -> _Shape:
    pieces = word.split("\0")
    if len(pieces) == 3 and not pieces[0] + pieces[2]:
        number = int(pieces[1])
        return lambda values: bare(values[number]) if alone else values[number]
    return lambda values: Group(*(values[int(p)] if i % 2 else p for i, p in enumerate(pieces)))


def _nested(tokens: Iterator[_Item], closer: str | None) -> tuple[list[_Item], str]:
    """The items up to the closing word, and that word if it was found."""
    items: list[_Item] = []
    for token in tokens:
        if token.word == closer:
            return items, token.word
        if token.word in ("(", "["):
            inside, end = _nested(tokens, ")" if token.word == "(" else "]")
            items.append(_Item(token.space, "()", _bracketed(token.word, inside, end)))
        elif token.word == "CASE" and token.space + "".join(i.word for i in items[-1:]) != ".":
            inside, end = _nested(tokens, "END")
            case = _broken([token, *inside], end=(LINE, end))
            items.append(_Item(token.space, "CASE END", case))
        else:
            items.append(token)
    return items, ""


def _bracketed(start: str, items: list[_Item], end: str) -> _Shape:
    if not items:
        return lambda values: start + end
    is_window = any(item.word in ("PARTITION BY", "ORDER BY") for item in items)
    arguments = [_broken(run) for run in ([items] if is_window else _split(items, {","}))]
    return lambda values: enclosed(start, [argument(values) for argument in arguments], end)


def _split(items: list[_Item], words: set[str]) -> list[list[_Item]]:
    """Runs of items, cut before each of the words. A comma is dropped."""
    runs = [items[:1]]
    for item in items[1:]:
        if item.word == "," and "," in words:
            runs.append([])
        elif item.word in words and item.space and runs[-1]:
            runs.append([item])
        else:
            runs[-1].append(item)
    return runs


def _broken(items: list[_Item], end: tuple[Break | str, ...] = ()) -> _Shape:
    """Items that break at the loosest of their operators."""
    parts: list[str | Break | _Shape] = []
    for words, line in _LEVELS:
        if len(runs := _split(items, words)) > 1:
            separator: list[str | Break] = [",", line] if "," in words else [line]
            for run in runs:
                parts += [*separator, _broken(run)] if parts else [_broken(run)]
            break
    else:
        for item in items:
            parts += [item.space, item.shape] if parts and item.space else [item.shape]
    parts += end
    if len(parts) == 1 and callable(parts[0]):
        return parts[0]
    return lambda values: Group(*[part(values) if callable(part) else part for part in parts])


@lru_cache(maxsize=1024)
def _primitive(spelling: str, dialect: str) -> _Shape:
    template = spelling.format(*map(hole, range(3)))
    items, _ = _nested(_tokens(template, dialect), closer=None)
    if [item.word for item in items] != ["()"]:
        return _broken(items)
    inside = _shape(template[1:-1], dialect)
    return lambda values: guarded(inside(values))


def spelled(spelling: str, dialect: str, values: Sequence[Text]) -> Text:
    """Fill in a primitive's spelling, whose holes are `{0}`, `{1}` and `{2}`."""
    return _primitive(spelling, dialect)(values)
