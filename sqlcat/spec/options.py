"""The options of a spec and of its features, and the rules between them."""

import math
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sqlcat import limits
from sqlcat.encoders import ENCODERS, Encoder
from sqlcat.encoders.base import as_listed
from sqlcat.errors import SpecError, listing, nearest, quoted
from sqlcat.model import Count, Label, Model, Name, Names, as_label, as_list, one_of, plain

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_DURATION = re.compile(rf"([0-9]{{1,7}}) *({'|'.join(_SECONDS)})s?")


def keywords(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise SpecError(f"should be a mapping of options, not {quoted(value)}.")
    return {str(name): option for name, option in value.items()}


def _as_encoder(value: Any) -> Encoder:
    if isinstance(value, Encoder):
        return value
    if isinstance(value, dict) and len(value) != 1:
        raise SpecError(
            f"expected one encoder, but found {listing(value) or 'nothing'}. Put several encoders "
            "in a list; a feature with options of its own needs the key `encode`."
        )
    kind, options = next(iter(value.items())) if isinstance(value, dict) else (value, None)
    if not isinstance(kind, str) or kind not in ENCODERS:
        raise SpecError(f"there is no encoder {quoted(kind)}. {nearest(kind, ENCODERS)}")
    try:
        return ENCODERS[kind](**keywords({} if options is None else options))
    except SpecError as error:
        raise SpecError(error.problem, (kind, *error.path)) from None


def _as_missing(value: Any) -> Any:
    if isinstance(value, dict) and list(value) == ["fill"] and value["fill"] is not None:
        return {"fill": as_label(value["fill"])}
    return one_of(value, "category", "skip", "mode", "error", otherwise="{fill: label}")


def _as_groups(value: Any) -> Any:
    if not isinstance(value, dict) or None in value:
        raise SpecError("should map labels to groups. For NULL, use `missing: {fill: label}`.")
    return value


class Feature(Model):
    """Where a feature's labels come from, how they are cleaned and pooled, and its encoders."""

    from_: Annotated[Names, Field(alias="from", max_length=limits.CROSS_COLUMNS)] = ()
    sql: Name | None = None
    trim: bool = False
    lower: bool = False
    missing_values: Annotated[tuple[Label, ...], BeforeValidator(as_list)] = ()
    prefix: Annotated[int, Field(ge=1, le=2**31 - 1)] | None = None
    map: Annotated[dict[Label, Label], BeforeValidator(_as_groups)] = {}  # noqa: RUF012
    missing: Annotated[
        Any,
        BeforeValidator(
            _as_missing,
            json_schema_input_type=Literal["category", "skip", "mode", "error"]
            | dict[Literal["fill"], str | int],
        ),
    ] = "category"
    top: Count | None = None
    min_count: Count | None = None
    min_share: Annotated[float, Field(gt=0, le=1)] | None = None
    unseen: Annotated[
        Literal["neutral", "as_null", "error"],
        BeforeValidator(lambda word: one_of(word, "neutral", "as_null", "error")),
    ] = "neutral"
    encode: Annotated[
        tuple[Encoder, ...],
        Field(min_length=1),
        BeforeValidator(lambda value: tuple(map(_as_encoder, as_list(value)))),
    ]

    if TYPE_CHECKING:  # the short forms are not the fields' own types

        def __init__(self, **options: Any) -> None: ...

    @property
    def pooled(self) -> bool:
        return bool(self.top or self.min_count or self.min_share)

    @property
    def numeric(self) -> bool:
        return self.encode[0].numeric

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.from_ and self.sql:
            raise SpecError("give `from` or `sql`, not both.")
        ids = [encoder.id for encoder in self.encode]
        if twice := [name for name in ids if ids.count(name) > 1]:
            raise SpecError(f"{quoted(twice[0])} is listed twice. Give one of them a `name`.")
        if numeric := [encoder.kind for encoder in self.encode if encoder.numeric]:
            others = [e.kind for e in self.encode if not e.numeric]
            others += [name for name in self.options() if name not in ("from", "sql", "encode")]
            if others or len(self.from_) > 1:
                clash = f"`{others[0]}`" if others else "a cross"
                raise SpecError(f"{numeric[0]} reads one number, so it cannot go with {clash}.")
        width = len(self.from_) or 1
        for encoder in self.encode:
            if width > 1 and (companion := encoder.companion()) and companion.split:
                raise SpecError(f"{encoder.kind} reads one column, not a cross.")
            for category in encoder.listed() or ():
                if len(category.labels) != width:
                    raise SpecError(
                        f"{encoder.kind} lists {quoted(plain(category.labels))}, but each of this "
                        f"feature's labels has {width} part(s)."
                    )
        return self

    def plain(self) -> Any:
        options = super().plain()
        for name in ("from", "encode"):
            if len(options.get(name, ())) == 1:
                options[name] = options[name][0]
        return options if len(options) > 1 else options["encode"]


def _as_feature(value: Any) -> Feature:
    if isinstance(value, Feature):
        return value
    if isinstance(value, dict) and "encode" in value:
        return Feature(**keywords(value))
    return Feature(encode=tuple(map(_as_encoder, as_list(value))))


class ColumnOption(Model):
    """An option that is a column's name, or a mapping with `column` and more."""

    column: Name

    @classmethod
    def read(cls, value: Any) -> Any:
        if value is None or isinstance(value, cls):
            return value
        return cls(**keywords(value)) if isinstance(value, dict) else cls(column=value)

    def plain(self) -> Any:
        options = super().plain()
        return options if len(options) > 1 else self.column


def _as_classes(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value if value is None else one_of(value, "all", otherwise="a list of labels")
    classes = as_listed(value)
    if len(classes) > limits.CLASSES or not all(isinstance(c, str | int) for c in classes):
        raise SpecError(f"should list at most {limits.CLASSES} labels, none of them null.")
    return classes


class TargetColumn(ColumnOption):
    """The column that supervised encoders learn from."""

    positive: Label = None
    classes: Annotated[
        Any, BeforeValidator(_as_classes, json_schema_input_type=Literal["all"] | list[str | int])
    ] = None

    @model_validator(mode="after")
    def _one_reading(self) -> Self:
        if self.positive is not None and self.classes:
            raise SpecError("give `positive` or `classes`, not both.")
        return self


def _as_gap(value: Any) -> Any:
    if isinstance(value, str) and _DURATION.fullmatch(value):
        return value
    try:
        gap = float(value)
    except (TypeError, ValueError, OverflowError):
        gap = -1
    if not 0 <= gap < math.inf:
        raise SpecError(f"should be a number or a duration such as `7 days`, not {quoted(value)}.")
    return int(gap) if gap % 1 == 0 and gap < 2**62 else gap


class TimeColumn(ColumnOption):
    """The column that orders training rows, and how late their targets arrive."""

    gap: Annotated[Any, BeforeValidator(_as_gap, json_schema_input_type=float | str)] = 0

    @property
    def gap_in_units(self) -> float:
        """The gap in the column's own units, or in microseconds for a duration."""
        if isinstance(self.gap, str) and (match := _DURATION.fullmatch(self.gap)):
            return int(match[1]) * _SECONDS[match[2]] * 1_000_000
        gap: float = self.gap
        return gap


class FoldColumn(Model):
    """The column that holds folds of the user's own."""

    column: Name


def _as_folds(value: Any) -> Any:
    if isinstance(value, FoldColumn):
        return value
    if isinstance(value, dict):
        return FoldColumn(**keywords(value))
    if isinstance(value, str):
        return one_of(value, "leave_one_out", otherwise="a number or {column: name}")
    if not isinstance(value, int) or not 2 <= value <= limits.FOLDS:
        raise SpecError(f"should be a number from 2 to {limits.FOLDS}, not {quoted(value)}.")
    return value


def _as_keep(value: Any) -> Any:
    if isinstance(value, list | tuple) and all(isinstance(name, str | int) for name in value):
        return tuple(dict.fromkeys(map(str, value)))
    return one_of(value, "rest", "all", otherwise="a list of columns")


class Options(Model):
    """Everything that a spec says. `Spec` adds what it can do."""

    target: Annotated[
        TargetColumn | None,
        BeforeValidator(TargetColumn.read, json_schema_input_type=str | TargetColumn),
    ] = None
    key: Annotated[Names, Field(max_length=limits.CROSS_COLUMNS)] = ()
    where: Name | None = None
    folds: Annotated[
        Any,
        BeforeValidator(
            _as_folds, json_schema_input_type=int | Literal["leave_one_out"] | FoldColumn
        ),
    ] = 5
    time: Annotated[
        TimeColumn | None, BeforeValidator(TimeColumn.read, json_schema_input_type=str | TimeColumn)
    ] = None
    weight: Name | None = None
    keep: Annotated[
        Any, BeforeValidator(_as_keep, json_schema_input_type=Literal["rest", "all"] | list[str])
    ] = "rest"
    dialect: str = "duckdb"
    features: Annotated[
        dict[Name, Annotated[Feature, BeforeValidator(_as_feature)]],
        Field(min_length=1, max_length=limits.FEATURES),
    ]

    if TYPE_CHECKING:  # the short forms are not the fields' own types

        def __init__(self, **options: Any) -> None: ...

    @property
    def encoders(self) -> list[Encoder]:
        return [encoder for feature in self.features.values() for encoder in feature.encode]

    @property
    def supervised(self) -> bool:
        return any(encoder.supervised for encoder in self.encoders)

    @property
    def scheme(self) -> Literal["folds", "leave_one_out", "time"]:
        if self.time:
            return "time"
        return "leave_one_out" if self.folds == "leave_one_out" else "folds"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, feature in self.features.items():
            for encoder in feature.encode:
                if problem := self._problem_with(encoder):
                    raise SpecError(f"{encoder.kind} {problem}", ("features", quoted(name)[1:-1]))
        return self

    def _problem_with(self, encoder: Encoder) -> str | None:
        if encoder.supervised and self.target is None:
            return "needs a target. Add `target: COLUMN` to the spec."
        if encoder.needs_folds and self.scheme != "folds":
            return f"needs folds, so it cannot go with `{self.scheme}`. Use `target` instead."
        classified = self.target and (self.target.classes or self.target.positive is not None)
        if encoder.target_range == "number" and classified:
            return "needs a numeric target, not classes."
        return None

    def plain(self) -> Any:
        options = super().plain()
        return {**options, "key": self.key[0]} if len(self.key) == 1 else options
