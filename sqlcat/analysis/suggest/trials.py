"""Training values for candidate features, and what they add to each other.

The core encodes the candidates: out-of-fold or, under `time`, from each row's past alone.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from sqlcat.analysis import queries
from sqlcat.analysis.learning import key_hash
from sqlcat.analysis.samples import over_rows, stored
from sqlcat.analysis.suggest.moments import (
    Array,
    InEngine,
    InMemory,
    Linear,
    Moments,
    Reading,
    regress,
    unexplained,
)
from sqlcat.analysis.timeline import Timeline
from sqlcat.fit.arrays import to_arrow
from sqlcat.fit.learn import learn, learn_columns
from sqlcat.fit.memory.codes import coded, crossed
from sqlcat.fit.run import Run
from sqlcat.fit.training_data import check_training_data, with_expression_types
from sqlcat.io.sources import Source, source_on
from sqlcat.plan import ColumnType, Learned, Plan, make_plan
from sqlcat.spec.options import Options
from sqlcat.sql import Node, Reader, Relation, sql

# The pseudo-count is the same in every fold. With `auto` it varies, and so does the order of
# the values, which costs trees more than the better shrinkage gains.
SMOOTH = 5
WORD_SMOOTH = 2  # the mean over a row's words shrinks them too
BINS = 10

# An engine that plans a chain of CTEs for each feature gets few at a time.
_LIVE_BATCH = 8
_MEMORY_BATCH = 256

Columns: TypeAlias = tuple[str, ...]  # one column of the trial rows, or a cross


@dataclass(frozen=True)
class Variant:
    """Columns under another encoder than `target`, or with a window in the time's own units."""

    columns: Columns
    kind: str
    window: float = 0
    of: str = ""  # the number of an aggregate
    delimiter: str = ""

    @property
    def supervised(self) -> bool:
        return self.kind in ("target", "word_target", "bins")

    def feature(self) -> dict[str, Any]:
        """The options of the feature that tries it."""
        given = {"window": self.window, "of": self.of, "delimiter": self.delimiter}
        options: dict[str, Any] = {name: value for name, value in given.items() if value}
        if self.kind == "bins":
            return {"from": self.columns, "bins": BINS, "encode": "target"}
        if self.supervised:
            options["smooth"] = WORD_SMOOTH if self.kind == "word_target" else SMOOTH
        return {"from": self.columns, "encode": {self.kind: options}}


Tried: TypeAlias = Columns | Variant  # bare columns stand for their `target` values
_Y: Columns = ("y",)
_PRIOR: Columns = ("constant",)
_BASE: Columns = ("base",)


@dataclass(frozen=True)
class Gain:
    """What a candidate's values add to others'."""

    share: float  # of the target's variance
    z: float  # in standard errors
    unsupervised: bool = False
    tests: int = 1  # of which this is the best

    @property
    def chance(self) -> float:
        """How often noise does as well. An unsupervised value may help with either sign."""
        return self.tests * math.erfc(self.z / math.sqrt(2)) / (1 if self.unsupervised else 2)

    def __str__(self) -> str:
        return f"{self.share:.2%} of the variance (z = {self.z:.1f})"


NO_GAIN = Gain(0, 0)


