"""The options of a spec, and the rules between them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sqlcat import limits
from sqlcat.encoders import Encoder
from sqlcat.encoders.base import OtherColumn, as_listed
from sqlcat.encoders.spans import LooksBack, Span, as_span
from sqlcat.errors import SpecError, SqlcatError, nearest, quoted
from sqlcat.model import Label, Model, Name, Names, one_of
from sqlcat.spec.expressions import columns_of, parse_expression
from sqlcat.spec.feature import Feature, SpecFeature, as_feature, family, keywords

DIALECT_NAMES = (
    *("duckdb", "postgres", "spark", "databricks", "trino", "clickhouse"),
    *("bigquery", "snowflake", "redshift"),
)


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


class TimeColumn(ColumnOption):
    """The column that holds each row's time, and when its target comes to be known."""

    gap: Annotated[Any, BeforeValidator(as_span, json_schema_input_type=float | str)] = 0
    known_at: Name | None = None


class FoldColumn(Model):
    """The column that holds folds of the user's own."""

    column: Name


def _as_fold_count(value: Any) -> int:
    if not isinstance(value, int) or not 2 <= value <= limits.FOLDS:
        raise SpecError(f"should be a number from 2 to {limits.FOLDS}, not {quoted(value)}.")
    return value


class OrderedFolds(Model):
    """So many folds, each of which learns from those before it."""

    ordered: Annotated[int, BeforeValidator(_as_fold_count)]


def _as_folds(value: Any) -> Any:
    if isinstance(value, FoldColumn | OrderedFolds):
        return value
    if isinstance(value, dict):
        return (OrderedFolds if "ordered" in value else FoldColumn)(**keywords(value))
    if isinstance(value, str):
        return one_of(value, "leave_one_out", otherwise="a number, {ordered: n} or {column: name}")
    return _as_fold_count(value)


def _as_keep(value: Any) -> Any:
    if isinstance(value, list | tuple) and all(isinstance(name, str | int) for name in value):
        return tuple(dict.fromkeys(map(str, value)))
    return one_of(value, "rest", "all", otherwise="a list of columns")


@contextmanager
def _at(*path: str) -> Iterator[None]:
    try:
        yield
    except SqlcatError as error:
        raise SpecError(str(error), tuple(quoted(step)[1:-1] for step in path)) from None


