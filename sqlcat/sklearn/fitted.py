"""A fitted scikit-learn encoder as a `Fit`: its categories and numbers become the mappings."""

import datetime
import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sqlglot import exp

from sqlcat.encoders import OneHot, Ordinal, Target
from sqlcat.encoders.base import Context
from sqlcat.encoders.formula import TargetInfo
from sqlcat.errors import SqlcatError, quoted
from sqlcat.fit.api import Fit, Spec
from sqlcat.model import as_label
from sqlcat.plan import ARROW_TYPES, ColumnType, Learned, MappingPlan, MappingTable
from sqlcat.spec.feature import Feature
from sqlcat.spec.options import TargetColumn

LabelValue = str | int | float | None


@dataclass(frozen=True)
class _Column:
    """One input of the encoder, with its categories in scikit-learn's order."""

    name: str
    type: ColumnType
    labels: list[LabelValue]
    infrequent: list[LabelValue]

    @property
    def numeric(self) -> bool:
        return self.type in ("integer", "float")

    def unused(self, label: str) -> str:
        return self.unused(label + "_") if label in self.labels else label


@dataclass(frozen=True)
class _Imported:
    """A feature, and its mapping's rows in order. Each row has a kind, a label and its values."""

    feature: Feature
    rows: list[dict[str, Any]]
    fallback: dict[str, Any] = field(default_factory=dict)  # the values of an unseen label


def from_sklearn(
    encoder: Any, columns: Sequence[str] | None = None, *, target: str = "target", **options: Any
) -> Fit:
    """Import a fitted OneHotEncoder, OrdinalEncoder or TargetEncoder, with the same outputs.

    Args:
        encoder: The fitted encoder.
        columns: The names of its inputs, if not those of the frame that it was fitted on.
        target: The name of a TargetEncoder's target.
        options: A spec's top-level options, such as `key` and `keep`.

    Example:
        >>> rows = pd.DataFrame({"plan": ["free", "pro", "free"]})
        >>> from_sklearn(OneHotEncoder().fit(rows)).columns
        ['plan_free', 'plan_pro']
    """
    kind = type(encoder).__name__
    if not isinstance(encoder, OneHotEncoder | OrdinalEncoder | TargetEncoder):
        raise SqlcatError(f"a {kind} is no OneHotEncoder, OrdinalEncoder or TargetEncoder.")
    if not hasattr(encoder, "categories_"):
        raise SqlcatError(f"the {kind} has not been fitted. Call its `fit` first.")
    inputs = _inputs(encoder, columns)
    if isinstance(encoder, OneHotEncoder):
        parts = [_one_hot(encoder, index, column) for index, column in enumerate(inputs)]
    elif isinstance(encoder, OrdinalEncoder):
        parts = [_ordinal(encoder, *pair) for pair in zip(inputs, _codes(encoder), strict=True)]
    else:
        parts = [_target(encoder, index, column) for index, column in enumerate(inputs)]
        options["target"] = _target_column(encoder, target)
    features = {column.name: part.feature for column, part in zip(inputs, parts, strict=True)}
    spec = Spec(**options, features=features)
    return _as_fit(spec, inputs, parts)


def _as_fit(spec: Spec, inputs: list[_Column], parts: list[_Imported]) -> Fit:
    """A fit whose mappings are given, not learned."""
    plan, tables, expression_types = spec.plan(), {}, dict[str, ColumnType]()
    for column, part in zip(inputs, parts, strict=True):
        tables[column.name] = _table(plan.mappings[column.name], part)
        if part.feature.sql:
            expression_types[part.feature.sql] = column.type if column.numeric else "text"
    column_types = {column.name: column.type for column in inputs}
    read = column_types | expression_types
    learned = Learned(
        plan.with_outputs(tables),
        frozen=True,
        column_types=column_types,
        expression_types=expression_types,
        label_types={text: "fraction" for text, kind in read.items() if kind == "float"},
        tables=tables,
    )
    return Fit(learned)


