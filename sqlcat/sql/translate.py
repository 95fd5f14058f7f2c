"""A user's expression in another dialect: with the same values, or refused by name.

sqlglot prints what it does not know as it found it, and engines give like-named functions
different meanings. So each construct is rewritten here in primitives, and nothing else passes.
"""

import re
from collections.abc import Callable
from typing import Any

from sqlglot import exp

from sqlcat.sql.dialects import Dialect
from sqlcat.sql.trees import Node, case, cast, joined, literal, primitive, rebuild, sql


class Untranslatable(Exception):
    """Names the construct."""


_PREDICATES = (exp.Predicate, exp.Connector, exp.Not, exp.Boolean, exp.Contains, exp.StartsWith)
_ORDERINGS = (exp.LT, exp.LTE, exp.GT, exp.GTE)
# These mean the same everywhere.
_PLAIN = {
    *(exp.Paren, exp.Null, exp.Boolean, exp.Literal, exp.And, exp.Or, exp.Not, exp.Neg),
    *(exp.Nullif, exp.Abs, exp.Sign, exp.Sqrt, exp.Ln, exp.Pow, exp.Mul, exp.Mod),
}
_PARTS: dict[type, str] = {
    exp.Year: "YEAR",
    exp.Quarter: "QUARTER",
    exp.Month: "MONTH",
    exp.Day: "DAY",
    exp.DayOfMonth: "DAY",
    exp.Hour: "HOUR",
    exp.Minute: "MINUTE",
}
_TEXTS = (
    *(exp.Lower, exp.Upper, exp.Trim, exp.Left, exp.Right, exp.Substring, exp.Replace, exp.DPipe),
    *(exp.Concat, exp.SplitPart, exp.Dayname, exp.Monthname, exp.TimeToStr),
)
_WHOLES = (*_PARTS, exp.Extract, exp.DayOfWeek, exp.DayOfWeekIso, exp.Length, exp.DateDiff)
# What DuckDB's trim removes.
_SPACES = "[ \u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]+"
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August"),
    *("September", "October", "November", "December"),
)
_CASTS = {
    **dict.fromkeys(exp.DataType.INTEGER_TYPES, "integer"),
    **dict.fromkeys([exp.DType.TEXT, exp.DType.VARCHAR], "text"),
    exp.DType.DOUBLE: "float",
    exp.DType.DATE: "date",
    **dict.fromkeys([exp.DType.TIMESTAMP, exp.DType.TIMESTAMPNTZ], "timestamp"),
}


def translated(tree: Node, written_in: str, target: Dialect) -> Node:
    """A dialect-neutral tree with the meaning that `tree` has in the dialect it is written in."""
    return _Translator(written_in, target).visit(tree)


def type_of(node: Node) -> str:
    """The type of a value, as far as it is plain to see."""
    if isinstance(node, exp.Anonymous):
        return str(node.args.get("kind", "unknown"))
    if isinstance(node, exp.Literal):
        return "text" if node.is_string else "integer" if node.is_int else "float"
    if isinstance(node, exp.Cast):
        return _CASTS.get(node.to.this, "unknown")
    if isinstance(node, exp.Paren | exp.Neg | exp.Abs | exp.Nullif | exp.Coalesce):
        return type_of(node.this)
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Mod):
        kinds = {type_of(node.this), type_of(node.expression)}
        return "float" if "float" in kinds else "integer" if kinds == {"integer"} else "unknown"
    if isinstance(node, exp.Div | exp.Floor | exp.Ceil | exp.Round | exp.Sqrt | exp.Ln | exp.Pow):
        return "float"
    for kinds_of_node, kind in ((_PREDICATES, "boolean"), (_TEXTS, "text"), (_WHOLES, "integer")):
        if isinstance(node, kinds_of_node):
            return kind
    return "unknown"


def _count(node: Node | None, least: int = 0) -> bool:
    return isinstance(node, exp.Literal) and node.is_int and int(node.this) >= least


def _words(node: Node | None) -> bool:
    return isinstance(node, exp.Literal) and node.is_string and bool(node.this)


def _uses(node: Node, *allowed: str) -> bool:
    return all(side in allowed for side, value in node.args.items() if value)


def _part(name: str, x: Node) -> Node:
    return cast(exp.Extract(this=exp.Var(this=name), expression=x), "integer")


