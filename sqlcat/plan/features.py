"""From a spec's features to mappings, with each mapping listed once."""

from dataclasses import dataclass, replace
from itertools import count

from sqlcat import limits
from sqlcat.encoders.base import Context, Encoder
from sqlcat.encoders.formula import Scheme, TargetInfo, Value
from sqlcat.encoders.positions import position
from sqlcat.encoders.spans import LooksBack, in_units
from sqlcat.errors import quoted
from sqlcat.plan.inputs import Input, LabelInput, NumberInput, TargetInput, ValueInput
from sqlcat.plan.mappings import MappingKey, MappingPlan, Pooling, orders
from sqlcat.plan.names import in_fold, slug, stems
from sqlcat.spec.feature import Feature, SpecFeature
from sqlcat.spec.options import Options, OrderedFolds

TRUE_WORDS, FALSE_WORDS = ("true", "yes", "t", "y"), ("false", "no", "f", "n")


@dataclass(frozen=True)
class FeaturePlan:
    """A feature of the spec, or a companion of one, and its share of a mapping."""

    written: SpecFeature
    stem: str
    mapping: str
    values: tuple[str, ...]  # the names of its own values in the mapping
    encoders: tuple[Encoder, ...]  # the spec's, renamed where two would name a value alike
    target: TargetInfo

    @property
    def name(self) -> str:
        return self.written.name

    @property
    def options(self) -> Feature:
        return self.written.options

    @property
    def role(self) -> str:
        return f"feature {quoted(self.written.owner)}"


def plan_features(
    spec: Options, target: TargetInfo
) -> tuple[dict[str, FeaturePlan], dict[str, MappingPlan]]:
    """The features with their companions, and the mappings that they share, by name."""
    features: dict[str, FeaturePlan] = {}
    mappings: dict[str, MappingPlan] = {}
    by_key: dict[MappingKey, list[str]] = {}
    owners = stems(spec.features)
    for written in spec.with_companions():
        suffix = f"_{slug(written.suffix)}" if written.suffix else ""
        stem, role = owners[written.owner] + suffix, f"feature {quoted(written.owner)}"
        context = Context(
            target_of(_other(written), target), written.options.pooled, bool(spec.time)
        )
        encoders = _named_apart(tuple(written.options.encoders), context)
        own = tuple(encoder for encoder in encoders if encoder.other_column() == written.other)
        stateless = all(encoder.stateless for encoder in encoders)
        values, past = ((), ()) if stateless else _values(own, context, spec)
        key = _key(written, stem, role)
        alike = by_key.setdefault(key, [])
        name = next(
            (name for name in alike if _can_hold(mappings[name], values, past)), written.name
        )
        if name == written.name:
            alike.append(name)
            mappings[name] = MappingPlan(name, key, values, stem, role, past)
        else:
            shared = mappings[name]
            both, past = _once([*shared.values, *values]), _once([*shared.past_values, *past])
            mappings[name] = replace(shared, values=both, past_values=past)
        names = tuple(value.name for value in values)
        features[written.name] = FeaturePlan(written, stem, name, names, encoders, context.target)
    return features, mappings


def target_of(number: Input | None, target: TargetInfo) -> TargetInfo:
    """What the formulas of a mapping with this number take for the target."""
    if not isinstance(number, TargetInput):
        return target
    return TargetInfo(target.weighted, binary=number.positive is not None, name="x")


def _other(written: SpecFeature) -> Input | None:
    if (other := written.other) is None:
        return None
    stem = slug(other.name) or "other"
    if other.read_as == "target":
        return TargetInput(other.name, role="the target", stem=stem, positive=other.positive)
    kind = NumberInput if other.read_as == "number" else ValueInput
    return kind(other.name, role=f"`of` in feature {quoted(written.owner)}", stem=stem)


def _can_hold(mapping: MappingPlan, values: tuple[Value, ...], past: tuple[Value, ...]) -> bool:
    own = {value.name: value for value in (*mapping.values, *mapping.past_values)}
    return bool(own) == bool(values) and all(own.get(v.name, v) == v for v in (*values, *past))


