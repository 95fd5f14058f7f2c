"""A plan as one query: each output's formula, over the lookups that it needs."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias, get_args

from sqlglot import exp

from sqlcat.encoders import row
from sqlcat.encoders.formula import Formula, Leaf, Scheme, Term, Value
from sqlcat.errors import SqlcatError, nearest, quoted
from sqlcat.plan.features import target_of
from sqlcat.plan.learned import Learned
from sqlcat.plan.mappings import MappingPlan
from sqlcat.plan.names import Namer, slug
from sqlcat.sql import keep
from sqlcat.sql.clauses import Ctes, extended, identifier, lateral_join, named, select, table
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.formulas import expand, write
from sqlcat.sql.history import History, PastLookup
from sqlcat.sql.items import ItemSummaries
from sqlcat.sql.labels import Label, as_text, filled, matches, require
from sqlcat.sql.live import (
    LiveJoinLookup,
    LiveTraining,
    SumsOf,
    ViewKey,
    fits_windows,
    window_value,
)
from sqlcat.sql.lookups import (
    CaseLookup,
    FoldJoinLookup,
    JoinLookup,
    Lookup,
    LookupTable,
    among,
    beyond_joins,
    form,
    listed_code,
)
from sqlcat.sql.reader import Reader
from sqlcat.sql.relation import SOURCE, Relation
from sqlcat.sql.schemes import LeaveOneOut
from sqlcat.sql.trees import Node, all_of, case, cast, column, literal, may_reorder, primitive, sql

Style: TypeAlias = Literal["auto", "case", "join", "window"]

# What is computed once for each row. Each step may read those before it.
_STEPS = ("with_key_hash", "with_inputs", "with_label_text")


def check_style(style: str) -> None:
    if style not in get_args(Style):
        raise SqlcatError(f"there is no style {quoted(style)}. {nearest(style, get_args(Style))}")


@dataclass(frozen=True)
class Request:
    """Which rows to encode, and how."""

    source: Relation
    dialect: Dialect
    training: bool = False
    style: Style | Mapping[str, Style] = "auto"  # for all, or by mapping
    learn_from: Relation | None = None  # for live SQL, or as the history; by default the source
    as_of: bool = False  # under `time`, each row sees what `learn_from` knew at its own time
    keep: Literal["typed", "as_stored", "none"] = "typed"
    runs_here: bool = False  # on the embedded DuckDB, so speed counts for more than looks
    ordered: bool = True  # restore the order of a file's or frame's rows

    def __post_init__(self) -> None:
        for style in [self.style] if isinstance(self.style, str) else self.style.values():
            check_style(style)
        if self.training and self.learn_from:
            raise SqlcatError("training rows are the rows learned from: leave out `learn_from`.")


class Query:
    """The query that encodes a source. Store any of its `tables` first, then take its `tree`.

    It selects the kept columns and the plan's outputs, or else the `formulas` that are given.
    Each of those comes with whether it rests on the labels that have been learned already.
    """

    def __init__(
        self,
        learned: Learned,
        request: Request,
        formulas: Mapping[str, tuple[Formula, bool]] | None = None,
    ) -> None:
        self._learned, self._plan, self._request = learned, learned.plan, request
        source, other = request.source, request.learn_from
        self._reader = Reader(learned, source)
        self._ctes = Ctes([*source.mentions, *(other.mentions if other else ())])
        self._imported = source.imported(self._ctes)
        basis = learned if learned.frozen else replace(learned, modes={})
        reader = Reader(basis, other or source, strict=not learned.frozen)
        self._training = LiveTraining(
            self._ctes, reader, request.dialect, None if other else self._imported
        )
        self._history = History(self._training, self._reader, self._imported)
        self._alias = Namer([*(source.columns or learned.column_types), source.position or ""])
        self._aliases: dict[Hashable, str] = {}
        self._steps: dict[str, dict[str, Node]] = {name: {} for name in _STEPS}
        self._labels: dict[tuple[str, bool], list[Label]] = {}
        self._lookups: dict[tuple[str, Hashable], Lookup] = {}  # by mapping and form
        self._items: dict[str, ItemSummaries] = {}
        self.reads_all_rows = False  # a row's values depend on the other rows of the query
        self.kept: list[str] | None = []
        if formulas is not None:
            self._guards = []
            self._columns = named({name: self._write(*own) for name, own in formulas.items()})
            return
        if request.keep != "none":
            self.kept = keep.kept_in_query(self._reader, request.training, self._can_except)
        generated = self._generated()
        self._guards = [
            require(
                self._write(guard.condition, guard.needs_labels),
                guard.problem,
                self._shown(guard.subject, guard.needs_labels),
            )
            for guard in self._plan.guards
        ]
        self._columns = [*self._passed_through(), *named(generated)]
        keep.check_columns(self.kept or [], list(generated), source, request.dialect)
        if not self._columns:
            raise SqlcatError("the spec makes no columns of this data, and keeps none.")

    def tables(self) -> list[LookupTable]:
        """The frozen rows that the query joins to."""
        return list({t.name: t for x in self._lookups.values() for t in x.tables()}.values())

    def live_tables(self, stored: Mapping[str, Node], sums_of: SumsOf | None) -> list[LookupTable]:
        """The mappings that the query computes, each as a query of its own."""
        live = [x for x in self._lookups.values() if isinstance(x, LiveJoinLookup)]
        return [lookup.alone(stored, sums_of) for lookup in live]

    def tree(self, stored: Mapping[str, Node] | None = None) -> Node:
        """The whole query. `stored` has a FROM item for each table that is kept outside it."""
        joins: list[Node] = []
        of_items: dict[str, list[Node]] = {name: [] for name in self._items}
        for (name, _), lookup in self._lookups.items():
            of_items.get(name, joins).extend(lookup.joins(stored or {}))
        rows, laterals = self._imported, []
        for name, added in self._steps.items():
            if added and self._star_shows_steps:
                laterals.append(lateral_join(added, name))
            elif added:
                rows = self._ctes.add(name, extended(rows, SOURCE, added))
        for name, items in self._items.items():
            joins.append(items.join(table(rows, SOURCE), laterals, of_items[name]))
        position = self._request.source.row_position() if self._request.ordered else None
        reorders = position and (joins or self.reads_all_rows or self._has_lists)
        query = select(
            self._columns,
            table(rows, SOURCE),
            joins=laterals + joins,
            where=all_of(self._guards) if self._guards else None,
            order=[position] if position and reorders else [],
        )
        return self._ctes.finish(query)

    @property
    def _has_lists(self) -> bool:
        steps = (node for added in self._steps.values() for node in added.values())
        return any(map(may_reorder, [*self._columns, *self._guards, *steps]))

    def _generated(self) -> dict[str, Node]:
        columns = {}
        for output in self._plan.outputs:
            formula = (self._request.training and output.in_training) or output.formula
            node = self._write(formula, output.encoder.needs_labels())
            # The same type whichever form gave the value.
            columns[output.name] = cast(node, "integer") if output.type == "integer" else node
        return columns

    @property
    def _can_except(self) -> bool:
        return self._request.dialect.primitives["_star_except"] is not None

    @property
    def _star_shows_steps(self) -> bool:
        """Whether a column that a CTE adds to the source would reach the output."""
        return self.kept is None and not self._can_except

    def _passed_through(self) -> list[Node]:
        source = self._request.source
        if self.kept is not None:
            return keep.passed_through(self.kept, source, self._request.keep)
        star = exp.Column(this=exp.Star(), table=identifier(SOURCE))
        consumed = keep.consumed(self._plan, source)
        spelled = {name.casefold(): self._reader.spelling(name) for name in consumed}
        hidden = [
            *map(source.identifier, spelled.values()),
            *map(identifier, self._aliases.values()),
        ]
        return [primitive("_star_except", star, *hidden) if hidden and self._can_except else star]

    def _write(self, formula: Formula, needs_labels: bool) -> Node:
        frozen = self._learned.frozen or needs_labels
        return write(formula, lambda part: self._resolve(part, frozen))

    def _resolve(self, part: Term | Leaf, frozen: bool) -> Node | None:
        if isinstance(part, row.OwnWeight):
            weight, teaches = self._input("weight") or literal(1), self._teaches()
            return case([(teaches, weight)], literal(0)) if teaches else weight
        if not isinstance(part, row.OfMapping):
            return None
        mapping = self._plan.mappings[part.mapping]
        labels = self._labels_of(mapping, frozen)
        match part:
            case row.Lookup():
                return self._value(mapping, mapping.value(part.value), frozen)
            case row.Flag() if part.level.kind == "rare":
                return sql("_flag_if(NOT :known)", known=self._lookup(mapping, frozen).known())
            case row.Flag():
                return primitive("_flag_if", matches(labels, part.level.labels))
            case row.ListedCode():
                return listed_code(labels, part)
            case row.Among():
                return among(labels, [level.labels for level in part.levels])
            case row.Known():
                return self._lookup(mapping, frozen).known(part.or_rare)
            case row.LabelPart():
                return labels[part.part].node
            case row.Item():
                return self._items_of(mapping).item.node
            case row.OverItems():
                return self._over_items(self._items_of(mapping), part, frozen)
            case row.Number():
                return self._input("x", mapping)
        return as_text(labels)

    def _items_of(self, mapping: MappingPlan) -> ItemSummaries:
        if mapping.name not in self._items:
            self.reads_all_rows = True
            label = Label(as_text(self._labels_of(mapping, self._learned.frozen)), "text")
            self._items[mapping.name] = ItemSummaries(
                mapping, label, self._ctes, self._request.dialect
            )
        return self._items[mapping.name]

    def _over_items(self, items: ItemSummaries, wanted: row.OverItems, frozen: bool) -> Node:
        def resolve(part: Term | Leaf) -> Node | None:
            if not (isinstance(part, Term) and part.role == "step"):
                return None
            return items.step(part, lambda: expand(part, lambda x: self._resolve(x, frozen)))

        return items.summary(wanted, write(wanted.of, resolve))

    def _keys_of(self, mapping: MappingPlan, frozen: bool) -> list[Label]:
        """What looks a mapping up: the row's labels, or else each part of them."""
        return (
            [self._items_of(mapping).item]
            if mapping.key.split
            else self._labels_of(mapping, frozen)
        )

    def _beside_keys(self, mapping: MappingPlan, name: str, of_row: Label) -> Label:
        """Something of the row, where the mapping is looked up."""
        return self._items_of(mapping).carries(name, of_row) if mapping.key.split else of_row

    def _once(self, meaning: Hashable, name: str, node: Node, step: str = "with_inputs") -> Node:
        """Compute a value once for each row, unless `*` would then carry it to the output.

        A lateral join keeps it out of `*`, on engines that have one.
        """
        if isinstance(node, exp.Column):
            return node
        if self._star_shows_steps and not self._request.dialect.joins_laterally:
            return node
        if meaning not in self._aliases:
            self._aliases[meaning] = self._alias(name)
            self._steps[step][self._aliases[meaning]] = node
        return column(self._aliases[meaning], step if self._star_shows_steps else SOURCE)

    def _labels_of(self, mapping: MappingPlan, frozen: bool) -> list[Label]:
        by_mode = mapping.key.missing == "mode"
        key = (mapping.name, frozen and by_mode)
        if key not in self._labels:
            self._labels[key] = []
            for part, wanted in enumerate(mapping.key.labels):
                label = self._reader.label(wanted)
                if by_mode:
                    fitted = self._learned.modes[mapping.name] if frozen else None
                    label = filled(label, (fitted or self._training.modes(mapping))[part])
                    self.reads_all_rows |= not frozen
                meaning = (key, part) if by_mode else wanted
                node = self._once(meaning, f"{wanted.stem}__label", label.node)
                self._labels[key].append(replace(label, node=node))
        return self._labels[key]

    def _comparable(self, label: Label) -> Label:
        """A label of unknown type as its exact text, and any other as it is."""
        if label.type != "unknown":
            return label
        name = f"{slug(label.bare_column or '') or 'label'}__text"
        return Label(self._once(label.node, name, label.text().node, "with_label_text"), "text")

    def _shown(self, subject: Formula, needs_labels: bool) -> Node:
        """What a refusal quotes. A fraction has no text as a label, so its cell stands in."""
        if not isinstance(subject, row.LabelText):
            return self._write(subject, needs_labels)
        mapping = self._plan.mappings[subject.mapping]
        labels = self._labels_of(mapping, self._learned.frozen or needs_labels)
        shown = [
            Label(cast(self._reader.cell(wanted).node, "text"), "text") if x.of_floats else x
            for x, wanted in zip(labels, mapping.key.labels, strict=True)
        ]
        return as_text(shown)

    def _input(self, name: str, mapping: MappingPlan | None = None) -> Node | None:
        """The row's own value of something that is summed."""
        if name == "x" and mapping and (number := mapping.key.number):
            return self._once(number, f"{number.stem}__x", self._reader.number(number))
        if name == "weight":
            weight = self._plan.weight
            return self._once(name, "row__weight", self._reader.number(weight)) if weight else None
        return self._once(name, f"row__{name}", self._reader.target(self._plan.targets[name]))

    def _teaches(self, mapping: MappingPlan | None = None) -> Node | None:
        """Whether the row is one that is learned from, or None if every row is."""
        if (condition := self._reader.condition()) is None:
            return None
        marked = sql("CASE WHEN :c THEN 1 ELSE 0 END", c=condition)
        mark = Label(self._once("in_training", "row__in_training", marked), "integer")
        return (self._beside_keys(mapping, "in_training", mark) if mapping else mark).equals(1)

    @cached_property
    def _fold(self) -> Label:
        """The fold that the row must not learn from: NULL if it is not learned from."""
        fold = self._reader.fold(lambda x: self._once("hash", "row__key_hash", x, "with_key_hash"))
        condition = self._reader.condition()
        node = case([(condition, fold.node)]) if condition else fold.node
        return Label(self._once("fold", "row__fold", node), fold.type)

    def _style(self, mapping: MappingPlan) -> Style:
        style = self._request.style
        style = style if isinstance(style, str) else style.get(mapping.name, "auto")
        return "case" if style == "auto" and mapping.name in self._crowded else style

    @cached_property
    def _crowded(self) -> set[str]:
        tables = {n: rows for n, rows in self._learned.tables.items() if n in self._plan.mappings}
        return beyond_joins(tables, self._request.dialect)

    def _frozen_lookup(
        self, mapping: MappingPlan, by_fold: bool = False
    ) -> CaseLookup | JoinLookup:
        request, rows = self._request, self._learned.tables[mapping.name]
        kind: type[CaseLookup | JoinLookup] = JoinLookup
        if form(rows, request.dialect, self._style(mapping)) == "case":
            # A CASE on the label inside one on the fold is hard to read.
            few = len(self._plan.mappings) <= request.dialect.most_joins
            readable = few and not (request.runs_here or request.style == "case")
            small = 0 < rows.labelled.num_rows <= request.dialect.case_labels
            kind = FoldJoinLookup if by_fold and readable and small else CaseLookup
        if (key := (mapping.name, kind.__name__)) not in self._lookups:
            labels = self._keys_of(mapping, True)
            joins_null = request.runs_here or kind is FoldJoinLookup
            # Elsewhere a lookup by key is a join again, or no faster for so few labels.
            keyed = request.dialect.plans_by_statistics and mapping.name in self._crowded
            self._lookups[key] = (
                CaseLookup(rows, labels, keyed)
                if issubclass(kind, CaseLookup)
                else kind(mapping, rows, labels, self._ctes, request.dialect, joins_null)
            )
        lookup = self._lookups[key]
        assert isinstance(lookup, CaseLookup | JoinLookup)
        return lookup

    def _view(self, mapping: MappingPlan, scheme: Scheme) -> list[ViewKey]:
        of_row = {"fold": self._fold} if scheme.by_fold else {}
        if scheme.rows == "all but one":
            names = LeaveOneOut(target_of(mapping.key.number, self._plan.target)).view
            of_row = {n: Label(x, "double") for n in names if (x := self._input(n, mapping))}
        keys = {name: self._beside_keys(mapping, name, x) for name, x in of_row.items()}
        return [ViewKey(name, key.node, key.type) for name, key in keys.items()]

    def _live_lookup(self, mapping: MappingPlan, scheme: Scheme) -> Lookup:
        if (key := (mapping.name, scheme)) not in self._lookups:
            self.reads_all_rows = True
            # Leave-one-out is asked only by rows that are learned from.
            others = self._plan.filters_rows and scheme.rows != "all but one"
            regroups = mapping.key.pooling or mapping.key.missing == "skip"
            self._lookups[key] = LiveJoinLookup(
                mapping,
                list(map(self._comparable, self._keys_of(mapping, self._learned.frozen))),
                scheme,
                self._view(mapping, scheme),
                training=self._training,
                every_row_matches=not (self._request.learn_from or others or regroups),
            )
        return self._lookups[key]

    def _lookup(self, mapping: MappingPlan, frozen: bool) -> Lookup:
        """Where the values are that are not held out from the row."""
        if frozen:
            return self._frozen_lookup(mapping)
        # A mapping by fold has the other values too, which saves a join.
        by_fold = self._request.training and self._plan.fold and mapping.held_out
        return self._live_lookup(mapping, mapping.held_out[0].scheme if by_fold else Scheme())

    def _value(self, mapping: MappingPlan, value: Value, frozen: bool) -> Node:
        if value.scheme.rows == "past" and (self._request.training or self._request.as_of):
            return self._as_of(mapping, value, frozen)
        if value in mapping.past_values:
            raise SqlcatError(
                f"{mapping.role} has a window, a half-life or recency, so rows need a `history` "
                "to look back on (--history; for a spec, `learn_from`)."
            )
        scheme = value.scheme if self._request.training else Scheme()
        if not frozen and self._by_window(mapping, value, scheme):
            self.reads_all_rows = True
            fold = self._fold.node if scheme.rows != "all" else None
            labels, teaches = self._labels_of(mapping, False), self._teaches()
            return window_value(value, labels, lambda n: self._input(n, mapping), teaches, fold)
        if scheme.rows == "all":
            return self._lookup(mapping, frozen).value(value)
        if frozen and (folds := self._learned.folds):
            own_fold = self._beside_keys(mapping, "fold", self._fold)
            own = self._frozen_lookup(mapping, True).value_by_fold(value, own_fold.node, folds)
            by_key = self._fold.type == "integer" and not self._plan.filters_rows
            held_out = None if by_key else own_fold.among(folds)
        else:
            own = self._live_lookup(mapping, scheme).value(value)
            held_out = self._teaches(mapping) if scheme.rows == "all but one" else None
        if held_out is None:
            return own
        return case([(held_out, own)], self._lookup(mapping, frozen).value(value))

    def _as_of(self, mapping: MappingPlan, value: Value, frozen: bool) -> Node:
        plan = self._plan
        # A row that is not learned from may have the full mapping, where that exists.
        has_others = self._request.training and plan.filters_rows and not plan.needs_history
        time = self._reader.time() if has_others else self._reader.checked_time()
        at = Label(self._once("moment", "row__moment", time), "unknown")
        at = replace(at, type="double") if self._reader.time_kind() else at
        moment = self._beside_keys(mapping, "moment", at).node
        if (key := (mapping.name, value.scheme)) not in self._lookups:
            self.reads_all_rows = True
            labels = list(map(self._comparable, self._keys_of(mapping, self._learned.frozen)))
            dialect = self._request.dialect
            self._lookups[key] = PastLookup(
                mapping, labels, value.scheme, moment, self._history, dialect
            )
        own = self._lookups[key].value(value)
        if not has_others:
            return own
        template = ":t <= :end" if plan.trains_on != "all" else "NOT :t IS NULL"
        timed = sql(template, t=moment, end=self._learned.last_time)
        return case([(timed, own)], self._lookup(mapping, frozen).value(value))

    def _by_window(self, mapping: MappingPlan, value: Value, scheme: Scheme) -> bool:
        return (
            self._style(mapping) == "window"
            and not (self._request.learn_from or mapping.key.pooling or mapping.key.split)
            and mapping.key.missing != "skip"
            and scheme.rows in ("all", "other folds")
            and fits_windows(value, scheme.rows != "all" and self._plan.target.weighted)
        )
