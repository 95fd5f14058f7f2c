"""A plan's inputs as SQL over one row of a relation: labels, numbers, target, fold and time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from sqlglot import exp

from sqlcat.encoders.formula import Constant
from sqlcat.errors import SqlcatError, quoted
from sqlcat.plan.bins import bin_labels
from sqlcat.plan.inputs import ColumnType, Input, LabelInput, TargetInput, TimeInput, ValueInput
from sqlcat.plan.learned import Learned
from sqlcat.plan.plan import Plan
from sqlcat.spec.expressions import tells_integers_apart
from sqlcat.sql import folds
from sqlcat.sql.clauses import over
from sqlcat.sql.expressions import bind_expression, clock, on_clock
from sqlcat.sql.labels import (
    NUMBER_PATTERN,
    Label,
    clean,
    read_label,
    require,
    sort_keys,
    whole,
    without_gaps,
    without_nan,
)
from sqlcat.sql.relation import GAPS, Relation, Typed
from sqlcat.sql.trees import Node, all_of, any_of, case, cast, literal, sql

TRUTH_WORDS = {"yes": 1, "true": 1, "1": 1, "no": 0, "false": 0, "0": 0}
_ZONED = ".*:[0-9.]+ ?(Z|[-+][0-9:]+)"


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads each column so that it means what it did in training.

    A `strict` one reads rows to learn from, and refuses a label that it could not tell from others.
    """

    learned: Learned
    relation: Relation
    strict: bool = False

    @property
    def plan(self) -> Plan:
        return self.learned.plan

    def spelling(self, name: str) -> str:
        """With no columns to look at, the training data's spelling is the best evidence."""
        return name if self.relation.columns else self.learned.names.find(name) or name

    def cell(self, wanted: Input) -> Typed:
        """An input's value, before it is made a label or a number."""
        if wanted.column:
            return self.relation.read(self.spelling(wanted.column), wanted.role)
        dialect = self.plan.spec.dialect
        exactly = tells_integers_apart(wanted.text, dialect)

        def read(name: str) -> Typed:
            cell, learned = self.cell(Input(name, role=wanted.role)), self.learned.column_type(name)
            if cell.type == "unknown":
                return Typed(cell.node, learned)
            if cell.type == "text" and learned == "timestamp":
                return Typed(_parsed_time(cell.node, self._zone(name)), learned)
            return _as_learned(cell, learned, exactly, f"{wanted.role}, in column {quoted(name)},")

        def zone(name: str) -> str | None:
            parsed = self.cell(Input(name, role=wanted.role)).type == "text"
            return None if parsed else self._zone(name)

        node = bind_expression(wanted.text, dialect, read, zone)
        return Typed(node, self.relation.expressions.get(wanted.text, "unknown"))

    def _zone(self, column: str) -> str | None:
        """The zone that a column declared in training."""
        return self.learned.zones.get(self.learned.names.find(column) or column)

    def local_time(self, wanted: Input) -> Node:
        """A timestamp on its column's own clock, for a query that runs in a UTC session."""
        x, zone = self.cell(wanted).node, self._zone(wanted.text)
        return on_clock(x, zone, lambda time: time) if zone else x

    def _day(self, wanted: Input) -> Typed:
        """The date of an input that held only midnights in training."""
        (x, kind), zone = self.cell(wanted), self._zone(wanted.text)
        if kind == "text":
            return Typed(_date(_parsed_time(x, zone)), "date")
        return Typed(on_clock(x, zone, _date) if kind in ("timestamp", "unknown") else x, "date")

    def _learned_type(self, wanted: Input) -> ColumnType:
        if wanted.column:
            return self.learned.column_type(wanted.column)
        return self.learned.expression_types.get(wanted.text, "unknown")

    def label(self, wanted: LabelInput) -> Label:
        """A cleaned label, before any mode takes the place of NULL."""
        if (edges := self.learned.edges_of(wanted)) is not None:
            return self._bin(wanted, edges)
        cell, spellings = self.cell(wanted), list[Constant](wanted.truth_words)
        if cell.type in ("boolean", "unknown") and not wanted.groups:
            spellings = [*self._few_labels.get(wanted, ()), *spellings]
        learned = self.learned.label_types.get(wanted.text) or self._learned_type(wanted)
        if self.learned.label_types.get(wanted.text) == "date":
            cell = self._day(wanted)
        collated = self.relation.collated
        label = read_label(cell, learned, spellings, wanted.role, collated, self.strict)
        name = wanted.column and not wanted.renames and self.relation.names.find(wanted.column)
        return replace(clean(label, wanted), order=self.relation.orders.get(name or "", ()))

    def _bin(self, wanted: LabelInput, edges: tuple[float, ...]) -> Label:
        x, cell, names = self.number(wanted), self.cell(wanted), bin_labels(edges)
        # Once gaps are out of the way, a short form of the number will do.
        plain = x if cell.type in ("text", "boolean") else cast(cell.node, "double")
        branches = [(sql(":x IS NULL", x=x), literal(None))]
        for edge, name in zip(edges, names, strict=False):
            branches.append((sql(":x <= :edge", x=plain, edge=float(edge)), literal(name)))
        label = Label(sql("_exact(_text(:x))", x=case(branches, literal(names[-1]))), "text")
        return replace(clean(label, replace(wanted, missing_values=())), order=tuple(names))

    @cached_property
    def _few_labels(self) -> dict[LabelInput, list[str | int]]:
        """The learned labels of each input that has at most two, which may spell true and false."""
        found: dict[LabelInput, list[str | int]] = {}
        for name, mapping in self.plan.mappings.items():
            for part, wanted in enumerate(
                mapping.key.labels if name in self.learned.tables else ()
            ):
                found.setdefault(wanted, []).extend(self.learned.tables[name].few_labels(part))
        return found

    def number(self, wanted: Input) -> Node:
        """An input that is summed or binned, as a double. A `ValueInput` may be of any type."""
        if isinstance(wanted, TargetInput):
            return self.target(wanted)
        if isinstance(wanted, ValueInput):
            return _as_value(self.cell(wanted))
        cell = self.cell(wanted)
        if not (isinstance(wanted, LabelInput) and wanted.missing_values):
            return _as_number(cell, wanted.role)
        template = "CASE WHEN :gap THEN NULL ELSE :x END"
        if cell.type == "text":
            gap = Label(cell.node, "text").among(wanted.missing_values)
            cell = Typed(sql(template, gap=gap, x=cell.node), "text")
        x = _as_number(cell, wanted.role)
        return sql(template, gap=Label(x, "double").among(wanted.missing_values), x=x)

    def raw_label(self, wanted: Input, spellings: tuple[Constant, ...] = ()) -> Label:
        """The label of a key, a fold or a class, which takes no cleaning and no fractions."""
        cell, learned = self.cell(wanted), self._learned_type(wanted)
        return read_label(cell, learned, spellings, wanted.role, self.relation.collated)

    def target_label(self, wanted: TargetInput) -> Label:
        classes = self.plan.target.classes if wanted in self.plan.targets.values() else ()
        return self.raw_label(wanted, classes or (wanted.positive or "",))

    def target(self, wanted: TargetInput) -> Node:
        """The target as a double. It is NULL if `known_at` says that it is not known yet."""
        y = self._target(wanted)
        known = self.plan.known_at and self.time(self.plan.known_at)
        return sql("CASE WHEN NOT :t IS NULL THEN :y END", t=known, y=y) if known else y

    def _target(self, wanted: TargetInput) -> Node:
        if wanted.positive is not None:
            label = self.target_label(wanted)
            template = "_double(CASE WHEN :same THEN 1 WHEN NOT :x IS NULL THEN 0 END)"
            return sql(template, same=label.equals(wanted.positive), x=label.node)
        return as_target(self.cell(wanted), wanted.role)

    def condition(self) -> Node | None:
        """Whether the row is one to learn from, or None if every row is."""
        plan = self.plan
        conditions = [self.cell(plan.where).node] if plan.where else []
        if plan.trains_on == "with a target":
            targets = [next(iter(plan.targets.values()))]
            targets += [x for x in plan.second_targets if self.relation.names.find(x.text)]
            conditions.append(any_of([sql("NOT :y IS NULL", y=self.target(y)) for y in targets]))
        if plan.trains_on == "until the end":
            conditions.append(sql(":t <= :end", t=self.time(), end=self.learned.last_time))
        return all_of(conditions) if conditions else None

    def keys(self) -> list[Label]:
        keys = []
        for name in self.plan.spec.key:
            cell = self.cell(Input(name, role="`key`"))
            if cell.type == "timestamp" and self.learned.column_type(name) != "date":
                keys.append(Label(sql("_epoch_micros(:x)", x=cell.node), "integer"))
            else:
                keys.append(self.raw_label(Input(name, role=f"the key {quoted(name)}")))
        return keys

    def _position(self, need: str) -> Node:
        if (position := self.relation.row_position()) is None:
            raise SqlcatError(
                f"{need}, and the rows of {self.relation.name} have no order of their own. "
                "Add `key: COLUMN` to the spec, naming a column that identifies a row."
            )
        return position

    def fold(self, once: Callable[[Node], Node] = lambda node: node) -> Label:
        """The row's fold. `once` may put the key's hash, which is used twice, in a column."""
        wanted = self.plan.fold
        assert wanted is not None
        if wanted.count is None:
            return Label(sql("COALESCE(:x, '')", x=self.raw_label(wanted).text().node), "text")
        keys = self.keys() or [Label(self._position("Training rows need folds"), "integer")]
        return Label(folds.fold(once(folds.residue(keys)), wanted.count), "integer")

    def fold_is_cheap(self) -> bool:
        by_key = self.plan.fold and self.plan.fold.count
        return not by_key or all(key.type == "integer" for key in self.keys())

    def appearance(self) -> Node:
        """A value that sorts rows in their order of appearance."""
        keys = self.keys()
        if not keys:
            return self._position("`order: appearance` needs an order of rows")
        if len(keys) == 1 and keys[0].type != "unknown":
            return keys[0].node
        return over(exp.Rank(), [], [node for key in keys for node in sort_keys(key)])

    def checked_time(self, known: bool = False) -> Node:
        """The row's time, or when its target was `known`. The query fails where these are amiss."""
        time, wanted = self.time(), self.plan.time
        assert wanted is not None
        problem = f"the time {quoted(wanted.text)} is NULL in a row, so its past is unknown."
        checks = [require(sql("NOT :t IS NULL", t=time), problem, time)]
        if known and (known_at := self.plan.known_at):
            then = self.time(known_at)
            problem = f"the target is known at {quoted(known_at.text)} before its row's time."
            in_order = sql(":then IS NULL OR :then >= :t", then=then, t=time)
            time, checks = then, [*checks, require(in_order, problem, self.cell(known_at).node)]
        return case([(all_of(checks), time)])

    def time_kind(self) -> Literal["date", "number"] | None:
        """What the time is, or None if neither its column nor the spec says."""
        wanted = self.plan.time
        assert wanted is not None
        types = (self.cell(wanted).type, self._learned_type(wanted))
        found = next((kind for kind in types if kind != "unknown"), None)
        if found is None:
            return wanted.kind
        kind: Literal["date", "number"] = "number" if found in ("integer", "float") else "date"
        if wanted.kind not in (None, kind):
            span = "a number" if kind == "number" else "a duration such as `7 days`"
            raise SqlcatError(
                f"time.gap, `window` and `half_life` should be {span}, to suit column "
                f"{quoted(wanted.text)}."
            )
        return kind

    def time(self, wanted: TimeInput | None = None) -> Node:
        """The row's time, or another one, as a number, which for a date is in microseconds."""
        wanted = wanted or self.plan.time
        assert wanted is not None
        (x, kind), is_date = self.cell(wanted), self.time_kind() == "date"
        if kind == "unknown" and self._learned_type(wanted) != "text":
            kind = self._learned_type(wanted)
        if kind == "text" and not is_date:
            return _as_number(Typed(x, kind), wanted.role)
        if kind != "unknown" and is_date == (kind in ("integer", "float", "boolean")):
            needed = "dates or timestamps" if is_date else "numbers"
            raise SqlcatError(f"{wanted.role} needs {needed}, but {quoted(wanted.text)} is {kind}.")
        if kind == "text":
            template = """CASE WHEN _matches(:x, :zoned) THEN _epoch_micros(_instant(:x))
                          ELSE _epoch_micros(_timestamp(:x)) END"""
            return sql(template, x=x, zoned=_ZONED)
        if kind == "float":
            return without_nan(cast(x, "double"))
        return sql("_epoch_micros(:x)", x=x) if is_date else x


