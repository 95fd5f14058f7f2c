"""The plan of a spec: its inputs, mappings and outputs, with no SQL text and no connection."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from sqlcat.encoders.base import Context, Vocabulary
from sqlcat.encoders.formula import TargetInfo, parts
from sqlcat.encoders.row import Lookup, Number
from sqlcat.plan.features import FeaturePlan, plan_features
from sqlcat.plan.inputs import (
    ConditionInput,
    FoldInput,
    Input,
    LabelInput,
    NumberInput,
    TargetInput,
    TimeInput,
)
from sqlcat.plan.mappings import MappingPlan
from sqlcat.plan.outputs import Guard, Output, guards, plan_outputs
from sqlcat.plan.text import plan_text
from sqlcat.spec.options import FoldColumn, Options


@dataclass(frozen=True)
class Plan:
    """Everything that a back end needs to know of a spec. Make one with `make_plan`."""

    spec: Options
    target: TargetInfo
    targets: Mapping[str, TargetInput]  # by the names that formulas use
    weight: NumberInput | None
    fold: FoldInput | None
    time: TimeInput | None
    known_at: TimeInput | None
    where: ConditionInput | None
    features: Mapping[str, FeaturePlan]
    mappings: Mapping[str, MappingPlan]
    outputs: tuple[Output, ...] = ()
    # Which of the rows that meet `where` are training rows, where a source has new ones too.
    trains_on: Literal["all", "with a target", "until the end"] = "all"

    @cached_property
    def inputs(self) -> list[Input]:
        keys = [mapping.key for mapping in self.mappings.values()]
        inputs: list[Input | None] = [one for key in keys for one in (*key.labels, key.number)]
        inputs += [*self.targets.values(), self.weight, self.fold, self.time]
        inputs += [self.known_at, self.where]
        return list(dict.fromkeys(one for one in inputs if one is not None))

    @cached_property
    def scoring_inputs(self) -> list[Input]:
        """Those that a new row must have. Most numbers are only learned from."""
        inputs: list[Input | None] = [x for m in self.mappings.values() for x in m.key.labels]
        leaves = (leaf for output in self.outputs for leaf in parts(output.formula))
        inputs += [self.mappings[x.mapping].key.number for x in leaves if isinstance(x, Number)]
        return list(dict.fromkeys(one for one in inputs if one is not None))

    @cached_property
    def guards(self) -> list[Guard]:
        return [guard for feature in self.features.values() for guard in guards(feature)]

    @property
    def filters_rows(self) -> bool:
        """Whether some rows of the training data are not learned from."""
        return bool(self.where) or self.trains_on != "all"

    @property
    def learned_mappings(self) -> list[MappingPlan]:
        """The mappings that have something to learn."""
        return [mapping for mapping in self.mappings.values() if mapping.values]

    @property
    def shaping(self) -> list[FeaturePlan]:
        """The features whose labels decide which columns there are, or whose bins are learned."""
        return [
            feature
            for feature in self.features.values()
            if any(encoder.needs_labels() for encoder in feature.encoders)
            or any(isinstance(x.bins, int) for x in self.mappings[feature.mapping].key.labels)
        ]

    @property
    def binned(self) -> list[LabelInput]:
        """The labels whose edges are learned."""
        return [x for x in self.inputs if isinstance(x, LabelInput) and isinstance(x.bins, int)]

    @property
    def second_targets(self) -> list[TargetInput]:
        numbers = dict.fromkeys(mapping.key.number for mapping in self.mappings.values())
        return [number for number in numbers if isinstance(number, TargetInput)]

    @cached_property
    def training_mappings(self) -> list[MappingPlan]:
        """Those from which a training row gets other values than a new row with its labels."""
        own = {self.features[o.feature].mapping for o in self.outputs if o.in_training}
        return [m for m in self.mappings.values() if m.held_out or m.name in own]

    @property
    def differs_in_training(self) -> bool:
        return bool(self.training_mappings)

    @property
    def needs_history(self) -> bool:
        """Whether some values exist only as of a time, so that rows need others to look back on."""
        return any(mapping.past_values for mapping in self.mappings.values())

    @property
    def reach(self) -> float | None:
        """How long before a row's time the oldest row that it sees was known. None for no limit."""
        schemes = [
            self.mappings[leaf.mapping].value(leaf.value).scheme
            for output in self.outputs
            for leaf in parts(output.formula)
            if isinstance(leaf, Lookup)
        ]
        past = [scheme for scheme in schemes if scheme.rows == "past"]
        reaches = [scheme.reach + scheme.gap for scheme in past if scheme.reach]
        return max(reaches, default=0) if len(reaches) == len(past) else None

    def with_outputs(
        self, vocabularies: Mapping[str, Vocabulary] | None, earlier: Sequence[Output] = ()
    ) -> "Plan":
        """The plan with the columns that these labels make. Those of `earlier` keep their names."""
        context = Context(self.target, past_only=bool(self.time))
        names = {output.identity: output.name for output in earlier}
        return replace(self, outputs=plan_outputs(self.features, context, vocabularies, names))

    def only(self, names: Collection[str]) -> "Plan":
        """The plan of some of the spec's features, with their companions."""
        features = {n: f for n, f in self.features.items() if f.written.owner in names}
        used = {feature.mapping for feature in features.values()}
        return replace(
            self,
            features=features,
            mappings={name: mapping for name, mapping in self.mappings.items() if name in used},
            outputs=tuple(output for output in self.outputs if output.feature in names),
        )

    def __str__(self) -> str:
        return plan_text(self.inputs, list(self.mappings.values()), self.outputs, self.shaping)


def make_plan(spec: Options, classes: Sequence[str | int] = ()) -> Plan:
    """Plan a spec. `classes` are those found in the data, for `classes: all`.

    Columns that depend on the training labels are added by `Plan.with_outputs`.
    """
    column = spec.target
    if column and isinstance(column.classes, tuple):
        classes = column.classes
    binary = bool(column and (column.classes or column.positive is not None))
    target = TargetInfo(weighted=bool(spec.weight), classes=tuple(classes), binary=binary)
    targets = {}
    if column and spec.supervised:
        labels = list[str | int | None](classes) or [column.positive]
        for name, label in zip(target.target_names, labels, strict=True):
            targets[name] = TargetInput(column.column, role="the target", stem=name, positive=label)
    features, mappings = plan_features(spec, target)
    kind: Literal["date", "number"] | None = None
    if spans := spec.spans:
        kind = "date" if isinstance(spans[0], str) else "number"
    columns = spec.training_columns
    time, known_at = (
        TimeInput(columns[x], role=f"`{x}`", stem=x, kind=kind) if x in columns else None
        for x in ("time", "known_at")
    )
    plan = Plan(
        spec=spec,
        target=target,
        targets=targets,
        weight=NumberInput(spec.weight, role="`weight`", stem="weight") if spec.weight else None,
        fold=_fold(spec),
        time=time,
        known_at=known_at if targets else None,
        where=ConditionInput(sql=spec.where, role="`where`") if spec.where else None,
        features=features,
        mappings=mappings,
    )
    return plan.with_outputs(None)


def _fold(spec: Options) -> FoldInput | None:
    if not spec.supervised or spec.scheme != "folds":
        return None
    if isinstance(spec.folds, FoldColumn):
        return FoldInput(spec.folds.column, role="`folds`", stem="fold")
    return FoldInput(role="`folds`", stem="fold", count=spec.fold_count)
