"""A table of sums by label for several live mappings, which then need not read the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from sqlcat.encoders.formula import RowSum, Scheme
from sqlcat.plan.mappings import MappingPlan
from sqlcat.plan.names import Namer
from sqlcat.sql import categories
from sqlcat.sql.categories import FIRST_SEEN, CategorySums
from sqlcat.sql.clauses import Ctes, passed, select
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.live import LiveTraining
from sqlcat.sql.reader import Reader
from sqlcat.sql.training_rows import folds_query
from sqlcat.sql.trees import Node, all_of, case, cast, column, literal, sql

GROUP = "grouped_by"
# Spark's sets group by 64 columns at most, and a label of unknown type takes two.
_MOST_LABELS = 30


def can_share_sums(mapping: MappingPlan, scheme: Scheme) -> bool:
    """Sums by target, by value or by whole list may be as many as the rows, and all would pay."""
    few = not (mapping.quantiles or mapping.key.split)
    return few and (scheme.rows == "all" or scheme.by_fold)


@dataclass
class _Group:
    """One of the grouping sets: some labels, and the fold if any mapping of theirs needs it."""

    name: str
    labels: list[str]
    grain: dict[str, None] = field(default_factory=dict)


class SharedSums(LiveTraining):
    """Gains the sums of each mapping that is written from it. Take its `query` last."""

    table_name: str

    def __init__(self, reader: Reader, dialect: Dialect, name: str, stored: Node) -> None:
        ctes = Ctes(reader.relation.mentions)
        super().__init__(ctes, reader, dialect, reader.relation.imported(ctes))
        self.table_name, self._stored = name, stored
        self._alias, self._group_name = Namer([GROUP]), Namer()
        self._inputs: dict[Node, str] = {}
        self._totals: dict[Node, str] = {}
        self._groups: dict[frozenset[str], _Group] = {}
        self._widths: dict[str, int] = {}

    def admits(self, mapping: MappingPlan) -> bool:
        """Make room for a mapping, if there is any."""
        widths = self._widths | {mapping.name: max(mapping.width, 1)}
        if fits := sum(widths.values()) <= _MOST_LABELS:
            self._widths = widths
        return fits

    @property
    def keys(self) -> list[str]:
        """The columns that are grouped by."""
        groups = self._groups.values()
        names = [name for group in groups for name in group.labels]
        return list(dict.fromkeys([*names, *(name for group in groups for name in group.grain)]))

    def _named(self, columns: dict[Node, str], node: Node, wanted: str) -> str:
        if node not in columns:
            columns[node] = self._alias(wanted)
        return columns[node]

    def _input(self, node: Node, wanted: str) -> Node:
        wanted = node.name if isinstance(node, exp.Column) else wanted
        return column(self._named(self._inputs, node, wanted))

    def _add_up(
        self, mapping: MappingPlan, ctes: Ctes, sums: Sequence[RowSum], grain: tuple[str, ...]
    ) -> CategorySums:
        labels, inputs = categories.summed_inputs(self.rows, mapping, sums, grain)
        stem = mapping.key.number.stem + "__" if mapping.key.number else ""
        keys = {name: self._input(x.node, f"{mapping.stem}__{name}") for name, x in labels.items()}
        own = [key.name for key in keys.values()]
        if frozenset(own) not in self._groups:
            name = self._group_name(mapping.stem)
            self._groups[frozenset(own)] = _Group(name, list(dict.fromkeys(own)))
        group = self._groups[frozenset(own)]
        inputs = {name: x and self._input(x, stem + name) for name, x in inputs.items()}
        by_grain = {name: x for name in grain if (x := inputs[name])}
        group.grain |= dict.fromkeys(x.name for x in by_grain.values())
        keys |= by_grain
        totals = {
            name: column(self._named(self._totals, total, stem + name))
            for name, total in categories.aggregates(sums, inputs).items()
        }
        ours = sql(":x = :name", x=column(GROUP), name=group.name)
        source = ctes.add(f"{mapping.stem}_sums", select(keys | totals, self._stored, where=ours))
        # The table may have the folds apart, for another mapping's sake.
        again = {name: sql("COALESCE(SUM(:x), 0)", x=column(name)) for name in totals}
        if FIRST_SEEN in totals:
            again[FIRST_SEEN] = sql("MIN(:x)", x=column(FIRST_SEEN))
        return categories.by_category(ctes, mapping, source, labels, passed(keys), again, grain)

    def _folds(self, mapping: MappingPlan, ctes: Ctes) -> str:
        def found() -> Node:
            fold = self.rows.input("fold", mapping)
            assert fold is not None
            fold = self._input(fold, "fold")
            present = sql("NOT :x IS NULL", x=fold)
            return select({"fold": fold}, self._stored, where=present, distinct=True)

        plan = self.reader.plan
        return ctes.add("folds", folds_query(plan, found, and_none=plan.filters_rows))

    def query(self) -> Node:
        inputs = {name: node for node, name in self._inputs.items()}
        source = self.rows.read()
        if any(node != column(name) for name, node in inputs.items()):
            source = self.ctes.add("addends", select(inputs, source))
        groups = list(self._groups.values())
        sets = [[column(name) for name in (*group.labels, *group.grain)] for group in groups]
        in_sets = exp.GroupingSets(expressions=[exp.Tuple(expressions=own) for own in sets])
        # A row's group is the one with the most labels of those whose labels are all grouped by.
        *larger, smallest = sorted(groups, key=lambda group: -len(group.labels))
        name = case(
            [(_is_grouped(x.labels), literal(x.name)) for x in larger], literal(smallest.name)
        )
        columns = {GROUP: cast(name, "text")} | passed(self.keys)
        columns |= {name: total for total, name in self._totals.items()}
        return self.ctes.finish(select(columns, source, group=[in_sets] if larger else sets[0]))


def _is_grouped(names: Sequence[str]) -> Node:
    return all_of([sql("GROUPING(:x) = 0", x=column(name)) for name in names])