def as_target(cell: Typed, role: str) -> Node:
    """A number, a Boolean or one of the `TRUTH_WORDS`, as a double."""
    if cell.type in ("integer", "float", "boolean"):
        return _as_number(cell, role)
    text = cell.node if cell.type == "text" else cast(cell.node, "text")
    words = [(literal(word), literal(y)) for word, y in TRUTH_WORDS.items()]
    y = case(words, without_nan(cast(text, "double")) if cell.type == "unknown" else None)
    y.set("this", sql("LOWER(:x)", x=text))
    return cast(y, "double")


def _date(x: Node) -> Node:
    return sql("_date(:x)", x=x)


def _parsed_time(text: Node, zone: str | None) -> Node:
    """ISO text as a timestamp. Given a zone, text with an offset is moved to that zone's clock."""
    text = without_gaps(text)
    instant = sql("_instant(:x)", x=text)
    template = "CASE WHEN _matches(:x, :zoned) THEN :moved ELSE _timestamp(:x) END"
    return sql(template, x=text, zoned=_ZONED, moved=clock(instant, zone) if zone else instant)


def _as_learned(cell: Typed, learned: ColumnType, exactly: bool, role: str) -> Typed:
    """A cell in the type that it had in training, so that an expression means what it did then."""
    x, actual = cell
    if learned in (actual, "unknown") or "nested" in (actual, learned):
        return cell
    if learned == "integer" and actual == "text":  # not through a double, which has 16 digits
        digits = read_label(cell, learned, (), role, collated=False).node
        fits = sql(":x IS NULL OR _matches(:x, '-?[0-9]+')", x=digits)
        checked = require(fits, f"{role} needs whole numbers, as in training.", x)
        return Typed(case([(checked, cast(digits, "integer"))]), learned)
    if learned in ("integer", "float") and actual in ("text", "integer", "float", "boolean"):
        number = _as_number(cell, role)
        if learned == "integer" and exactly:
            return Typed(whole(number, role), learned)
        return Typed(number, "float")
    if learned == "date" and actual == "text":
        return Typed(_date(without_gaps(x)), learned)
    if learned == "timestamp" and actual == "date":
        return Typed(sql("_timestamp(_text(:x))", x=x), learned)
    if learned == "boolean" and actual in ("text", "integer", "float"):
        word = read_label(cell, learned, (), role, collated=False)
        return Typed(word.equals("true"), learned)
    if learned == "text" and actual != "timestamp":
        return Typed(read_label(cell, learned, (), role, collated=False).node, learned)
    return cell


