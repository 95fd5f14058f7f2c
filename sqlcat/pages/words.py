"""Names, labels and numbers as a report shows them."""

from sqlcat.errors import quoted


def visible(text: object) -> str:
    """A user's text, cut short and with no control characters."""
    return quoted(text)[1:-1]


def label_text(label: object) -> str:
    """A label, in quotes if it would otherwise look like NULL, nothing or another label."""
    if isinstance(label, tuple):
        return f"({', '.join(map(label_text, label))})"
    if label is None:
        return "NULL"
    text = str(label)
    plain = text and text == text.strip() and text != "NULL" and not text.startswith('"')
    return visible(text) if plain else quoted(text)


def percent(share: float | None) -> str:
    if share is None:
        return ""
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.0%}" if share in (0, 1) else f"{min(share, 0.999):.1%}"


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def value_text(value: float, digits: int = 6) -> str:
    """A column's own number, with no commas in what may be a year."""
    return figure(value) if 1e4 <= abs(value) < 1e15 else f"{value:z.{digits}g}"


def fixed(value: float | None) -> str:
    return "" if value is None else f"{value:z.3f}"


def counted(count: float, noun: str) -> str:
    return f"{figure(count)} {noun if count == 1 else noun + 's'}"
