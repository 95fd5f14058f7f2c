"""The forms in which a row finds values that the query itself computes: a join, or windows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias

from sqlglot import exp

from sqlcat.encoders.formula import ROWS, Leaf, RowSum, Scheme, Term, Value, parts
from sqlcat.plan.features import target_of
from sqlcat.plan.mappings import MappingPlan
from sqlcat.plan.names import value_column
from sqlcat.sql.categories import KEPT_BEFORE, CategorySums, exact_text, live_sums
from sqlcat.sql.clauses import (
    Ctes,
    left_join,
    over,
    passed,
    select,
    subquery,
    table,
)
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.formulas import live_mapping, summand, write
from sqlcat.sql.joins import Match, join_alike, join_on_key
from sqlcat.sql.labels import Label
from sqlcat.sql.lookups import LookupTable, carried, with_label_types
from sqlcat.sql.reader import Reader
from sqlcat.sql.schemes import Folds, LeaveOneOut, Whole
from sqlcat.sql.training_rows import TrainingRows, contribution
from sqlcat.sql.trees import Node, case, cast, column, literal, sql

_TITLES = {"all": "", "other folds": "fold_", "earlier folds": "fold_", "all but one": "loo_"}


class LiveTraining:
    """The rows that one query learns from. Their CTEs are added when they are first needed."""

    table_name: str | None = None  # of the sums that mappings read, if not the rows themselves

    def __init__(
        self, ctes: Ctes, reader: Reader, dialect: Dialect, imported: str | None = None
    ) -> None:
        self.ctes, self.reader, self.dialect, self._given = ctes, reader, dialect, imported
        self._modes: dict[str, tuple[Node, ...]] = {}

    @cached_property
    def _imported(self) -> str:
        return self._given or self.reader.relation.imported(self.ctes, "training_source")

    @cached_property
    def rows(self) -> TrainingRows:
        return TrainingRows(self.ctes, self.reader, self._imported, dialect=self.dialect)

    def label_names(self, mapping: MappingPlan) -> list[str]:
        """The columns of a live mapping that hold its labels."""
        names = []
        for wanted, name in zip(mapping.key.labels, mapping.label_columns, strict=True):
            unknown = self.reader.label(wanted).type == "unknown" and not mapping.key.split
            names += [name, exact_text(name)] if unknown else [name]
        return names

    def modes(self, mapping: MappingPlan) -> tuple[Node, ...]:
        """The most frequent label of each column, as a subquery."""

        def mode(counted: MappingPlan) -> Node:
            query = live_mapping(partial(live_sums, self.rows, counted), counted, Whole())
            name = self.ctes.add(counted.stem, query)
            first = sql(":x = 0", x=column(value_column(counted.values[0].name)))
            return subquery(select([column("label")], name, where=first))

        if mapping.name not in self._modes:
            self._modes[mapping.name] = tuple(map(mode, mapping.modes()))
        return self._modes[mapping.name]

    def mapping(
        self, mapping: MappingPlan, scheme: Scheme, kept: Node | None, ctes: Ctes | None = None
    ) -> Node:
        """The query of a mapping. The steps that it shares with no other may go in `ctes`."""
        ctes = ctes or self.ctes
        if not self.reader.learned.frozen:
            self.rows.modes[mapping.name] = self.modes(mapping)
        seen = Whole()
        if scheme.by_fold:
            seen = Folds(scheme, self._folds(mapping, ctes), whole_counts=True)
        elif scheme.rows != "all":
            seen = LeaveOneOut(target_of(mapping.key.number, self.reader.plan.target))
        return live_mapping(partial(self._add_up, mapping, ctes), mapping, seen, kept)

    def _add_up(
        self, mapping: MappingPlan, ctes: Ctes, sums: Sequence[RowSum], grain: tuple[str, ...]
    ) -> CategorySums:
        return live_sums(self.rows, mapping, sums, grain, ctes)

    def _folds(self, mapping: MappingPlan, ctes: Ctes) -> str:
        return self.rows.folds(mapping, and_none=self.reader.plan.filters_rows)


# Gives the table of sums that a mapping is to be learned from, if there is one.
SumsOf: TypeAlias = Callable[[MappingPlan, Scheme], LiveTraining | None]


class FittedCategories:
    """The categories that a fit keeps apart, which rows added since must not change."""

    def __init__(self, training: LiveTraining, mapping: MappingPlan, dialect: Dialect) -> None:
        self._training, self._mapping, self._dialect = training, mapping, dialect

    def tables(self) -> list[LookupTable]:
        mapping, reader = self._mapping, self._training.reader
        if not (reader.learned.frozen and mapping.key.pooling):
            return []
        keys, labels = ("kind", *mapping.label_columns), list(map(reader.label, mapping.key.labels))
        rows = with_label_types(reader.learned.tables[mapping.name].rows, keys[1:], labels)
        return [LookupTable(f"{mapping.stem}_fitted_categories", mapping, keys, rows.select(keys))]

    def query(self, stored: Mapping[str, Node]) -> Node | None:
        for fitted in self.tables():
            rows = subquery(carried(fitted, self._dialect, stored), "fitted")
            return select(passed(fitted.keys) | {KEPT_BEFORE: literal(1)}, rows)
        return None


@dataclass(frozen=True)
class ViewKey:
    """What a row must match besides its labels: a column of the mapping, and the row's value."""

    column: str
    node: Node
    type: str


