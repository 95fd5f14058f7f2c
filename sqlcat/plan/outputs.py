"""The generated columns: their names, their types and their formulas."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

from sqlcat.encoders.base import Column, Context, Encoder, Vocabulary, check_width
from sqlcat.encoders.formula import Formula, Leaf, ValueType, inline
from sqlcat.encoders.row import Among, Known, LabelPart, LabelText, Level
from sqlcat.errors import SqlcatError, quoted
from sqlcat.plan.features import FeaturePlan
from sqlcat.plan.names import WantedName, name_outputs, slug

Identity = tuple[Hashable, ...]


@dataclass(frozen=True)
class Output:
    """A generated column. `identity` is what it stands for, which a refresh does not change."""

    name: str
    feature: str
    encoder: Encoder
    type: ValueType
    nullable: bool
    level: Level | None  # the label of a flag, or the class of a multiclass value
    suffix: str | int | None
    identity: Identity
    formula: Formula
    in_training: Formula  # None if a training row has the same formula


@dataclass(frozen=True)
class Guard:
    """A condition that each encoded row must meet, and what to say of a `subject` that does not."""

    condition: Formula
    problem: str
    subject: Formula
    needs_labels: bool = False


def guards(feature: FeaturePlan) -> list[Guard]:
    """The feature's `missing: error` and `unseen: error`."""
    found = []
    if feature.options.missing == "error":
        for part in range(len(feature.written.columns) or 1):
            label = LabelPart(feature.mapping, part)
            found.append(
                Guard(inline("NOT :x IS NULL", x=label), missing_label(feature.role), label)
            )
    problem = f"{feature.role} has a label that it has not seen, and its `unseen` is `error`."
    for encoder in feature.encoders:
        if feature.options.unseen == "error" and not encoder.stateless:
            subject = LabelText(feature.mapping)
            found.append(Guard(seen(feature, encoder), problem, subject, encoder.needs_labels()))
    return list(dict.fromkeys(found))


def missing_label(role: str) -> str:
    return f"{role} has a missing label, and its `missing` is `error`."


def seen(feature: FeaturePlan, encoder: Encoder) -> Leaf:
    """Whether the encoder has a value for the row's labels."""
    listed = encoder.listed()
    return Among(feature.mapping, tuple(listed)) if listed else Known(feature.mapping, or_rare=True)


def plan_outputs(
    features: Mapping[str, FeaturePlan],
    shared: Context,
    vocabularies: Mapping[str, Vocabulary] | None,
    names: Mapping[Identity, str],
) -> tuple[Output, ...]:
    """The columns in order, less those that need labels if there are no `vocabularies` yet.

    `names` are those that an earlier fit gave out.
    """
    made = list(_columns(features, shared, vocabularies))
    wanted = [_wanted_name(*column) for column in made]
    outputs = []
    for name, wish, (feature, encoder, column) in zip(
        name_outputs(wanted, names), wanted, made, strict=True
    ):
        formulas = [column.formula, column.in_training]
        as_null = feature.options.unseen == "as_null"
        if as_null and not encoder.stateless:
            template, known = "CASE WHEN :seen THEN :x END", seen(feature, encoder)
            formulas = [x and inline(template, seen=known, x=x) for x in formulas]
        outputs.append(
            Output(
                name=name,
                feature=feature.name,
                encoder=encoder,
                type=column.type,
                nullable=column.nullable or as_null,
                level=column.level,
                suffix=column.suffix,
                identity=wish.identity,
                formula=formulas[0],
                in_training=formulas[1],
            )
        )
    return tuple(outputs)


def _columns(
    features: Mapping[str, FeaturePlan],
    shared: Context,
    vocabularies: Mapping[str, Vocabulary] | None,
) -> Iterator[tuple[FeaturePlan, Encoder, Column]]:
    def context(feature: FeaturePlan, encoder: Encoder) -> Context:
        companion = features.get(feature.written.companions.get(encoder.id, ""))
        if companion and encoder.other_column() != feature.written.other:
            return context(companion, encoder)
        return Context(
            feature.target,
            feature.options.pooled,
            shared.past_only,
            feature.mapping,
            vocabularies.get(feature.mapping) if vocabularies else None,
            context(companion, companion.encoders[0]) if companion else None,
        )

    width = 0
    for feature in features.values():
        for encoder, named_apart in zip(feature.options.encoders, feature.encoders, strict=True):
            if feature.written.is_companion or (encoder.needs_labels() and vocabularies is None):
                continue
            try:
                maker = encoder if encoder.other_column() else named_apart
                columns = maker.columns(context(feature, encoder))
                check_width(width := width + len(columns))
            except SqlcatError as error:
                raise SqlcatError(f"{feature.role}, {encoder.kind}: {error}") from None
            yield from ((feature, encoder, column) for column in columns)


def _wanted_name(feature: FeaturePlan, encoder: Encoder, column: Column) -> WantedName:
    stem = feature.stem if encoder.named_by_label else f"{feature.stem}_{slug(encoder.title)}"
    if encoder.name and not (stem := slug(encoder.name)):
        raise SqlcatError(f"{feature.role}: the name {quoted(encoder.name)} needs an ASCII letter.")
    stem += f"_{slug(encoder.ending)}" if encoder.ending else ""
    identity: Identity = (feature.name, encoder.id, column.suffix)
    if column.level:
        labels = (None if label is None else str(label) for label in column.level.labels)
        identity = (feature.name, encoder.id, column.level.kind, *labels)
        identity += (column.suffix,) if column.suffix else ()
    return WantedName(identity, stem, column.suffix, column.level, feature.options.pooled)