class Options(Model):
    """Everything that a spec says. `Spec` adds what it can do."""

    target: Annotated[
        TargetColumn | None,
        BeforeValidator(TargetColumn.read, json_schema_input_type=str | TargetColumn),
    ] = None
    key: Annotated[
        Names,
        Field(max_length=limits.CROSS_COLUMNS),
        BeforeValidator(
            lambda key: () if key is None else key, json_schema_input_type=str | list[str]
        ),
    ] = ()
    where: Name | None = None
    folds: Annotated[
        Any,
        BeforeValidator(
            _as_folds,
            json_schema_input_type=int | Literal["leave_one_out"] | OrderedFolds | FoldColumn,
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
        dict[Name, Annotated[Feature, BeforeValidator(as_feature)]],
        Field(min_length=1, max_length=limits.FEATURES),
    ]

    if TYPE_CHECKING:  # the short forms are not the fields' own types

        def __init__(self, **options: Any) -> None: ...

    @property
    def encoders(self) -> list[Encoder]:
        return [encoder for feature in self.features.values() for encoder in feature.encoders]

    @property
    def supervised(self) -> bool:
        return any(encoder.supervised for encoder in self.encoders)

    @property
    def scheme(self) -> Literal["folds", "leave_one_out", "time"]:
        if self.time:
            return "time"
        return "leave_one_out" if self.folds == "leave_one_out" else "folds"

    @property
    def fold_count(self) -> int | None:
        """How many folds the key or the position is cut into, if it is."""
        count = self.folds.ordered if isinstance(self.folds, OrderedFolds) else self.folds
        return count if isinstance(count, int) else None

    def with_companions(self) -> list[SpecFeature]:
        """The features in order, each followed by the companions of its encoders."""
        return [member for name in self.features for member in family(name, self.features)]

    @property
    def training_columns(self) -> dict[str, str]:
        """The columns that data to be scored may well lack, by the option that names each."""
        folds = self.folds if isinstance(self.folds, FoldColumn) else None
        options = {"target": self.target, "time": self.time, "folds": folds}
        columns = {name: option.column for name, option in options.items() if option}
        more = {"weight": self.weight, "known_at": self.time and self.time.known_at}
        more |= {f"target {name}": name for name in self.targets[1:]}
        return columns | {name: column for name, column in more.items() if isinstance(column, str)}

    @property
    def other_columns(self) -> list[OtherColumn]:
        """Those that are aggregated, and the second targets."""
        return list(dict.fromkeys(filter(None, (e.other_column() for e in self.encoders))))

    @property
    def targets(self) -> list[str]:
        """The target's column, and then those of the second targets."""
        second = [other.name for other in self.other_columns if other.read_as == "target"]
        return list(dict.fromkeys([self.target.column, *second])) if self.target else []

    @property
    def spans(self) -> list[Span]:
        """Each gap, window and half-life."""
        own = [
            s for encoder in self.encoders if isinstance(encoder, LooksBack) for s in encoder.spans
        ]
        return [self.time.gap, *own] if self.time and self.time.gap else own

    def columns_read(self) -> set[str]:
        """The case-folded name of every column that the spec reads."""
        names = [*self.key, *self.training_columns.values()]
        names += [other.name for other in self.other_columns]
        names += columns_of(self.where, self.dialect) if self.where else []
        names += [name for member in self.with_companions() for name in member.reads(self.dialect)]
        return {name.casefold() for name in names}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, feature in self.features.items():
            for encoder in feature.encoders:
                if problem := self._problem_with(encoder):
                    raise SpecError(f"{encoder.kind} {problem}", ("features", quoted(name)[1:-1]))
        if self.dialect not in DIALECT_NAMES:
            problem = f"sqlcat writes no SQL for the dialect {quoted(self.dialect)}."
            raise SpecError(f"{problem} {nearest(self.dialect, DIALECT_NAMES)}", ("dialect",))
        if self.where:
            with _at("where"):
                parse_expression(self.where, self.dialect)
        if len({isinstance(span, str) for span in self.spans}) > 1:
            problem = "its gap, windows and half-lives should be all durations or all numbers."
            raise SpecError(problem, ("time",))
        self._check_target_is_hidden()
        return self

    def _check_target_is_hidden(self) -> None:
        targets = set(map(str.casefold, self.targets))
        for member in self.with_companions():
            with _at("features", member.owner):
                read = member.reads(self.dialect)
                if member.other and member.other.read_as != "target":
                    read.append(member.other.name)
                if any(name.casefold() in targets for name in read):
                    raise SpecError("a feature cannot read the target: that gives the answer away.")
        for option, name in [*self.training_columns.items(), *(("key", k) for k in self.key)]:
            if not option.startswith("target") and name.casefold() in targets:
                problem = "this cannot be the target, as a row's training values would reveal it."
                raise SpecError(problem, (option,))

    def _problem_with(self, encoder: Encoder) -> str | None:
        if encoder.supervised and self.target is None:
            return "needs a target. Add `target: COLUMN` to the spec."
        if encoder.needs_history() and self.time is None:
            return "looks back from each row's time. Add `time: COLUMN` to the spec."
        if encoder.needs_folds and self.scheme != "folds":
            return f"needs folds, so it cannot go with `{self.scheme}`. Use `target` instead."
        if self.time and (problem := encoder.problem_under_time()):
            return problem
        classified = self.target and (self.target.classes or self.target.positive is not None)
        if other := encoder.other_column():
            classified = other.positive is not None
        if encoder.target_range == "number" and classified:
            return "needs a numeric target, not classes."
        return None

    def plain(self) -> Any:
        options = super().plain()
        return {**options, "key": self.key[0]} if len(self.key) == 1 else options
