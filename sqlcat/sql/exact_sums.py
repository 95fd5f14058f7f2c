"""Sums by label that do not depend on the order of the rows, for several mappings in one scan.

Each number is cut into a few whole limbs, so short that their sums stay below 2^53. Doubles add
such numbers exactly, on every engine (Demmel and Nguyen, "Parallel Reproducible Summation", 2015).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlglot import exp

from sqlcat.encoders.formula import ROWS, Position, RowSum
from sqlcat.plan.inputs import Input, LabelInput
from sqlcat.plan.mappings import MappingKey, MappingPlan
from sqlcat.plan.plan import Plan
from sqlcat.sql import categories
from sqlcat.sql.categories import FIRST_SEEN, MAPPING, CategorySums
from sqlcat.sql.clauses import cross_join, passed, select, subquery, table, union_all
from sqlcat.sql.labels import Label, LabelType
from sqlcat.sql.training_rows import TrainingRows, contribution
from sqlcat.sql.trees import Node, all_of, case, cast, column, literal, sql

_MOST_LIMBS = 6  # past these, digits under 2^-120 of the largest number are dropped
KEY_HASH = "key_hash"

# How one scan is grouped in several ways.
# repeated: each row comes once for each grouping.
# sets: GROUPING SETS, in which each label has a column of its own and every set takes every sum.
# stored: the engine keeps the columns that it needs in a CTE, and groups that once for each.
Form: TypeAlias = Literal["repeated", "sets", "stored"]


@dataclass(frozen=True)
class Extent:
    """The range of an input over the training rows."""

    low: float = 0
    high: float = 1
    smallest: float = 1  # of its sizes other than 0
    whole: bool = True
    complete: bool = False  # sure never to be NULL

    @property
    def centre(self) -> float:
        return min(max(self.low, 0), self.high)

    @property
    def largest(self) -> float:
        return max(-self.low, self.high)

    def centred(self) -> "Extent":
        if not self.centre:
            return self
        smallest = min(self.smallest, self.high - self.low or 1) / 1024
        low, high = self.low - self.centre, self.high - self.centre
        return replace(self, low=low, high=high, smallest=smallest)


@dataclass(frozen=True)
class Limbs:
    """How a sum is cut: `count` limbs of `bits` each, the last in units of 2^`unit`."""

    count: int = 1
    bits: int = 0
    unit: int = 0

    @classmethod
    def of(cls, factors: Sequence[Extent], rows: int) -> "Limbs":
        bits = 52 - rows.bit_length()
        top = max(sum(math.frexp(factor.largest)[1] for factor in factors), -700)
        unit = 0
        if not all(factor.whole for factor in factors):
            unit = sum(math.frexp(factor.smallest)[1] - 1 for factor in factors) - 52
        count = min(max(math.ceil((top - unit) / bits), 1), _MOST_LIMBS)
        return cls(count, bits, max(unit, top - count * bits))

    @property
    def scales(self) -> list[float]:
        """What makes each limb whole. There are none if the numbers are short and whole already."""
        if self.count == 1 and self.unit == 0:
            return []
        return [2.0 ** -(self.unit + self.bits * later) for later in range(self.count)[::-1]]

    def cut(self, x: Node) -> list[Node]:
        floors = [sql("_floor(:x * :scale)", x=x, scale=scale) for scale in self.scales] or [x]
        rests = zip(floors[1:], floors, strict=False)
        return [floors[0], *(sql(":a - :b * :c", a=a, b=b, c=2.0**self.bits) for a, b in rests)]

    def joined(self, sums: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
        """The sums of the numbers, from those of their limbs."""
        total: NDArray[np.float64] = sums[0] + 0.0  # a double, and never -0
        for limb in sums[1:]:
            total = np.ldexp(total, self.bits) + limb
        return np.ldexp(total, self.unit) if self.unit else total


@dataclass(frozen=True)
class Addend:
    """What a row adds to a sum: the product of some inputs, each less its centre.

    It adds nothing where one of those, or the input `present`, is NULL.
    """

    factors: tuple[tuple[str, float], ...]
    present: str | None
    limbs: Limbs


def addend_of(
    statistic: RowSum,
    mapping: MappingPlan,
    plan: Plan,
    extents: Mapping[str | Input, Extent],
    rows: int,
) -> Addend:
    """`extents` are by the names that formulas use, or by input for a numeric feature."""

    def extent(name: str) -> Extent:
        return extents.get((mapping.key.number or name) if name == "x" else name, Extent())

    factors, ranges = [], []
    for name in statistic.factors:
        plain = name.removesuffix("_deviation")
        if plan.weight or name not in ("weight", "counted"):
            factors.append((plain, float(extent(plain).centre) if name != plain else 0))
            ranges.append(extent(plain).centred() if name != plain else extent(plain))
    if factors[-2:-1] == factors[-1:] and ranges and ranges[-1] == Extent(complete=True):
        del factors[-1], ranges[-1]  # 0 and 1 are their own squares
    present = statistic.present
    return Addend(
        tuple(factors),
        None if not present or extent(present).complete else present,
        Limbs.of(ranges, rows),
    )


@dataclass(frozen=True)
class Sums:
    """A row for each of a mapping's labels, and for each fold or target that it is split by."""

    keys: dict[str, pa.Array]
    sums: dict[str, NDArray[np.float64]]
    orders: tuple[tuple[str | int, ...], ...]  # that each column declares for its labels


