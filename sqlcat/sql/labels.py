"""From a column of any type to its label: reading, cleaning and comparing."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from sqlglot import exp

from sqlcat.encoders.formula import Constant, ValueType
from sqlcat.errors import SqlcatError
from sqlcat.plan.features import FALSE_WORDS, TRUE_WORDS
from sqlcat.plan.inputs import ColumnType, LabelInput
from sqlcat.plan.outputs import missing_label
from sqlcat.sql.relation import GAPS, Typed
from sqlcat.sql.trees import Node, all_of, case, cast, joined, listed, literal, sql

LabelType: TypeAlias = Literal["text", "integer", "double", "unknown"]

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_FRACTION = re.compile(r"-?[0-9]+([.][0-9]*)?(e[-+]?[0-9]+)?")
# Stands for any fraction where training had whole numbers alone, so that it is unseen.
_A_FRACTION = -(2**63 - 1)
_NOT_A_NUMBER = -1e300  # likewise, for a word where training had fractions
_FEW_LISTED = 32  # a CASE tries its branches in turn, so a longer list is looked up by key
NUMBER_PATTERN = " *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *"


@dataclass(frozen=True)
class Label:
    """A row's label. Its type is `unknown` only in live SQL written with no connection."""

    node: Node
    type: LabelType
    truth: tuple[str, str] | None = None  # how false and true are spelled, for a Boolean
    assumed: bool = False  # an integer in training, and here perhaps a float
    of_floats: str = ""  # who reads it, if it comes from floats, whose text differs by engine
    order: tuple[str | int, ...] = ()  # that its column declares

    @property
    def bare_column(self) -> str | None:
        """The stored column whose values are the labels as they stand, if there is one."""
        return self.node.name if isinstance(self.node, exp.Column) else None

    def text(self) -> "Label":
        if self.type == "text":
            return self
        x = self.node
        if self.of_floats:
            x = whole(cast(x, "double") if self.type == "double" else x, self.of_floats)
        certain = self.type != "unknown" and not self.assumed
        return Label(sql("_exact(_text(:x))" if certain else "_exact(_any_text(:x))", x=x), "text")

    def spell(self, label: Constant) -> Constant:
        """A label from a spec or a fit, in this column's type. None if the type cannot hold it."""
        if label is None:
            return None
        if self.type == "integer":
            fits = _INTEGER.fullmatch(str(label)) and abs(int(label)) < 2**63
            return int(label) if fits else None
        if self.type == "double":
            fits = _FRACTION.fullmatch(str(label)) and math.isfinite(float(label))
            return float(label) if fits else None
        if self.truth and str(label).lower() in TRUE_WORDS + FALSE_WORDS:
            return self.truth[str(label).lower() in TRUE_WORDS]
        return str(label)

    def comparable(self) -> "Label":
        return self.text() if self.type == "unknown" else self

    def equals(self, label: Constant) -> Node:
        if label is None:
            return sql(":x IS NULL", x=self.node)
        spelled = self.spell(label)
        if spelled is None:
            return exp.false()
        return sql(":x = :label", x=self.comparable().node, label=spelled)

    def among(self, labels: Iterable[Constant]) -> Node:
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
    """A float as an integer. The query fails on a fraction."""
    problem = f"{role} needs whole numbers here, and has a fraction. Round or bin it in `sql`."
    checked = require(sql(":x IS NULL OR :whole", x=x, whole=is_whole(x)), problem, x)
    template = "CASE WHEN _is_nan(_double(:x)) THEN NULL WHEN :whole THEN _integer(:x) END"
    return sql(template, x=x, whole=checked)


def is_whole(x: Node) -> Node:
    return sql(":x = FLOOR(:x) AND ABS(:x) < 9e18", x=x)


def _whole_or(x: Node, otherwise: Node, as_text: bool = False) -> Node:
    number = cast(cast(x, "integer"), "text") if as_text else cast(x, "integer")
    template = "CASE WHEN :x IS NULL OR _is_nan(:x) THEN NULL WHEN :whole THEN :n ELSE :other END"
    return sql(template, x=x, whole=is_whole(x), n=number, other=otherwise)


