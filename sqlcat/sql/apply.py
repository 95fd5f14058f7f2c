"""The query that encodes a source: it picks each feature's form, and joins them up."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from sqlglot import exp

from sqlcat.encoders.base import Category, Encoder
from sqlcat.encoders.formula import Value
from sqlcat.errors import SqlcatError
from sqlcat.sql import keep
from sqlcat.sql.encoding import Encoding, Request, Style
from sqlcat.sql.labels import Label, as_text, filled, matches, require
from sqlcat.sql.learned import Learned, in_fold
from sqlcat.sql.live import LiveJoinLookup, ViewKey, fits_windows, window_value
from sqlcat.sql.lookups import (
    CaseLookup,
    FrozenLookup,
    JoinLookup,
    Lookup,
    among,
    beyond_joins,
    form,
)
from sqlcat.sql.names import Namer
from sqlcat.sql.outputs import Shape
from sqlcat.sql.query import Ctes, extended, identifier, named, select, table
from sqlcat.sql.reader import Reader
from sqlcat.sql.relation import SOURCE
from sqlcat.sql.schemes import Folds, LeaveOneOut, Past, Whole
from sqlcat.sql.training import Training
from sqlcat.sql.trees import Node, all_of, case, cast, column, literal, primitive, sql
from sqlcat.sql.units import Unit, family


def encode_query(encoding: Encoding, request: Request) -> Node:
    return Builder(encoding, request).query()


class Builder:
    """Builds one query. Lookups and computed columns are added as the encoders ask for them."""

    def __init__(self, encoding: Encoding, request: Request) -> None:
        self.encoding, self.request = encoding, request
        self.options, self.learned = encoding.options, encoding.learned
        self.reader = Reader(self.options, request.source, self.learned)
        source, other = request.source, request.learn_from
        self._ctes = Ctes([*source.mentions, *(other.mentions if other else ())])
        self._imported = source.imported(self._ctes)
        self._alias = Namer([*(source.columns or self.learned.columns), source.position or ""])
        self._hashes: dict[str, Node] = {}
        self._computed: dict[str, Node] = {}
        self._computed_names: dict[tuple[str, str], str] = {}
        self._labels: dict[tuple[str, bool], list[Label]] = {}
        self._lookups: dict[tuple[str, str], Lookup] = {}
        self._guards: list[Node] = []
        self.reads_all_rows = False  # a row's values depend on the other rows of the query
        self._kept = self._kept_columns()

    def _kept_columns(self) -> list[str] | None:
        request, options, units = self.request, self.options, self.encoding.units
        if request.keep == "none":
            return []
        source = request.source
        if source.columns is None and not request.training and isinstance(options.keep, tuple):
            target = options.target.column.casefold() if options.target else None
            return [self.reader.spelling(n) for n in options.keep if n.casefold() != target]
        kept = keep.kept_columns(options, units, source)
        if (
            kept is None
            and options.keep == "rest"
            and not self._can_except
            and self.learned.columns
        ):
            # The engine cannot say "all but these", so the training data's columns stand in.
            absent = [] if request.training else keep.training_only(options)
            absent = [self.reader.spelling(name) for name in absent]
            known = {n: kind for n, kind in self.learned.columns.items() if n not in absent}
            kept = keep.kept_columns(options, units, replace(source, columns=known))
        return kept and [self.reader.spelling(name) for name in kept]

    @property
    def _can_except(self) -> bool:
        return self.request.dialect.primitives["_star_except"] is not None

    def computed(self, name: str, node: Node, unit: Unit | None = None) -> Node:
        """Compute a value once for each row, unless `*` would then carry it to the output."""
        if isinstance(node, exp.Column) or (self._kept is None and not self._can_except):
            return node
        key = (unit.name if unit else "", name)
        if key not in self._computed_names:
            alias = self._alias(f"{unit.stem if unit else 'row'}__{name}")
            self._computed_names[key] = alias
            (self._hashes if name == "key_hash" else self._computed)[alias] = node
        return column(self._computed_names[key], SOURCE)

    @cached_property
    def _training(self) -> Training:
        relation, imported = self.request.source, self._imported
        if self.request.learn_from:
            relation = self.request.learn_from
            imported = relation.imported(self._ctes, "training_source")
        learned = self.learned if self.encoding.frozen else replace(self.learned, modes={})
        self.reads_all_rows = True
        return Training(self._ctes, Reader(self.options, relation, learned), imported)

    def labels(self, unit: Unit, frozen: bool) -> list[Label]:
        by_mode = unit.feature.missing == "mode"
        key = (unit.name, frozen and by_mode)
        if key not in self._labels:
            labels = self.reader.labels(unit) if unit.width else []
            if by_mode:
                modes = self.learned.modes[unit.name] if frozen else self._training.modes(unit)
                labels = [filled(label, mode) for label, mode in zip(labels, modes, strict=True)]
            tag = "fitted_" * (key[1] and not self.encoding.frozen)
            self._labels[key] = [
                replace(label, node=self.computed(tag + name, label.node, unit))
                for name, label in zip(unit.label_columns, labels, strict=True)
            ]
        return self._labels[key]

    def is_training_row(self) -> Node | None:
        """The spec's `where`, if it has one."""
        if (condition := self.reader.condition()) is None:
            return None
        marked = sql("CASE WHEN :c THEN 1 ELSE 0 END", c=condition)
        return sql(":x = 1", x=self.computed("in_training", marked))

    def fold(self) -> Label:
        """The fold that the row must not learn from: NULL outside `where`."""
        fold, condition = self.reader.fold(self.computed), self.reader.condition()
        node = case([(condition, fold.node)]) if condition else fold.node
        return Label(self.computed("fold", node), fold.type)

    def input(self, name: str, unit: Unit) -> Node | None:
        """The row's own value of something that statistics add up."""
        if name == "x":
            return self.computed(name, self.reader.number(unit), unit)
        node = self.reader.weight() if name == "weight" else self.reader.targets()[name]
        return node and self.computed(name, node)

    def style(self, unit: Unit) -> Style:
        style = self.request.style
        style = style if isinstance(style, str) else style.get(unit.name, "auto")
        return "case" if style == "auto" and unit.name in self._too_many_joins else style

    @cached_property
    def _too_many_joins(self) -> set[str]:
        mappings = self.learned.mappings
        own = {u.name: mappings[u.name] for u in family(self.encoding.units) if u.name in mappings}
        return beyond_joins(own, self.request.dialect)

    def _frozen_lookup(self, unit: Unit, learned: Learned) -> FrozenLookup:
        key = (unit.name, "frozen" if learned is self.learned else "frozen by fold")
        if key not in self._lookups:
            mapping, labels = learned.mappings[unit.name], self.labels(unit, True)
            dialect, tables = self.request.dialect, self.request.tables
            joins_null = self.request.joins_null
            self._lookups[key] = (
                CaseLookup(mapping, labels)
                if form(mapping, dialect, self.style(unit)) == "case"
                else JoinLookup(mapping, labels, unit, self._ctes, dialect, tables, joins_null)
            )
        lookup = self._lookups[key]
        assert isinstance(lookup, FrozenLookup)
        return lookup

    def _scheme(self, unit: Unit) -> tuple[Whole, list[ViewKey]]:
        options, setting = self.options, self.learned.setting
        if options.time:
            moment = self.computed("moment", self.reader.time())
            return Past(options.time.gap_in_units), [
                ViewKey(moment, "number" if options.time.gap else "unknown")
            ]
        if options.scheme == "leave_one_out":
            scheme = LeaveOneOut(setting)
            inputs = filter(None, (self.input(name, unit) for name in scheme.view))
            return scheme, [ViewKey(node, "number") for node in inputs]
        fold = self.fold()
        return Folds(setting, and_whole=bool(options.where)), [ViewKey(fold.node, fold.type)]

    def _live_lookup(self, unit: Unit, held_out: bool) -> Lookup:
        key = (unit.name, "held out" if held_out else "live")
        if key not in self._lookups:
            scheme, view = self._scheme(unit) if held_out else (Whole(), [])
            feature = unit.feature
            all_counted = not self.request.learn_from and (
                not self.options.where or not scheme.has_unseen_row
            )
            self._lookups[key] = LiveJoinLookup(
                unit,
                self.labels(unit, self.encoding.frozen),
                scheme,
                view,
                ctes=self._ctes,
                training=lambda: self._training,
                dialect=self.request.dialect,
                tables=self.request.tables,
                every_row_matches=all_counted and not feature.pooled and feature.missing != "skip",
            )
        return self._lookups[key]

    def lookup(self, unit: Unit, frozen: bool) -> Lookup:
        """Where the unit's values are, when they are not held out from the row."""
        if frozen:
            return self._frozen_lookup(unit, self.learned)
        # A mapping by fold has the other values too, which saves a join.
        supervised = any(encoder.supervised for encoder in unit.feature.encode)
        by_fold = self.request.training and self.options.scheme == "folds" and supervised
        return self._live_lookup(unit, held_out=by_fold)

    def value(self, unit: Unit, value: Value, frozen: bool) -> Node:
        scheme = self.options.scheme
        held_out = self.request.training and self.encoding.holds_out(value)
        if not frozen and self._by_window(unit, value, held_out):
            self.reads_all_rows = True
            fold = self.fold().node if held_out else None
            labels, condition = self.labels(unit, False), self.is_training_row()
            return window_value(value, labels, lambda n: self.input(n, unit), condition, fold)
        if not held_out:
            return self.lookup(unit, frozen).value(value)
        if frozen and (learned := self.encoding.by_fold):
            lookup = self._frozen_lookup(unit, learned)
            by_fold = {
                f: replace(value, name=in_fold(value.name, i)) for i, f in enumerate(learned.folds)
            }
            own = lookup.value_by_fold(self.fold().node, by_fold)
            if isinstance(self.options.folds, int) and not self.options.where:
                return own
            in_a_fold = self.fold().among(learned.folds)
            return case([(in_a_fold, own)], self.lookup(unit, True).value(value))
        own = self._live_lookup(unit, held_out=True).value(value)
        if scheme == "folds" or (condition := self.is_training_row()) is None:
            return own
        return case([(condition, own)], self.lookup(unit, frozen).value(value))

    def _by_window(self, unit: Unit, value: Value, held_out: bool) -> bool:
        feature = unit.feature
        return (
            self.style(unit) == "window"
            and not (self.request.learn_from or feature.pooled or feature.missing == "skip")
            and not (held_out and self.options.scheme != "folds")
            and fits_windows(value, held_out and self.learned.setting.weighted)
        )

    def _encoded(self, unit: Unit, encoder: Encoder) -> list[Node]:
        frozen = self.encoding.frozen or encoder.needs_labels()
        outputs = encoder.outputs(_Row(self, unit, frozen))
        # The same type whichever form gave the value.
        nodes = [
            cast(o.expression, o.type) if o.type == "integer" else o.expression for o in outputs
        ]
        policy = unit.feature.unseen
        if policy == "neutral" or encoder.stateless:
            return nodes
        labels, listed = self.labels(unit, frozen), encoder.listed()
        seen = (
            among(labels, [c.labels for c in listed])
            if listed
            else self.lookup(unit, frozen).seen()
        )
        if policy == "as_null":
            return [case([(seen, node)]) for node in nodes]
        problem = f"{unit.role} has a label that it has not seen, and its `unseen` is `error`."
        guard = require(seen, problem, as_text(labels))
        self._guards += [guard] * (guard not in self._guards)
        return nodes

    def _generated(self) -> dict[str, Node]:
        nodes = [
            node
            for unit in self.encoding.units.values()
            for encoder in unit.feature.encode
            for node in self._encoded(unit, encoder)
        ]
        return dict(zip((c.name for c in self.encoding.columns), nodes, strict=True))

    def query(self) -> Node:
        generated = self._generated()
        source, dialect = self.request.source, self.request.dialect
        keep.check_clashes(self._kept or (), generated, source)
        if (width := len(generated) + len(self._kept or ())) > dialect.most_columns:
            raise SqlcatError(
                f"the output has {width:,} columns, and {dialect.name} allows "
                f"{dialect.most_columns:,}. Make fewer flags with `top`, or `keep` fewer columns."
            )
        columns = [*self._passed_through(), *named(generated)]
        if not columns:
            raise SqlcatError("the spec makes no columns of this data, and keeps none.")
        return self.finish(columns)

    def _passed_through(self) -> list[Node]:
        source = self.request.source
        if self._kept is not None:
            return keep.passed_through(self._kept, source, self.request.keep)
        star = exp.Column(this=exp.Star(), table=identifier(SOURCE))
        consumed = keep.consumed(self.options, self.encoding.units, source)
        spelled = {name.casefold(): self.reader.spelling(name) for name in consumed}
        hidden = [
            *map(source.identifier, spelled.values()),
            *map(identifier, self._computed_names.values()),
        ]
        return [primitive("_star_except", star, *hidden) if hidden and self._can_except else star]

    def finish(self, columns: Mapping[str, Node] | Sequence[Node]) -> Node:
        """Select these columns for each row of the source, with all that they refer to."""
        joins = [join for lookup in self._lookups.values() for join in lookup.joins()]
        rows = self._imported
        for name, added in (("keyed", self._hashes), ("labelled", self._computed)):
            rows = self._ctes.add(name, extended(rows, SOURCE, added)) if added else rows
        position = self.request.source.row_position()
        query = select(
            columns,
            table(rows, SOURCE),
            joins=joins,
            where=all_of(self._guards) if self._guards else None,
            order=[position]
            if position and self.request.ordered and (joins or self.reads_all_rows)
            else [],
        )
        return self._ctes.finish(query)


