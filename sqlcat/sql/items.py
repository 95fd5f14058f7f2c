"""Summaries over a label's words or trigrams, worked out once for rows that are alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlcat.encoders.formula import Term
from sqlcat.encoders.row import OverItems
from sqlcat.plan.mappings import MappingPlan
from sqlcat.plan.names import Namer
from sqlcat.sql.clauses import Ctes, Layers, left_join, over, passed, select, table
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.labels import Label
from sqlcat.sql.lookups import same
from sqlcat.sql.splitting import each_item
from sqlcat.sql.trees import Node, all_of, column, sql

_ITEMS = "items"
# Adding and taking away a large number leaves 40 bits. Such values sum exactly, in any order.
_MEAN = "_least(_greatest(SUM(:x + :large - :large) / NULLIF(COUNT(:x), 0), MIN(:x)), MAX(:x))"


class ItemSummaries:
    """An item looks its values up as a row would, with what it `carries` of its own row."""

    def __init__(self, mapping: MappingPlan, label: Label, ctes: Ctes, dialect: Dialect) -> None:
        self._mapping, self._ctes, self._dialect = mapping, ctes, dialect
        self._name, self._alias = ctes.name(f"{mapping.stem}_summaries"), Namer()
        self._keys = {"label": label}
        self._steps: dict[Term, tuple[str, Node]] = {}
        self._summaries: dict[OverItems, tuple[str, Node]] = {}
        self.item = Label(column("item", _ITEMS), "text")

    def carries(self, name: str, of_row: Label) -> Label:
        self._keys[f"row_{name}"] = of_row
        return replace(of_row, node=column(f"row_{name}", _ITEMS))

    def step(self, term: Term, build: Callable[[], Node]) -> Node:
        """A column that is computed once for each item."""
        if term not in self._steps:
            self._steps[term] = self._alias(term.name), build()
        return column(self._steps[term][0])

    def summary(self, wanted: OverItems, of_item: Node) -> Node:
        if wanted not in self._summaries:
            name = wanted.of.name or "value"
            self._summaries[wanted] = self._alias(f"{wanted.summary}_{name}"), of_item
        return column(self._summaries[wanted][0], self._name)

    def join(self, rows: Node, laterals: Sequence[Node], lookups: Sequence[Node]) -> Node:
        """Add the CTEs, given the rows and the joins that their items need. Called once, last."""
        ctes, stem, keys = self._ctes, self._mapping.stem, list(self._keys)
        alike = {name: key.node for name, key in self._keys.items()}
        lists = select(alike, rows, joins=laterals, distinct=True)
        items = table(each_item(ctes, self._mapping, lists, keys[1:]), _ITEMS)
        columns = passed(keys, _ITEMS) | dict(self._steps.values())
        values = ctes.add(f"{stem}_values", select(columns, items, joins=lookups))
        layers, group = Layers(ctes, stem, values, columns), list(map(column, keys))
        summaries = {}
        for wanted, (name, x) in self._summaries.items():
            if wanted.summary == "mean":
                large = layers.add("large_number", over(sql("MAX(ABS(:x) * 4096)", x=x), group))
                summaries[name] = sql(_MEAN, x=x, large=large)
            else:
                summaries[name] = sql(f"{wanted.summary.upper()}(:x)", x=x)
        ctes.put(self._name, select(passed(keys) | summaries, layers.close(), group=group))
        conditions = [
            same(key.node, column(name, self._name), key.type, self._dialect)
            for name, key in self._keys.items()
        ]
        return left_join(table(self._name), all_of(conditions))
