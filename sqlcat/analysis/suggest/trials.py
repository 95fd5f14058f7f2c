"""Out-of-fold target values for candidate features, and what they add to each other.

The core encodes the candidates. Only sums of products come back from the engine.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sqlcat.analysis import queries
from sqlcat.analysis.learning import key_hash, learn_by_fold
from sqlcat.analysis.samples import over_rows, stored
from sqlcat.fit.run import Run
from sqlcat.fit.training_data import check_training_data, with_expression_types
from sqlcat.io.sources import Source
from sqlcat.plan import ColumnType, Learned, MappingTable, make_plan
from sqlcat.spec.feature import Feature
from sqlcat.spec.options import Options, TargetColumn
from sqlcat.sql import Ctes, Node, Reader, Relation, column, joined, select, sql

# The pseudo-count is the same in every fold. With `auto` it varies, and so does the order of
# the values, which costs trees more than the better shrinkage gains.
TREE_ENCODERS = ({"target": {"smooth": 5}}, {"count": {"exclude_self": True}})

# An engine that plans a chain of CTEs for each feature gets few at a time.
_LIVE_BATCH = 8
_STORED_BATCH = 256
_MOST_SUMS = 900  # PostgreSQL selects 1,664 columns at most

Columns = tuple[str, ...]  # one column of the trial rows, or a cross
_Y: Columns = ("y",)
_PRIOR: Columns = ("constant",)
_BASE: Columns = ("base",)
_COUNT = "#"  # after some columns: their count, in place of their target value


@dataclass(frozen=True)
class Gain:
    """What a candidate's values add to others'."""

    share: float  # of the target's variance
    z: float  # in standard errors
    by_count: bool = False
    tests: int = 1  # of which this is the best

    @property
    def chance(self) -> float:
        """How often noise does as well. A count may help with either sign."""
        return self.tests * math.erfc(self.z / math.sqrt(2)) / (1 if self.by_count else 2)

    def __str__(self) -> str:
        return f"{self.share:.2%} of the variance (z = {self.z:.1f})"


NO_GAIN = Gain(0, 0)


class Trials:
    """A sample with one target, on which any column or cross can be tried.

    `options` has a feature for each label and number to try. Their names must be plain SQL names.
    With `counts`, a cross may also earn its place by how common its labels are.
    """

    def __init__(self, source: Source, options: Options, counts: bool) -> None:
        self._counts = counts
        plan = replace(make_plan(options), fold=None)  # the trial rows get folds of their own
        source = with_expression_types(Learned(plan), source)
        data = check_training_data(plan, source, summed=False)
        reader = Reader(data.learned, source.relation)
        y = reader.target(plan.targets["y"])
        low, high = (float(data.measured.found["y"][end]) for end in ("low", "high"))
        # From 0 to 1, so that sums of products lose no digits to an offset.
        columns = {"y": sql("(:y - :low) / :range", y=y, low=low, range=(high - low) or 1.0)}
        columns |= {"row_key": key_hash(source, options.key).node, "constant": sql("0")}
        types: dict[str, ColumnType] = {"y": "float", "row_key": "integer", "constant": "integer"}
        for name, feature in plan.features.items():
            key = plan.mappings[feature.mapping].key
            if key.number:
                columns[name], types[name] = queries.finite(reader.number(key.number)), "float"
            else:
                label = reader.label(key.labels[0])
                columns[name], types[name] = (
                    label.node,
                    "float" if label.type == "double" else label.type,
                )
        self._numeric = {name for name, feature in options.features.items() if feature.numeric}
        table = stored(source, over_rows(source.relation, columns, sql("NOT :y IS NULL", y=y)))
        relation = Relation(
            source.relation.name,
            table,
            types,
            collated=source.relation.collated,
            mentions=source.relation.mentions,
        )
        self._source = replace(source, relation=relation, frame=None)
        self._tables: dict[str, MappingTable] = {}
        self._base: dict[Columns, float] = {}
        self.rows = 0

    def fit_base(self, singles: Sequence[Columns]) -> None:
        """Fit the linear model of single columns that a candidate must improve on."""
        inputs = [_PRIOR, *singles]
        covariance = self._encoded(inputs).covariances([[*inputs, _Y]])[0][1]
        weights = _regress(covariance, len(inputs))[:, -1]
        self._base = dict(zip(inputs, map(float, weights), strict=True))

    def gains(
        self, candidates: Mapping[Columns, Sequence[Columns]], over_base: bool = False
    ) -> dict[Columns, Gain]:
        """What each candidate adds to the parts listed for it, and perhaps to the base model."""
        gains: dict[Columns, Gain] = {}
        size = _STORED_BATCH if self._source.engine.in_process else _LIVE_BATCH
        base = self._base if over_base else {}
        for batch in queries.batches(list(candidates), size):
            parts = [part for candidate in batch for part in candidates[candidate]]
            rows = self._encoded([_PRIOR, *base, *parts, *batch], base)
            # A fold's prior falls as its own mean rises. Holding it fixed removes that artefact.
            given = [_PRIOR, _BASE] if over_base else [_PRIOR]
            groups = [[*given, *candidates[c], c, _Y] for c in batch]
            counted = [c for c in batch if self._counts and len(c) > 1]
            groups += [
                [*given, c, *((*part, _COUNT) for part in (*candidates[c], c)), _Y] for c in counted
            ]
            found = rows.gains(groups)
            gains |= dict(zip(batch, found[: len(batch)], strict=True))
            for cross, by_count in zip(counted, found[len(batch) :], strict=True):
                gains[cross] = replace(min(gains[cross], by_count, key=lambda g: g.chance), tests=2)
            self.rows = rows.count
        return gains

    def _encoded(
        self, wanted: Iterable[Columns], base: Mapping[Columns, float] | None = None
    ) -> "_Encoded":
        names = {columns: "_".join(columns) for columns in wanted}
        features = {
            name: Feature(from_=columns, encode=self._encoder(name))
            for columns, name in names.items()
        }
        options = Options(
            target=TargetColumn(column="y"), key=("row_key",), keep=["y"], features=features
        )
        learned = learn_by_fold(make_plan(options), self._source, self._tables)
        query = Run(learned, self._source, training=True).tree(ordered=False)
        values, by_name = {_Y: column("y")}, {name: columns for columns, name in names.items()}
        for output in learned.plan.outputs:
            columns, value = by_name[output.feature], column(output.name)
            if output.encoder.kind == "count":
                values[*columns, _COUNT] = sql("LN(1 + _double(:n))", n=value)
            else:
                values[columns] = value
        if base:
            values[_BASE] = _weighted([values[part] for part in base], list(base.values()))
        return _Encoded(self._source, stored(self._source, query), values)

    def _encoder(self, name: str) -> Any:
        if name in self._numeric:
            return {"standardize": {"fill": True}}
        return TREE_ENCODERS if self._counts else TREE_ENCODERS[0]


@dataclass
class _Encoded:
    source: Source
    table: Node
    values: Mapping[Columns, Node]
    count: int = 0

    def _means(self, nodes: Sequence[Node]) -> list[float]:
        means = []
        for batch in queries.batches(nodes, _MOST_SUMS):
            averages = {f"m{i}": sql("AVG(:x)", x=x) for i, x in enumerate(batch)}
            query = select({"n": sql("COUNT(*)")} | averages, self.table)
            (row,) = queries.fetch(self.source, Ctes(), query)
            count, *found = (float(value or 0) for value in row.values())
            self.count = int(count)
            means += found
        return means

    def covariances(
        self, groups: Sequence[Sequence[Columns]]
    ) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        """The means and the covariance matrix of each group of values."""
        nodes: dict[tuple[Columns, ...], Node] = {}
        for group in groups:
            nodes |= {(a,): self.values[a] for a in group}
            for a, b in combinations_with_replacement(sorted(group), 2):
                if (a, b) not in nodes:
                    nodes[a, b] = sql(":a * :b", a=self.values[a], b=self.values[b])
        mean = dict(zip(nodes, self._means(list(nodes.values())), strict=True))
        moments = []
        for group in groups:
            means = np.array([mean[a,] for a in group])
            products = np.array([[mean[min(a, b), max(a, b)] for a in group] for b in group])
            moments.append((means, products - np.outer(means, means)))
        return moments

    def gains(self, groups: Sequence[Sequence[Columns]]) -> list[Gain]:
        """For groups that end with a candidate and the target, the gain over the values before."""
        useful, squares = {}, []
        for index, (means, covariance) in enumerate(self.covariances(groups)):
            given, variance = len(means) - 2, covariance[-1, -1]
            weights = _regress(covariance, given)
            left = covariance[given:, given:] - covariance[given:, :given] @ weights
            shared, by_count = left[0, 1], groups[index][-2][-1] == _COUNT
            explained = min(left[0, 0], left[1, 1]) <= 1e-7 * variance + 1e-13
            if explained or (shared <= 0 and not by_count):
                continue
            useful[index] = abs(shared), left[0, 0], left[1, 1], variance, by_count
            nodes = [self.values[name] for name in groups[index]]
            x, y = (
                _weighted(
                    [nodes[given + i], *nodes[:given]],
                    [1, *-weights[:, i]],
                    means[:given] @ weights[:, i] - means[given + i],
                )
                for i in (0, 1)
            )
            squares.append(sql("POWER(:x * :y, 2)", x=x, y=y))
        gains = [NO_GAIN] * len(groups)
        for index, square in zip(useful, self._means(squares), strict=True):
            shared, x_left, y_left, variance, by_count = useful[index]
            # The rows' own products keep a few outliers from passing for a gain, and the textbook
            # error does the same for a few rows that all miss a rare target.
            error = max(square, x_left * y_left) / self.count
            # With target values each pair of rows counts twice, once from either's fold.
            z = shared / math.sqrt(error if by_count else 2 * error)
            gains[index] = Gain(float(shared**2 / x_left / variance), float(z), by_count)
        return gains


def _regress(covariance: NDArray[Any], given: int) -> NDArray[Any]:
    """Least-squares weights of the first `given` values, for each of the others."""
    variances = np.diag(covariance)[:given]
    scale = np.where(variances > 1e-14, 1 / np.sqrt(np.maximum(variances, 1e-14)), 0)[:, None]
    correlation = covariance[:given, :given] * scale * scale.T
    solved = np.linalg.lstsq(correlation, covariance[:given, given:] * scale, rcond=1e-6)[0]
    weights: NDArray[Any] = solved * scale
    return weights


def _weighted(nodes: Sequence[Node], weights: Sequence[float], offset: float = 0) -> Node:
    terms = [sql(":w * :x", w=float(w), x=x) for x, w in zip(nodes, weights, strict=True)]
    return joined(":a + :b", [*terms, sql(":offset + 0", offset=float(offset))])
