"""What has been learned for a plan: the training types, and a table for each mapping."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from sqlcat.encoders.formula import ValueType
from sqlcat.encoders.row import Labels, Level
from sqlcat.errors import quoted
from sqlcat.plan.inputs import ColumnType, LabelInput
from sqlcat.plan.names import Columns, label_columns
from sqlcat.plan.plan import Plan

Fold: TypeAlias = int | str

ARROW_TYPES: dict[ValueType, pa.DataType] = {
    "flag": pa.int8(),
    "integer": pa.int64(),
    "double": pa.float64(),
    "text": pa.string(),
}


@dataclass(frozen=True, eq=False)
class MappingTable:
    """One row for each category: `kind`, its labels, and its values.

    The rows are sorted by label, then null. The last, of kind rare or else unseen, is the fallback
    for any label that has no row of its own.
    """

    rows: pa.Table
    width: int

    @classmethod
    def sorting(cls, rows: pa.Table, width: int) -> "MappingTable":
        """Arrow sorts text by code point, and the kinds happen to be in alphabetical order."""
        order = [(name, "ascending") for name in ("kind", *label_columns(width))]
        return cls(rows.take(pc.sort_indices(rows, order)).combine_chunks(), width)

    @property
    def label_columns(self) -> list[str]:
        return label_columns(self.width)

    @cached_property
    def special(self) -> dict[str, dict[str, Any]]:
        """The rows of other kinds than `label`, by kind."""
        last = self.rows.slice(max(self.rows.num_rows - 2, 0)).to_pylist()
        return {row["kind"]: row for row in last if row["kind"] != "label"}

    @property
    def labelled(self) -> pa.Table:
        """The rows of kind `label`."""
        return self.rows.slice(0, self.rows.num_rows - len(self.special))

    @property
    def known(self) -> pa.Table:
        """The rows of kind `label` or `null`."""
        return self.rows.slice(0, self.rows.num_rows - 1)

    @property
    def fallback(self) -> dict[str, Any]:
        return self.special.get("rare") or self.special["unseen"]

    @property
    def size(self) -> int:
        """The number of categories."""
        size: int = self.rows.num_rows - ("unseen" in self.special)
        return size

    def level(self, row: Mapping[str, Any]) -> Level:
        return Level(row["kind"], tuple(plain_label(row[name]) for name in self.label_columns))

    def levels(self, position: str, top: int | None = None) -> list[Level]:
        """The categories by position, or the first few of them."""
        first = pc.sort_indices(self.rows[position])[: min(top or self.size, self.size)]
        rows = self.rows.select(["kind", *self.label_columns]).take(first)
        return list(map(self.level, rows.to_pylist()))

    def meeting(self, labels: Mapping[str, pa.Array]) -> "MappingTable":
        """The table with its labels as text where those that are to meet them are text."""
        rows = self.rows
        for name in self.label_columns:
            if labels[name].type == pa.string() != rows[name].type:
                rows = rows.set_column(
                    rows.column_names.index(name), name, rows[name].cast("string")
                )
        return self if rows is self.rows else MappingTable.sorting(rows, self.width)

    def few_labels(self, part: int) -> list[str | int]:
        """The distinct labels of one column, if there are no more than two."""
        if self.width == 1 and self.labelled.num_rows > 2:
            return []
        labels = pc.unique(self.labelled[self.label_columns[part]].drop_null())
        return labels.to_pylist() if len(labels) <= 2 else []


def plain_label(label: Any) -> Any:
    """A whole number is the same label among fractions as among integers."""
    whole = isinstance(label, float) and label.is_integer() and abs(label) < 2**63
    return int(label) if whole else label


@dataclass(frozen=True, eq=False)
class Learned:
    """A plan with its mappings' tables: all of them if `frozen`, else those that shape columns."""

    plan: Plan
    frozen: bool = False
    rows: int = 0
    column_types: Mapping[str, ColumnType] = field(default_factory=dict)
    expression_types: Mapping[str, ColumnType] = field(default_factory=dict)
    # By their text: float inputs that had fractions, and the timestamps that were all midnights.
    label_types: Mapping[str, Literal["fraction", "date"]] = field(default_factory=dict)
    zones: Mapping[str, str] = field(default_factory=dict)  # whose clocks expressions read
    target_rates: tuple[float, ...] = ()  # the mean of the target, or of each class
    first_time: float | None = None
    last_time: float | None = None  # of the training rows, in microseconds for a date
    last_known: float | None = None  # when the last of their targets was known
    modes: Mapping[str, Labels] = field(default_factory=dict)
    edges: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # by `edges_name`
    folds: tuple[Fold, ...] = ()  # those whose training values the tables carry
    tables: Mapping[str, MappingTable] = field(default_factory=dict)

    @cached_property
    def names(self) -> Columns:
        return Columns(self.column_types)

    @property
    def named_target_rates(self) -> dict[str, float]:
        """The `target_rates`, by the titles that they have in reports."""
        titles = (
            quoted(y.text) + ("" if y.positive is None else f" = {quoted(y.positive)}")
            for y in self.plan.targets.values()
        )
        return dict(zip(titles, self.target_rates, strict=False))

    def column_type(self, name: str) -> ColumnType:
        return self.column_types.get(self.names.find(name) or name, "unknown")

    def edges_of(self, label: LabelInput) -> tuple[float, ...] | None:
        """The inner edges of a label's bins, or None if it has no bins."""
        return self.edges.get(label.edges_name) if isinstance(label.bins, int) else label.bins

    def only(self, features: set[str]) -> "Learned":
        return replace(self, plan=self.plan.only(features))
