"""Features to try beyond one for each column: prefixes, parts of dates, integers as labels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any, Literal

from sqlcat.analysis import queries
from sqlcat.analysis.suggest.rules import MOST_FLAGS, cycles_of, days_of
from sqlcat.analysis.summary import ColumnProfile
from sqlcat.analysis.timeline import Timeline
from sqlcat.io.sources import Source
from sqlcat.sql import sql

_COLUMNS = 24  # of each sort, strongest first, unless the budget can pair more
_PREFIXED_COLUMNS = 10
_PREFIX_LENGTHS = (1, 2, 3)
_FEW_VALUES = 30  # a tree can tell this many integers apart, and they may be crossed


@dataclass(frozen=True)
class Candidate:
    """One way to read a column. An `extra` is labels made from a number or a date, and
    `text` is of use only by its words."""

    role: Literal["label", "number", "prefix", "extra", "text"]
    column: str
    reads: dict[str, Any]
    labels: int | None = None
    base: str = ""  # the candidate that it must add to, if there is one
    part: str = ""  # of a date
    separator: str = ""  # of its words or items

    @property
    def few_integers(self) -> bool:
        return self.role == "extra" and not self.part and (self.labels or 0) <= _FEW_VALUES


def _prefix_lengths(source: Source, columns: Sequence[ColumnProfile]) -> dict[str, list[int]]:
    """The lengths to try for text with many labels. They start after what all labels begin with."""
    text = [c for c in columns if c.type == "text" and c.kind != "time" and not c.period]
    many = [c for c in text if (c.cardinality or 0) > MOST_FLAGS["tree"]]
    many = sorted(many, key=lambda c: -(c.cardinality or 0))[:_PREFIXED_COLUMNS]
    cells = {
        f"x{i}": queries.label_of(source.relation, c.name, c.type).node for i, c in enumerate(many)
    }
    templates = {
        "low": "MIN(_text_order(:x))",
        "high": "MAX(_text_order(:x))",
        "size": "MAX(LENGTH(:x))",
    }
    measures = {f"{k}_{x}": sql(text, x=sql(x)) for x in cells for k, text in templates.items()}
    row = queries.totals(source, cells, measures) if cells else {}
    lengths = {}
    for x, column in zip(cells, many, strict=True):
        if row[f"low_{x}"] is None:  # it is always NULL in the sample
            continue
        stem = len(commonprefix([row[f"low_{x}"], row[f"high_{x}"]]))  # noqa: RUF071
        lengths[column.name] = [stem + n for n in _PREFIX_LENGTHS if stem + n < row[f"size_{x}"]]
    return lengths


def list_candidates(
    source: Source,
    rows: int,
    columns: Sequence[ColumnProfile],
    budget: int,
    timeline: Timeline | None,
    separators: Mapping[str, str],
) -> dict[str, Candidate]:
    """Everything to try, under plain SQL names. An identifier gives only prefixes and words."""

    def strongest(some: list[ColumnProfile], most: int = _COLUMNS) -> set[str]:
        return {c.name for c in sorted(some, key=lambda c: -(c.strength or 0))[:most]}

    def add(candidate: Candidate) -> str:
        found[name := f"c{len(found)}"] = candidate
        return name

    found: dict[str, Candidate] = {}
    lengths, pairable = _prefix_lengths(source, columns), int((2 * budget) ** 0.5)
    inputs = [column for column in columns if column.kind != "identifier"]
    chosen = strongest([c for c in inputs if c.categorical], max(_COLUMNS, pairable))
    chosen |= strongest([c for c in inputs if not c.categorical])
    wholes = {}
    for column in (
        c for c in inputs if c.name in chosen or lengths.get(c.name) or c.name in separators
    ):
        name, reads, labels = column.name, {"from": column.name}, column.cardinality or 0
        if column.categorical:
            wholes[name] = add(
                Candidate("label", name, reads, labels, separator=separators.get(name, ""))
            )
        elif column.kind == "time":
            own_time = timeline if timeline and name == timeline.option.column else None
            days = add(Candidate("number", name, days_of(column)))
            for part, cycle, size in cycles_of(column, own_time.span if own_time else math.inf):
                add(Candidate("extra", name, cycle, size, base=days, part=part))
        else:
            number = add(Candidate("number", name, reads, None if column.infinite else labels))
            if column.type == "integer" and labels <= rows / 5 and not column.period:
                add(Candidate("extra", name, reads, labels, base=number))
    for name in (name for name in separators if name not in wholes):
        add(Candidate("text", name, {"from": name}, separator=separators[name]))
    for name, whole in ((name, wholes.get(name, "")) for name in lengths):
        for length in lengths[name]:
            add(Candidate("prefix", name, {"from": name, "prefix": length}, base=whole))
    return found
