"""What a spec reads from each row of a relation: labels, target, weight, fold and time."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp

from sqlcat.errors import SqlcatError, quoted
from sqlcat.spec.expressions import tells_integers_apart
from sqlcat.spec.options import FoldColumn, Options
from sqlcat.sql import folds
from sqlcat.sql.expressions import bind_expression
from sqlcat.sql.labels import Label, clean, read_label, require, whole, without_gaps, without_nan
from sqlcat.sql.learned import Learned
from sqlcat.sql.query import over
from sqlcat.sql.relation import GAPS, ColumnType, Relation, Typed
from sqlcat.sql.trees import Node, case, cast, literal, sql
from sqlcat.sql.units import Unit
from sqlcat.sql.wall_clock import wall_clock

TRUTH_WORDS = {"yes": 1, "true": 1, "1": 1, "no": 0, "false": 0, "0": 0}
_ZONED = ".*:[0-9.]+ ?(Z|[-+][0-9:]+)"


@dataclass(frozen=True, eq=False)
class Reader:
    options: Options
    relation: Relation
    learned: Learned

    def spelling(self, name: str) -> str:
        """With no columns to look at, the training data's spelling is the best evidence."""
        return name if self.relation.columns else self.learned.names.find(name) or name

    def cell(self, name: str, role: str) -> Typed:
        return self.relation.read(self.spelling(name), role)

    def expression(self, text: str, role: str) -> Typed:
        exactly = tells_integers_apart(text, self.options.dialect)

        def read(name: str) -> Typed:
            cell, learned = self.cell(name, role), self._learned_type(name)
            if zone := self.learned.zones.get(self.learned.names.find(name) or name):
                return wall_clock(cell, zone)
            if cell.type == "unknown":
                return Typed(cell.node, learned)
            return _as_learned(cell, learned, exactly, f"{role}, in column {quoted(name)},")

        node = bind_expression(text, self.options.dialect, read)
        return Typed(node, self.relation.expressions.get(text, "unknown"))

    def _inputs(self, unit: Unit) -> list[tuple[Typed, ColumnType]]:
        """The unit's cells, each with the type that it had in training."""
        if text := unit.feature.sql:
            return [
                (self.expression(text, unit.role), self.learned.expressions.get(text, "unknown"))
            ]
        return [(self.cell(name, unit.role), self._learned_type(name)) for name in unit.columns]

    def _learned_type(self, name: str) -> ColumnType:
        return self.learned.columns.get(self.learned.names.find(name) or name, "unknown")

    def labels(self, unit: Unit) -> list[Label]:
        """The unit's cleaned labels, before any mode takes the place of NULL."""
        feature, mapping = unit.feature, self.learned.mappings.get(unit.name)
        listed = [c.labels for encoder in feature.encode for c in encoder.listed() or ()]
        labels = []
        for part, (cell, learned) in enumerate(self._inputs(unit)):
            spellings = [*feature.map, *(category[part] for category in listed)]
            if mapping and cell.type in ("boolean", "unknown") and not feature.map:
                spellings = [*mapping.few_labels(part), *spellings]
            label = read_label(cell, learned, spellings, unit.role, self.relation.collated)
            labels.append(clean(label, feature, unit.role))
        return labels

    def number(self, unit: Unit) -> Node:
        return _as_number(self._inputs(unit)[0][0], unit.role)

    def label_of(self, name: str, role: str, spellings: tuple[str | int, ...] = ()) -> Label:
        cell = self.cell(name, role)
        return read_label(cell, self._learned_type(name), spellings, role, self.relation.collated)

    def target_label(self) -> Label:
        target = self.options.target
        assert target is not None
        listed = self.learned.setting.classes or (target.positive or "",)
        return self.label_of(target.column, "the target", listed)

    def targets(self) -> dict[str, Node]:
        """The target as a double, or one for each class."""
        target, setting = self.options.target, self.learned.setting
        assert target is not None
        if setting.classes or target.positive is not None:
            label = self.target_label()
            template = "_double(CASE WHEN :is THEN 1 WHEN NOT :x IS NULL THEN 0 END)"
            classes = zip(setting.target_names, setting.classes or [target.positive], strict=True)
            return {
                y: sql(template, **{"is": label.equals(c), "x": label.node}) for y, c in classes
            }
        cell = self.cell(target.column, "the target")
        if cell.type in ("integer", "float", "boolean"):
            return {"y": _as_number(cell, "the target")}
        text = cell.node if cell.type == "text" else cast(cell.node, "text")
        words = [(literal(word), literal(y)) for word, y in TRUTH_WORDS.items()]
        y = case(words, without_nan(cast(text, "double")) if cell.type == "unknown" else None)
        y.set("this", sql("LOWER(:x)", x=text))
        return {"y": cast(y, "double")}

    def weight(self) -> Node | None:
        name = self.options.weight
        return _as_number(self.cell(name, "`weight`"), "`weight`") if name else None

    def condition(self) -> Node | None:
        """Whether the row is one to learn from."""
        return self.expression(self.options.where, "`where`").node if self.options.where else None

    def key_labels(self) -> list[Label]:
        keys = []
        for name in self.options.key:
            cell = self.cell(name, "`key`")
            if cell.type == "timestamp":
                keys.append(Label(sql("_epoch_micros(:x)", x=cell.node), "integer"))
            else:
                keys.append(self.label_of(name, f"the key {quoted(name)}"))
        return keys

    def _position(self, need: str) -> Node:
        if (position := self.relation.row_position()) is None:
            raise SqlcatError(
                f"{need}, and the rows of {self.relation.name} have no order of their own. "
                "Add `key: COLUMN` to the spec, naming a column that identifies a row."
            )
        return position

    def fold(self, once: Callable[[str, Node], Node] = lambda name, node: node) -> Label:
        """The row's fold. `once` may put the key's hash, which is used twice, in a column."""
        if isinstance(self.options.folds, FoldColumn):
            own = self.label_of(self.options.folds.column, "`folds`").text().node
            return Label(sql("COALESCE(:x, '')", x=own), "text")
        keys = self.key_labels() or [Label(self._position("Training rows need folds"), "integer")]
        return Label(
            folds.fold(once("key_hash", folds.residue(keys)), self.options.folds), "integer"
        )

    def fold_is_cheap(self) -> bool:
        return isinstance(self.options.folds, FoldColumn) or all(
            key.type == "integer" for key in self.key_labels()
        )

    def appearance(self) -> Node:
        """A value that sorts rows in their order of appearance."""
        keys = self.key_labels()
        if not keys:
            return self._position("`order: appearance` needs an order of rows")
        if len(keys) == 1 and keys[0].type != "unknown":
            return keys[0].node
        return over(exp.Rank(), [], [node for key in keys for node in sort_keys(key)])

    def time(self) -> Node:
        time = self.options.time
        assert time is not None
        x, kind = self.cell(time.column, "`time`")
        duration, numeric = isinstance(time.gap, str), kind in ("integer", "float")
        if time.gap and kind != "unknown" and duration == numeric:
            wanted = "a number" if numeric else "a duration such as `7 days`"
            raise SqlcatError(f"time.gap should be {wanted}, to suit column {quoted(time.column)}.")
        if kind == "text":
            template = """CASE WHEN _matches(:x, :zoned) THEN _epoch_micros(_instant(:x))
                          ELSE _epoch_micros(_timestamp(:x)) END"""
            return sql(template, x=x, zoned=_ZONED)
        if kind == "float":
            return without_nan(x)
        return sql("_epoch_micros(:x)", x=x) if duration else x