def _inputs(encoder: Any, columns: Sequence[str] | None) -> list[_Column]:
    count = len(encoder.categories_)
    known = getattr(encoder, "feature_names_in_", [f"x{index}" for index in range(count)])
    names = [columns] if isinstance(columns, str) else list(known if columns is None else columns)
    if len(set(names)) != count or len(names) != count:
        raise SqlcatError(f"the encoder has {count} inputs: give as many different `columns`.")
    infrequent = getattr(encoder, "infrequent_categories_", [None] * count)
    return [_column(*parts) for parts in zip(names, encoder.categories_, infrequent, strict=True)]


def _label(value: Any) -> LabelValue:
    value = value.item() if isinstance(value, np.generic) else value
    if pd.isna(value):
        return None
    return value if isinstance(value, float) and value % 1 else as_label(value)


def _column(name: str, categories: Any, infrequent: Any) -> _Column:
    values = [value for value in categories if not pd.isna(value)]
    kind: ColumnType
    if all(isinstance(value, str) for value in values):
        kind = "text"
    elif all(isinstance(value, bool | np.bool_) for value in values):
        kind = "boolean"
    elif all(type(value) is datetime.date for value in values):
        kind = "date"
    elif all(isinstance(v, numbers.Real) and isinstance(_label(v), int) for v in values):
        kind = "integer"
    elif all(isinstance(value, numbers.Real) and math.isfinite(value) for value in values):
        kind = "float"
    else:
        raise SqlcatError(
            f"the categories of {quoted(name)} are not text, finite numbers, Booleans or dates, "
            "so they cannot be labels. Convert the column, and fit the encoder again."
        )
    if len(categories) - len(values) > 1:
        raise SqlcatError(
            f"{quoted(name)} has both None and NaN as categories, and SQL has one NULL. "
            "Make them the same, and fit the encoder again."
        )
    pooled = [] if infrequent is None else list(map(_label, infrequent))
    return _Column(name, kind, list(map(_label, categories)), pooled)


def _row(label: LabelValue, **values: Any) -> dict[str, Any]:
    return {"kind": "null" if label is None else "label", "label": label, **values}


def _grouped(column: _Column) -> tuple[list[LabelValue], dict[str, Any]]:
    """Each label's group, with the infrequent ones as one, and the feature options that do it."""
    if not column.infrequent:
        return column.labels, {}
    if column.type == "float":
        raise SqlcatError(
            f"{quoted(column.name)} has fractions among its categories, which cannot be grouped as "
            "infrequent. Convert the column to text, and fit the encoder again."
        )
    group, pooled = column.unused("infrequent"), set(column.infrequent)
    groups: dict[LabelValue, str] = dict.fromkeys(filter(_known, column.infrequent), group)
    if column.type == "text":  # a new label that is spelled like the group is still unknown
        groups[group] = column.unused(f"{group}_")
    options: dict[str, Any] = {"map": groups}
    options |= {"missing": {"fill": group}} if None in pooled else {}
    return [group if c in pooled else c if c is None else str(c) for c in column.labels], options


def _known(label: LabelValue) -> bool:
    return label is not None


def _one_hot(encoder: Any, index: int, column: _Column) -> _Imported:
    pooled = set(column.infrequent)
    if pooled and encoder.handle_unknown in ("infrequent_if_exist", "warn"):
        # Unknown labels join the infrequent ones, just as they join sqlcat's rare category.
        rare = {"kind": "rare", "label": None}
        own = [rare if label in pooled else _row(label) for label in column.labels]
        options = _pooling(encoder)
    else:
        groups, options = _grouped(column)
        own = list(map(_row, groups))
    pairs = list(zip(column.labels, own, strict=True))
    rows = [row for label, row in pairs if label not in pooled]
    rows += [row for label, row in pairs if label in pooled][:1]
    dropped = None if encoder.drop_idx_ is None else encoder.drop_idx_[index]
    if dropped is not None:
        rows.sort(key=lambda row: row != own[dropped])
    feature = Feature(
        **options,
        unseen="error" if encoder.handle_unknown == "error" else "neutral",
        encode=(OneHot(drop=None if dropped is None else "first"),),
    )
    return _Imported(feature, rows)


def _pooling(encoder: Any) -> dict[str, Any]:
    least, most = encoder.min_frequency, encoder.max_categories
    rule = "min_count" if isinstance(least, numbers.Integral) else "min_share"
    return {"top": most and max(most - 1, 1), rule: least}


