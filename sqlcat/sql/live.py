"""The forms in which a row finds values that the query itself computes: a join, or windows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlcat.encoders.formula import ROWS, Leaf, Sum, Term, Value, parts
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.labels import Label
from sqlcat.sql.lookups import LookupTable, Tables, same
from sqlcat.sql.mapping import mapping_query, summand, write
from sqlcat.sql.names import value_column
from sqlcat.sql.query import Ctes, left_join, over, select, subquery, table
from sqlcat.sql.schemes import Whole
from sqlcat.sql.training import Training, contribution
from sqlcat.sql.trees import Node, all_of, case, cast, column, sql
from sqlcat.sql.units import Unit


@dataclass(frozen=True)
class ViewKey:
    """A row's value of one of a scheme's view columns."""

    node: Node
    type: str


class LiveJoinLookup:
    def __init__(
        self,
        unit: Unit,
        labels: Sequence[Label],
        scheme: Whole,
        view: Sequence[ViewKey],
        *,
        ctes: Ctes,
        training: Callable[[], Training],
        dialect: Dialect,
        tables: Tables | None,
        every_row_matches: bool,
    ) -> None:
        self._unit, self._labels, self._scheme, self._view = unit, labels, scheme, view
        self._ctes, self._training, self._dialect, self._tables = ctes, training, dialect, tables
        self._every_row_matches = every_row_matches
        self._name = ctes.name(f"{unit.stem}_{scheme.title}")
        self._apart: dict[str, str] = {}  # the CTEs of single rows, by what they hold
        self._values: dict[str, Value] = {}
        # A join on the bare label, with NULL's row looked up apart, lets the planner see its size.
        self._null_apart = dialect.plans_by_statistics and len(labels) == 1 and not view

    def _from(self, row: str, name: str) -> Node:
        if row not in self._apart:
            title = self._scheme.title.replace("mapping", row)
            self._apart[row] = self._ctes.name(f"{self._unit.stem}_{title}")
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

    def known(self) -> Node:
        return sql("NOT :kind IS NULL", kind=self._own("kind"))

    def seen(self) -> Node:
        if not self._unit.feature.pooled:
            return self.known()
        return sql(":known OR :kind = 'rare'", known=self.known(), kind=self._fallback("kind"))

    def _same_view(self, name: str) -> list[Node]:
        # Even where no key is NULL: given a bare column that the mapping is sorted by,
        # PostgreSQL may merge on it alone and compare every row with every label.
        pairs = zip(self._view, self._scheme.view, strict=True)
        return [
            same(key.node, column(theirs, name), key.type, self._dialect) for key, theirs in pairs
        ]

    def _mapping(self, training: Training) -> Node:
        return mapping_query(training, [self._unit], list(self._values.values()), self._scheme)

    def _alone(self) -> Node:
        training = Training.alone(self._training().reader)
        return training.ctes.finish(self._mapping(training))

    def joins(self) -> list[Node]:
        unit, name = self._unit, self._name
        keys = ("kind", *unit.label_columns, *self._scheme.view)
        stored = self._tables and self._tables(LookupTable(name, unit, keys, query=self._alone))
        body = select([exp.Star()], stored) if stored else self._mapping(self._training())
        self._ctes.put(name, body)
        if stored and self._null_apart:
            self._ctes.inline(name)
        if not self._labels:
            return []
        # NOT IN keeps a planner's estimate of the rows high, so that it hashes the join.
        conditions = [sql("NOT :kind IN ('rare', 'unseen')", kind=column("kind", name))]
        learned = self._training().reader.labels(unit)
        for ours, theirs, part in zip(self._labels, learned, unit.label_columns, strict=True):
            a, b = ours, Label(column(part, name), theirs.type)
            a, b = (a, b) if a.type == b.type else (a.text(), b.text())
            if self._null_apart:
                conditions = [sql(":a = :b", a=a.comparable().node, b=b.comparable().node)]
            else:
                conditions.insert(-1, same(a.node, b.node, a.type, self._dialect))
        joins = [left_join(table(name), all_of([*conditions, *self._same_view(name)]))]
        for row, apart in self._apart.items():
            kinds = "kind = 'null'" if row == "null" else "NOT kind IN ('label', 'null')"
            self._ctes.put(apart, select([exp.Star()], name, where=sql(kinds)))
            if self._view:
                joins.append(left_join(table(apart), all_of(self._same_view(apart))))
        return joins


def fits_windows(value: Value, weighted_folds: bool) -> bool:
    """Whether a value needs only sums, which windows over the rows can give."""
    if weighted_folds and value.learns == "target":
        return False  # a total less a fold would leave a rounding error where n must be 0
    for part in parts(value.formula):
        if isinstance(part, Sum):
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

    def added(statistic: Sum, partition: list[Node]) -> Node:
        names = [*statistic.factors, *filter(None, [statistic.present])]
        each = contribution(statistic, {name: inputs(name) for name in names})
        each = case([(condition, each)]) if condition else each

        def within(keys: list[Node]) -> Node:
            return cast(sql("COALESCE(:x, 0)", x=over(exp.Sum(this=each), keys)), "double")

        if fold is None or statistic == ROWS:
            return within(partition)
        return sql(":all - :own", all=within(partition), own=within([*partition, fold]))

    def resolve(part: Term | Leaf) -> Node | None:
        if isinstance(part, Sum):
            return added(part, [label.node for label in labels])
        if isinstance(part, Term) and part.role == "total":
            return summand(part, lambda statistic: added(statistic, []))
        return None

    return write(value.formula, resolve)