def _named(number: Node, names: tuple[str, ...], length: int | None = None) -> Node:
    chosen = case((literal(i), literal(name[:length])) for i, name in enumerate(names, 1))
    chosen.set("this", number)
    return chosen


def _padded(part: str, width: int) -> Callable[[Node], Node]:
    template = "_substring(_text(:n + :power), 2, :width)"
    return lambda x: sql(template, n=_part(part, x), power=10**width, width=width)


_FORMATS: dict[str, Callable[[Node], Node]] = {
    "%Y": _padded("YEAR", 4),
    "%m": _padded("MONTH", 2),
    "%d": _padded("DAY", 2),
    "%H": _padded("HOUR", 2),
    "%M": _padded("MINUTE", 2),
    "%A": lambda x: _named(primitive("_weekday", x), _DAYS),
    "%a": lambda x: _named(primitive("_weekday", x), _DAYS, 3),
    "%B": lambda x: _named(_part("MONTH", x), _MONTHS),
    "%b": lambda x: _named(_part("MONTH", x), _MONTHS, 3),
}


class _Translator:
    def __init__(self, written_in: str, target: Dialect) -> None:
        self._written_in, self._target = written_in, target

    def visit(self, node: Node) -> Node:
        if isinstance(node, exp.Anonymous) and node.name == "_own":
            own: Node = node.args["tree"][0]
            return own
        rules = [self._logic, self._numbers, self._text, self._dates]
        rules += [self._duckdb] if self._written_in == "duckdb" else []
        for rule in rules:
            if (result := rule(node)) is not None:
                return result
        raise Untranslatable(self._shown(node))

    def _shown(self, node: Node) -> str:
        def hidden(inner: Node) -> Node | None:
            plain = inner is node or isinstance(inner, exp.Literal | exp.Var | exp.DataType)
            return None if plain else exp.Var(this="...")

        return rebuild(node, hidden).sql(self._written_in)

    def _same(self, node: Node, each: Callable[[Node], Node] | None = None) -> Node:
        """The node itself, over its translated children."""
        return rebuild(node, lambda inner: None if inner is node else (each or self.visit)(inner))

    def _fill(self, template: str, **nodes: Any) -> Node:
        return sql(template, **{name: self.visit(node) for name, node in nodes.items()})

    def _compared(self, node: Node) -> Node:
        kinds = {type_of(n) for n in node.iter_expressions() if not isinstance(n, exp.Literal)}
        ordered = isinstance(node, (*_ORDERINGS, exp.Between))
        by_text = ordered and any(type_of(n) == "text" for n in node.iter_expressions())

        def operand(inner: Node) -> Node:
            # Trino alone does not read text as the date that it is compared with.
            if _words(inner) and kinds & {"date", "timestamp"} and self._target.name == "trino":
                return primitive("_date" if len(inner.this) <= 10 else "_timestamp", inner)
            if by_text and type_of(inner) == "text" and not isinstance(inner, exp.Literal):
                return self._fill("_text_order(:x)", x=inner)
            return self.visit(inner)

        return self._same(node, operand)

    def _logic(self, node: Node) -> Node | None:
        if type(node) in _PLAIN:
            return self._same(node)
        match node:
            case exp.EQ() | exp.NEQ() | exp.LT() | exp.LTE() | exp.GT() | exp.GTE():
                return self._compared(node)
            case exp.In() | exp.Between() if _uses(node, "this", "expressions", "low", "high"):
                return self._compared(node)
            case exp.Is(expression=exp.Null()):
                return self._same(node)
            case exp.Is(expression=exp.Boolean()) if not node.args.get("negate"):
                return self._fill("COALESCE(:a = :b, FALSE)", a=node.this, b=node.expression)
            case exp.NullSafeEQ() | exp.NullSafeNEQ():
                template = "COALESCE(:a = :b, (:a IS NULL) AND (:b IS NULL))"
                equal = self._fill(template, a=node.this, b=node.expression)
                return equal if isinstance(node, exp.NullSafeEQ) else sql("NOT :x", x=equal)
            case exp.Coalesce():
                return sql("COALESCE(:a, :b)", a=self.visit(node.this), b=self._all(node))
            case exp.Case():
                return self._same(
                    node, lambda n: self._same(n) if n.arg_key == "ifs" else self.visit(n)
                )
            case exp.If():
                otherwise = self.visit(node.args.get("false") or exp.Null())
                return case([(self.visit(node.this), self.visit(node.args["true"]))], otherwise)
            case exp.Cast() if type(node) is exp.Cast and not node.args.get("format"):
                return self._cast(node)
        return None

    def _all(self, node: Node) -> list[Node]:
        return [self.visit(item) for item in node.expressions]

    def _cast(self, node: Node) -> Node | None:
        to, x = type_of(node), node.this
        if node.args["to"].expressions:
            return None
        if to in ("date", "timestamp"):
            return primitive(f"_{to}", self.visit(x))
        if to == "text":
            return self._as_text(x)
        if to not in ("integer", "float"):
            return None
        if type_of(x) == "boolean":
            number = self._fill("CASE WHEN :x THEN 1 WHEN NOT :x THEN 0 END", x=x)
            return cast(number, "integer" if to == "integer" else "double")
        if to == "float":
            return cast(self.visit(x), "double")
        # Some engines round a fraction and some cut it off.
        rounded = isinstance(x, exp.Floor | exp.Ceil | exp.Round) and not x.args.get("decimals")
        return (
            cast(self.visit(x), "integer") if rounded or type_of(x) in ("integer", "text") else None
        )

    def _as_text(self, node: Node) -> Node:
        kind = type_of(node)
        if kind in ("float", "timestamp", "nested"):
            raise Untranslatable(f"a {kind} as text, which each engine spells in its own way,")
        return self.visit(node) if kind == "text" else cast(self.visit(node), "text")

    def _numbers(self, node: Node) -> Node | None:
        match node:
            case exp.Add() | exp.Sub():
                kinds = {type_of(node.this), type_of(node.expression)}
                return None if kinds & {"date", "timestamp"} else self._same(node)
            case exp.Floor() | exp.Ceil() if _uses(node, "this"):
                return self._same(node)
            case exp.Div() if not node.args.get("typed") or "float" in map(
                type_of, node.iter_expressions()
            ):
                a, b = cast(self.visit(node.this), "double"), self.visit(node.expression)
                if isinstance(node.expression, exp.Literal) and node.expression.this.strip("0."):
                    return sql(":a / :b", a=a, b=b)
                if self._written_in not in ("duckdb", "clickhouse"):
                    return sql(":a / NULLIF(:b, 0)", a=a, b=b)
                template = "CASE WHEN :b = 0 THEN :a * _double('Infinity') ELSE :a / :b END"
                return sql(template, a=a, b=b)
        return None

    def _text(self, node: Node) -> Node | None:
        x, other = node.args.get("this"), node.args.get("expression")
        match node:
            case exp.Lower():
                return self._fill("_lower(:x)", x=x)
            case exp.Like() | exp.ILike() if _words(other) and "\\" not in node.expression.this:
                side = "_lower({})" if isinstance(node, exp.ILike) else "{}"
                like = self._fill(f"{side.format(':x')} LIKE {side.format(':y')}", x=x, y=other)
                return sql("NOT :x", x=like) if node.args.get("negate") else like
            case exp.DPipe():
                return sql(":a || :b", a=self._as_text(node.this), b=self._as_text(node.expression))
            case exp.Replace() if _words(other) and node.args.get("replacement"):
                return self._fill("REPLACE(:x, :a, :b)", x=x, a=other, b=node.args["replacement"])
        return None

    def _dates(self, node: Node) -> Node | None:
        if type(node) in _PARTS and _uses(node, "this"):
            return _part(_PARTS[type(node)], self.visit(node.this))
        if isinstance(node, exp.Extract) and node.name.upper() in _PARTS.values():
            return _part(node.name.upper(), self.visit(node.expression))
        return None

    def _duckdb(self, node: Node) -> Node | None:
        """What sqlcat knows only as DuckDB means it."""
        return self._duckdb_text(node) or self._duckdb_numbers(node) or self._duckdb_dates(node)

    def _duckdb_text(self, node: Node) -> Node | None:
        args = node.args
        x, other = args.get("this"), args.get("expression")
        match node:
            case exp.Upper():
                return self._fill("_upper(REPLACE(:x, '\u00df', '\u1e9e'))", x=x)
            case exp.Length() if type_of(node.this) != "nested":
                return self._fill("_length(:x)", x=x)
            case exp.Left() if _count(other):
                return self._fill("_prefix(:x, :n)", x=x, n=other)
            case exp.Right() if _count(other):
                template = "_substring(:x, _greatest(_length(:x) - :n, 0) + 1, :n)"
                return self._fill(template, x=x, n=other)
            case exp.Substring() if _count(args.get("start"), 1) and not args.get("length"):
                return self._fill("_substring(:x, :i, _length(:x))", x=x, i=args["start"])
            case exp.Substring() if _count(args.get("start"), 1) and _count(args["length"]):
                return self._fill("_substring(:x, :i, :n)", x=x, i=args["start"], n=args["length"])
            case exp.Trim() if _uses(node, "this"):
                start, end = self._target.whole_pattern.split("{}")
                pattern = literal(f"{start or '^'}{_SPACES}|{_SPACES}{end or '$'}")
                return self._fill("_replace_pattern(:x, :pattern, '')", x=x, pattern=pattern)
            case exp.Contains() if _words(other) and type_of(node.this) != "nested":
                return self._fill("_contains(:x, :y)", x=x, y=other)
            case exp.StartsWith() if _words(other):
                n = literal(len(node.expression.this))
                return self._fill("_prefix(:x, :n) = :y", x=x, n=n, y=other)
            case exp.EndsWith() if _words(other):
                end_of = exp.Right(this=x, expression=literal(len(node.expression.this)))
                return self._fill(":x = :y", x=end_of, y=other)
            case exp.Concat():
                parts = [sql("COALESCE(:x, '')", x=self._as_text(n)) for n in node.expressions]
                return joined(":a || :b", parts)
            case exp.SplitPart() if _words(args["delimiter"]) and _count(args["part_index"], 1):
                template = "CASE WHEN NOT :x IS NULL THEN COALESCE(_split_part(:x, :d, :n), '') END"
                return self._fill(template, x=x, d=args["delimiter"], n=args["part_index"])
        return None

    def _duckdb_numbers(self, node: Node) -> Node | None:
        match node:
            case exp.Round() if _count(digits := node.args.get("decimals") or literal(0)):
                template = "SIGN(:x) * FLOOR(ABS(_double(:x)) * :scale + 0.5)"
                x, scale = self.visit(node.this), 10 ** int(digits.this)
                whole = sql(template, x=x, scale=scale)
                if type_of(node.this) == "integer":
                    return x
                return whole if scale == 1 else sql(":x / :scale", x=whole, scale=scale)
            case exp.IntDiv() if {type_of(node.this), type_of(node.expression)} == {"integer"}:
                a, b = node.this, node.expression
                return self._fill("_integer((:a - :a % NULLIF(:b, 0)) / NULLIF(:b, 0))", a=a, b=b)
            case exp.Greatest() | exp.Least() if len(node.expressions) == 1:
                if "text" in map(type_of, node.iter_expressions()):
                    return None
                template = f"_{node.key}(COALESCE(:a, :b), COALESCE(:b, :a))"  # NULL is skipped
                return self._fill(template, a=node.this, b=node.expressions[0])
        return None

    def _duckdb_dates(self, node: Node) -> Node | None:
        match node:
            case exp.Anonymous(expressions=[part, x]) if node.name.lower() == "date_part":
                return self._dates(exp.Extract(this=exp.Var(this=part.name), expression=x.copy()))
            case exp.DayOfWeekIso():
                return self._fill("_weekday(:x)", x=node.this)
            case exp.DayOfWeek():
                return self._fill("_weekday(:x) % 7", x=node.this)
            case exp.Dayname() | exp.Monthname():
                code = "%A" if isinstance(node, exp.Dayname) else "%B"
                return _FORMATS[code](self.visit(node.this))
            case exp.DateDiff() if node.text("unit").upper() == "DAY":
                return self._fill("_days(_date(:a), _date(:b))", a=node.expression, b=node.this)
            case exp.TimeToStr() if _words(node.args["format"]):
                pieces = re.findall("%.?|[^%]+", node.args["format"].this, re.DOTALL)
                codes = [piece for piece in pieces if piece.startswith("%")]
                if codes and all(code in _FORMATS for code in codes):
                    x = self.visit(node.this)
                    parts = [_FORMATS[p](x) if p in codes else literal(p) for p in pieces]
                    return joined(":a || :b", parts)
        return None