class LiveJoinLookup:
    def __init__(
        self,
        mapping: MappingPlan,
        labels: Sequence[Label],
        scheme: Scheme,
        view: Sequence[ViewKey],
        *,
        training: LiveTraining,
        every_row_matches: bool,
    ) -> None:
        self._mapping, self._labels, self._scheme, self._view = mapping, labels, scheme, view
        dialect = training.dialect
        self._ctes, self._training, self._dialect = training.ctes, training, dialect
        self._every_row_matches = every_row_matches
        self._prefix = f"{mapping.stem}_{_TITLES[scheme.rows]}"
        self._name = self._ctes.name(f"{self._prefix}mapping")
        self._apart: dict[str, str] = {}  # the CTEs of single rows, by what they hold
        self._values: dict[str, Value] = {}
        self._fitted = FittedCategories(training, mapping, dialect)
        # A join on the bare label, with NULL's row looked up apart, lets the planner see its size.
        self._null_apart = dialect.plans_by_statistics and len(labels) == 1 and not view

    def _from(self, row: str, name: str) -> Node:
        if row not in self._apart:
            self._apart[row] = self._ctes.name(self._prefix + row)
        value = column(name, self._apart[row])
        return value if self._view else subquery(select([value], self._apart[row]))

    def _fallback(self, name: str) -> Node:
        return self._from("fallback", name)

    def _own(self, name: str) -> Node:
        own = column(name, self._name)
        if not self._null_apart:
            return own
        return case([(self._labels[0].equals(None), self._from("null", name))], own)

    def value(self, value: Value) -> Node:
        self._values[value.name] = value
        name = value_column(value.name)
        own = self._own(name)
        if not self._labels:
            return subquery(select([own], self._name))
        if self._every_row_matches:
            return own
        if value.nullable:
            return case([(self.known(), own)], self._fallback(name))
        return sql("COALESCE(:own, :otherwise)", own=own, otherwise=self._fallback(name))

    def known(self, or_rare: bool = False) -> Node:
        known = sql("NOT :kind IS NULL", kind=self._own("kind"))
        if not (or_rare and self._mapping.key.pooling):
            return known
        return sql(":known OR :kind = 'rare'", known=known, kind=self._fallback("kind"))

    @cached_property
    def _own_labels(self) -> list[Label]:
        """The mapping's columns that identify a category."""
        if self._mapping.key.split:
            return [Label(column("label", self._name), "text")]
        labels = []
        for wanted, name in zip(self._mapping.key.labels, self._mapping.label_columns, strict=True):
            read = self._training.reader.label(wanted)
            if read.type == "unknown":
                labels.append(Label(column(exact_text(name), self._name), "text"))
            else:
                labels.append(Label(column(name, self._name), read.type, of_floats=read.of_floats))
        return labels

    def _query(self, training: LiveTraining, stored: Mapping[str, Node], ctes: Ctes) -> Node:
        used = replace(self._mapping, values=tuple(self._values.values()))
        return training.mapping(used, self._scheme, self._fitted.query(stored), ctes)

    def tables(self) -> list[LookupTable]:
        return self._fitted.tables()

    def alone(self, stored: Mapping[str, Node], sums_of: SumsOf | None) -> LookupTable:
        """The mapping as a query that stands alone."""
        reader = self._training.reader
        ctes = Ctes(reader.relation.mentions)
        training = sums_of(self._mapping, self._scheme) if sums_of else None
        if training is None:
            training = LiveTraining(ctes, reader, self._dialect, reader.relation.imported(ctes))
        query = self._query(training, stored, ctes)
        labels = (label.node.name for label in self._own_labels)
        keys = ("kind", *labels, *(key.column for key in self._view))
        query = ctes.finish(query)
        return LookupTable(self._name, self._mapping, keys, query=query, sums=training.table_name)

    def joins(self, stored: Mapping[str, Node]) -> list[Node]:
        name = self._name
        if name in stored:
            self._ctes.put(name, select([exp.Star()], stored[name]))
            if self._null_apart:
                self._ctes.inline(name)
        elif self._dialect.plans_ctes_as_one:  # so each mapping's steps go inside it
            steps = self._ctes.nested()
            self._put(name, steps.finish(self._query(self._training, stored, steps)))
        else:
            self._put(name, self._query(self._training, stored, self._ctes))
        if not self._labels:
            return []
        joins = [self._join(name in stored)]
        for row, apart in self._apart.items():
            kinds = "kind = 'null'" if row == "null" else "NOT kind IN ('label', 'null')"
            self._put(apart, select([exp.Star()], name, where=sql(kinds)))
            if self._view:
                joins.append(join_alike(apart, self._same_view(apart), None, self._dialect))
        return joins

    def _put(self, name: str, query: Node) -> None:
        self._ctes.put(name, query)
        if self._dialect.plans_ctes_as_one:
            self._ctes.store(name)

    def _same_view(self, name: str) -> list[Match]:
        return [Match(key.node, column(key.column, name), key.type) for key in self._view]

    def _join(self, has_statistics: bool) -> Node:
        name, labels = self._name, []
        for a, b in zip(self._labels, self._own_labels, strict=True):
            a, b = (a, b) if a.type == b.type else (a.text(), b.text())
            labels.append(Match(a.node, b.node, a.type))
        if not self._null_apart:
            # NOT IN keeps a planner's estimate of the rows high, so that it hashes the join.
            known = sql("NOT :kind IN ('rare', 'unseen')", kind=column("kind", name))
            return join_alike(name, [*labels, *self._same_view(name)], known, self._dialect)
        ours, theirs, _ = labels[0]
        if has_statistics:
            return left_join(table(name), sql(":a = :b", a=ours, b=theirs))
        return join_on_key(name, ours, theirs)


