"""The errors that sqlcat raises, and the wording that they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class SqlcatError(ValueError):
    """An expected failure, whose message says what is wrong, where, and what to do.

    Example:
        >>> import sqlcat
        >>> try:
        ...     sqlcat.Spec(features={"city": "cuont"})
        ... except sqlcat.SqlcatError as error:
        ...     print(error)
        features.city: there is no encoder "cuont". Did you mean "count"?
    """


class SpecError(SqlcatError):
    """A spec, or a part of one, that is not valid. `path` leads to the field."""

    def __init__(self, problem: str, path: tuple[str, ...] = (), file: str | None = None) -> None:
        super().__init__(": ".join(filter(None, [file, ".".join(path), problem])))
        self.problem = problem
        self.path = path


def printable(text: object) -> str:
    """Text on one line, in which no character can move the cursor or change the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def quoted(value: object) -> str:
    """Show a user's name or label in a message, short and with no control characters."""
    text = str(value)
    shown = printable(text[:80])
    return f'"{shown}..."' if len(text) > 80 else f'"{shown}"'


def listing(values: Iterable[object], most: int = 8) -> str:
    shown = list(values)
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(quoted(value) for value in shown[:most]) + more


def nearest(name: object, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, or else lists the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(str(name)[:200].lower(), by_lower, n=1):
        return f"Did you mean {quoted(by_lower[close[0]])}?"
    return f"Choose from {listing(by_lower.values(), most=25)}."


def whole_number(name: str, value: object, least: int) -> None:
    """Refuse an argument that is not a whole number from `least`."""
    if not isinstance(value, int) or not least <= value < 2**32:
        raise SqlcatError(f"`{name}` is a whole number from {least}, not {quoted(value)}.")
