"""From a dialect-neutral tree to one dialect's text."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from sqlcat.errors import SqlcatError, quoted
from sqlcat.sql.dialects import Dialect
from sqlcat.sql.literals import is_unsafe
from sqlcat.sql.query import select
from sqlcat.sql.translate import Untranslatable, translated
from sqlcat.sql.trees import Constant, Node, ValueType, cast, column, rebuild

# Names that sqlcat makes from a feature and a label, and that some engine reserves.
_NEEDS_QUOTES = re.compile(r"[0-9]|(current|session|system|json|match|graph|assert)_|[a-z0-9]+$")
_OWN_WORDS = re.compile(
    r"source|query|kind|label|fold|weight|moment|[ntxy]|counts|events|adds|item|piece|centre|one|"
    r"folds|alike|nth|trust|lift|probability|popularity|categories|labelled|appearance|earlier"
)

_LINE = 88


def literal_rows(columns: Mapping[str, tuple[ValueType, Sequence[Constant]]]) -> Node:
    """A query that gives these rows, kept as plain lists since a node a value is slow.

    Doubles travel as text and are cast once, which is short, and exact on every engine.
    """
    selected = {
        name: column(name, "t") if kind == "text" else cast(column(name, "t"), kind)
        for name, (kind, _) in columns.items()
    }
    return select(selected, exp.Anonymous(this="_rows", columns=columns))


def render(tree: Node, dialect: Dialect, pretty: bool = True, checked: bool = True) -> str:
    """Write a whole query."""
    text = render_part(tree, dialect, pretty)
    if dialect.settings:
        text += f"\n{dialect.settings}"
    return check_size(text, dialect.name, dialect.most_query_bytes if checked else None)


def check_size(text: str, engine: str, most: int | None) -> str:
    if most and (size := len(text.encode())) > most:
        raise SqlcatError(
            f"the query is {size:,} bytes, and {engine} takes {most:,}. Pool rare labels with "
            "`top` or `min_count`, or split the spec. For a fit, `sqlcat run` and `sqlcat dbt` "
            "keep large mappings in tables."
        )
    return text


def render_part(tree: Node, dialect: Dialect, pretty: bool = False) -> str:
    """Write an expression or a part of a query."""
    text = _Renderer(dialect, pretty).query(tree)
    if pretty:
        text = re.sub(r"SELECT\n +\*\n *FROM", "SELECT * FROM", text)
        text = re.sub(r"\n\), (?=\S+ AS )", "\n),\n\n", text)
        text = text.replace("\n)\nSELECT", "\n)\n\nSELECT")
    return text.replace("\0n", "\n").replace("\0s", "SQLGLOT")


def _shielded(text: str) -> str:
    """Hide from the pretty-printer what it would change inside a name or a literal."""
    return text.replace("\n", "\0n").replace("SQLGLOT", "\0s")


def _raw(text: str) -> Node:
    return exp.Var(this=text)


class _Renderer:
    def __init__(self, dialect: Dialect, pretty: bool) -> None:
        self._dialect, self._pretty = dialect, pretty
        self._sqlglot = sqlglot.Dialect.get_or_raise(dialect.name)
        self._compact = self._generator(pretty=False)
        self._written: dict[int, tuple[str, Node]] = {}

    def _generator(self, pretty: bool) -> sqlglot.Generator:
        return self._sqlglot.generator(
            pretty=pretty,
            unsupported_level=ErrorLevel.RAISE,
            comments=False,
            max_text_width=100,
        )

    def query(self, tree: Node) -> str:
        return self._text(tree, self._generator(self._pretty))

    def write(self, tree: Node) -> str:
        return self._text(tree, self._compact)

    def _text(self, tree: Node, generator: sqlglot.Generator) -> str:
        def swap(node: Node) -> Node | None:
            if (text := self._swap(node)) is not None or type(node) not in (exp.Select, exp.CTE):
                return text
            adapted = self._adapted(node)
            built = rebuild(adapted, lambda part: None if part is adapted else swap(part))
            # Called directly, it skips sqlglot's rewrites of a query, which fail on parts as text.
            return _raw(generator.select_sql(built)) if isinstance(built, exp.Select) else built

        return generator.sql(rebuild(tree, swap))

    def _adapted(self, node: Node) -> Node:
        """A SELECT or a CTE as the dialect needs it."""
        if isinstance(node, exp.CTE) and not self._dialect.stores_ctes:
            return exp.CTE(**{**node.args, "materialized": None})
        if isinstance(node, exp.Select) and self._dialect.keeps_qualifiers:
            columns = [
                exp.Alias(this=c, alias=c.this) if _qualified(c) else c for c in node.expressions
            ]
            return exp.Select(**{**node.args, "expressions": columns})
        return node

    def _case(self, node: Node) -> str:
        """A branch a line, which is easier to review than sqlglot's two."""
        lines = [
            f"WHEN {self.write(i.this)} THEN {self.write(i.args['true'])}" for i in node.args["ifs"]
        ]
        lines += [
            f"ELSE {self.write(default)}" for default in [node.args.get("default")] if default
        ]
        start = f"CASE {self.write(node.this)}" if node.this else "CASE"
        flat = " ".join([start, *lines, "END"])
        if len(flat) <= _LINE and "\n" not in flat:
            return flat
        return "\n".join([start, *lines]).replace("\n", "\n  ") + "\nEND"

    def _swap(self, node: Node) -> Node | None:
        kind = type(node)
        if kind is exp.Column:
            return _raw(".".join(map(self._identifier, filter(None, _parts(node)))))
        if kind is exp.Identifier:
            return _raw(self._identifier(node))
        if kind is exp.Literal:
            return _raw(self._string(node.this)) if node.is_string else None
        if kind is exp.Anonymous and node.name.startswith("_"):
            # Trees share subtrees, and each is written once. Holding it keeps its id its own.
            if id(node) not in self._written:
                self._written[id(node)] = self._primitive(node), node
            return _raw(self._written[id(node)][0])
        if self._pretty and kind is exp.Case:
            return _raw(self._case(node))
        if self._pretty and kind is exp.Paren:
            return _raw(f"({self.write(node.this)})")
        if self._pretty and kind is exp.Subquery and not node.alias:
            return _raw(f"({self.write(node.this)})")
        if self._pretty and kind is exp.Select and not node.args.get("from_"):
            return _raw(f"SELECT {', '.join(map(self.write, node.expressions))}")
        return None

    def _identifier(self, node: Node) -> str:
        if isinstance(node, exp.Star):
            return "*"
        name: str = node.this
        if node.args.get("quoted"):
            folds = not node.args.get("exact") and bool(re.fullmatch("[a-z_][a-z0-9_]*", name))
        elif _NEEDS_QUOTES.match(name) and not _OWN_WORDS.fullmatch(name):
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
        return _shielded(self._dialect.quote(name.upper() if upper else name))

    def _string(self, text: str) -> str:
        if not self._dialect.holds_nul and "\0" in text:
            raise SqlcatError(
                f"{self._dialect.name} cannot hold the NUL character in {quoted(text)}."
            )
        return _shielded(self._dialect.string(text))

    def _primitive(self, node: Node) -> str:
        name, arguments = node.name, node.expressions
        if name == "_verbatim":
            return _shielded(node.args["text"])
        if name == "_rows":
            return self._rows(node.args["columns"])
        if name == "_foreign":
            return self._foreign(node.args["tree"][0], node.args["dialect"], node.args["text"])
        if name == "_matches":
            whole = self._dialect.whole_pattern.format(arguments[1].this)
            arguments = [arguments[0], exp.Literal.string(whole)]
        written = [self.write(argument) for argument in arguments]
        if name == "_star_except":
            written[1:] = [", ".join(written[1:])]
        elif name in ("_exact", "_text_order") and isinstance(arguments[0], exp.Binary):
            written[0] = f"({written[0]})"
        return self._dialect.spell(name, *written)

    def _rows(self, columns: Mapping[str, tuple[ValueType, Sequence[Constant]]]) -> str:
        written = []
        for kind, values in columns.values():
            spellers: dict[str, Callable[[Any], str]] = {"text": self._string, "integer": str}
            spell = spellers.get(kind, "'{!r}'".format)
            null = self._dialect.spell("_integer" if kind == "integer" else "_text", "NULL")
            written.append([null if value is None else spell(value) for value in values])
        return self._dialect.rows(list(columns), list(zip(*written, strict=True)))

    def _foreign(self, tree: Node, written_in: str, text: str) -> str:
        """Write a user's expression, translating it if it is in another dialect."""
        target = self._dialect.name
        try:
            if written_in == target or {written_in, target} == {"spark", "databricks"}:
                written = self._as_written(tree)
                atomic = isinstance(tree, exp.Func) and not isinstance(tree, exp.Binary)
            else:
                tree = translated(tree, written_in, self._dialect)
                written, atomic = self.write(tree), isinstance(tree, exp.Column | exp.Case)
        except (Untranslatable, SqlglotError) as error:
            raise SqlcatError(
                f"{quoted(text)} cannot be translated from {written_in} to {target}: {error} has "
                f"no exact equivalent. Write it for {target}, and put `dialect: {target}` in the "
                "spec."
            ) from None
        return written if atomic else f"({written})"

    def _as_written(self, tree: Node) -> str:
        def own(node: Node) -> Node | None:
            if isinstance(node, exp.Anonymous) and node.name == "_own":
                return _raw(self.write(node.args["tree"][0]))
            if type(node) in (exp.Literal, exp.RawString) and is_unsafe(node.name):
                return _raw(self._string(node.name))
            return None

        return _shielded(self._compact.generate(rebuild(tree, own), copy=False))


def _qualified(node: Node) -> bool:
    return type(node) is exp.Column and bool(node.args.get("table")) and not node.is_star


def _parts(column: Node) -> tuple[Node | None, Node]:
    return column.args.get("table"), column.this