def fits_windows(value: Value, weighted_folds: bool) -> bool:
    """Whether a value needs only sums, which windows over the rows can give."""
    if weighted_folds and value.learns == "target":
        return False  # a total less a fold would leave a rounding error where n must be 0
    for part in parts(value.formula):
        if isinstance(part, RowSum):
            simple = not any(factor.endswith("_deviation") for factor in part.factors)
        else:
            simple = isinstance(part, Term) and "OVER" not in part.template
        if not simple or (isinstance(part, Term) and part.role == "total" and not part.linear):
            return False
    return True


def window_value(
    value: Value,
    labels: Sequence[Label],
    inputs: Callable[[str], Node | None],
    condition: Node | None,
    fold: Node | None,
) -> Node:
    """A formula over window sums of the rows that meet the condition, less those of their fold."""

    def added(statistic: RowSum, partition: list[Node]) -> Node:
        each = contribution(statistic, {name: inputs(name) for name in statistic.inputs})
        each = case([(condition, each)]) if condition else each

        def within(keys: list[Node]) -> Node:
            return cast(sql("COALESCE(:x, 0)", x=over(exp.Sum(this=each), keys)), "double")

        if fold is None or statistic == ROWS:
            return within(partition)
        return sql(":all - :own", all=within(partition), own=within([*partition, fold]))

    def resolve(part: Term | Leaf) -> Node | None:
        if isinstance(part, RowSum):
            return added(part, [label.comparable().node for label in labels])
        if isinstance(part, Term) and part.role == "total":
            return summand(part, lambda statistic: added(statistic, []))
        return None

    return write(value.formula, resolve)
