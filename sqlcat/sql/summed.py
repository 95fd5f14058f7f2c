"""The query that turns fetched sums into mappings. It reads the tables `sums` and `earlier`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from sqlglot import exp

from sqlcat.encoders.formula import Scheme, Term
from sqlcat.plan.learned import Fold
from sqlcat.plan.mappings import MappingPlan, orders
from sqlcat.plan.names import value_column
from sqlcat.sql import categories
from sqlcat.sql.categories import FIRST_SEEN, MAPPING, CategorySums
from sqlcat.sql.clauses import Ctes, passed, select, table
from sqlcat.sql.dialects import DUCKDB
from sqlcat.sql.formulas import mapping_query, summand
from sqlcat.sql.labels import Label, LabelType
from sqlcat.sql.rendering import render
from sqlcat.sql.schemes import Folds, Summand, Whole, seen_from_fold
from sqlcat.sql.training_rows import fold_rows
from sqlcat.sql.trees import Node, column, literal, sql

_FEW_FOLDS = 10


@dataclass(frozen=True)
class SumsShape:
    """All that the query depends on. Mappings of one shape can be stacked, and share it."""

    mapping: MappingPlan  # with no name, and no columns in its key
    labels: tuple[tuple[LabelType, tuple[str | int, ...]], ...]  # each one's type and order
    keys: tuple[str, ...]  # the other columns that are not sums
    sums: tuple[str, ...]
    folds: tuple[Fold, ...]
    earlier: bool  # the categories of an earlier fit keep their positions
    pools_as_before: bool


class _FewFolds(Folds):
    """The same sums with a column for each fold, then unnested. DuckDB has far fewer groups."""

    def __init__(self, scheme: Scheme, folds: Sequence[Fold | None]) -> None:
        self._scheme, self._held_out = scheme, [literal(fold) for fold in folds]

    def spread(self, counts: CategorySums) -> CategorySums:
        def unnested(values: list[Node]) -> Node:
            return exp.Anonymous(this="UNNEST", expressions=[exp.Array(expressions=values)])

        def others(name: str) -> Node:
            return unnested([seen_from_fold(self._scheme, held, name) for held in self._held_out])

        rest = tuple(name for name in counts.grain if name != "fold")
        keys = passed((*counts.category, *rest), "counts")
        columns = keys | {"fold": unnested(self._held_out)} | {s: others(s) for s in counts.sums}
        columns |= {name: sql("MIN(:x)", x=column(name, "counts")) for name in counts.minima}
        query = select(columns, table(counts.name, "counts"), group=list(keys.values()))
        return replace(counts.then("other_folds", query), scope=(*counts.scope, "fold"), grain=rest)


@lru_cache(maxsize=256)
def mappings_sql(shape: SumsShape, count: int) -> str:
    """The values of `count` mappings: for all rows, in which `fold` is NULL, and for each fold."""
    mapping, ctes = shape.mapping, Ctes(["sums", "earlier"])
    labels = {
        name: Label(
            column(name), kind, of_floats=mapping.role if kind == "double" else "", order=order
        )
        for name, (kind, order) in zip(mapping.label_columns, shape.labels, strict=True)
    }
    scope = (MAPPING,) if count > 1 else ()
    grain = tuple(name for name in shape.keys if name in ("fold", "y"))
    minima = (FIRST_SEEN,) if FIRST_SEEN in shape.keys else ()
    kind = categories.kind(mapping.key, [label.node for label in labels.values()])
    if "kind" in shape.keys:  # the engine has pooled them
        kind = sql("kind")
    columns = passed(scope) | {"kind": kind} | passed((*labels, *grain, *shape.sums, *minima))
    counts = CategorySums(
        ctes, "all", select(columns, "sums"), scope, labels, grain, shape.sums, minima
    )
    counts = categories.with_unseen_rows(counts, count)
    if shape.earlier:
        earlier = select([exp.Star()], "earlier")
        counts = categories.with_previous(counts, earlier, orders(mapping.values))
    scheme = Whole()
    if shape.folds:
        held_out, folds = mapping.held_out[0].scheme, [*shape.folds, None]
        scheme = Folds(held_out, ctes.add("folds", fold_rows(folds)), whole_counts=False)
        if len(shape.folds) <= _FEW_FOLDS:
            scheme = _FewFolds(held_out, folds)
    query = mapping_query(counts, mapping, scheme, shape.pools_as_before)
    return render(ctes.finish(query), DUCKDB, pretty=False)


def totals_of(mapping: MappingPlan) -> dict[Term, str]:
    """A column's name for each total across categories that the formulas read."""
    totals = [leaf for leaf in mapping.leaves if isinstance(leaf, Term) and leaf.role == "total"]
    return {term: f"given_total_{index}" for index, term in enumerate(totals)}


class _Given(Whole):
    """Each row brings its own sums and its own totals."""

    def __init__(self, totals: dict[Term, str]) -> None:
        self._totals = totals

    def total(self, term: Term, summand: Summand) -> Node:
        return column(self._totals[term])


@lru_cache(maxsize=256)
def values_sql(mapping: MappingPlan) -> str:
    """The values for each row of `sums`, in order, which has the columns of `totals_of` too."""
    ctes, totals = Ctes(["sums"]), totals_of(mapping)
    given = (*(statistic.name for statistic in mapping.sums), *totals.values())
    rows = select({"kind": literal("label")} | passed(given), "sums")
    counts = CategorySums(ctes, "all", rows, (), {}, (), given, ())
    values = ctes.add("all_values", mapping_query(counts, mapping, _Given(totals)))
    names = [value_column(value.name) for value in mapping.values]
    return render(ctes.finish(select(passed(names), values)), DUCKDB, pretty=False)


@lru_cache(maxsize=256)
def summands_sql(mapping: MappingPlan) -> str:
    """What each row of `sums` adds to each total that is more than a plain sum."""
    columns = {
        name: summand(term, lambda statistic: column(statistic.name))
        for term, name in totals_of(mapping).items()
        if not term.linear
    }
    return render(select(columns, "sums"), DUCKDB, pretty=False)
