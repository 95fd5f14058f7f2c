"""From a dialect-neutral tree to one dialect's text."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from sqlcat.encoders.formula import Constant, ValueType
from sqlcat.errors import SqlcatError, quoted
from sqlcat.sql import literals, templates
from sqlcat.sql.clauses import select
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.layout import (
    BLANK_LINE,
    INDENTED,
    LINE,
    OPERATOR,
    Group,
    Part,
    Text,
    bare,
    enclosed,
    flat,
    guarded,
    laid_out,
    separated,
)
from sqlcat.sql.translate import Untranslatable, translated
from sqlcat.sql.trees import Node, case, cast, column, literal, rebuild, sql

_Columns = Mapping[str, tuple[ValueType, Sequence[Constant]]]
_MOST_GROWTH = 200  # of an expression in translation, where nesting can double it at each step
_OPERATORS: dict[type, str] = {exp.EQ: "=", exp.GT: ">", exp.Add: "+", exp.Sub: "-", exp.Mul: "*"}
_CLAUSES = ("from_", "joins", "where", "group", "having", "qualify", "order", "limit", "offset")


def literal_rows(columns: _Columns) -> Node:
    """A query that gives these rows, kept as plain lists since a node a value is slow."""
    selected = {
        name: column(name, "t") if kind == "text" else cast(column(name, "t"), kind)
        for name, (kind, _) in columns.items()
    }
    return select(selected, exp.Anonymous(this="_rows", columns=columns))


def render(
    tree: Node, dialect: Dialect, pretty: bool = True, checked: bool = True, comment: str = ""
) -> str:
    """Write a whole query, below a comment if there is one."""
    lines = [f"-- {line}" for line in literals.comment_lines(comment)]
    lines.append(render_part(tree, dialect, pretty))
    if dialect.settings:
        lines.append(dialect.settings)
    return check_size("\n".join(lines), dialect, dialect.most_query_bytes if checked else None)


def check_size(text: str, dialect: Dialect, most: int | None) -> str:
    if most and not dialect.only_advises_length and (size := len(text.encode())) > most:
        raise SqlcatError(
            f"the query is {size:,} bytes, and {dialect.name} takes {most:,}. Pool rare labels "
            "with `top` or `min_count`, or split the spec. For a fit, `sqlcat run` and "
            "`sqlcat dbt` keep large mappings in tables."
        )
    return text


def render_part(tree: Node, dialect: Dialect, pretty: bool = False) -> str:
    """Write an expression or a part of a query."""
    text = _Renderer(dialect).write(tree)
    return laid_out(text) if pretty else flat(text)


class _TooLong(Exception):
    pass


class _Renderer:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._generator = sqlglot.Dialect.get_or_raise(dialect.name).generator(
            unsupported_level=ErrorLevel.RAISE, comments=False
        )
        self._written: dict[int, tuple[Text, Node]] = {}
        self._longest = math.inf

    def write(self, node: Node) -> Text:
        # Trees share subtrees, and each is written once. Holding it keeps its id its own.
        if known := self._written.get(id(node)):
            return known[0]
        writer = _writer(node)
        text = writer(self, node) if writer else self._by_sqlglot(node)
        if isinstance(text, Group) and len(text.flat) > self._longest:
            raise _TooLong
        self._written[id(node)] = text, node
        return text

    def _bare(self, node: Node) -> Text:
        return bare(self.write(node))

    def _by_sqlglot(self, node: Node, as_written: bool = False) -> Text:
        """sqlglot's spelling of a node, around the parts of it that are written here."""
        parts: list[Text] = []

        def swap(inner: Node) -> Node | None:
            if inner is node and not as_written:
                return None
            if not (_is_ours(inner) if as_written else _writer(inner)):
                return None
            parts.append(self.write(inner))
            return exp.Var(this=templates.hole(len(parts) - 1))

        tree = rebuild(node, swap)
        if as_written:
            template = self._generator.generate(tree.transform(self._negated), copy=False)
        else:
            template = self._generator.sql(tree)
        return templates.filled(template.strip(), self._dialect.name, parts)

    def _negated(self, node: Node) -> Node:
        """A user's `x IS NOT NULL` or `x NOT IN (...)`, whose NOT sqlglot moves to the front."""
        inner = node.this if isinstance(node, exp.Not) else None
        if inner is None or not _takes_not(inner):
            return node
        if isinstance(inner, exp.Is):
            return exp.Is(this=inner.this, expression=exp.Var(this="NOT NULL"))
        subject = exp.Var(this=f"{self._generator.sql(inner.this)} NOT")
        return exp.In(this=subject, expressions=inner.expressions)

    def _query(self, node: Node) -> Text:
        assert not any(node.args.get(name) for name in ("laterals", "windows"))
        parts: list[Part] = []
        if ctes := node.args.get("with_"):
            parts += ["WITH ", *separated(map(self.write, ctes.expressions), ",", BLANK_LINE, LINE)]
            parts += [BLANK_LINE, LINE]
        parts.append(self._select(node) if isinstance(node, exp.Select) else self._union(node))
        for name in _CLAUSES:
            clauses = node.args.get(name) or []
            for clause in clauses if isinstance(clauses, list) else [clauses]:
                parts += [LINE, self.write(clause)]
        return Group(*parts)

    def _select(self, node: Node) -> Text:
        columns = list(map(self._output, node.expressions))
        start = "SELECT"
        if distinct := node.args.get("distinct"):
            on = distinct.args.get("on")
            start += f" DISTINCT ON ({flat(self.write(on))})" if on else " DISTINCT"
        if len(columns) == 1:
            return Group(f"{start} ", columns[0])
        lines = separated(columns, ",", INDENTED)
        return Group(start, INDENTED, *lines, broken=bool(node.args.get("from_")))

    def _output(self, node: Node) -> Text:
        qualified = type(node) is exp.Column and node.args.get("table") and not node.is_star
        if qualified and self._dialect.keeps_qualifiers:
            node = exp.Alias(this=node, alias=node.this)
        return self._bare(node)

    def _union(self, node: Node) -> Text:
        parts: list[Part] = []
        while isinstance(node, exp.Union):  # a loop, as there may be thousands
            parts += [self.write(node.expression), LINE, self._generator.set_operation(node), LINE]
            node = node.this
        return Group(self.write(node), *reversed(parts), broken=True)

    def _cte(self, node: Node) -> Text:
        hints = {True: "MATERIALIZED ", False: "NOT MATERIALIZED ", None: ""}
        hint = hints[node.args.get("materialized")] if self._dialect.stores_ctes else ""
        start = f"{self._identifier(node.args['alias'].this)} AS {hint}("
        return enclosed(start, [self.write(node.this)], ")", broken=True)

    def _from(self, node: Node) -> Text:
        source = node.this
        plain = type(source) is exp.Table and len(list(source.iter_expressions())) == 1
        return Group("FROM ", self.write(source.this if plain else source))

    def _coalesce(self, node: Node) -> Text:
        return enclosed("COALESCE(", list(map(self._bare, node.iter_expressions())), ")")

    def _ln(self, node: Node) -> Text:
        return self._spell("_ln", self.write(node.this))

    def _alias(self, node: Node) -> Text:
        return Group(self._bare(node.this), " AS ", self.write(node.args["alias"]))

    def _paren(self, node: Node) -> Text:
        return guarded(self.write(node.this))

    def _connected(self, node: Node) -> Text:
        terms, pending = [], [node]
        while pending:
            if type(term := pending.pop()) is type(node):
                pending += [term.expression, term.this]
            else:
                terms.append(self.write(term))
        return Group(*separated(terms, INDENTED, f"{node.key.upper()} "))

    def _operation(self, node: Node) -> Text:
        left, right = self.write(node.this), self.write(node.expression)
        return Group(left, OPERATOR, f"{_OPERATORS[type(node)]} ", right)

    def _interval(self, node: Node) -> Text:
        return self._generator.sql(node)  # whole, as some dialects put the unit inside the quotes

    def _minus(self, node: Node) -> Text:
        operand = self.write(node.this)  # two minus signs would start a comment
        return Group("-", guarded(operand) if flat(operand).startswith("-") else operand)

    def _not(self, node: Node) -> Text:
        inner = node.this.unnest() if isinstance(node.this, exp.Paren) else node.this
        if not _takes_not(inner):
            return Group("NOT ", self.write(node.this))
        if isinstance(inner, exp.In):
            return self._in(inner, " NOT IN ")
        return Group(self.write(inner.this), " IS NOT NULL")

    def _in(self, node: Node, operator: str = " IN ") -> Text:
        if not node.expressions:
            return self._by_sqlglot(node)
        items = enclosed("(", list(map(self._bare, node.expressions)), ")")
        return Group(self.write(node.this), operator, items)

    def _case(self, node: Node) -> Text:
        branches, default = node.args["ifs"], node.args.get("default")
        results = [branch.args["true"] for branch in branches] + ([default] if default else [])
        numbers = [result.args.get("double") for result in results]
        cast_once = None not in numbers and self._share_a_decimal(numbers)
        written = [
            literals.double(r.args["double"]) if cast_once else self._bare(r) for r in results
        ]
        parts: list[Part] = ["CASE ", self.write(node.this)] if node.this else ["CASE"]
        for branch, result in zip(branches, written, strict=False):
            parts += [INDENTED, Group("WHEN ", self._bare(branch.this), OPERATOR, "THEN ", result)]
        if default:
            parts += [INDENTED, "ELSE ", written[-1]]
        case = Group(*parts, LINE, "END")
        return self._spell("_double", case) if cast_once else case

    def _column(self, node: Node) -> str:
        table = node.args.get("table")
        name = "*" if isinstance(node.this, exp.Star) else self._identifier(node.this)
        return f"{self._identifier(table)}.{name}" if table else name

    def _identifier(self, node: Node) -> str:
        name: str = node.this
        if node.args.get("quoted"):
            folds = not node.args.get("exact") and bool(re.fullmatch("[a-z_][a-z0-9_]*", name))
        elif name[0].isdigit() or name in self._dialect.reserved:
            folds = True
        else:
            return name
        if "\0" in name:
            raise SqlcatError(f"the name {quoted(name)} has a NUL character.")
        if self._dialect.substitutes and re.search(r"\$\{\S+?\}", name):
            raise SqlcatError(
                f"{self._dialect.name} reads the name {quoted(name)} as a variable, and has no way "
                "to escape it. Rename the column, or leave it out with `keep`."
            )
        upper = folds and self._dialect.folds_names == "upper"
        return self._dialect.quote(name.upper() if upper else name)

    def _literal(self, node: Node) -> str:
        return self._string(node.this) if node.args.get("is_string", True) else str(node.this)

    def _string(self, text: str) -> str:
        if not self._dialect.holds_nul and "\0" in text:
            raise SqlcatError(
                f"{self._dialect.name} cannot hold the NUL character in {quoted(text)}."
            )
        return self._dialect.string(text)

    def _share_a_decimal(self, numbers: Sequence[Any]) -> bool:
        """Whether the engine reads these as decimals, and loses no digit if they meet as such."""
        most = self._dialect.decimal_digits
        return most > 0 and literals.decimal_digits(numbers) <= most

    def _double(self, number: float) -> Text:
        if not math.isfinite(number):
            name = "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
            return self._spell("_double", f"'{name}'")
        if not self._dialect.decimal_digits:
            return literals.double(number)
        if self._share_a_decimal([number]):
            return self._spell("_double", literals.double(number))
        whole, exponent = literals.binary_parts(number)
        factor, two = self._spell("_double", str(whole)), self._spell("_double", "2")
        return guarded(Group(factor, " * POWER(", two, f", {exponent})"))

    def _spell(self, primitive: str, *arguments: Text) -> Text:
        spelling = self._dialect.primitives[primitive]
        assert spelling is not None
        return templates.spelled(spelling, self._dialect.name, arguments)

    def _primitive(self, node: Node) -> Text:
        name, arguments = node.name, node.expressions
        if "double" in node.args:
            return self._double(node.args["double"])
        if name == "_verbatim":
            return str(node.args["text"])
        if name == "_own":
            return self.write(node.args["tree"][0])
        if name == "_if_zoned" and self._dialect.primitives[name] is None:
            return self.write(arguments[2])
        if name == "_rows":
            return self._rows(node.args["columns"])
        if name == "_listed":
            return self._listed(node)
        if name == "_foreign":
            return self._foreign(node.args["tree"][0], node.args["dialect"], node.args["text"])
        if name == "_matches":
            whole = self._dialect.whole_pattern.format(arguments[1].this)
            arguments = [arguments[0], exp.Literal.string(whole)]
        written = [self.write(argument) for argument in arguments]
        if name == "_star_except":
            written[1:] = [Group(*separated(written[1:], ",", LINE))]
        elif name in ("_exact", "_text_order") and isinstance(arguments[0], exp.Binary):
            written[0] = guarded(written[0])
        return self._spell(name, *written)

    def _listed(self, node: Node) -> Text:
        (label, text), kind = node.expressions, node.args["kind"]
        labels, results = node.args["labels"], node.args["results"]
        entries = dict(zip(map(str, labels), map(str, results), strict=True))
        # PostgreSQL's JSON cannot hold NUL, and `_string` says so.
        if self._dialect.primitives["_listed"] and "\0" not in "".join(
            [*entries, *entries.values()]
        ):
            key = guarded(self.write(text)) if isinstance(text, exp.Binary) else self.write(text)
            found = self._spell("_listed", key, literals.json_object(entries, self._string))
            return found if kind == "text" else self._spell(f"_{kind}", found)
        members: dict[Constant, list[Node]] = {}
        for member, result in zip(labels, results, strict=True):
            members.setdefault(result, []).append(literal(member))
        branches = []
        for result, own in members.items():
            template = ":x = :first" if len(own) == 1 else ":x IN (:all)"
            branches.append((sql(template, x=label, first=own[0], all=own), literal(result)))
        return self.write(case(branches))

    def _rows(self, columns: _Columns) -> Text:
        written = []
        for kind, values in columns.values():
            spell: Callable[[Any], Text] = self._string if kind == "text" else str
            if kind == "double":
                present = [value for value in values if value is not None]
                spell = literals.double if self._share_a_decimal(present) else self._double
            null = self._dialect.spell("_integer" if kind == "flag" else f"_{kind}", "NULL")
            written.append([null if value is None else flat(spell(value)) for value in values])
            if (
                kind == "text"
                and self._dialect.types_by_first_row
                and values
                and values[0] is not None
            ):
                written[-1][0] = self._dialect.spell("_text", written[-1][0])
        names = [self._column(column(name)) for name in columns]
        return self._dialect.rows(names, list(zip(*written, strict=True)))

    def _foreign(self, tree: Node, written_in: str, text: str) -> Text:
        """Write a user's expression, translating it if it is in another dialect."""
        target, outer = self._dialect.name, self._longest
        self._longest = _MOST_GROWTH * max(len(text), 250)
        try:
            if written_in == target or {written_in, target} == {"spark", "databricks"}:
                self._longest = math.inf
                written = self._by_sqlglot(tree, as_written=True)
            else:
                tree = translated(tree, written_in, self._dialect)
                written = self.write(tree)
        except (Untranslatable, SqlglotError) as error:
            problem = f"{error} has no exact equivalent"
        except _TooLong:
            problem = "its nested functions repeat their arguments too many times"
        else:
            is_call = isinstance(tree, exp.Func) and not isinstance(tree, exp.Binary)
            return written if is_call or isinstance(tree, exp.Column) else guarded(written)
        finally:
            self._longest = outer
        raise SqlcatError(
            f"{quoted(text)} cannot be translated from {written_in} to {target}: {problem}. "
            f"Write it for {target}, and put `dialect: {target}` in the spec."
        )


