"""What analysis asks of the code that learns and applies specs, one small function a need.

Only `profile.strength` and `drift.counts` reach further, for a formula and for a fit's mappings.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlcat.analysis.summary import TargetKind
from sqlcat.encoders import Count, Target
from sqlcat.encoders.formula import Setting
from sqlcat.fit import plan
from sqlcat.fit.learn import Learner
from sqlcat.fit.survey import survey
from sqlcat.io.sources import Source
from sqlcat.spec.options import Feature, Options
from sqlcat.sql import folds
from sqlcat.sql.apply import encode_query
from sqlcat.sql.encoding import Encoding, Request
from sqlcat.sql.labels import Label
from sqlcat.sql.learned import Learned
from sqlcat.sql.outputs import generated_columns
from sqlcat.sql.reader import Reader
from sqlcat.sql.trees import Node
from sqlcat.sql.units import units_of

ANY_SUPERVISED = {"any": Feature(sql="1", encode=(Target(),))}


@dataclass(frozen=True)
class TrainingInputs:
    """What a spec reads from a training row besides its features, as SQL over the source."""

    kind: TargetKind
    setting: Setting  # the target's classes, and the sums that formulas need of it
    targets: dict[str, Node]  # the target as a double, or one for each class
    weight: Node | None
    time: Node | None
    condition: Node | None


def training_inputs(spec: Options, source: Source) -> TrainingInputs:
    """Check that a supervised spec can learn from the source, and find its target's type."""
    found = survey(spec, source)
    reader, setting = Reader(spec, source.relation, found.learned), found.shortcuts
    kind: TargetKind = (
        "multiclass" if setting.classes else "binary" if setting.binary else "numeric"
    )
    time = reader.time() if spec.time else None
    return TrainingInputs(
        kind, setting, reader.targets(), reader.weight(), time, reader.condition()
    )


def _reader(spec: Options, source: Source) -> Reader:
    relation = source.relation
    types = dict(relation.columns or {}), dict(relation.expressions)
    return Reader(spec, relation, Learned(Setting(), *types))


def expression(spec: Options, source: Source, text: str, role: str) -> Node:
    """A user's SQL, in the spec's dialect, over the source's columns."""
    return _reader(spec, source).expression(text, role).node


def feature_inputs(spec: Options, source: Source) -> dict[str, Label | Node]:
    """The label, or else the number, that each one-column feature reads from a row."""
    reader = _reader(spec, plan.typed(spec, source))
    return {
        name: reader.number(unit) if unit.feature.numeric else reader.labels(unit)[0]
        for name, unit in units_of(spec).items()
    }


def key_hash(source: Source, key: tuple[str, ...]) -> Label:
    """A hash of each row's key, or else of its position: its fold among very many."""
    spec = Options(key=key, features={"any": Feature(encode=(Count(),))})
    return _reader(spec.model_copy(update={"folds": folds.PRIME}), source).fold()


def mapping_rows(spec: Options, source: Source) -> dict[str, list[dict[str, Any]]]:
    """Learn a spec. Each feature's labels come back with their values, by the encoders' ids."""
    mappings = plan.frozen(spec, source, folds=False).learned.mappings
    return {name: mapping.known.to_pylist() for name, mapping in mappings.items()}


def output_features(spec: Options, source: Source) -> dict[str, str]:
    """The columns that a spec would generate, each with its feature."""
    return {c.name: c.feature for c in plan.live(spec, plan.typed(spec, source)).columns}


def training_values(
    spec: Options, source: Source, learned_before: dict[str, Any]
) -> tuple[Node, Mapping[str, tuple[str, str]]]:
    """A query of the out-of-fold values, and each generated column's feature and encoder.

    `learned_before` keeps mappings between calls on one source, by their features' names.
    """
    engine = source.engine
    if engine.in_process:
        units = units_of(spec)
        learner = Learner(spec, source, survey(spec, source), by_fold=True)
        learned = learner.learn(unit for name, unit in units.items() if name not in learned_before)
        learned_before |= learned.mappings
        learned = replace(learned, mappings=learned_before)
        encoding = Encoding(spec, units, learned, generated_columns(units, learned), True, learned)
    else:
        encoding = plan.live(spec, source)
    request = Request(
        source.relation, engine.dialect, True, tables=engine.lookup_table, ordered=False
    )
    outputs = {c.name: (c.feature, c.encoder.kind) for c in encoding.columns}
    return encode_query(encoding, request), outputs
