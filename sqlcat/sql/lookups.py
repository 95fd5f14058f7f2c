"""The forms in which a row finds its values in a frozen mapping: CASE, or a join."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol, TypeAlias

import pyarrow as pa
from sqlglot import exp

from sqlcat.encoders.formula import Value, ValueType
from sqlcat.encoders.row import ListedCode
from sqlcat.errors import SqlcatError
from sqlcat.plan.learned import ARROW_TYPES, Fold, MappingTable
from sqlcat.plan.mappings import MappingPlan
from sqlcat.plan.names import in_fold, value_column
from sqlcat.sql.clauses import Ctes, left_join, select, table
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.labels import Label, by_key, is_long_list, matches
from sqlcat.sql.rendering import literal_rows
from sqlcat.sql.trees import Node, all_of, any_of, case, cast, column, literal, sql

_VALUE_TYPES = {arrow: kind for kind, arrow in ARROW_TYPES.items()}
_SMALL = 200  # labels
_Read: TypeAlias = Callable[[str], Node]


@dataclass(frozen=True)
class LookupTable:
    """A table that a query joins to: frozen `rows`, or a live `query` that can stand alone."""

    name: str
    mapping: MappingPlan
    keys: tuple[str, ...]  # columns that are unique together
    rows: pa.Table | None = None
    query: Node | None = None
    sums: str | None = None  # the table that the query reads in place of the training rows


class Lookup(Protocol):
    def value(self, value: Value) -> Node:
        """The row's value."""

    def known(self, or_rare: bool = False) -> Node:
        """Whether the row's labels have a row of their own, or a rare one to join. Never NULL."""

    def tables(self) -> list[LookupTable]:
        """What the lookup joins to, and could be kept outside the query."""

    def joins(self, stored: Mapping[str, Node]) -> list[Node]:
        """Add the CTEs that the lookup needs, and return its joins. Called once, last."""


def form(rows: MappingTable, dialect: Dialect, style: str = "auto") -> Literal["case", "join"]:
    most = {"case": dialect.most_case_labels, "join": 0}.get(style, dialect.case_labels)
    return "case" if rows.labelled.num_rows <= most else "join"


def beyond_joins(tables: Mapping[str, MappingTable], dialect: Dialect) -> set[str]:
    """The small mappings to write as CASE after all, where a query would have too many joins."""
    sizes = {n: m.labelled.num_rows for n, m in tables.items() if form(m, dialect) == "join"}
    smaller = sorted(sizes, key=sizes.__getitem__, reverse=True)[dialect.most_joins :]
    return {name for name in smaller if sizes[name] <= _SMALL}


def inline_rows(rows: pa.Table) -> Node:
    columns = zip(rows.column_names, rows.columns, strict=True)
    return literal_rows({name: (_VALUE_TYPES[c.type], c.to_pylist()) for name, c in columns})


def same(a: Node, b: Node, kind: str, dialect: Dialect) -> Node:
    """Equality in which NULL meets NULL, in a form that the engine can hash."""
    if dialect.hashes_null_safe_joins:
        return exp.NullSafeEQ(this=a, expression=b)
    if kind == "unknown":  # a time, with no connection
        a, b = cast(a, "text"), cast(b, "text")
    template = "COALESCE(:a, :blank) = COALESCE(:b, :blank) AND (:a IS NULL) = (:b IS NULL)"
    return sql(template, a=a, b=b, blank="" if kind in ("text", "unknown") else 0)


def among(labels: Sequence[Label], categories: Sequence[Sequence[Any]]) -> Node:
    """Whether the row's labels are one of these. Never NULL."""
    if len(labels) > 1:
        found = any_of([matches(labels, category) for category in categories])
    else:
        found = labels[0].among(category[0] for category in categories)
        if any(category[0] is None for category in categories):
            return sql(":null OR :found", null=labels[0].equals(None), found=found)
    return sql("COALESCE(:found, FALSE)", found=found)


def listed_code(labels: Sequence[Label], wanted: ListedCode) -> Node:
    default = literal(wanted.default)
    if not is_long_list(labels, len(wanted.codes)):
        return case([(matches(labels, x.labels), literal(n)) for x, n in wanted.codes], default)
    pairs = [(level.labels[0], code) for level, code in wanted.codes]
    whole = all(isinstance(code, int) for _, code in pairs)
    return by_key(labels[0], pairs, "integer" if whole else "double", default)