_Writer = Callable[[_Renderer, Node], Text]
_WRITERS: dict[type, _Writer] = {
    exp.Select: _Renderer._query,
    exp.Union: _Renderer._query,
    exp.CTE: _Renderer._cte,
    exp.From: _Renderer._from,
    exp.Coalesce: _Renderer._coalesce,
    exp.Ln: _Renderer._ln,
    exp.Alias: _Renderer._alias,
    exp.Paren: _Renderer._paren,
    exp.And: _Renderer._connected,
    exp.Or: _Renderer._connected,
    **dict.fromkeys(_OPERATORS, _Renderer._operation),
    exp.Interval: _Renderer._interval,
    exp.Neg: _Renderer._minus,
    exp.Not: _Renderer._not,
    exp.In: _Renderer._in,
    exp.Case: _Renderer._case,
    exp.Column: _Renderer._column,
    exp.Identifier: _Renderer._identifier,
    exp.Literal: _Renderer._literal,
    exp.RawString: _Renderer._literal,
}


def _writer(node: Node) -> _Writer | None:
    if type(node) is exp.Anonymous and node.name.startswith("_"):
        return _Renderer._primitive
    return _WRITERS.get(type(node))


def _is_ours(node: Node) -> bool:
    """Whether sqlcat writes this part of a user's expression, even in the user's dialect."""
    if type(node) in (exp.Literal, exp.RawString):
        return literals.is_unsafe(node.name)
    return type(node) is exp.Anonymous and "tree" in node.args


def _takes_not(node: Node) -> bool:
    """Whether NOT can stand inside the predicate."""
    if type(node) is exp.Is:
        return type(node.expression) is exp.Null and not node.args.get("negate")
    return type(node) is exp.In and bool(node.expressions) and not node.args.get("is_global")