class Trials:
    """A sample with one target, on which any column or cross can be tried.

    `options` has a feature for each label and number to try. Their names must be plain SQL names.
    With `counts`, a cross may also earn its place by how common its labels are.
    """

    def __init__(
        self, source: Source, options: Options, counts: bool, timeline: Timeline | None
    ) -> None:
        self._counts = counts
        self._numeric = {name for name, feature in options.features.items() if feature.numeric}
        self._options: dict[str, Any] = {"target": "y", "keep": ["y"]}
        if timeline:
            known_at = "known" if timeline.known else None
            self._options["time"] = {"column": "moment", "gap": timeline.gap, "known_at": known_at}
        else:
            self._options["key"] = "row_key"
        self._source = _trial_rows(source, options, timeline)
        cells = {name: self._source.relation.read(name).node for name in ("y", "moment")}
        measures = {"n": "COUNT(*)", "mean": "AVG(y)", "span": "MAX(moment) - MIN(moment)"}
        measures["moments"] = "COUNT(DISTINCT moment)"
        totals = queries.totals(self._source, cells, {k: sql(v) for k, v in measures.items()})
        self.rows, self._mean = int(totals["n"]), float(totals["mean"])
        self.span = float(totals["span"])
        self.step = self.span / max(1, totals["moments"] - 1)  # from one time to the next
        self._arrays: dict[Hashable, Array] = {}
        self._base: dict[Tried, float] = {}

    def fit_base(self, singles: Sequence[Tried]) -> None:
        """Fit the linear model of single columns that a candidate must improve on."""
        inputs = [_PRIOR, *singles]
        covariance = self._encoded(inputs).covariances([[*inputs, _Y]])[0][1]
        weights = regress(covariance, len(inputs))[:, -1]
        self._base = dict(zip(inputs, map(float, weights), strict=True))

    def gains(
        self, candidates: Mapping[Any, Sequence[Tried]], over_base: bool = False
    ) -> dict[Any, Gain]:
        """What each candidate adds to the parts listed for it, and perhaps to the base model."""
        gains: dict[Any, Gain] = {}
        size = _MEMORY_BATCH if self._source.engine.in_process else _LIVE_BATCH
        # A fold's prior falls as its own mean rises. Holding it fixed removes that artefact.
        given = [_PRIOR, _BASE] if over_base else [_PRIOR]
        for batch in queries.batches(list(candidates), size):
            groups = [[*given, *candidates[c], c] for c in batch]
            counted = [c for c in batch if self._counts and isinstance(c, tuple) and len(c) > 1]
            for cross in counted:
                parts = [part for part in (*candidates[cross], cross) if isinstance(part, tuple)]
                groups.append([*given, cross, *(Variant(part, "count") for part in parts)])
            found = self._gains(groups)
            gains |= dict(zip(batch, found[: len(batch)], strict=True))
            for cross, by_count in zip(counted, found[len(batch) :], strict=True):
                gains[cross] = replace(min(gains[cross], by_count, key=lambda g: g.chance), tests=2)
        return gains

    def without_repeats(self, candidates: Sequence[Tried], least: float) -> list[Tried]:
        """Take the candidate that adds most to the base and to those taken, for as long as that is
        at least the share `least` of the target's variance."""
        group = [_PRIOR, _BASE, *candidates]
        covariance = self._encoded(group).covariances([[*group, _Y]])[0][1]
        left, taken = unexplained(covariance, 2), []
        floor = 1e-7 * np.diag(covariance)[2:-1] + 1e-13
        for _ in candidates:
            shares = left[-1, :-1] ** 2 / np.maximum(np.diag(left)[:-1], floor) / covariance[-1, -1]
            if shares[best := int(shares.argmax())] < least:
                break
            taken.append(candidates[best])
            left = left - np.outer(left[best], left[best]) / max(left[best, best], floor[best])
        return taken

    def _gains(self, groups: Sequence[Sequence[Tried]]) -> list[Gain]:
        """What the last value of each group adds to those before it."""
        rows = self._encoded(value for group in groups for value in group)
        useful, residuals = {}, []
        for index, (means, covariance) in enumerate(rows.covariances([[*g, _Y] for g in groups])):
            *others, candidate = groups[index]
            given, variance = len(others), covariance[-1, -1]
            weights, left = regress(covariance, given), unexplained(covariance, given)
            unsupervised = not _as_variant(candidate).supervised
            explained = min(left[0, 0], left[1, 1]) <= 1e-7 * variance + 1e-13
            if explained or (left[0, 1] <= 0 and not unsupervised):
                continue
            useful[index] = abs(left[0, 1]), left[0, 0], left[1, 1], variance, unsupervised
            x, y = (
                Linear([value, *others], [1, *-own], means[:given] @ own - mean)
                for value, own, mean in zip((candidate, _Y), weights.T, means[given:], strict=True)
            )
            residuals.append((x, y))
        gains = [NO_GAIN] * len(groups)
        for index, square in zip(useful, rows.squared_products(residuals), strict=True):
            shared, x_left, y_left, variance, unsupervised = useful[index]
            # The rows' own products keep a few outliers from passing for a gain, and the textbook
            # error does the same for a few rows that all miss a rare target.
            error = max(square, x_left * y_left) / self.rows
            # Out-of-fold, each pair of rows counts twice, once from either's fold.
            once = unsupervised or "time" in self._options
            z = shared / math.sqrt(error if once else 2 * error)
            gains[index] = Gain(float(shared**2 / x_left / variance), float(z), unsupervised)
        return gains

    def _encoded(self, values: Iterable[Tried]) -> Moments:
        wanted = dict.fromkeys(values)
        if with_base := _BASE in wanted:
            wanted |= dict.fromkeys(self._base)
        new = [value for value in wanted if value != _BASE and value not in self._arrays]
        source = self._source
        moments: Moments = InMemory(self._arrays)
        if new and source.engine.in_process:
            source = self._with_crosses(new)
            learned = learn(check_training_data(self._plan(new), source), source, by_fold=True)
            table = Run(learned, source, training=True).frame("arrow")
            self._arrays |= {v: how.array(table) for v, how in self._readings(new, learned).items()}
            moments = InMemory(self._arrays)
        elif new:
            learned = learn_columns(self._plan(new), source)
            query = stored(source, Run(learned, source, training=True).tree(ordered=False))
            nodes = {value: how.node() for value, how in self._readings(new, learned).items()}
            moments = InEngine(source, query, nodes)
        if with_base:
            moments.add(_BASE, Linear(list(self._base), list(self._base.values())))
        return moments

    def _with_crosses(self, values: Sequence[Tried]) -> Source:
        """The rows in memory with each cross as one integer, which is quickest to learn from.

        A label of one row teaches no other, so it is skipped as NULL. Most of a triple's are.
        """
        rows = self._source.frame
        crosses = {own: 0 for value in values if len(own := _as_variant(value).columns) > 1}
        labels = {name: coded(rows[name]) for name in set().union(*crosses)}
        for cross in crosses:
            codes = crossed([labels[name] for name in cross]).codes
            rows = rows.append_column(
                "_".join(cross), to_arrow(codes, np.bincount(codes)[codes] == 1)
            )
        return source_on(self._source.engine, rows) if crosses else self._source

    def _plan(self, values: Sequence[Tried]) -> Plan:
        features = {f"f{i}": self._feature(value) for i, value in enumerate(values)}
        return make_plan(Options(**self._options, features=features))

    def _feature(self, value: Tried) -> dict[str, Any]:
        if isinstance(value, tuple) and value[0] in self._numeric:
            return {"from": value, "encode": {"standardize": {"fill": True}}}
        variant = _as_variant(value)
        if self._source.engine.in_process and len(variant.columns) > 1:
            return variant.feature() | {"from": "_".join(variant.columns), "missing": "skip"}
        return variant.feature()

    def _readings(self, values: Sequence[Tried], learned: Learned) -> dict[Hashable, Reading]:
        """How to read the target, and the first output of each value's feature."""
        names = {output.feature: output.name for output in reversed(learned.plan.outputs)}
        readings: dict[Hashable, Reading] = {_Y: Reading("y")}
        for i, value in enumerate(values):
            name, kind = names[f"f{i}"], _as_variant(value).kind
            gap = self.span if kind == "recency" else self._mean
            least = 0 if "time" in self._options else 1  # else a row is among its label's own
            readings[value] = Reading(name, gap, least if kind in ("count", "recency") else None)
        return readings