def _truth(spellings: Sequence[Constant]) -> tuple[str, str]:
    def first(words: tuple[str, ...]) -> str:
        return next((str(s) for s in spellings if str(s).lower() in words), words[0])

    return first(FALSE_WORDS), first(TRUE_WORDS)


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


def _without_end_zeros(text: Node) -> Node:
    template = """CASE WHEN _matches(:x, '-0([.]0*)?') THEN '0'
                  WHEN _matches(:x, '-?[0-9]+[.][0-9]*')
                  THEN _replace_pattern(:x, '[.]?0*$', '') ELSE :x END"""
    return sql(template, x=text)


def read_label(
    cell: Typed,
    learned: ColumnType | Literal["fraction"],
    spellings: Sequence[Constant],
    role: str,
    collated: bool,
    strict: bool = True,
) -> Label:
    """Read a cell so that it meets the labels that were learned from a column of another type.

    Where training had whole floats alone, a fraction fails the query if `strict`, or is unseen.
    """
    x, actual = cell
    numbers = learned in ("integer", "float", "fraction")
    truth = _truth(spellings)
    if actual == "timestamp" and learned == "date":
        x, actual = sql("_date(:x)", x=x), "date"
    if actual in ("timestamp", "nested"):
        what = "times of day" if actual == "timestamp" else "lists or structs"
        raise SqlcatError(f"{role} has {what}, which cannot be labels. Derive a label in `sql`.")
    if actual == "boolean":
        no, yes = (0, 1) if numbers else truth
        x = sql("CASE WHEN :x THEN :yes WHEN NOT :x THEN :no END", x=x, yes=yes, no=no)
        if not numbers:
            return Label(x, "text", truth)
        actual = "integer"
    if learned == "fraction" and actual == "text":
        template = """CASE WHEN _matches(:x, :number) THEN _double(:x)
                      WHEN NOT :x IS NULL THEN :no END"""
        x = sql(template, x=without_gaps(x), number=NUMBER_PATTERN, no=_NOT_A_NUMBER)
        actual = "float"
    if learned == "fraction" and actual in ("integer", "float", "unknown"):
        # Adding 0 makes one label of -0.0 and 0.0.
        return Label(without_nan(sql("_double(:x) + 0", x=x)), "double", of_floats=role)
    if actual == "unknown" and learned == "float":
        x, actual = cast(x, "double"), "float"
    if actual == "unknown" and learned in ("unknown", "integer"):
        return Label(x, "integer" if numbers else "unknown", assumed=True)
    if actual in ("integer", "float") and (numbers or learned == "unknown"):
        if actual == "integer":
            return Label(x, "integer")
        if strict:
            return Label(whole(x, role), "integer")
        return Label(_whole_or(x, literal(_A_FRACTION)), "integer", of_floats=role)
    text = x if actual == "text" else cast(x, "text")
    text = _whole_or(x, text, as_text=True) if actual == "float" else text
    text = sql("_exact(:x)", x=text) if collated else text
    if numbers or (actual == "text" and learned in ("boolean", "date")):
        text = without_gaps(text)
    if numbers:
        return Label(_without_end_zeros(text), "text")
    if learned == "boolean":
        text = _respelled(text, (*TRUE_WORDS, "1"), (*FALSE_WORDS, "0"), truth)
        return Label(text, "text", truth)
    if actual == "unknown" and truth != _truth(()):
        text = _respelled(text, TRUE_WORDS[:1], FALSE_WORDS[:1], truth)
    return Label(text, "text")


def _holding(label: Label, others: Iterable[Constant]) -> Label:
    """The label in a type that can hold the others too. With no type, they are the evidence."""
    others = [other for other in others if other is not None]
    if label.type == "double" and None not in map(label.spell, others):
        return label
    if label.type in ("integer", "unknown") and all(isinstance(other, int) for other in others):
        return replace(label, type="integer", assumed=False)
    # What stands for a fraction among whole numbers is as unseen in text as it was.
    return (replace(label, of_floats="") if label.type == "integer" else label).text()


