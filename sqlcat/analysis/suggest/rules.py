"""Which encoders suit a column, and why."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from sqlcat.analysis.suggest.advice import ModelKind
from sqlcat.analysis.suggest.trials import TREE_ENCODERS
from sqlcat.analysis.summary import ColumnProfile
from sqlcat.errors import listing
from sqlcat.model import as_list

MOST_FLAGS: dict[ModelKind, int] = {"tree": 12, "linear": 30}

_DAYS = "DATE_DIFF('day', DATE '1900-01-01', CAST({} AS DATE))"  # from a Monday
_CYCLES = {
    "month": ("CAST(EXTRACT(MONTH FROM {}) AS INTEGER)", 12),
    "weekday": (f"{_DAYS} % 7", 7),
    "hour": ("CAST(EXTRACT(HOUR FROM {}) AS INTEGER)", 24),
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

    def for_labels(self, labels: int | None) -> tuple[list[Any], str]:
        """The encoders for so many labels (None if that is not known), and what they are for."""
        if labels == 2:
            return [{"one_hot": {"drop": "if_binary"}}], "one flag says it all"
        if labels is not None and labels <= self.most_flags:
            return ["one_hot"], "few enough for a flag each"
        if self.supervised and self.model == "tree":
            return [*TREE_ENCODERS], "the mean target, and how common the label is"
        if self.supervised:
            return ["target"], "the mean target, shrunk for rare labels"
        if self.model == "tree":
            encode = [{"ordinal": {"order": "frequency"}}, "count"]
            return encode, "a code to split on, and how common the label is"
        flags = {"one_hot": {"top": self.most_flags}}
        return [flags, "frequency"], "flags for the commonest, and each label's share of the rows"

    def labelled(self, name: str, reads: dict[str, Any], labels: int | None, fact: str) -> Choice:
        # Rows with one key share a fold, so a label made of the key has no rows to learn from.
        holds_key = self.key and set(self.key) <= set(as_list(reads.get("from", ())))
        encode, purpose = (replace(self, supervised=False) if holds_key else self).for_labels(
            labels
        )
        return Choice(name, reads, encode, f"{fact}: {purpose}.")

    def measured(self, name: str, reads: dict[str, Any], fact: str) -> Choice:
        if self.model == "tree":
            return Choice(name, reads, ["fill"], f"{fact}, with the mean for a gap.")
        encode = [{"standardize": {"fill": True}}]
        return Choice(name, reads, encode, f"{fact}, standardized, with the mean for a gap.")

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
    return {"sql": _DAYS.format(_in_sql(column.name))}


def cycles_of(column: ColumnProfile) -> Iterator[tuple[str, dict[str, Any], int]]:
    """The parts of a date or time that come round again: name, how to read it, and its labels."""
    for part, (template, labels) in _CYCLES.items():
        if part != "hour" or column.type == "timestamp":
            yield part, {"sql": template.format(_in_sql(column.name))}, labels + bool(column.nulls)
