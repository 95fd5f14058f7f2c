"""The rows to learn from, as one CTE that every mapping's sums read."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial

from sqlglot import exp

from sqlcat.encoders.formula import Constant, RowSum
from sqlcat.plan.mappings import MappingPlan
from sqlcat.plan.names import Namer
from sqlcat.plan.plan import Plan
from sqlcat.sql import folds
from sqlcat.sql.clauses import Ctes, extended, select, subquery, table, union_all
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.labels import Label, filled
from sqlcat.sql.reader import Reader
from sqlcat.sql.relation import SOURCE
from sqlcat.sql.trees import Node, any_of, case, cast, column, joined, literal, sql


class TrainingRows:
    """Adds each column to the CTE when it is first asked for."""

    def __init__(
        self,
        ctes: Ctes,
        reader: Reader,
        imported: str,
        name: str = "training_rows",
        dialect: Dialect | None = None,
    ) -> None:
        self.ctes, self.reader = ctes, reader
        self.modes = dict[str, tuple[Constant | Node, ...]](reader.learned.modes)
        self._imported = imported
        self._columns: dict[str, Node] = {}
        self._aliases: dict[Hashable, str] = {}
        self._helpers: dict[Hashable, str] = {}
        self._alias = Namer()
        self._readers, self._dialect = 0, dialect
        self._hashes: dict[str, Node] = {}
        self._hashed = ctes.add("training_rows_with_key_hash", self._hashed_body)
        self._name = ctes.add(name, self._body)

    @classmethod
    def alone(cls, reader: Reader) -> "TrainingRows":
        """The training rows of a query that reads nothing else."""
        ctes = Ctes(reader.relation.mentions)
        return cls(ctes, reader, reader.relation.imported(ctes))

    def _hashed_body(self) -> Node | None:
        return extended(self._imported, SOURCE, self._hashes) if self._hashes else None

    def _key_hash(self, node: Node) -> Node:
        taken = self.reader.relation.columns or self.reader.learned.column_types
        self._hashes[alias := Namer(taken)("row__key_hash")] = node
        return column(alias, SOURCE)

    def _body(self) -> Node | None:
        source = table(self._hashed if self._hashes else self._imported, SOURCE)
        where = self.reader.condition()
        body = select(self._columns or {"one": literal(1)}, source, where=where)
        if self._readers > 1 and self._scans_again():
            self.ctes.inline(self._name)
        return body if self._readers else None

    def _scans_again(self) -> bool:
        """Scanning a few columns again beats storing them all, unless each scan would hash text."""
        if self._dialect and self._dialect.plans_ctes_as_one:
            # PostgreSQL plans a copy for each reader. It also takes each row's fold to be another,
            # and at the cost that this gives, it spends seconds compiling the query.
            return not self._hashes and self._readers <= self._dialect.most_joins
        return not self._hashes or self.reader.fold_is_cheap()

    def read(self) -> str:
        """The CTE's name, for one more reader of it."""
        self._readers += 1
        if not self.reader.relation.is_query:
            self.ctes.inline(self._imported)
        return self._name

    def _column(self, meaning: Hashable, name: str, build: Callable[[], Node]) -> Node:
        if meaning not in self._aliases:
            self._aliases[meaning] = self._alias(name)
            self._columns[self._aliases[meaning]] = build()
        return column(self._aliases[meaning])

    def _helper(self, meaning: Hashable, name: str, body: Callable[[], Node]) -> str:
        if meaning not in self._helpers:
            self._helpers[meaning] = self.ctes.add(name, body())
        return self._helpers[meaning]

    def own_labels(self, mapping: MappingPlan) -> list[Label]:
        """The labels by which a row looks a mapping up."""
        labels = []
        for wanted in mapping.key.labels:
            label = self.reader.label(wanted)
            node = self._column(wanted, f"{wanted.stem}__label", lambda: label.node)  # noqa: B023
            labels.append(replace(label, node=node))
        if mapping.key.missing == "mode":
            labels = list(map(filled, labels, self.modes[mapping.name]))
        return labels

    def labels(self, mapping: MappingPlan) -> list[Label]:
        """The labels that a mapping's sums are grouped by."""
        labels = self.own_labels(mapping)
        if mapping.key.split:
            return [labels[0].text()]
        if mapping.key.missing == "skip" and len(labels) > 1:
            whole = sql("NOT :gap", gap=any_of([label.equals(None) for label in labels]))
            labels = [replace(label, node=case([(whole, label.node)])) for label in labels]
        return labels

    def input(self, name: str, mapping: MappingPlan) -> Node | None:
        """A value of each row, by the name that formulas use. None stands for a constant 1."""
        if name.endswith("_deviation"):
            return self._deviation(name.removesuffix("_deviation"), mapping)
        if name == "counted":
            weight = self.input("weight", mapping)
            return weight and sql("SIGN(:w)", w=weight)
        if name == "weight" and not self.reader.plan.weight:
            return None
        if name in ("x", "y") and (number := mapping.key.number):
            return self._column(number, f"{number.stem}__x", lambda: self.reader.number(number))
        return self._column(name, name, lambda: self._shared_input(name))

    def _shared_input(self, name: str) -> Node:
        reader, plan = self.reader, self.reader.plan
        if name == "fold":
            return reader.fold(self._key_hash).node
        if name == "key_hash":
            return folds.fold(self._key_hash(folds.residue(reader.keys())), folds.PRIME)
        if name in ("moment", "known_at"):
            return reader.checked_time(known=name == "known_at")
        if name == "own_time":
            return reader.time()
        if name == "appearance":
            return reader.appearance()
        if name == "weight" and plan.weight:
            return reader.number(plan.weight)
        return reader.target(plan.targets[name])

    def _deviation(self, name: str, mapping: MappingPlan) -> Node:
        x = self.input(name, mapping)
        assert x is not None
        centres = self._helper(
            x.name, f"{x.name}_centre", lambda: select({"centre": centre(x)}, self.read())
        )
        return sql(":x - :centre", x=x, centre=subquery(select([column("centre")], centres)))

    def folds(self, mapping: MappingPlan, and_none: bool) -> str:
        """A CTE of the folds to hold out. NULL holds out none, which gives the full mapping."""
        fold = self.input("fold", mapping)
        assert fold is not None

        def found() -> Node:
            return select([fold], self.read(), distinct=True)

        body = partial(folds_query, self.reader.plan, found, and_none)
        return self._helper(("folds", and_none), "folds", body)


