"""Means of products of encoded values: by NumPy in this process, or else by the engine."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlcat.analysis import queries
from sqlcat.fit.arrays import to_numpy
from sqlcat.io.sources import Source
from sqlcat.sql import Ctes, Node, column, joined, select, sql

_MOST_SUMS = 900  # PostgreSQL selects 1,664 columns at most

Array: TypeAlias = NDArray[Any]
Group: TypeAlias = Sequence[Hashable]


class Linear(NamedTuple):
    """A weighted sum of some values."""

    values: Group
    weights: Sequence[float]
    offset: float = 0


@dataclass(frozen=True)
class Reading:
    """An encoded column, with NULL as `gap`. `log_from` makes it ln(1 + max(x, log_from))."""

    name: str
    gap: float = 0
    log_from: int | None = None

    def node(self) -> Node:
        x = sql("COALESCE(_double(:x), :gap)", x=column(self.name), gap=self.gap)
        if self.log_from is None:
            return x
        return sql(
            "LN(1 + CASE WHEN :x > :least THEN :x ELSE :least END)", x=x, least=self.log_from
        )

    def array(self, rows: pa.Table) -> Array:
        x = to_numpy(rows[self.name].cast(pa.float64()), null=self.gap)
        return x if self.log_from is None else np.log1p(np.maximum(x, self.log_from))


class InMemory:
    def __init__(self, values: Mapping[Hashable, Array]) -> None:
        self._values = dict(values)

    def add(self, name: Hashable, value: Linear) -> None:
        self._values[name] = self._sum(value)

    def _sum(self, value: Linear) -> Array:
        terms = zip(value.values, value.weights, strict=True)
        return np.asarray(sum(weight * self._values[name] for name, weight in terms) + value.offset)

    def covariances(self, groups: Sequence[Group]) -> list[tuple[Array, Array]]:
        """The means and the covariance matrix of each group of values."""
        stacks = (np.stack([self._values[name] for name in group]) for group in groups)
        return [(stack.mean(axis=1), np.cov(stack, bias=True)) for stack in stacks]

    def squared_products(self, pairs: Sequence[tuple[Linear, Linear]]) -> list[float]:
        """The mean square of each pair's product."""
        return [float(np.mean((self._sum(x) * self._sum(y)) ** 2)) for x, y in pairs]


class InEngine:
    """The same over a query, of which only the means leave the engine."""

    def __init__(self, source: Source, table: Node, values: Mapping[Hashable, Node]) -> None:
        self._source, self._table, self._values = source, table, dict(values)

    def add(self, name: Hashable, value: Linear) -> None:
        self._values[name] = self._sum(value)

    def _sum(self, value: Linear) -> Node:
        pairs = zip(value.values, value.weights, strict=True)
        terms = [sql(":w * :x", w=float(w), x=self._values[name]) for name, w in pairs]
        return joined(":a + :b", [*terms, sql(":offset + 0", offset=float(value.offset))])

    def _means(self, nodes: Sequence[Node]) -> list[float]:
        means = []
        for batch in queries.batches(nodes, _MOST_SUMS):
            averages = {f"m{i}": sql("AVG(:x)", x=x) for i, x in enumerate(batch)}
            (row,) = queries.fetch(self._source, Ctes(), select(averages, self._table))
            means += [float(value or 0) for value in row.values()]
        return means

    def covariances(self, groups: Sequence[Group]) -> list[tuple[Array, Array]]:
        nodes: dict[Hashable, Node] = {}
        for group in groups:
            nodes |= {a: self._values[a] for a in group}
            for a, b in combinations_with_replacement(group, 2):
                if (pair := frozenset((a, b))) not in nodes:
                    nodes[pair] = sql(":a * :b", a=self._values[a], b=self._values[b])
        mean = dict(zip(nodes, self._means(list(nodes.values())), strict=True))
        moments = []
        for group in groups:
            means = np.array([mean[a] for a in group])
            products = np.array([[mean[frozenset((a, b))] for a in group] for b in group])
            moments.append((means, products - np.outer(means, means)))
        return moments

    def squared_products(self, pairs: Sequence[tuple[Linear, Linear]]) -> list[float]:
        template = "POWER(:x * :y, 2)"
        return self._means([sql(template, x=self._sum(x), y=self._sum(y)) for x, y in pairs])


Moments: TypeAlias = InMemory | InEngine


def regress(covariance: Array, given: int) -> Array:
    """Least-squares weights of the first `given` values, for each of the others."""
    variances = np.diag(covariance)[:given]
    scale = np.where(variances > 1e-14, 1 / np.sqrt(np.maximum(variances, 1e-14)), 0)[:, None]
    correlation = covariance[:given, :given] * scale * scale.T
    solved = np.linalg.lstsq(correlation, covariance[:given, given:] * scale, rcond=1e-6)[0]
    weights: Array = solved * scale
    return weights


def unexplained(covariance: Array, given: int) -> Array:
    """The covariance of the other values, less what the first `given` explain."""
    explained = covariance[given:, :given] @ regress(covariance, given)
    left: Array = covariance[given:, given:] - explained
    return left
