"""From a column of any type to its label: reading, cleaning and comparing."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from sqlcat.errors import SqlcatError
from sqlcat.spec.options import Feature
from sqlcat.sql.relation import GAPS, ColumnType, Typed
from sqlcat.sql.trees import Node, all_of, case, cast, joined, literal, sql

_TRUE, _FALSE = ("true", "yes", "t", "y"), ("false", "no", "f", "n")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_WHOLE_WITH_POINT = "-?[0-9]+[.]0*"


@dataclass(frozen=True)
class Label:
    """A row's label. Its type is `unknown` only in live SQL written with no connection."""

    node: Node
    type: Literal["text", "integer", "unknown"]
    truth: tuple[str, str] | None = None  # how false and true are spelled, for a Boolean
    assumed: bool = False  # an integer in training, and here perhaps a float

    def text(self) -> "Label":
        if self.type == "text":
            return self
        certain = self.type == "integer" and not self.assumed
        return Label(
            sql("_exact(_text(:x))" if certain else "_exact(_any_text(:x))", x=self.node), "text"
        )

    def spell(self, label: str | int | None) -> str | int | None:
        """A label from a spec or a fit, in this column's type. None if the type cannot hold it."""
        if label is None:
            return None
        if self.type == "integer":
            fits = _INTEGER.fullmatch(str(label)) and abs(int(label)) < 2**63
            return int(label) if fits else None
        if self.truth and str(label).lower() in _TRUE + _FALSE:
            return self.truth[str(label).lower() in _TRUE]
        return str(label)

    def comparable(self) -> "Label":
        return self.text() if self.type == "unknown" else self

    def equals(self, label: str | int | None) -> Node:
        if label is None:
            return sql(":x IS NULL", x=self.node)
        spelled = self.spell(label)
        if spelled is None:
            return exp.false()
        return sql(":x = :label", x=self.comparable().node, label=spelled)

    def among(self, labels: Iterable[str | int | None]) -> Node:
        spelled = [literal(s) for s in map(self.spell, labels) if s is not None]
        return (
            sql(":x IN (:all)", x=self.comparable().node, all=spelled) if spelled else exp.false()
        )


def require(condition: Node, problem: str, subject: Node) -> Node:
    """TRUE where the condition holds. Elsewhere the query fails, with the problem and subject."""
    template = "_require(:condition, :message, COALESCE(_text(:subject), 'NULL'))"
    return sql(template, condition=condition, message=f"sqlcat: {problem} Found: ", subject=subject)


def without_nan(x: Node) -> Node:
    return sql("CASE WHEN NOT _is_nan(:x) THEN :x END", x=x)


def whole(x: Node, role: str) -> Node:
    problem = f"{role} has fractional numbers, which cannot be labels. Round or bin them in `sql`."
    checked = require(sql(":x IS NULL OR :x = FLOOR(:x) AND ABS(:x) < 9e18", x=x), problem, x)
    template = "CASE WHEN _is_nan(:x) THEN NULL WHEN :whole THEN _integer(:x) END"
    return sql(template, x=x, whole=checked)


def _truth(spellings: Sequence[str | int | None]) -> tuple[str, str]:
    def first(words: tuple[str, ...]) -> str:
        return next((str(s) for s in spellings if str(s).lower() in words), words[0])

    return first(_FALSE), first(_TRUE)


def _respelled(text: Node, true: Sequence[str], false: Sequence[str], to: tuple[str, str]) -> Node:
    return sql(
        "CASE WHEN :word IN (:true) THEN :yes WHEN :word IN (:false) THEN :no ELSE :x END",
        word=sql("LOWER(:x)", x=text),
        true=[literal(word) for word in true],
        false=[literal(word) for word in false],
        no=to[0],
        yes=to[1],
        x=text,
    )


def without_gaps(text: Node) -> Node:
    """Text that stands for a column of another type, in which `NA` is a gap and spaces pad."""
    template = "CASE WHEN NOT _trim(:x) IN (:gaps) THEN _trim(:x) END"
    return sql(template, x=text, gaps=[literal(gap) for gap in GAPS])


def _without_point(text: Node) -> Node:
    template = "CASE WHEN _matches(:x, :whole) THEN _replace_pattern(:x, '[.]0*$', '') ELSE :x END"
    return sql(template, x=text, whole=_WHOLE_WITH_POINT)