def folds_query(plan: Plan, found: Callable[[], Node], and_none: bool) -> Node:
    """The numbered folds, or else those that are `found` in the user's column."""
    if plan.fold and plan.fold.count:
        return fold_rows([*range(plan.fold.count), *([None] if and_none else [])])
    return union_all([found(), fold_rows([None])]) if and_none else found()


def fold_rows(folds: list[str | int | None]) -> Node:
    return union_all([select({"fold": literal(fold)}) for fold in folds])


def centre(x: Node) -> Node:
    """The value nearest 0 leaves integers whole, and one wild value cannot drag it away."""
    return sql("CASE WHEN MIN(:x) > 0 THEN MIN(:x) WHEN MAX(:x) < 0 THEN MAX(:x) ELSE 0 END", x=x)


def contribution(statistic: RowSum, inputs: Mapping[str, Node | None]) -> Node:
    """What one row adds to a statistic."""
    factors = [factor for name in statistic.factors if (factor := inputs[name]) is not None]
    product = joined(":a * :b", factors or [literal(1)])
    if statistic.present is None:
        return product
    return sql("CASE WHEN NOT :x IS NULL THEN :p END", x=inputs[statistic.present], p=product)


def aggregate(statistic: RowSum, inputs: Mapping[str, Node | None]) -> Node:
    if all(inputs[name] is None for name in statistic.factors):
        counted = inputs[statistic.present] if statistic.present else exp.Star()
        return cast(exp.Count(this=counted), "double")
    return sql("COALESCE(SUM(:x), 0)", x=contribution(statistic, inputs))