def _as_variant(value: Tried) -> Variant:
    return value if isinstance(value, Variant) else Variant(value, "target")


def _trial_rows(source: Source, options: Options, timeline: Timeline | None) -> Source:
    """The rows that have a target, as a column for each feature. DuckDB's are held in memory."""
    plan = replace(make_plan(options), fold=None)  # the trial rows get folds of their own
    source = with_expression_types(Learned(plan), source)
    data = check_training_data(plan, source, summed=False)
    reader = Reader(data.learned, source.relation)
    y = reader.target(plan.targets["y"])
    low, high = (float(data.measured.found["y"][end]) for end in ("low", "high"))
    # From 0 to 1, so that sums of products lose no digits to an offset.
    scaled = sql("(:y - :low) / :range", y=y, low=low, range=(high - low) or 1.0)
    columns: dict[str, tuple[Node, ColumnType]] = {"y": (scaled, "float")}
    columns["constant"] = columns["moment"] = sql("0"), "integer"
    if timeline:
        kind = "integer" if timeline.dated else queries.types_of(source)[timeline.option.column]
        times = {"moment": timeline.time, "known": timeline.known}
        columns |= {name: (node, kind) for name, node in times.items() if node}
    else:
        columns["row_key"] = key_hash(source, options.key).node, "integer"
    for name, feature in plan.features.items():
        key = plan.mappings[feature.mapping].key
        if key.number:
            columns[name] = queries.finite(reader.number(key.number)), "float"
        else:
            label = reader.label(key.labels[0])
            columns[name] = label.node, "float" if label.type == "double" else label.type
    nodes = {name: node for name, (node, _) in columns.items()}
    query = over_rows(source.relation, nodes, sql("NOT :y IS NULL", y=y))
    if source.engine.in_process:
        return source_on(source.engine, source.engine.run(query))
    relation = Relation(
        source.relation.name,
        stored(source, query),
        {name: kind for name, (_, kind) in columns.items()},
        collated=source.relation.collated,
        mentions=source.relation.mentions,
    )
    return replace(source, relation=relation, frame=None)
