"""What sort of column each is, from its counts and, for integers, its name."""

import re

from sqlcat.analysis import queries
from sqlcat.analysis.profile.measures import Measures
from sqlcat.analysis.profile.tallies import Tally
from sqlcat.analysis.summary import Kind, Numbers
from sqlcat.io.sources import Source
from sqlcat.sql import sql

FEW = 20  # fewer distinct values than this say little about a column
_CODE_WORD = re.compile(r"id|key|zip|sku|.*(code|type|class|category)")
_ISO_TIME = (
    "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
    "([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)? ?(Z|[-+][0-9:]{2,5})?)?"
)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _named_as_code(name: str) -> bool:
    words = _words(name)
    return bool(words and _CODE_WORD.fullmatch(words[-1]))


def is_year(name: str, numbers: Numbers | None) -> bool:
    """Whether a column is named as a year, and holds years."""
    years = bool(numbers and numbers.whole and 1800 <= numbers.low < numbers.high <= 2100)
    return years and not {"year", "yr"}.isdisjoint(_words(name))


def holds_iso_times(source: Source, name: str, tally: Tally) -> bool:
    """Whether every label of a text column is an ISO date or timestamp."""
    shown = [row["label"] for row in tally.shown if row["n"] and row["label"] is not None]
    if not (shown and all(re.fullmatch(_ISO_TIME, label) for label in shown)):
        return False
    others = sql("SUM(CASE WHEN NOT _matches(x, :iso) THEN 1 ELSE 0 END)", iso=_ISO_TIME)
    return not queries.totals(source, {"x": source.relation.read(name).node}, {"n": others})["n"]


def may_be_labels(name: str, measures: Measures) -> bool:
    """Whether a column of numbers is worth counting by label."""
    if not (measures.numbers and measures.numbers.whole and measures.distinct):
        return False
    repeats = measures.distinct <= measures.present * (0.95 if _named_as_code(name) else 0.5)
    return repeats or measures.distinct <= FEW


def kind_of(name: str, measures: Measures, rows: int, tally: Tally | None) -> Kind:
    if measures.type == "nested":
        return "other"
    present, numbers, distinct = measures.present, measures.numbers, measures.distinct or 0
    if distinct + (present < rows) == 1:
        return "constant"
    if measures.type in ("date", "timestamp"):
        return "time"
    if is_year(name, numbers):
        return "numeric"
    if distinct <= 2 and tally:
        return "binary"
    nearly_unique = distinct >= FEW and distinct > 0.95 * present
    if measures.type not in ("integer", "float"):
        return "identifier" if nearly_unique else "nominal"
    if not (numbers and numbers.whole):
        return "numeric"
    if _named_as_code(name):
        return "identifier" if nearly_unique or distinct == rows else "integer_category"
    density = distinct / (numbers.high - numbers.low + 1)
    if nearly_unique and distinct == rows and density >= 0.25:
        return "identifier"  # measurements this close together would repeat
    if tally and numbers.low >= 0 and _counts_like_codes(tally, present, distinct, density):
        return "integer_category"
    return "numeric"


def _counts_like_codes(tally: Tally, present: int, distinct: int, density: float) -> bool:
    """Neighbouring quantities are about equally common, and neighbouring codes are not.

    Quantities break that rule in three ways: small counts fall off fast, amounts are often 0, and
    people favour round numbers.
    """
    commonest = next(row["label"] for row in tally.shown if row["label"] is not None)
    heaped = tally.total("round_rows") / present - tally.total("round_labels") / distinct > 0.2
    if commonest == "0" or heaped or (distinct < FEW and density > 0.25):
        return False
    return tally.total("jumps") > (0.2 if density < 0.1 else 0.3) * tally.total("neighbours")