def _values(
    encoders: tuple[Encoder, ...], context: Context, spec: Options
) -> tuple[tuple[Value, ...], tuple[Value, ...]]:
    """What a table keeps, with its counts and positions, and what exists only as of a time."""
    kept, past = [_with_scheme(context.target.count, None, spec)], []
    for encoder in encoders:
        own = [_with_scheme(value, encoder, spec) for value in encoder.values(context)]
        if encoder.needs_history():
            past += [value for value in own if value.held_out]
        else:
            kept += own
    return _once([*kept, *map(position, orders(tuple(kept)))]), _once(past)


def _once(values: list[Value]) -> tuple[Value, ...]:
    return tuple({value.name: value for value in values}.values())


def _named_apart(encoders: tuple[Encoder, ...], context: Context) -> tuple[Encoder, ...]:
    """Lengthen an encoder's `name` until none of its values is named like another's."""
    if not any(encoder.name for encoder in encoders):
        return encoders
    taken: dict[str, object] = {}
    apart = list(encoders)
    for index in sorted(range(len(encoders)), key=lambda i: len(encoders[i].name or "")):
        for extra in count(1):
            names = _stored_names(apart[index], context)
            if all(taken.get(name, meaning) == meaning for name, meaning in names.items()):
                break
            longer = f"{encoders[index].name}{'_' * extra}"
            apart[index] = encoders[index].model_copy(update={"name": longer})
        taken |= names
    return tuple(apart)


def _stored_names(encoder: Encoder, context: Context) -> dict[str, object]:
    """Each name that the encoder's values may have in a table, and what it stands for."""
    names: dict[str, object] = {}
    for value in encoder.values(context):
        names[value.name] = value
        if value.learns == "target":
            names |= {in_fold(value.name, fold): (value, fold) for fold in range(limits.FOLDS)}
    return names


def _with_scheme(value: Value, encoder: Encoder | None, spec: Options) -> Value:
    if spec.time and value.learns != "labels":
        known = bool(spec.time.known_at) and value.learns == "target"
        scheme = Scheme("past", in_units(spec.time.gap), known=known)
        if isinstance(encoder, LooksBack):
            window, half_life = (sum(map(in_units, x)) for x in (encoder.window, encoder.half_life))
            scheme = replace(scheme, window=window, half_life=half_life)
        return replace(value, scheme=scheme)
    if value.learns != "target":
        return value
    if isinstance(spec.folds, OrderedFolds):
        return replace(value, scheme=Scheme("earlier folds"))
    return replace(value, scheme=Scheme("other folds" if spec.scheme == "folds" else "all but one"))


def _key(written: SpecFeature, stem: str, role: str) -> MappingKey:
    feature = written.options
    columns = written.columns or (None,)
    if feature.numeric:
        return MappingKey(number=NumberInput(columns[0], feature.sql, role, stem))
    listed = [level.labels for encoder in feature.encode for level in encoder.listed() or ()]
    labels = []
    for part, column in enumerate(columns):
        spelled = map(str, [*feature.map, *(labels[part] for labels in listed)])
        labels.append(
            LabelInput(
                column,
                feature.sql,
                role,
                stem if len(columns) == 1 else slug(column) or stem,
                trim=feature.trim,
                lower=feature.lower,
                missing_values=feature.missing_values,
                prefix=feature.prefix,
                groups=tuple(feature.map.items()),
                fill=feature.missing["fill"] if isinstance(feature.missing, dict) else None,
                required=feature.missing == "error",
                truth_words=tuple(w for w in spelled if w.lower() in TRUE_WORDS + FALSE_WORDS),
                bins=feature.bins_of(column),
            )
        )
    of_words = feature.pooled and written.split is not None
    return MappingKey(
        tuple(labels),
        _other(written),
        missing=feature.missing if feature.missing in ("skip", "mode") else "category",
        split=written.split,
        pooling=Pooling(feature.top, feature.min_count, feature.min_share, of_words),
    )