def sort_keys(label: Label) -> list[Node]:
    """What to order by so that numbers sort by value and text by code point."""
    if label.type == "unknown":
        return [sql("_any_order(:x)", x=label.node)]
    return [sql("_text_order(:x)", x=label.node) if label.type == "text" else label.node]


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
    if learned in ("date", "timestamp") and actual in ("text", "date"):
        x = without_gaps(x) if actual == "text" else cast(x, "text")
        if learned == "date":
            return Typed(sql("_date(:x)", x=x), learned)
        template = "CASE WHEN _matches(:x, :zoned) THEN _instant(:x) ELSE _timestamp(:x) END"
        return Typed(sql(template, x=x, zoned=_ZONED), learned)
    if learned == "boolean" and actual in ("text", "integer", "float"):
        word = read_label(cell, learned, (), role, collated=False)
        return Typed(word.equals("true"), learned)
    if learned == "text" and actual != "timestamp":
        return Typed(read_label(cell, learned, (), role, collated=False).node, learned)
    return cell


def _as_number(cell: Typed, role: str) -> Node:
    x, kind = cell
    if kind == "boolean":
        return sql("_double(CASE WHEN :x THEN 1 WHEN NOT :x THEN 0 END)", x=x)
    if kind == "text":
        gaps = [literal(gap) for gap in GAPS]
        number = sql(
            r"_matches(:x, ' *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *')", x=x
        )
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
