"""What a fit knows: the training types, and a table of values for each unit."""

from array import array
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from sqlcat.encoders.base import Category, Labels
from sqlcat.encoders.formula import Setting
from sqlcat.sql.names import Columns
from sqlcat.sql.relation import ColumnType
from sqlcat.sql.trees import ValueType
from sqlcat.sql.units import label_columns

Fold: TypeAlias = int | str

ARROW_TYPES: dict[ValueType, pa.DataType] = {
    "flag": pa.int8(),
    "integer": pa.int64(),
    "double": pa.float64(),
    "text": pa.string(),
}


# `pa.scalar`, which Arrow also calls on any plain argument, imports pandas: a second's delay.
def integer_scalar(value: int) -> pa.Scalar:
    return pa.arange(value, value + 1)[0]


@cache
def text_scalar(text: str) -> pa.Scalar:
    data = text.encode()
    offsets = array("i", [0, len(data)])
    return pa.StringArray.from_buffers(1, pa.py_buffer(offsets), pa.py_buffer(data))[0]


def in_fold(value: str, index: int) -> str:
    """The name of a value as it was learned without one fold."""
    return f"{value}_fold_{index}"


@dataclass(frozen=True, eq=False)
class Mapping:
    """One row for each category: `kind`, its labels, and its values.

    One row, of kind rare or else unseen, is the fallback for any label that has none of its own.
    """

    table: pa.Table
    width: int

    @property
    def label_columns(self) -> list[str]:
        return label_columns(self.width)

    @cached_property
    def labelled(self) -> pa.Table:
        """The rows of kind `label`."""
        return self.table.filter(pc.equal(self.table["kind"], text_scalar("label")))

    @cached_property
    def known(self) -> pa.Table:
        """The rows of kind `label` or `null`."""
        last = text_scalar(self.fallback["kind"])
        return self.table.filter(pc.not_equal(self.table["kind"], last))

    @cached_property
    def special(self) -> dict[str, dict[str, Any]]:
        """The other rows, by kind."""
        rows = self.table.filter(pc.not_equal(self.table["kind"], text_scalar("label"))).to_pylist()
        return {row["kind"]: row for row in rows}

    @property
    def fallback(self) -> dict[str, Any]:
        return self.special.get("rare") or self.special["unseen"]

    @property
    def size(self) -> int:
        """The number of categories."""
        size: int = self.table.num_rows - ("unseen" in self.special)
        return size

    @cached_property
    def sorted(self) -> pa.Table:
        """The rows by label, then null, rare and unseen. Arrow sorts text by code point."""
        order = [(name, "ascending") for name in ("kind", *self.label_columns)]
        return self.table.take(pc.sort_indices(self.table, order))

    def category(self, row: dict[str, Any]) -> Category:
        return Category(row["kind"], tuple(row[name] for name in self.label_columns))

    def categories(self, position: str, top: int | None = None) -> list[Category]:
        first = pc.sort_indices(self.table[position])[: min(top or self.size, self.size)]
        rows = self.table.select(["kind", *self.label_columns]).take(first)
        kinds, *labels = (column.to_pylist() for column in rows.columns)
        return list(map(Category, kinds, zip(*labels, strict=True)))

    def few_labels(self, part: int) -> list[str | int]:
        """The distinct labels of one column, if there are no more than two."""
        if self.width == 1 and self.labelled.num_rows > 2:
            return []
        labels = pc.unique(self.labelled[self.label_columns[part]].drop_null())
        return labels.to_pylist() if len(labels) <= 2 else []


@dataclass(frozen=True, eq=False)
class Learned:
    setting: Setting
    columns: dict[str, ColumnType] = field(default_factory=dict)
    expressions: dict[str, ColumnType] = field(default_factory=dict)
    folds: tuple[Fold, ...] = ()  # those whose training values the mappings carry
    modes: dict[str, Labels] = field(default_factory=dict)
    mappings: dict[str, Mapping] = field(default_factory=dict)
    rows: int = 0
    zones: dict[str, str] = field(default_factory=dict)  # on whose clocks expressions read columns

    @cached_property
    def names(self) -> Columns:
        return Columns(self.columns)