def clean(label: Label, wanted: LabelInput) -> Label:
    """Apply a feature's options, from `trim` to `missing`."""
    for asked, template in ((wanted.trim, "_trim(:x)"), (wanted.lower, "_lower(:x)")):
        if asked and label.type not in ("integer", "double"):
            label = Label(sql(template, x=label.text().node), "text")
    if wanted.missing_values:
        gap = label.among(wanted.missing_values)
        node = sql("CASE WHEN :gap THEN NULL ELSE :x END", gap=gap, x=label.node)
        label = replace(label, node=node)
    if wanted.prefix:
        label = Label(sql("_prefix(:x, :n)", x=label.text().node, n=wanted.prefix), "text")
    if wanted.groups:
        label = _grouped(label, dict(wanted.groups))
    if wanted.fill is not None:
        label = filled(_holding(label, [wanted.fill]), wanted.fill)
    if wanted.required:
        present = sql("NOT :x IS NULL", x=label.node)
        present = require(present, missing_label(wanted.role), label.node)
        label = replace(label, node=case([(present, label.node)]))
    return label


def filled(label: Label, filler: Constant | Node) -> Label:
    value = filler if isinstance(filler, exp.Expr) else label.spell(filler)
    return replace(label, node=sql("COALESCE(:x, :filler)", x=label.node, filler=value))


def _grouped(label: Label, groups: dict[Constant, Constant]) -> Label:
    rest = _holding(label, [*groups.values(), *(groups if label.type == "unknown" else ())])
    result = replace(rest, truth=None)
    pairs = zip(groups, map(result.spell, groups.values()), strict=True)
    if is_long_list([label], len(groups)):
        kind: ValueType = "integer" if result.type == "integer" else "text"
        return replace(result, node=by_key(label, pairs, kind, rest.node))
    members: dict[Constant, list[Constant]] = {}
    for member, group in pairs:
        members.setdefault(group, []).append(member)
    branches = [(label.among(these), literal(group)) for group, these in members.items()]
    return replace(result, node=case(branches, rest.node))


def is_long_list(labels: Sequence[Label], size: int) -> bool:
    """Whether a list is one for `by_key`. A key is one text, and a fraction's differs by engine."""
    return size > _FEW_LISTED and len(labels) == 1 and labels[0].type != "double"


def by_key(
    label: Label, pairs: Iterable[tuple[Constant, Constant]], kind: ValueType, default: Node
) -> Node:
    """The result that is first paired with the label, or else the default."""
    results: dict[Constant, Constant] = {}
    for key, result in pairs:
        if (spelled := label.spell(key)) is not None or key is None:
            results.setdefault(spelled, result)
    branches = [(label.equals(None), literal(results.pop(None)))] if None in results else []
    if to_null := [key for key, result in results.items() if result is None]:
        branches.append((label.among(to_null), literal(None)))
        results = {key: result for key, result in results.items() if result is not None}
    if results:
        text = replace(label, of_floats="").text()
        found = listed(label.comparable().node, text.node, results, kind)
        template = ":found" if isinstance(default, exp.Null) else "COALESCE(:found, :default)"
        default = sql(template, found=found, default=default)
    return case(branches, default)


def sort_keys(label: Label) -> list[Node]:
    """What to order by so that numbers sort by value and text by code point."""
    if label.type == "unknown":
        return [sql("_any_order(:x)", x=label.node)]
    return [sql("_text_order(:x)", x=label.node) if label.type == "text" else label.node]


def matches(labels: Sequence[Label], category: Sequence[Constant]) -> Node:
    return all_of([label.equals(part) for label, part in zip(labels, category, strict=True)])


def as_text(labels: Sequence[Label]) -> Node:
    """A category as text. A cross is escaped so that no two tuples give the same text."""
    if len(labels) == 1:
        return labels[0].text().node
    template = "COALESCE(REPLACE(REPLACE(:x, :slash, :slashes), '|', :bar), :null)"
    escapes = {"slash": "\\", "slashes": "\\\\", "bar": "\\|", "null": "\\N"}
    return joined(":a || '|' || :b", [sql(template, x=c.text().node, **escapes) for c in labels])
