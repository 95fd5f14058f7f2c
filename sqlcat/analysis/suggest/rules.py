"""Which encoders suit a column, and why."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlglot import exp

from sqlcat.analysis.suggest.advice import ModelKind
from sqlcat.analysis.suggest.trials import SMOOTH
from sqlcat.analysis.summary import ColumnProfile
from sqlcat.encoders.spans import in_units
from sqlcat.errors import listing, quoted
from sqlcat.model import as_list

MOST_FLAGS: dict[ModelKind, int] = {"tree": 12, "linear": 30}

_DAYS = "DATE_DIFF('day', DATE '1900-01-01', CAST({} AS DATE))"  # from a Monday
_TEXT_DAYS = _DAYS.format("SUBSTR({}, 1, 10)")


class _Cycle(NamedTuple):
    of_date: str
    of_text: str
    labels: int
    length: str


_CYCLES = {
    "month": _Cycle("CAST(EXTRACT(MONTH FROM {}) AS INTEGER)", "SUBSTR({}, 6, 2)", 12, "365 days"),
    "weekday": _Cycle(f"{_DAYS} % 7", f"{_TEXT_DAYS} % 7", 7, "7 days"),
    "hour": _Cycle("CAST(EXTRACT(HOUR FROM {}) AS INTEGER)", "SUBSTR({}, 12, 2)", 24, "1 day"),
}


@dataclass(frozen=True)
class Choice:
    """A feature for the spec. `reads` has its options other than `encode`."""

    name: str
    reads: dict[str, Any]
    encode: list[Any]
    reason: str


@dataclass(frozen=True)
class Rules:
    model: ModelKind
    supervised: bool  # whether encoders may learn from the target
    most_flags: int
    key: tuple[str, ...]
    timed: bool = False

    @property
    def target(self) -> Any:
        if self.model != "tree":
            return "target"
        # Under `time` the prior drifts, and so is worth telling the model.
        return {"target": {"smooth": SMOOTH} | ({} if self.timed else {"centered": True})}

    def for_labels(self, labels: int | None) -> tuple[list[Any], str]:
        """The encoders for so many labels (None if that is not known), and what they are for."""
        if labels == 2:
            return [{"one_hot": {"drop": "if_binary"}}], "one flag says it all"
        if labels is not None and labels <= self.most_flags:
            return ["one_hot"], "few enough for a flag each"
        # A count of the past only grows, so new rows would lie beyond those that trained.
        count = "frequency" if self.timed else "count"
        if self.supervised and self.model == "tree":
            others = count if self.timed else {"count": {"exclude_self": True}}
            return [self.target, others], "the mean target, and how common the label is"
        if self.supervised:
            return [self.target], "the mean target, shrunk for rare labels"
        if self.model == "tree":
            encode = [{"ordinal": {"order": "frequency"}}, count]
            return encode, "a code to split on, and how common the label is"
        flags = {"one_hot": {"top": self.most_flags}}
        return [flags, "frequency"], "flags for the commonest, and each label's share of the rows"

    def may_learn(self, reads: dict[str, Any]) -> bool:
        """Rows with one key share a fold, so a label made of the key has no rows to learn from."""
        holds_key = self.key and set(self.key) <= set(as_list(reads.get("from", ())))
        return self.supervised and not holds_key

    def labelled(self, name: str, reads: dict[str, Any], labels: int | None, fact: str) -> Choice:
        encode, purpose = replace(self, supervised=self.may_learn(reads)).for_labels(labels)
        return Choice(name, reads, encode, f"{fact}: {purpose}.")

    def measured(self, name: str, reads: dict[str, Any], fact: str) -> Choice:
        if self.model == "tree":
            return Choice(name, reads, ["fill"], f"{fact}, with the mean for a gap.")
        encode = [{"standardize": {"fill": True}}]
        return Choice(name, reads, encode, f"{fact}, standardized, with the mean for a gap.")

    def items(self, name: str, delimiter: str) -> Choice:
        encode = [{"multi_hot": {"delimiter": delimiter, "top": self.most_flags}}]
        reason = f"{quoted(name)} holds lists: a flag for each of the commonest items."
        return Choice(f"{name}_has", {"from": name}, encode, reason)

    def categorical(self, column: ColumnProfile) -> Choice:
        fact = f"{column.cardinality:,} labels{', counting NULL' if column.nulls else ''}"
        if column.kind == "integer_category":
            fact = f"Integers that look like codes, {fact}"
        choice = self.labelled(column.name, {"from": column.name}, column.cardinality, fact)
        if not column.near_duplicates:
            return choice
        hint = (
            f" Some differ only in case or spaces ({listing(column.near_duplicates[0], 3)}): "
            "add `trim: true` and `lower: true` if they mean the same."
        )
        return replace(choice, reason=choice.reason + hint)


def _in_sql(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("duckdb")


def finite(column: ColumnProfile) -> dict[str, Any]:
    return {"sql": "CASE WHEN ABS({0}) < 1e100 THEN {0} END".format(_in_sql(column.name))}


def days_of(column: ColumnProfile) -> dict[str, Any]:
    return {"sql": (_TEXT_DAYS if column.type == "text" else _DAYS).format(_in_sql(column.name))}


def cycles_of(
    column: ColumnProfile, span: float = math.inf
) -> Iterator[tuple[str, dict[str, Any], int]]:
    """The parts of a date or time that come round within `span`: name, reading and labels."""
    text = column.type == "text"
    has_hours = column.type == "timestamp" or (
        text and any(":" in str(t.label) for t in column.top)
    )
    for part, cycle in _CYCLES.items():
        if (part != "hour" or has_hours) and in_units(cycle.length) < span:
            template = cycle.of_text if text else cycle.of_date
            yield (
                part,
                {"sql": template.format(_in_sql(column.name))},
                cycle.labels + bool(column.nulls),
            )
