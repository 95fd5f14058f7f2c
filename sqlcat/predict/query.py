"""A model as SQL: its inputs once, a sum for each score, and the link."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain, islice

from sqlglot import exp

from sqlcat.errors import SqlcatError
from sqlcat.plan import Input, Learned, Namer, slug
from sqlcat.predict.model import Model, Score, Split, Tree
from sqlcat.sql import (
    Dialect,
    Node,
    Reader,
    Relation,
    case,
    cast,
    column,
    identifier,
    joined,
    literal,
    named,
    passed,
    passed_through,
    render,
    select,
    sql,
)

_TERM_COLUMNS = 400  # well under the 1,600 columns of the narrowest engines

# PostgreSQL raises an error where EXP overflows or underflows.
_LINKS = {
    "identity": ":x",
    "exp": "CASE WHEN :x < -700 THEN 0 ELSE EXP(:x) END",
    "sigmoid": "CASE WHEN :x < -700 THEN 0 WHEN :x > 700 THEN 1 ELSE 1 / (1 + EXP(-:x)) END",
}


def prediction_query(
    model: Model,
    learned: Learned,
    features: Node,
    relation: Relation,
    dialect: Dialect,
    kept: Sequence[str],
    form: str = "typed",
) -> Node:
    """The kept columns and the predictions.

    `features` selects from `relation`, as `source`. An input that it lacks is a column of that.
    """
    generated = {node.alias_or_name: node.unalias() for node in features.expressions}
    doubles = {output.name for output in learned.plan.outputs if output.type == "double"}
    alias, reader = Namer(), Reader(learned, relation)
    inputs = {}
    for name in model.inputs:
        if name not in generated:
            value = _number(reader, name)
        else:
            value = generated[name] if name in doubles else cast(generated[name], "double")
        inputs[alias(slug(name) or "input")] = value
    shown = {alias(slug(x.alias) or "kept"): x for x in passed_through(kept, relation, form)}
    carried = {name: node.this for name, node in shown.items()}
    order = features.args.get("order")
    if order:
        carried[position := alias("row_position")] = order.expressions[0].this

    steps = _Steps(features, relation, dialect, list(carried), alias)
    first = {"expressions": named(carried | inputs), "with_": None, "order": None}
    steps.add("model_inputs", exp.Select(**(features.args | first)))
    terms = _terms(model.scores, list(map(column, inputs)))
    if any(len(score.trees) > 1 for score in model.scores):
        terms = _as_columns(terms, steps)
    sums = list(map(_total, terms))
    predictions = _linked(model, steps.compute("scores", "score", sums), steps)
    columns: list[Node] = [
        exp.Alias(this=column(name), alias=node.args["alias"]) for name, node in shown.items()
    ]
    columns += named(dict(zip(model.columns, predictions, strict=True)))
    query = select(columns, steps.last, order=[column(position, steps.last)] if order else [])
    return exp.Select(**(query.args | {"with_": exp.With(expressions=steps.ctes)}))


def query_text(query: Node, dialect: Dialect, comment: str = "") -> str:
    """The query laid out, or on one line if only that fits the engine."""
    text = render(query, dialect, checked=False, comment=comment)
    if dialect.most_query_bytes and len(text.encode()) > dialect.most_query_bytes:
        text = render(query, dialect, pretty=False, checked=False, comment=comment)
        check_size(text, dialect, dialect.most_query_bytes)
    return text


def check_size(text: str, dialect: Dialect, most: int) -> None:
    if (size := len(text.encode())) > most:
        raise SqlcatError(
            f"the model and its features are {size:,} bytes of SQL, and {dialect.name} takes "
            f"{most:,}. Train fewer or smaller trees, or pool rare labels with `top`."
        )


def _number(reader: Reader, name: str) -> Node:
    wanted = Input(name, role="the model")
    cell = reader.cell(wanted)
    if cell.type == "unknown" and reader.learned.column_type(name) == "boolean":
        return sql("_double(CASE WHEN :x THEN 1 WHEN NOT :x THEN 0 END)", x=cell.node)
    return reader.number(wanted)


class _Steps:
    """The CTEs of the features, and after them one for each step of the model."""

    def __init__(
        self, features: Node, relation: Relation, dialect: Dialect, carried: list[str], alias: Namer
    ) -> None:
        earlier = features.args.get("with_")
        self.ctes: list[Node] = list(earlier.expressions) if earlier else []
        self.last = ""
        self._name = Namer([*relation.mentions, *(cte.alias for cte in self.ctes)])
        self._carried, self._alias = carried, alias
        # PostgreSQL would otherwise copy a feature's formula into every split that reads it.
        self._materialized = True if dialect.name == "postgres" else None

    def add(self, name: str, query: Node, read_once: bool = False) -> None:
        self.last = self._name(name)
        own = exp.TableAlias(this=identifier(self.last))
        materialized = None if read_once else self._materialized
        self.ctes.append(exp.CTE(this=query, alias=own, materialized=materialized))

    def compute(
        self, name: str, stem: str, values: Sequence[Node], read_once: bool = False
    ) -> list[Node]:
        """Add a step that computes each value once, and give the columns that hold them."""
        columns: Mapping[str, Node] = {self._alias(stem): value for value in values}
        self.add(name, select({**passed(self._carried), **columns}, self.last), read_once)
        return list(map(column, columns))


def _total(terms: Sequence[Node]) -> Node:
    return joined(":a + :b", terms)  # a long chain of additions is slow to plan


def _as_columns(terms: list[list[Node]], steps: _Steps) -> list[list[Node]]:
    """Give each tree, or each few, a column. Engines plan that faster than one huge expression."""
    size = math.ceil(sum(map(len, terms)) / _TERM_COLUMNS)
    parts = [[_total(own[i : i + size]) for i in range(0, len(own), size)] for own in terms]
    columns = iter(steps.compute("trees", "term", list(chain(*parts)), read_once=True))
    return [list(islice(columns, len(own))) for own in parts]


def _terms(scores: Sequence[Score], inputs: Sequence[Node]) -> list[list[Node]]:
    """For each score, what it adds up."""

    @cache
    def condition(index: int, threshold: float | None, goes_right: bool) -> Node:
        if threshold is None:
            return sql("FALSE" if goes_right else "NOT :x IS NULL", x=inputs[index])
        return sql(":x > :t" if goes_right else ":x <= :t", x=inputs[index], t=threshold)

    def leaf(tree: Tree) -> Node:
        # A comparison with NULL is not true, so each tests for the side that NULL does not take.
        branches = []
        while isinstance(tree, Split):
            test = condition(tree.input, tree.threshold, tree.missing_left)
            taken, tree = (tree.right, tree.left) if tree.missing_left else (tree.left, tree.right)
            branches.append((test, leaf(taken)))
        return case(branches, literal(float(tree)))

    def of_score(score: Score) -> list[Node]:
        products = [sql(":w * :x", w=w, x=x) for w, x in zip(score.weights, inputs, strict=False)]
        terms = [*products, *map(leaf, score.trees)]
        if score.intercept or not terms:
            terms.insert(0, literal(float(score.intercept)))
        return terms

    return list(map(of_score, scores))


def _linked(model: Model, scores: list[Node], steps: _Steps) -> list[Node]:
    if model.link == "softmax":
        highest = joined("_greatest(:a, :b)", scores)
        *scores, top = steps.compute("with_highest", "class_score", [*scores, highest])
        powers = [sql(_LINKS["exp"], x=sql(":x - :top", x=x, top=top)) for x in scores]
        odds = steps.compute("class_odds", "odds", powers)
        return [sql(":x / :total", x=x, total=_total(odds)) for x in odds]
    values = [sql(_LINKS[model.link], x=score) for score in scores]
    return [sql("1 - :p", p=p) for p in values] if model.complement else values