def _codes(encoder: Any) -> list[list[float]]:
    """Each input's code for each of its categories, as the encoder itself gives them."""
    longest = max(map(len, encoder.categories_))
    padded = (np.resize(categories, longest) for categories in encoder.categories_)
    frame = pd.concat([pd.Series(values, dtype=values.dtype) for values in padded], axis=1)
    frame.columns = getattr(encoder, "feature_names_in_", frame.columns)
    codes = np.asarray(encoder.transform(frame), dtype=float)
    return [codes[: len(own), index].tolist() for index, own in enumerate(encoder.categories_)]


def _ordinal(encoder: Any, column: _Column, codes: list[float]) -> _Imported:
    groups, options = _grouped(column)
    by_group = dict(zip(groups, codes, strict=True))
    strict = encoder.handle_unknown == "error"
    unknown = np.nan if strict else float(encoder.unknown_value)
    numbered = not np.isnan(unknown)
    # Where unknown labels are allowed, a NULL with no code is read as one of them.
    null_stays = np.isnan(by_group.get(None, 0)) and not strict
    if null_stays:
        del by_group[None]
    if null_stays and numbered:
        options["sql"], stand_in = _known_or_stand_in(column)
        by_group[str(stand_in) if column.infrequent else stand_in] = unknown
    if null_stays or not numbered:
        options["unseen"] = "error" if strict else "as_null"
    ranked = sorted(by_group.items(), key=lambda item: (not item[1] >= 0, item[1]))
    return _Imported(
        Feature(**options, encode=(Ordinal(),)),
        [_row(group, ordinal=None if np.isnan(code) else int(code)) for group, code in ranked],
        {"ordinal": int(unknown) if numbered else -1},
    )


def _known_or_stand_in(column: _Column) -> tuple[str, LabelValue]:
    """SQL that leaves known labels and NULL alone, and gives one stand-in for any other label."""
    known = list(filter(_known, column.labels))
    x: exp.Expr = exp.column(column.name, quoted=True)
    stand_in: LabelValue = column.unused("unknown")
    if column.numeric:
        stand_in = min(label for label in known if isinstance(label, int | float)) - 1
    elif column.type != "text":
        x = exp.cast(x, "text")
    is_known = x.isin(*known) if known else exp.false()
    choice = exp.case().when(is_known, x).when(x.is_(exp.null()).not_(), exp.convert(stand_in))
    return choice.sql("duckdb"), stand_in


def _target_column(encoder: Any, name: str) -> TargetColumn:
    if encoder.target_type_ == "continuous":
        return TargetColumn(column=name)
    classes = list(map(as_label, encoder.classes_.tolist()))
    if encoder.target_type_ == "multiclass":
        return TargetColumn(column=name, classes=classes)
    return TargetColumn(column=name, positive=None if classes == [0, 1] else classes[-1])


def _target(encoder: Any, index: int, column: _Column) -> _Imported:
    priors = np.atleast_1d(encoder.target_mean_).tolist()
    own = Target(smooth="sklearn" if encoder.smooth == "auto" else float(encoder.smooth))
    classes = tuple(range(len(priors))) if encoder.target_type_ == "multiclass" else ()
    names = [value.name for value in own.values(Context(TargetInfo(classes=classes)))]
    encodings = encoder.encodings_[index * len(priors) : (index + 1) * len(priors)]
    rows = [
        _row(label, **dict(zip(names, map(float, values), strict=True)))
        for label, *values in zip(column.labels, *encodings, strict=True)
    ]
    return _Imported(Feature(encode=(own,)), rows, dict(zip(names, priors, strict=True)))


def _table(mapping: MappingPlan, imported: _Imported) -> MappingTable:
    rows = [row | {"position_sorted": place} for place, row in enumerate(imported.rows)]
    if not any(row["kind"] == "rare" for row in rows):
        rows.append({"kind": "unseen", **imported.fallback})
    label_type = pa.array([row.get("label") for row in rows]).type
    fields = [
        ("kind", pa.string()),
        ("label", pa.string() if label_type == pa.null() else label_type),
    ]
    fields += [(value.name, ARROW_TYPES[value.type]) for value in mapping.values]
    # scikit-learn keeps no counts.
    table = pa.Table.from_pylist([row | {"count": 0} for row in rows], pa.schema(fields))
    return MappingTable.sorting(table, 1)