def _as_value(cell: Typed) -> Node:
    x, kind = cell
    templates = {
        "integer": ":x",
        "float": "CASE WHEN NOT _is_nan(_double(:x)) THEN _double(:x) + 0 END",
        "timestamp": "_epoch_micros(:x)",
    }
    return sql(templates.get(kind, "_exact(_text(:x))"), x=x)


def _as_number(cell: Typed, role: str) -> Node:
    x, kind = cell
    if kind == "boolean":
        return sql("_double(CASE WHEN :x THEN 1 WHEN NOT :x THEN 0 END)", x=x)
    if kind == "text":
        gaps = [literal(gap) for gap in GAPS]
        number = sql("_matches(:x, :pattern)", x=x, pattern=NUMBER_PATTERN)
        checked = require(
            number,
            f"{role} needs numbers, with a decimal point (see --decimal) and no other marks.",
            x,
        )
        template = "CASE WHEN :x IS NULL OR :x IN (:gaps) THEN NULL WHEN :ok THEN _double(:x) END"
        return sql(template, x=x, gaps=gaps, ok=checked)
    if kind not in ("integer", "float", "unknown"):
        raise SqlcatError(f"{role} needs numbers, but its type is {kind}.")
    return cast(x, "double") if kind == "integer" else without_nan(cast(x, "double"))
