"""A feature's options, and the rules between them."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sqlcat import limits
from sqlcat.encoders import ENCODERS, Encoder
from sqlcat.encoders.base import Companion, OtherColumn, Split
from sqlcat.encoders.formula import number
from sqlcat.errors import SpecError, listing, nearest, quoted
from sqlcat.model import Count, Label, Model, Name, Names, as_label, as_list, one_of, plain
from sqlcat.spec.expressions import columns_of

_MOST_BINS = 256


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


Bins = int | tuple[float, ...]  # how many, or their edges


def _as_bins(value: Any) -> Any:
    if isinstance(value, dict) and value:
        return {str(column): _as_column_bins(bins) for column, bins in value.items()}
    return value if value is None else _as_column_bins(value)


def _as_column_bins(value: Any) -> Bins:
    if type(value) is int and 2 <= value <= _MOST_BINS:
        return value
    try:
        edges = [float(edge) for edge in value] if isinstance(value, list | tuple) else []
    except (TypeError, ValueError, OverflowError):
        edges = []
    finite = tuple(filter(math.isfinite, edges))  # the ends are open anyway
    if not (0 < len(finite) < _MOST_BINS and all(a < b for a, b in pairwise(edges))):
        raise SpecError(
            f"should be a number from 2 to {_MOST_BINS}, or a list of rising edges, "
            f"not {quoted(value)}."
        )
    return tuple(map(number, finite))


class Feature(Model):
    """Where a feature's labels come from, how they are cleaned and pooled, and its encoders.

    Parameters
    ----------
    from_, sql : the column or the columns of a cross, or else one expression over a row.
    trim, lower, missing_values, prefix, map, missing : how labels are cleaned, in this order.
    bins : makes labels of a number: how many bins, or their edges, or these by column.
    top, min_count, min_share : which categories stay apart from the rare one.
    unseen : what a label that training did not have gets: "neutral", "as_null" or "error".
    encode : an encoder, or a list of them.

    Examples
    --------
    >>> Feature(from_="postcode", prefix=2, encode="ordinal").plain()
    {'from': 'postcode', 'prefix': 2, 'encode': 'ordinal'}
    """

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
    bins: Annotated[
        Any,
        BeforeValidator(
            _as_bins, json_schema_input_type=int | list[float] | dict[str, int | list[float]]
        ),
    ] = None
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
    def encoders(self) -> list[Encoder]:
        """Its encoders, with one for each item where an option lists several."""
        return [variant for encoder in self.encode for variant in encoder.variants()]

    @property
    def pooled(self) -> bool:
        return bool(self.top or self.min_count or self.min_share)

    @property
    def numeric(self) -> bool:
        return self.encode[0].numeric

    def bins_of(self, column: str | None) -> Bins | None:
        bins: Bins | None = self.bins.get(column) if isinstance(self.bins, dict) else self.bins
        return bins

    @model_validator(mode="after")
    def _can_be_binned(self) -> Self:
        if self.bins is None:
            return self
        clashes = [name for name in self.options() if name in ("trim", "lower", "prefix", "map")]
        clashes += [e.kind for e in self.encode if (other := e.companion()) and other.split]
        if clashes:
            raise SpecError(f"`bins` reads a number, so it cannot go with `{clashes[0]}`.")
        if isinstance(self.bins, tuple) and len(self.from_) > 1:
            raise SpecError("in a cross, say whose edges these are: `bins: {COLUMN: [...]}`.")
        for column in self.bins if isinstance(self.bins, dict) else ():
            if column not in self.from_:
                raise SpecError(f"`bins` names {quoted(column)}, which is not in `from`.")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.from_ and self.sql:
            raise SpecError("give `from` or `sql`, not both.")
        ids = [encoder.id for encoder in self.encoders]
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
            split = (companion := encoder.companion()) and companion.split
            if width > 1 and split and split.into != "trigrams":
                raise SpecError(f"{encoder.kind} reads one column, not a cross.")
            for level in encoder.listed() or ():
                if len(level.labels) != width:
                    raise SpecError(
                        f"{encoder.kind} lists {quoted(plain(level.labels))}, but each of this "
                        f"feature's labels has {width} part(s)."
                    )
        return self

    def plain(self) -> Any:
        options = super().plain()
        for name in ("from", "encode"):
            if len(options.get(name, ())) == 1:
                options[name] = options[name][0]
        return options if len(options) > 1 else options["encode"]


def as_feature(value: Any) -> Feature:
    if isinstance(value, Feature):
        return value
    if isinstance(value, dict) and "encode" in value:
        return Feature(**keywords(value))
    return Feature(encode=tuple(map(_as_encoder, as_list(value))))


@dataclass(frozen=True)
class SpecFeature:
    """A feature in its place in a spec, or a companion that one of its encoders draws on."""

    name: str
    owner: str  # the spec's feature
    suffix: str  # what a companion adds to its owner's name in SQL
    options: Feature
    columns: tuple[str, ...]  # empty when the feature has `sql`
    split: Split | None
    other: OtherColumn | None  # that its encoders learn from
    companions: dict[str, str]  # their names, by encoder id

    @property
    def is_companion(self) -> bool:
        return self.name != self.owner

    def reads(self, dialect: str) -> list[str]:
        return columns_of(self.options.sql, dialect) if self.options.sql else list(self.columns)


def family(name: str, features: dict[str, Feature]) -> list[SpecFeature]:
    """One of a spec's features, followed by its companions."""

    def members(
        path: str, suffix: str, feature: Feature, column: str, role: Companion | None
    ) -> list[SpecFeature]:
        columns = () if feature.sql else feature.from_ or (column,)
        split, other = (role.split, role.encoder.other_column()) if role else (None, None)
        found = [own := SpecFeature(path, name, suffix, feature, columns, split, other, {})]
        for encoder in feature.encoders:
            companion = encoder.companion()
            if (elsewhere := encoder.other_column()) != other:
                companion = Companion(encoder)
            if companion is None:
                continue
            base = features.get(companion.reads) if companion.reads else feature
            if base is None or base.numeric:
                base = Feature(encode=companion.encoder)
            changes: dict[str, object] = {"encode": (companion.encoder,), "unseen": "neutral"}
            ending = f"_{elsewhere.name}" if elsewhere and elsewhere != other else "_parent"
            if companion.split:
                ending = f"_{companion.split.into}"
                if companion.split.into != "words":
                    changes |= {"top": None, "min_count": None, "min_share": None}
                elif base.missing == "skip":
                    changes["missing"] = "category"
            inner = f"{path}/{encoder.id}"
            while inner in features:
                inner += "/"
            own.companions[encoder.id] = inner
            found += members(
                inner,
                suffix + ending,
                base.model_copy(update=changes),
                companion.reads or column,
                companion,
            )
        return found

    return members(name, "", features[name], name, None)