@dataclass(frozen=True)
class SumColumns:
    """Where one mapping's labels and sums are in a query's result."""

    keys: dict[str, str]  # labels and grain, by the names that the formulas use
    label_types: tuple[LabelType, ...]
    orders: tuple[tuple[str | int, ...], ...]
    sums: dict[str, tuple[Limbs, list[str]]]
    group: int  # the value of `MAPPING` in its rows


def _total(addend: Node) -> Node:
    return sql("_double(COUNT(*))" if addend == literal(1) else "_double(SUM(:x))", x=addend)


class SumsQuery:
    """One statement with the sums of some mappings, which its column `MAPPING` tells apart.

    Except in sets, labels of one type share a column. Integers do so only if they may
    `share_integers`: ClickHouse's types have no common one.
    """

    def __init__(
        self,
        rows: TrainingRows,
        mappings: Sequence[MappingPlan],
        extents: Mapping[str | Input, Extent],
        size: int,
        by_fold: bool,
        share_integers: bool = True,
        form: Form = "repeated",
    ) -> None:
        self._share_integers, self._form = share_integers, form
        self._sets: list[frozenset[str]] = []
        self._conditions: dict[int, Node] = {}  # of the groupings that take only some rows
        self._rows, self._mappings, self._extents, self._size = rows, mappings, extents, size
        # Each column of the result, with its SQL for each of the mappings that uses it.
        self._keys: dict[str, dict[int, Node]] = {}
        self._addends: dict[str, dict[int, Node]] = {}
        self.columns = [self._add(i, mapping, by_fold) for i, mapping in enumerate(mappings)]

    def _add(self, index: int, mapping: MappingPlan, by_fold: bool) -> SumColumns:
        labels = self._rows.labels(mapping)
        keys = self._place_labels(index, dict(zip(mapping.label_columns, labels, strict=True)))
        grain = {"fold": by_fold and mapping.held_out, "y": mapping.quantiles}
        for name in filter(grain.get, grain):
            keys[name] = self._place(self._keys, name, index, self._input(name, mapping))
        group = self._group(index, keys)
        if Position("appearance") in mapping.leaves:
            keys[FIRST_SEEN] = FIRST_SEEN
        sums, names = {}, dict[Node, str]()
        for statistic in mapping.sums:
            limbs, addend = self._addend(statistic, mapping)
            own = []
            for place, limb in enumerate(limbs.cut(addend)):
                slot = names.setdefault(limb, f"{statistic.name}_{place}")
                own.append(self._place(self._addends, slot, index, limb))
            sums[statistic.name] = limbs, own
        types = tuple("text" if mapping.key.split else label.type for label in labels)
        return SumColumns(keys, types, tuple(label.order for label in labels), sums, group)

    def add_sample(self, labels: Sequence[LabelInput], below: int) -> None:
        """Also count the rows whose keys hash `below` a bound, by hash, target and labels."""
        index, whole_row = len(self.columns), MappingPlan("", MappingKey(tuple(labels)), ())
        key_hash, y = self._input(KEY_HASH, whole_row), cast(exp.Null(), "double")
        if targets := self._rows.reader.plan.targets:
            y = self._input(next(iter(targets)), whole_row)
        cells = {KEY_HASH: Label(key_hash, "integer"), "y": Label(y, "double")}
        cells |= {f"label_{i}": x for i, x in enumerate(self._rows.labels(whole_row))}
        sampled = self._conditions[index] = sql(":x < :below", x=key_hash, below=below)
        if self._form != "stored":  # the other rows make one group, in which all is NULL
            cells = {name: replace(x, node=case([(sampled, x.node)])) for name, x in cells.items()}
        keys = self._place_labels(index, cells)
        count = self._place(self._addends, f"{ROWS.name}_0", index, literal(1))
        types, sums = tuple(x.type for x in cells.values()), {ROWS.name: (Limbs(), [count])}
        self.columns.append(SumColumns(keys, types, (), sums, self._group(index, keys)))

    def _place_labels(self, index: int, labels: Mapping[str, Label]) -> dict[str, str]:
        keys: dict[str, str] = {}
        for name, label in labels.items():
            slot = f"{label.type}_{sum(labels[other].type == label.type for other in keys)}"
            if label.type == "integer" and not self._share_integers:
                slot += f"_of_{index}"
            keys[name] = self._place(self._keys, slot, index, label.node)
        return keys

    def _group(self, index: int, keys: Mapping[str, str]) -> int:
        """The value of `MAPPING` for a grouping. Those by the same columns are one set."""
        if (grouped := frozenset(keys.values())) not in self._sets:
            self._sets.append(grouped)
        return self._sets.index(grouped) if self._form == "sets" else index

    def _place(self, columns: dict[str, dict[int, Node]], slot: str, index: int, x: Node) -> str:
        """Give a mapping's value a column. In sets, that is one for each distinct value."""
        if self._form == "sets":
            same = (name for name, by in columns.items() if x in by.values())
            slot = next(same, f"{slot}_{len(columns)}")
        columns.setdefault(slot, {})[index] = x
        return slot

    def _input(self, name: str, mapping: MappingPlan) -> Node:
        node = self._rows.input(name, mapping)
        assert node is not None
        return node

    def _addend(self, statistic: RowSum, mapping: MappingPlan) -> tuple[Limbs, Node]:
        addend = addend_of(statistic, mapping, self._rows.reader.plan, self._extents, self._size)
        inputs = {name: self._input(name, mapping) for name, _ in addend.factors}
        for name, centre in dict(addend.factors).items():
            inputs[name] = sql(":x - :c", x=inputs[name], c=centre) if centre else inputs[name]
        if addend.present:
            inputs[addend.present] = self._input(addend.present, mapping)
        each = RowSum(statistic.name, tuple(name for name, _ in addend.factors), addend.present)
        return addend.limbs, contribution(each, inputs)

    def tree(self, most: int, pooled: bool = False) -> Node:
        """The query, of at most `most` rows. With `pooled`, one mapping is pooled in the engine."""
        in_turn = self._form == "stored" and len(self.columns) > 1
        query = self._in_turn() if in_turn else self._at_once(pooled)
        return self._rows.ctes.finish(select([exp.Star()], subquery(query, "sums"), limit=most))

    @property
    def _has_first_seen(self) -> bool:
        return any(FIRST_SEEN in own.keys for own in self.columns)

    def _in_turn(self) -> Node:
        """A GROUP BY for each grouping, over a CTE that is stored since they all read it."""
        source = self._rows.read()
        blank = dict.fromkeys(self._addends, cast(exp.Null(), "double"))
        if self._has_first_seen:
            blank[FIRST_SEEN] = exp.Null()
        # A first part with no rows gives each column its type, which two bare NULLs would not.
        typed = {name: next(iter(by.values())) for name, by in self._keys.items()}
        parts = [select(typed | blank | {MAPPING: literal(0)}, source, where=exp.false())]
        for index in range(len(self.columns)):
            keys = {name: by[index] for name, by in self._keys.items() if index in by}
            totals = {name: _total(by[index]) for name, by in self._addends.items() if index in by}
            if self._has_first_seen:
                first_seen = self._input("appearance", self._mappings[0])
                totals[FIRST_SEEN] = sql("MIN(:x)", x=first_seen)
            columns = dict.fromkeys(typed, literal(None)) | blank | keys | totals
            columns[MAPPING], where = literal(index), self._conditions.get(index)
            parts.append(select(columns, source, where=where, group=list(keys.values())))
        return union_all(parts)

    def _at_once(self, pooled: bool) -> Node:
        rows, first, groupings = self._rows, self._mappings[0], len(self.columns)
        index = column(MAPPING, "mappings")
        columns = {
            name: self._chosen(by, index) for name, by in (self._keys | self._addends).items()
        }
        totals = {name: _total(column(name)) for name in self._addends}
        for name in self._addends:
            if set(self._addends[name].values()) == {literal(1)}:
                totals[name], columns[name] = _total(literal(1)), literal(1)
        if self._has_first_seen:
            columns[FIRST_SEEN] = self._input("appearance", first)
            totals[FIRST_SEEN] = sql("MIN(:x)", x=column(FIRST_SEEN))
        keys, joins = passed(self._keys), []
        group = list(keys.values())
        if self._form == "sets" and len(self._sets) > 1:
            keys[MAPPING], group = self._grouping_sets()
        elif self._form == "repeated" and groupings > 1:
            numbers = union_all([select({MAPPING: literal(i)}) for i in range(groupings)])
            joins = [cross_join(subquery(numbers, "mappings"))]
            columns[MAPPING], keys[MAPPING] = index, column(MAPPING)
            group = list(keys.values())
        source = rows.ctes.add("addends", select(columns, table(rows.read()), joins=joins))
        if first.key.split:
            slot, *grain = keys
            lists = select({"label": group[0]} | passed(grain) | totals, source, group=group)
            source, labels, totals = categories.items(rows.ctes, first, lists, list(totals), grain)
            keys[slot] = labels["label"]
            group = list(keys.values())
        query = self._pooled(keys, totals, source) if pooled else None
        return query or select(keys | totals, source, group=group)

    def _chosen(self, by_mapping: dict[int, Node], index: Node) -> Node:
        users: dict[Node, list[Node]] = {}
        for place, node in by_mapping.items():
            users.setdefault(node, []).append(literal(place))
        if len(users) == 1 and (self._form == "sets" or len(by_mapping) == len(self.columns)):
            return next(iter(users))
        return case((sql(":i IN (:own)", i=index, own=own), node) for node, own in users.items())

    def _grouping_sets(self) -> tuple[Node, list[Node]]:
        """The number of a row's set, and what to group by."""
        sets = [[column(name) for name in self._keys if name in own] for own in self._sets]
        # A row's set is the largest of those whose columns are all grouped by.
        *larger, smallest = sorted(range(len(sets)), key=lambda index: -len(sets[index]))
        number = case(
            [(all_of([sql("GROUPING(:x) = 0", x=x) for x in sets[i]]), literal(i)) for i in larger],
            literal(smallest),
        )
        return number, [exp.GroupingSets(expressions=[exp.Tuple(expressions=x) for x in sets])]

    def _pooled(self, keys: dict[str, Node], totals: dict[str, Node], source: str) -> Node:
        """For more labels than can be fetched. It takes rows that are not weighted."""
        (mapping,), (own,) = self._mappings, self.columns
        slots = [own.keys[name] for name in mapping.label_columns]
        sums = {ROWS.name: totals[own.sums[ROWS.name][1][0]]} | totals
        kind = categories.kind(mapping.key, [keys[slot] for slot in slots])
        counts = CategorySums(
            self._rows.ctes,
            mapping.stem,
            select({"kind": kind} | keys | sums, source, group=list(keys.values())),
            scope=(),
            labels={s: Label(column(s), t) for s, t in zip(slots, own.label_types, strict=True)},
            grain=tuple(name for name in keys if name not in slots),
            sums=tuple(name for name in sums if name != FIRST_SEEN),
            minima=tuple(name for name in sums if name == FIRST_SEEN),
        )
        return categories.pooled(counts, mapping.key.pooling).regrouped("", counts.grain).query
