"""The forms in which a row finds its values in a frozen mapping: CASE, or a join."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias

import pyarrow as pa
from sqlglot import exp

from sqlcat.encoders.formula import Value
from sqlcat.errors import SqlcatError
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.labels import Label, matches
from sqlcat.sql.learned import ARROW_TYPES, Fold, Mapping
from sqlcat.sql.names import value_column
from sqlcat.sql.query import Ctes, left_join, select, table
from sqlcat.sql.render import literal_rows
from sqlcat.sql.trees import Node, ValueType, all_of, any_of, case, cast, column, literal, sql
from sqlcat.sql.units import Unit

_VALUE_TYPES = {arrow: kind for kind, arrow in ARROW_TYPES.items()}
_MOST_JOINS, _SMALL = 100, 200
_Read: TypeAlias = Callable[[Value], Node]


@dataclass(frozen=True)
class LookupTable:
    """A mapping that a query joins to: frozen `rows`, or a live `query` that can stand alone."""

    name: str
    unit: Unit
    keys: tuple[str, ...]  # columns that are unique together
    rows: pa.Table | None = None
    query: Callable[[], Node] | None = None


# Gives a FROM item for a lookup table that is kept outside the query, or None to write it in.
Tables: TypeAlias = Callable[[LookupTable], Node | None]


class Lookup(Protocol):
    def value(self, value: Value) -> Node:
        """The row's value."""

    def known(self) -> Node:
        """Whether the row's labels have a row of their own in the mapping. Never NULL."""

    def seen(self) -> Node:
        """Whether the row is known, or has a rare category to join."""

    def joins(self) -> list[Node]:
        """Add the CTEs that the lookup needs, and return its joins. Called once, last."""


def form(mapping: Mapping, dialect: Dialect, style: str = "auto") -> Literal["case", "join"]:
    most = {"case": dialect.most_case_labels, "join": 0}.get(style, dialect.case_labels)
    return "case" if mapping.labelled.num_rows <= most else "join"


def beyond_joins(mappings: dict[str, Mapping], dialect: Dialect) -> set[str]:
    """The small mappings to write as CASE after all, where a query would have too many joins."""
    sizes = {n: m.labelled.num_rows for n, m in mappings.items() if form(m, dialect) == "join"}
    smaller = sorted(sizes, key=sizes.__getitem__, reverse=True)[_MOST_JOINS:]
    return {name for name in smaller if sizes[name] <= _SMALL}


def inline_rows(rows: pa.Table) -> Node:
    columns = zip(rows.column_names, rows.columns, strict=True)
    return literal_rows({name: (_VALUE_TYPES[c.type], c.to_pylist()) for name, c in columns})


def same(a: Node, b: Node, kind: str, dialect: Dialect) -> Node:
    """Equality in which NULL meets NULL, in a form that the engine can hash."""
    if dialect.hashes_null_safe_joins:
        return exp.NullSafeEQ(this=a, expression=b)
    if kind == "unknown":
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


def _constant(value: Any, kind: ValueType) -> Node:
    return cast(exp.Null(), kind) if value is None else literal(value)


def _by_fold(fold: Node, values: dict[Fold, Value], read: _Read) -> Node:
    return exp.Case(
        this=fold, ifs=[exp.If(this=literal(f), true=read(v)) for f, v in values.items()]
    )


class FrozenLookup:
    def __init__(self, mapping: Mapping, labels: Sequence[Label]) -> None:
        self._mapping, self._labels = mapping, labels

    def _unlabelled(self, value: Value) -> Node:
        """The value of a row that is not of kind `label`."""
        fallback = self._mapping.fallback[value.name]
        null = self._mapping.special.get("null", self._mapping.fallback)[value.name]
        branches = [] if null == fallback else [(self._is_null(), _constant(null, value.type))]
        return case(branches, self._fallback(value))

    def _fallback(self, value: Value) -> Node:
        return _constant(self._mapping.fallback[value.name], value.type)

    def _is_null(self) -> Node:
        return self._labels[0].equals(None)

    def value(self, value: Value) -> Node:
        raise NotImplementedError

    def value_by_fold(self, fold: Node, values: dict[Fold, Value]) -> Node:
        return _by_fold(fold, values, self.value)

    def known(self) -> Node:
        raise NotImplementedError

    def joins(self) -> list[Node]:
        return []

    def seen(self) -> Node:
        return exp.true() if "rare" in self._mapping.special else self.known()


