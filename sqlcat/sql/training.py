"""The rows to learn from, as one CTE that every unit's statistics read."""

from typing import Literal

from sqlglot import exp

from sqlcat.encoders.formula import Sum
from sqlcat.sql.labels import Label, filled
from sqlcat.sql.names import Namer
from sqlcat.sql.query import Ctes, descending, extended, select, subquery, table, union_all
from sqlcat.sql.reader import Reader, sort_keys
from sqlcat.sql.relation import SOURCE
from sqlcat.sql.trees import Node, any_of, case, cast, column, joined, literal, sql
from sqlcat.sql.units import Unit


class Training:
    """Adds each column to the CTE when it is first asked for."""

    def __init__(self, ctes: Ctes, reader: Reader, imported: str) -> None:
        self.ctes, self.reader = ctes, reader
        self.one_scan: Literal["grouping sets", "stacked"] | None = None  # for a batch of units
        self._imported = imported
        self._columns: dict[str, Node] = {}
        self._aliases: dict[tuple[str, str], str] = {}
        self._helpers: dict[str, str] = {}
        self._alias = Namer()
        self._readers = 0
        self._costly = False
        self._hashes: dict[str, Node] = {}
        self._keyed = ctes.add("keyed_training_rows", self._keyed_body)
        self._name = ctes.add("training_rows", self._body)

    @classmethod
    def alone(cls, reader: Reader) -> "Training":
        """The training rows of a query that reads nothing else."""
        ctes = Ctes(reader.relation.mentions)
        return cls(ctes, reader, reader.relation.imported(ctes))

    def _keyed_body(self) -> Node | None:
        return extended(self._imported, SOURCE, self._hashes) if self._hashes else None

    def _hashed(self, name: str, node: Node) -> Node:
        alias = Namer(self.reader.relation.columns or self.reader.learned.columns)(f"row__{name}")
        self._hashes[alias] = node
        return column(alias, SOURCE)

    def _body(self) -> Node:
        source = table(self._keyed if self._hashes else self._imported, SOURCE)
        return select(self._columns or {"one": literal(1)}, source, where=self.reader.condition())

    def read(self) -> str:
        """The CTE's name, for one more reader of it."""
        self._readers += 1
        if not self.reader.relation.is_query:
            self.ctes.inline(self._imported)
        # Scanning a few columns again beats storing them all, unless each scan would hash text.
        if self._readers > 1 and not self._costly:
            self.ctes.inline(self._name)
        return self._name

    def _column(self, name: str, node: Node, unit: Unit | None = None) -> Node:
        key = (unit.name if unit else "", name)
        if key not in self._aliases:
            self._aliases[key] = self._alias(f"{unit.stem}__{name}" if unit else name)
            self._columns[self._aliases[key]] = node
        return column(self._aliases[key])

    def _helper(self, name: str, key: str, body: Node) -> str:
        if key not in self._helpers:
            self._helpers[key] = self.ctes.add(name, body)
        return self._helpers[key]

    def _scalar(self, name: str, of: Node, body: Node) -> Node:
        return subquery(select([column(name)], self._helper(f"{of.name}_{name}", of.name, body)))

    def _cleaned(self, unit: Unit) -> list[Label]:
        pairs = zip(unit.label_columns, self.reader.labels(unit), strict=True)
        return [Label(self._column(n, c.node, unit), c.type, c.truth) for n, c in pairs]

    def mode_query(self, unit: Unit, part: int) -> Node:
        label = self._cleaned(unit)[part]
        return select(
            {"modal_label": label.node},
            self.read(),
            where=sql("NOT :x IS NULL", x=label.node),
            group=[label.node],
            order=[descending(self.aggregate(Sum("n", ("weight",)), unit)), *sort_keys(label)],
            limit=1,
        )

    def modes(self, unit: Unit) -> list[Node]:
        return [
            self._scalar("modal_label", label.node, self.mode_query(unit, part))
            for part, label in enumerate(self._cleaned(unit))
        ]

    def labels(self, unit: Unit) -> list[Label]:
        """The labels that statistics are grouped by."""
        if unit.feature.numeric:
            return []
        labels = self._cleaned(unit)
        if unit.feature.missing == "mode":
            modes = self.reader.learned.modes.get(unit.name) or self.modes(unit)
            labels = [filled(label, mode) for label, mode in zip(labels, modes, strict=True)]
        if unit.feature.missing == "skip" and len(labels) > 1:
            whole = sql("NOT :gap", gap=any_of([label.equals(None) for label in labels]))
            labels = [Label(case([(whole, label.node)]), label.type) for label in labels]
        return labels

    def input(self, name: str, unit: Unit) -> Node | None:
        """A value of each row, by the name that formulas use. None stands for a constant 1."""
        reader = self.reader
        if name.endswith("_deviation"):
            return self._deviation(name.removesuffix("_deviation"), unit)
        if name in ("weight", "counted"):
            if (weight := reader.weight()) is None:
                return None
            weight = self._column("weight", weight)
            return weight if name == "weight" else sql("SIGN(:w)", w=weight)
        if name == "x":
            return self._column(name, reader.number(unit), unit)
        if ("", name) in self._aliases:
            return column(self._aliases["", name])
        if name == "fold":
            self._costly = not reader.fold_is_cheap()
            return self._column(name, reader.fold(self._hashed).node)
        if name == "moment":
            return self._column(name, reader.time())
        if name == "appearance":
            return self._column(name, reader.appearance())
        return self._column(name, reader.targets()[name])

    def _deviation(self, name: str, unit: Unit) -> Node:
        # The value nearest 0 leaves integers whole, and one wild value cannot drag it away.
        x = self.input(name, unit)
        assert x is not None
        template = "CASE WHEN MIN(:x) > 0 THEN MIN(:x) WHEN MAX(:x) < 0 THEN MAX(:x) ELSE 0 END"
        body = select({"centre": sql(template, x=x)}, self.read())
        return sql(":x - :centre", x=x, centre=self._scalar("centre", x, body))

    def aggregate(self, statistic: Sum, unit: Unit) -> Node:
        names = [*statistic.factors, *filter(None, [statistic.present])]
        return aggregate(statistic, {name: self.input(name, unit) for name in names})

    def folds(self, unit: Unit, and_none: bool) -> str:
        """A CTE of the folds to hold out. NULL holds out none, which gives the full mapping."""
        count = self.reader.options.folds
        if isinstance(count, int):
            queries = [select({"fold": literal(index)}) for index in range(count)]
        else:
            fold = self.input("fold", unit)
            assert fold is not None
            queries = [select([fold], self.read(), distinct=True)]
        queries += [select({"fold": exp.Null()})] * and_none
        return self._helper("folds", f" folds {and_none}", union_all(queries))


def contribution(statistic: Sum, inputs: dict[str, Node | None]) -> Node:
    """What one row adds to a statistic."""
    factors = [factor for name in statistic.factors if (factor := inputs[name]) is not None]
    product = joined(":a * :b", factors or [literal(1)])
    if statistic.present is None:
        return product
    return sql("CASE WHEN NOT :x IS NULL THEN :p END", x=inputs[statistic.present], p=product)


def aggregate(statistic: Sum, inputs: dict[str, Node | None]) -> Node:
    if all(inputs[name] is None for name in statistic.factors):
        counted = inputs[statistic.present] if statistic.present else exp.Star()
        return cast(exp.Count(this=counted), "double")
    return sql("COALESCE(SUM(:x), 0)", x=contribution(statistic, inputs))
