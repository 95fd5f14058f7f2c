"""Text that knows where it may break, and the lines that it makes.

A group stays on one line if it fits. Otherwise each of its own breaks starts a line, and the groups
inside it decide again. Strings are never looked into, so no name or literal is changed.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

WIDTH = 100


class Break(NamedTuple):
    flat: str  # what stands here while the group is on one line
    indent: int  # of the next line, from the line on which the group starts
    hugs: bool = False  # does not break after a line that only closes something


LINE, INDENTED = Break(" ", 0), Break(" ", 2)
OPERATOR = Break(" ", 2, hugs=True)
_OPEN, _CLOSE = Break("", 2), Break("", 0)
BLANK_LINE = _CLOSE  # before a LINE


class Group:
    __slots__ = ("bare", "broken", "flat", "parts")

    def __init__(self, *parts: "Part", broken: bool = False) -> None:
        self.parts = parts
        self.broken: bool = broken  # even where it would fit
        pieces = []
        for part in parts:
            pieces.append(part if isinstance(part, str) else part.flat)
            if type(part) is Group and part.broken:
                self.broken = True
        self.flat: str = "".join(pieces)
        self.bare: Text | None = None  # the inside, if the brackets only guard against operators


Text: TypeAlias = str | Group
Part: TypeAlias = Text | Break


def flat(part: Part) -> str:
    return part if isinstance(part, str) else part.flat


def separated(items: Iterable[Text], *separator: Part) -> list[Part]:
    parts: list[Part] = []
    for item in items:
        parts += [*separator, item]
    return parts[len(separator) :]


def enclosed(start: str, items: Sequence[Text], end: str, broken: bool = False) -> Group:
    """A list between brackets, which breaks into an item a line."""
    return Group(start, _OPEN, *separated(items, ",", INDENTED), _CLOSE, end, broken=broken)


def guarded(text: Text) -> Group:
    """Text in brackets, which `bare` takes off where no operator is next to it."""
    group = Group("(", _OPEN, bare(text), _CLOSE, ")")
    group.bare = bare(text)
    return group


def bare(text: Text) -> Text:
    return text if isinstance(text, str) or text.bare is None else text.bare


def laid_out(text: Text) -> str:
    lines: list[str] = []
    line, margin = "", 0

    def write(text: Text, after: int) -> None:
        nonlocal line, margin
        room = WIDTH - margin - len(line) - after
        if isinstance(text, str) or (len(text.flat) <= room and not text.broken):
            line += flat(text)
            return
        start = margin
        for part, rest in zip(text.parts, _widths_after(text.parts, after), strict=True):
            if not isinstance(part, Break):
                write(part, rest)
            elif part.hugs and line in (")", "END"):
                line += part.flat
            else:
                lines.append(" " * margin + line if line else "")
                line, margin = "", start + part.indent

    write(text, 0)
    return "\n".join([*lines, " " * margin + line])


def _widths_after(parts: Sequence[Part], after: int) -> list[int]:
    """For each part, how much must follow it on its line."""
    widths = []
    for part in reversed(parts):
        widths.append(after)
        after = after + len(part) if isinstance(part, str) else 0
    return widths[::-1]