def _constant(value: Any, kind: ValueType) -> Node:
    return cast(exp.Null(), kind) if value is None else literal(value)


def with_label_types(rows: pa.Table, names: Sequence[str], labels: Sequence[Label]) -> pa.Table:
    """The rows with their labels as text where the rows that look them up have text."""
    for name, label in zip(names, labels, strict=True):
        if label.type == "text":
            rows = rows.set_column(rows.column_names.index(name), name, rows[name].cast("string"))
    return rows


def carried(lookup: LookupTable, dialect: Dialect, stored: Mapping[str, Node]) -> Node:
    """A query of a lookup's frozen rows: from their table if they are stored, else as literals."""
    if lookup.name in stored:
        return select([exp.Star()], stored[lookup.name])
    assert lookup.rows is not None
    if (size := lookup.rows.num_rows) > dialect.most_literal_rows:
        raise SqlcatError(
            f"{lookup.mapping.role} has {size:,} labels, and a {dialect.name} query can carry "
            f"{dialect.most_literal_rows:,}. Use `sqlcat run` or `sqlcat dbt`, which make a "
            "lookup table, or pool rare labels with `top` or `min_count`."
        )
    return inline_rows(lookup.rows)


def _by_fold(fold: Node, folds: Sequence[Fold], value: str, read: _Read) -> Node:
    own = [read(in_fold(value, index)) for index in range(len(folds))]
    if all(node == own[0] for node in own):
        return own[0]
    ifs = [exp.If(this=literal(name), true=node) for name, node in zip(folds, own, strict=True)]
    return exp.Case(this=fold, ifs=ifs)


class CaseLookup:
    """With `keyed`, a long CASE gives way to the engine's lookup in a constant."""

    def __init__(self, rows: MappingTable, labels: Sequence[Label], keyed: bool) -> None:
        self._table, self._labels = rows, labels
        self._rows = rows.known.to_pylist()
        self._levels = [rows.level(row).labels for row in self._rows]
        self._keyed = keyed and is_long_list(labels, len(self._levels))

    @cached_property
    def _conditions(self) -> list[Node]:
        return [matches(self._labels, level) for level in self._levels]

    def value(self, value: Value) -> Node:
        return self._read(value.name, value.type)

    def value_by_fold(self, value: Value, fold: Node, folds: Sequence[Fold]) -> Node:
        return _by_fold(fold, folds, value.name, lambda name: self._read(name, value.type))

    def _read(self, name: str, kind: ValueType) -> Node:
        fallback = self._table.fallback[name]
        if self._keyed:
            pairs = ((row["label"], row[name]) for row in self._rows if row[name] != fallback)
            return by_key(self._labels[0], pairs, kind, _constant(fallback, kind))
        branches = [
            (condition, _constant(row[name], kind))
            for condition, row in zip(self._conditions, self._rows, strict=True)
            if row[name] != fallback
        ]
        return case(branches, _constant(fallback, kind))

    def known(self, or_rare: bool = False) -> Node:
        pools = or_rare and "rare" in self._table.special
        return exp.true() if pools else among(self._labels, self._levels)

    def tables(self) -> list[LookupTable]:
        return []

    def joins(self, stored: Mapping[str, Node]) -> list[Node]:
        return []


