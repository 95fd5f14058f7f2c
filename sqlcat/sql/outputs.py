"""The generated columns of a spec: which there are, their types and their names."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlcat.encoders.base import Category, Encoder, Output, check_width
from sqlcat.encoders.formula import Setting, Value
from sqlcat.errors import SqlcatError, quoted
from sqlcat.sql.learned import Learned
from sqlcat.sql.names import Wanted, name_outputs, slug
from sqlcat.sql.trees import Node, ValueType
from sqlcat.sql.units import Unit


@dataclass(frozen=True)
class GeneratedColumn:
    name: str
    feature: str
    encoder: Encoder
    type: ValueType
    nullable: bool
    category: Category | None  # the label of a flag, or the class of a multiclass value
    suffix: str | int | None

    @property
    def identity(self) -> tuple[Hashable, ...]:
        return _identity(self.feature, self.encoder, self.category, self.suffix)


def _identity(
    feature: str, encoder: Encoder, category: Category | None, suffix: str | int | None
) -> tuple[Hashable, ...]:
    if category is None:
        return (feature, encoder.id, suffix)
    labels = (None if label is None else str(label) for label in category.labels)
    return (feature, encoder.id, category.kind, *labels)


class Shape:
    """A row with no data: enough for an encoder to say which columns it makes."""

    def __init__(self, unit: Unit, learned: Learned) -> None:
        self._unit, self._learned = unit, learned

    @property
    def setting(self) -> Setting:
        return self._learned.setting

    def pooled(self) -> bool:
        return self._unit.feature.pooled

    def size(self) -> int:
        return self._learned.mappings[self._unit.name].size

    def categories(self, position: Value, top: int | None = None) -> list[Category]:
        return self._learned.mappings[self._unit.name].categories(position.name, top)

    def companion(self, encoder: Encoder) -> "Shape":
        return Shape(self._unit.companions[encoder.id], self._learned)

    def value(self, value: Value) -> Node:
        return exp.Null()

    def has(self, category: Category) -> Node:
        return exp.Null()

    def choose(self, codes: Sequence[tuple[Category, float]], default: float | None) -> Node:
        return exp.Null()

    def text(self) -> Node:
        return exp.Null()

    def number(self) -> Node:
        return exp.Null()

    def own_weight(self) -> Node | None:
        return None


def _outputs(units: Mapping[str, Unit], learned: Learned) -> Iterator[tuple[Unit, Encoder, Output]]:
    width = 0
    for unit in units.values():
        for encoder in unit.feature.encode:
            try:
                outputs = encoder.outputs(Shape(unit, learned))
                check_width(width := width + len(outputs))
            except SqlcatError as error:
                raise SqlcatError(f"{unit.role}, {encoder.kind}: {error}") from None
            yield from ((unit, encoder, output) for output in outputs)


def generated_columns(
    units: Mapping[str, Unit],
    learned: Learned,
    fixed: Mapping[tuple[Hashable, ...], str] | None = None,
) -> list[GeneratedColumn]:
    """List the columns in order. `fixed` has the names that an earlier fit gave out."""
    outputs = list(_outputs(units, learned))
    wanted = []
    for unit, encoder, output in outputs:
        stem = unit.stem if encoder.named_by_label else f"{unit.stem}_{encoder.kind}"
        if encoder.name and not (stem := slug(encoder.name)):
            raise SqlcatError(
                f"{unit.role}: the name {quoted(encoder.name)} needs an ASCII letter."
            )
        identity = _identity(unit.name, encoder, output.category, output.suffix)
        wanted.append(Wanted(identity, stem, output.suffix, output.category, unit.feature.pooled))
    return [
        GeneratedColumn(
            name,
            unit.name,
            encoder,
            output.type,
            output.nullable or unit.feature.unseen == "as_null",
            output.category,
            output.suffix,
        )
        for name, (unit, encoder, output) in zip(
            name_outputs(wanted, fixed or {}), outputs, strict=True
        )
    ]