class _Row(Shape):
    def __init__(self, builder: Builder, unit: Unit, frozen: bool) -> None:
        super().__init__(unit, builder.learned)
        self._builder, self._frozen = builder, frozen

    @property
    def _labels(self) -> list[Label]:
        return self._builder.labels(self._unit, self._frozen)

    def companion(self, encoder: Encoder) -> "_Row":
        return _Row(self._builder, self._unit.companions[encoder.id], self._frozen)

    def value(self, value: Value) -> Node:
        return self._builder.value(self._unit, value, self._frozen)

    def has(self, category: Category) -> Node:
        if category.kind == "rare":
            return sql("NOT :known", known=self._builder.lookup(self._unit, self._frozen).known())
        return matches(self._labels, category.labels)

    def choose(self, codes: Sequence[tuple[Category, float]], default: float | None) -> Node:
        return case([(self.has(c), literal(code)) for c, code in codes], literal(default))

    def text(self) -> Node:
        return as_text(self._labels)

    def number(self) -> Node:
        number = self._builder.input("x", self._unit)
        assert number is not None
        return number

    def own_weight(self) -> Node | None:
        builder = self._builder
        if not builder.request.training or builder.options.scheme == "time":
            return None
        weight = builder.input("weight", self._unit) or literal(1)
        condition = builder.is_training_row()
        return case([(condition, weight)], literal(0)) if condition else weight
