"""Building blocks of a query: selects, joins and a chain of named CTEs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import TypeAlias

from sqlglot import exp

from sqlcat.plan.names import Namer
from sqlcat.sql.trees import Node, all_of, column

# A CTE's query, or a function that gives it (or None, if it proves needless) when all is built.
Body: TypeAlias = Node | Callable[[], Node | None]


def identifier(name: str) -> Node:
    return exp.Identifier(this=name, quoted=False)


def user_identifier(name: str, exact: bool) -> Node:
    """A user's name, always quoted. Unless `exact`, a lower-case one folds as if it were not."""
    return exp.Identifier(this=name, quoted=True, exact=exact)


def table(name: str, alias: str | None = None) -> Node:
    named = exp.TableAlias(this=identifier(alias)) if alias and alias != name else None
    return exp.Table(this=identifier(name), alias=named)


def subquery(query: Node, alias: str | None = None) -> Node:
    return exp.Subquery(this=query, alias=exp.TableAlias(this=identifier(alias)) if alias else None)


def named(columns: Mapping[str, Node]) -> list[Node]:
    return [
        node
        if isinstance(node, exp.Column) and not node.this.args.get("quoted") and node.name == name
        else exp.Alias(this=node, alias=identifier(name))
        for name, node in columns.items()
    ]


def passed(names: Iterable[str], table: str | None = None) -> dict[str, Node]:
    return {name: column(name, table) for name in names}


def ascending(node: Node) -> Node:
    return node if isinstance(node, exp.Ordered) else exp.Ordered(this=node, nulls_first=False)


def descending(node: Node) -> Node:
    return exp.Ordered(this=node, desc=True, nulls_first=False)


def select(
    columns: Mapping[str, Node] | Sequence[Node],
    source: str | Node | None = None,
    *,
    joins: Sequence[Node] = (),
    where: Node | None = None,
    group: Sequence[Node] = (),
    order: Sequence[Node] = (),
    limit: int | None = None,
    distinct: bool = False,
) -> Node:
    source = table(source) if isinstance(source, str) else source
    return exp.Select(
        expressions=named(columns) if isinstance(columns, Mapping) else list(columns),
        distinct=exp.Distinct() if distinct else None,
        from_=exp.From(this=source) if source else None,
        joins=list(joins),
        where=exp.Where(this=where) if where else None,
        group=exp.Group(expressions=list(group)) if group else None,
        order=exp.Order(expressions=[ascending(key) for key in order]) if order else None,
        limit=None if limit is None else exp.Limit(expression=exp.Literal.number(limit)),
    )


def limited(query: Node, rows: int) -> Node:
    return exp.Select(**{**query.args, "limit": exp.Limit(expression=exp.Literal.number(rows))})


def filtered(query: Node, condition: Node) -> Node:
    where = query.args.get("where")
    condition = all_of([condition, where.this]) if where else condition
    return exp.Select(**{**query.args, "where": exp.Where(this=condition)})


def one_for_each(query: Node, key: str) -> Node:
    """PostgreSQL's DISTINCT ON a column of the query."""
    return exp.Select(**{**query.args, "distinct": exp.Distinct(on=column(key))})


def extended(source: str, alias: str, columns: Mapping[str, Node]) -> Node:
    """Every column of a CTE, and some more."""
    star = exp.Column(this=exp.Star(), table=identifier(alias))
    return select([star, *named(columns)], table(source, alias))


def union_all(queries: Sequence[Node]) -> Node:
    return reduce(lambda a, b: exp.Union(this=a, expression=b, distinct=False), queries)


def left_join(source: Node, on: Node) -> Node:
    return exp.Join(this=source, side="LEFT", on=on)


def cross_join(source: Node) -> Node:
    return exp.Join(this=source, kind="CROSS")


def lateral_join(columns: Mapping[str, Node], alias: str) -> Node:
    """More columns for each row, under an alias of their own."""
    own = exp.TableAlias(this=identifier(alias))
    return cross_join(exp.Lateral(this=subquery(select(columns)), alias=own))


def over(
    function: Node,
    partition: Sequence[Node],
    order: Sequence[Node] = (),
    running: bool = False,
    own_row: bool = True,
) -> Node:
    end = {"end": "CURRENT ROW"} if own_row else {"end": "1", "end_side": "PRECEDING"}
    frame = exp.WindowSpec(kind="ROWS", start="UNBOUNDED", start_side="PRECEDING", **end)
    return exp.Window(
        this=function,
        partition_by=list(partition),
        order=exp.Order(expressions=[ascending(key) for key in order]) if order else None,
        spec=frame if running else None,
        over="OVER",
    )


class Ctes:
    """The CTEs of one query, in order."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.name = Namer(taken)
        self._bodies: dict[str, Body] = {}
        self._stored: dict[str, bool] = {}

    def nested(self) -> "Ctes":
        """The CTEs of a query inside this one, whose names hide none of these."""
        inner = Ctes()
        inner.name = self.name
        return inner

    def add(self, wanted: str, body: Body) -> str:
        return self.put(self.name(wanted), body)

    def put(self, name: str, body: Body) -> str:
        """Add a CTE under a name that `name` has already handed out."""
        self._bodies[name] = body
        return name

    def inline(self, name: str) -> None:
        """Ask that each reader scan the CTE's own input, not a stored copy of its rows."""
        self._stored[name] = False

    def store(self, name: str) -> None:
        """Ask that the CTE be planned apart and run once."""
        self._stored[name] = True

    def finish(self, query: Node) -> Node:
        bodies = {n: b if isinstance(b, exp.Expr) else b() for n, b in self._bodies.items()}
        ctes = [
            exp.CTE(
                this=body,
                alias=exp.TableAlias(this=identifier(name)),
                materialized=self._stored.get(name),
            )
            for name, body in bodies.items()
            if body is not None
        ]
        return type(query)(**{**query.args, "with_": exp.With(expressions=ctes)}) if ctes else query


class Layers:
    """Columns added to a CTE, in as few further CTEs as their use of each other allows."""

    def __init__(self, ctes: Ctes, stem: str, base: str, columns: Iterable[str]) -> None:
        self._ctes, self._stem, self._base = ctes, stem, base
        self._name = Namer(columns)
        self._depths: dict[str, int] = {}
        self._layers: list[dict[str, Node]] = []

    def add(self, wanted: str, node: Node) -> Node:
        used = (self._depths.get(found.name, 0) for found in node.find_all(exp.Column))
        depth, name = max(used, default=0), self._name(wanted)
        if depth == len(self._layers):
            self._layers.append({})
        self._layers[depth][name] = node
        self._depths[name] = depth + 1
        return column(name)

    def restart(self, base: str) -> None:
        """Go on from a CTE that has every column so far."""
        self._base, self._depths, self._layers = base, {}, []

    def close(self) -> str:
        """Add the CTEs, and return the name of the one that has every column."""
        last = self._base
        for layer in self._layers:
            body = select([exp.Star(), *named(layer)], last)
            last = self._ctes.add(f"{self._stem}_with_{next(iter(layer))}", body)
        return last