class CaseLookup(FrozenLookup):
    def __init__(self, mapping: Mapping, labels: Sequence[Label]) -> None:
        super().__init__(mapping, labels)
        self._rows = [row for row in mapping.sorted.to_pylist() if row["kind"] in ("label", "null")]
        self._categories = [mapping.category(row).labels for row in self._rows]
        self._conditions = [matches(labels, category) for category in self._categories]

    def value(self, value: Value) -> Node:
        fallback = self._mapping.fallback[value.name]
        branches = [
            (condition, _constant(row[value.name], value.type))
            for condition, row in zip(self._conditions, self._rows, strict=True)
            if row[value.name] != fallback
        ]
        return case(branches, self._fallback(value))

    def known(self) -> Node:
        return among(self._labels, self._categories)


class JoinLookup(FrozenLookup):
    def __init__(
        self,
        mapping: Mapping,
        labels: Sequence[Label],
        unit: Unit,
        ctes: Ctes,
        dialect: Dialect,
        tables: Tables | None,
        joins_null: bool,
    ) -> None:
        super().__init__(mapping, labels)
        self._joins_null = joins_null and "null" in mapping.special
        self._unit, self._ctes, self._dialect, self._tables = unit, ctes, dialect, tables
        self._name = ctes.name(f"{unit.stem}_mapping")
        self._used: dict[str, str] = {}

    def _column(self, name: str) -> Node:
        return column(self._used.setdefault(name, value_column(name)), self._name)

    def _matched(self) -> Node:
        single = len(self._labels) == 1
        return sql(
            "NOT :x IS NULL", x=column("label", self._name) if single else self._column("count")
        )

    def value(self, value: Value) -> Node:
        return self._either([value], lambda read: read(value))

    def value_by_fold(self, fold: Node, values: dict[Fold, Value]) -> Node:
        return self._either(values.values(), lambda read: _by_fold(fold, values, read))

    def _either(self, values: Iterable[Value], pick: Callable[[_Read], Node]) -> Node:
        own = pick(lambda value: self._column(value.name))
        if any(self._rows[value.name].null_count for value in values):
            return case([(self._matched(), own)], pick(self._unlabelled))
        otherwise = pick(self._fallback if self._joins_null else self._unlabelled)
        return sql("COALESCE(:own, :otherwise)", own=own, otherwise=otherwise)

    @property
    def _rows(self) -> pa.Table:
        return self._mapping.known if self._joins_null else self._mapping.labelled

    def known(self) -> Node:
        null = [self._is_null()] if "null" in self._mapping.special else []
        return any_of([self._matched(), *null])

    def joins(self) -> list[Node]:
        mapping = self._mapping
        if not self._used and len(self._labels) > 1:
            return []
        keys, conditions = mapping.label_columns, []
        for name, label in zip(keys, self._labels, strict=True):
            theirs = column(name, self._name)
            if self._rows[name].null_count:
                conditions.append(same(label.node, theirs, label.type, self._dialect))
            else:
                conditions.append(sql(":a = :b", a=label.node, b=theirs))
        self._ctes.put(self._name, self._body())
        return [left_join(table(self._name), all_of(conditions))]

    def _shaped(self, rows: pa.Table) -> pa.Table:
        pairs = zip(self._mapping.label_columns, self._labels, strict=True)
        labels = {
            n: rows[n].cast(ARROW_TYPES["text"]) if c.type == "text" else rows[n] for n, c in pairs
        }
        return pa.table(labels | {alias: rows[name] for name, alias in self._used.items()})

    def _body(self) -> Node:
        mapping, dialect = self._mapping, self._dialect
        keys = tuple(mapping.label_columns)
        lookup = LookupTable(self._name, self._unit, keys, rows=self._shaped(self._rows))
        if self._tables and (stored := self._tables(lookup)):
            return select([exp.Star()], stored)
        size = self._rows.num_rows
        if size > dialect.most_literal_rows:
            raise SqlcatError(
                f"{self._unit.role} has {size:,} labels, and a {dialect.name} query can carry "
                f"{dialect.most_literal_rows:,}. Use `sqlcat run` or `sqlcat dbt`, which make a "
                "lookup table, or pool rare labels with `top` or `min_count`."
            )
        return inline_rows(self._shaped(mapping.sorted.slice(0, size)))