def read_label(
    cell: Typed,
    learned: ColumnType,
    spellings: Sequence[str | int | None],
    role: str,
    collated: bool,
) -> Label:
    """Read a cell so that it meets the labels that were learned from a column of another type."""
    x, actual = cell
    numbers = learned in ("integer", "float")
    truth = _truth(spellings)
    if actual == "timestamp" and learned == "date":
        x, actual = sql("_date(:x)", x=x), "date"
    if actual in ("timestamp", "nested"):
        what = "timestamps" if actual == "timestamp" else "lists or structs"
        raise SqlcatError(f"{role} has {what}, which cannot be labels. Derive a label in `sql`.")
    if actual == "boolean":
        no, yes = (0, 1) if numbers else truth
        node = sql("CASE WHEN :x THEN :yes WHEN NOT :x THEN :no END", x=x, yes=yes, no=no)
        return Label(node, "integer") if numbers else Label(node, "text", truth)
    if actual == "unknown" and learned == "float":
        x, actual = cast(x, "double"), "float"
    if actual == "unknown" and learned in ("unknown", "integer"):
        return Label(x, "integer" if numbers else "unknown", assumed=True)
    if actual == "float":
        x, actual = whole(x, role), "integer"
    if actual == "integer" and (numbers or learned == "unknown"):
        return Label(x, "integer")
    text = x if actual == "text" else cast(x, "text")
    text = sql("_exact(:x)", x=text) if collated else text
    if numbers or (actual == "text" and learned in ("boolean", "date")):
        text = without_gaps(text)
    if numbers:
        return Label(_without_point(text), "text")
    if learned == "boolean":
        return Label(_respelled(text, (*_TRUE, "1"), (*_FALSE, "0"), truth), "text", truth)
    if actual == "unknown" and truth != _truth(()):
        text = _respelled(text, _TRUE[:1], _FALSE[:1], truth)
    return Label(text, "text")


def _holding(label: Label, others: Iterable[str | int | None]) -> Label:
    """The label in a type that can hold the others too. With no type, they are the evidence."""
    integers = all(other is None or isinstance(other, int) for other in others)
    return Label(label.node, "integer") if label.type != "text" and integers else label.text()


def clean(label: Label, feature: Feature, role: str) -> Label:
    """Apply a feature's options, from `trim` to `missing`."""
    for wanted, template in ((feature.trim, "_trim(:x)"), (feature.lower, "_lower(:x)")):
        if wanted and label.type != "integer":
            label = Label(sql(template, x=label.text().node), "text")
    if feature.missing_values:
        gap = label.among(feature.missing_values)
        node = sql("CASE WHEN :gap THEN NULL ELSE :x END", gap=gap, x=label.node)
        label = Label(node, label.type, label.truth)
    if feature.prefix:
        label = Label(sql("_prefix(:x, :n)", x=label.text().node, n=feature.prefix), "text")
    if feature.map:
        label = _grouped(label, feature.map)
    if isinstance(feature.missing, dict):
        label = filled(_holding(label, feature.missing.values()), feature.missing["fill"])
    if feature.missing == "error":
        problem = f"{role} has a missing label, and its `missing` is `error`."
        present = require(sql("NOT :x IS NULL", x=label.node), problem, label.node)
        label = Label(case([(present, label.node)]), label.type, label.truth)
    return label


def filled(label: Label, filler: str | int | Node | None) -> Label:
    value = filler if isinstance(filler, exp.Expr) else label.spell(filler)
    return Label(sql("COALESCE(:x, :filler)", x=label.node, filler=value), label.type, label.truth)


def _grouped(label: Label, groups: dict[str | int | None, str | int | None]) -> Label:
    members: dict[str | int | None, list[str | int | None]] = {}
    for member, group in groups.items():
        members.setdefault(group, []).append(member)
    rest = _holding(label, [*members, *(groups if label.type == "unknown" else ())])
    result = Label(rest.node, rest.type)
    branches = [(label.among(these), literal(result.spell(g))) for g, these in members.items()]
    return Label(case(branches, rest.node), rest.type)


def matches(labels: Sequence[Label], category: Sequence[str | int | None]) -> Node:
    return all_of([label.equals(part) for label, part in zip(labels, category, strict=True)])


def as_text(labels: Sequence[Label]) -> Node:
    """A category as text. A cross is escaped so that no two tuples give the same text."""
    if len(labels) == 1:
        return labels[0].text().node
    template = "COALESCE(REPLACE(REPLACE(:x, :slash, :slashes), '|', :bar), :null)"
    escapes = {"slash": "\\", "slashes": "\\\\", "bar": "\\|", "null": "\\N"}
    return joined(":a || '|' || :b", [sql(template, x=c.text().node, **escapes) for c in labels])