class JoinLookup:
    """With `joins_null`, NULL is a row of the table, which DuckDB finds faster than a CASE."""

    title = "mapping"

    def __init__(
        self,
        mapping: MappingPlan,
        rows: MappingTable,
        labels: Sequence[Label],
        ctes: Ctes,
        dialect: Dialect,
        joins_null: bool,
    ) -> None:
        self._mapping, self._table, self._labels = mapping, rows, labels
        self._ctes, self._dialect, self._joins_null = ctes, dialect, joins_null
        self._rows = rows.known if joins_null else rows.labelled
        self._name = ctes.name(f"{mapping.stem}_{self.title}")
        self._used: dict[str, None] = {}

    def value(self, value: Value) -> Node:
        return self._own_or_other([value.name], value, lambda read: read(value.name))

    def value_by_fold(self, value: Value, fold: Node, folds: Sequence[Fold]) -> Node:
        names = [in_fold(value.name, index) for index in range(len(folds))]
        return self._own_or_other(
            names, value, lambda read: _by_fold(fold, folds, value.name, read)
        )

    def _own_or_other(
        self, names: Iterable[str], value: Value, pick: Callable[[_Read], Node]
    ) -> Node:
        own, other = pick(self._column), pick(lambda name: self._unmatched(name, value.type))
        if any(self._rows[name].null_count for name in names):
            return case([(self._matched(), own)], other)
        return sql("COALESCE(:own, :other)", own=own, other=other)

    def _column(self, name: str) -> Node:
        self._used[name] = None
        return column(value_column(name), self._name)

    def _matched(self) -> Node:
        never_null = len(self._labels) == 1 and not self._rows["label"].null_count
        key = column("label", self._name) if never_null else self._column("count")
        return sql("NOT :x IS NULL", x=key)

    def _unmatched(self, name: str, kind: ValueType) -> Node:
        fallback = self._table.fallback[name]
        null = self._table.special.get("null", self._table.fallback)[name]
        if self._joins_null or null == fallback:
            return _constant(fallback, kind)
        is_null = self._labels[0].equals(None)
        return case([(is_null, _constant(null, kind))], _constant(fallback, kind))

    def known(self, or_rare: bool = False) -> Node:
        if or_rare and "rare" in self._table.special:
            return exp.true()
        null = [self._labels[0].equals(None)] if "null" in self._table.special else []
        return any_of([self._matched(), *null])

    def tables(self) -> list[LookupTable]:
        keys = self._table.label_columns
        rows = self._rows.select([*keys, *self._used])
        rows = rows.rename_columns([*keys, *map(value_column, self._used)])
        rows = with_label_types(rows, keys, self._labels)
        needed = self._used or len(keys) == 1
        return [LookupTable(self._name, self._mapping, tuple(keys), rows)] if needed else []

    def _same_labels(self) -> list[Node]:
        conditions = []
        for name, label in zip(self._table.label_columns, self._labels, strict=True):
            theirs = column(name, self._name)
            if self._rows[name].null_count:
                conditions.append(same(label.node, theirs, label.type, self._dialect))
            else:
                conditions.append(sql(":a = :b", a=label.node, b=theirs))
        return conditions

    def joins(self, stored: Mapping[str, Node]) -> list[Node]:
        for lookup in self.tables():
            self._ctes.put(self._name, carried(lookup, self._dialect, stored))
            return [left_join(table(self._name), all_of(self._same_labels()))]
        return []


class FoldJoinLookup(JoinLookup):
    """The training values of a small mapping, as rows in the query: one for each label and fold."""

    title = "fold_mapping"

    def value_by_fold(self, value: Value, fold: Node, folds: Sequence[Fold]) -> Node:
        self._fold, self._folds = fold, folds
        own = self._column(value.name)
        other = _by_fold(fold, folds, value.name, lambda name: self._unmatched(name, value.type))
        if any(self._rows[in_fold(value.name, i)].null_count for i in range(len(folds))):
            return case([(sql("NOT :x IS NULL", x=column("fold", self._name)), own)], other)
        return sql("COALESCE(:own, :other)", own=own, other=other)

    def tables(self) -> list[LookupTable]:
        return []

    def joins(self, stored: Mapping[str, Node]) -> list[Node]:
        keys = self._table.label_columns
        rows = [
            {name: row[name] for name in keys}
            | {"fold": fold}
            | {value_column(name): row[in_fold(name, index)] for name in self._used}
            for row in self._rows.to_pylist()
            for index, fold in enumerate(self._folds)
        ]
        fields = [self._rows.field(name) for name in keys]
        fields.append(pa.field("fold", pa.infer_type(self._folds)))
        fields += [self._rows.field(name).with_name(value_column(name)) for name in self._used]
        long = pa.Table.from_pylist(rows, pa.schema(fields))
        self._ctes.put(self._name, inline_rows(with_label_types(long, keys, self._labels)))
        same_fold = sql(":a = :b", a=self._fold, b=column("fold", self._name))
        return [left_join(table(self._name), all_of([*self._same_labels(), same_fold]))]
