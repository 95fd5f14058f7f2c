"""A scikit-learn transformer that holds a `Fit`."""

import datetime
import numbers
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from sqlcat.analysis.suggest import suggest
from sqlcat.errors import SpecError, listing
from sqlcat.fit.api import Fit, Spec, fit_on
from sqlcat.fit.learn import learn
from sqlcat.fit.run import Run
from sqlcat.fit.training_data import check_training_data, with_expression_types
from sqlcat.io import frames
from sqlcat.io.sources import open_source
from sqlcat.model import one_of
from sqlcat.plan import Columns, Namer, slug
from sqlcat.spec.options import TargetColumn
from sqlcat.sql import Relation, kept_columns

_MOST_CLASSES = 20  # whole numbers with more values than this are a quantity
_FEWEST_ROWS = 20  # in fewer, a column may equal y by chance
# Labels that sqlcat spells as text, by what pandas calls their column's values.
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "boolean": "true".__eq__,
    "date": datetime.date.fromisoformat,
    "datetime64": pd.Timestamp,
}


class SqlcatEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Encode categorical columns with sqlcat.

    `fit_transform` gives training values, in which no row sees its own target, and `transform` the
    full mapping. A frame or a series in gives a pandas frame out, and an array an array.

    Args:
        spec: A `Spec`, a spec as a dict, or what a spec would say of one feature, which then goes
            for every column: `"target"`, `["count", "target"]`, `{"top": 10, "encode": "one_hot"}`.
            `"auto"` runs `sqlcat.suggest` on the rows of each `fit`, and gives only `fit_.inputs`.
        model: The kind of model that `"auto"` encodes for: `tree` or `linear`.
        target_type: How to read y. `auto` takes text, or 3 to 20 whole numbers, as classes.

    Attributes:
        fit_: The `Fit`, which gives SQL and dbt models.
        positive_: The label of y that counts as 1, or None if y is read as numbers or as classes.

    Example:
        >>> rows = pd.DataFrame({"city": ["ely", "rye"] * 5, "risk": ["bad", "good"] * 5})
        >>> encoder = SqlcatEncoder(["count", "target"])
        >>> inputs = encoder.fit_transform(rows[["city"]], rows["risk"])
        >>> encoder.positive_
        'good'
    """

    def __init__(
        self,
        spec: Any = "target",
        *,
        target_type: Literal["auto", "continuous", "binary", "multiclass"] = "auto",
        model: Literal["tree", "linear"] = "tree",
    ) -> None:
        self.spec = spec
        self.model = model
        self.target_type = target_type

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the mappings from the columns of X, with y and the weights matched by position."""
        spec, rows = self._training_rows(X, y, sample_weight)
        self._hold(spec.fit(rows), rows)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return the training values of the same rows."""
        spec, rows = self._training_rows(X, y, sample_weight)
        with open_source(rows, wanted=spec.columns_read()) as source:
            self._hold(fit_on(spec.plan(), source), rows)
            # These are the training rows, so the fit need not recognise them.
            learned = self.fit_.learned
            source = with_expression_types(learned, source)
            if learned.plan.fold and not learned.folds:  # a fit keeps no folds by position
                learned = learn(check_training_data(spec.plan(), source), source, by_fold=True)
            return self._output(Run(learned, source, training=True).frame(), X)

    def transform(self, X: Any) -> Any:
        """Encode X by the full mapping, whichever rows it holds."""
        check_is_fitted(self)
        return self._output(self.fit_.transform(self._features(X, reset=False), training=False), X)

    def inverse_transform(self, X: Any) -> Any:
        """The input columns that the output X stands for. A pooled or unseen label gives None."""
        check_is_fitted(self)
        encoded, names = _as_frame(X), self.get_feature_names_out()
        if encoded.shape[1] != len(names):
            raise SpecError(f"X has {encoded.shape[1]:,} columns, but the output {len(names):,}.")
        encoded = encoded.set_axis(names, axis=1)
        columns, inputs = {name: encoded[name] for name in self.kept_}, Columns(self.columns_)
        for name, labels in self.fit_.decode(encoded).items():
            feature = self.fit_.spec.features[str(name)]
            first, *crossed = feature.from_ or (str(name),)
            if not (crossed or feature.sql) and (own := inputs.find(first)):
                parse = _PARSERS.get(self.input_types_[own])
                columns.setdefault(own, labels.map(parse, na_action="ignore") if parse else labels)
        if lost := [name for name in self.columns_ if name not in columns]:
            raise SpecError(
                f"the output does not tell the labels of {listing(lost)} apart. Keep those "
                "columns, or add an encoder such as `ordinal` or `one_hot`."
            )
        decoded = pd.DataFrame(columns)[self.columns_]
        return decoded.infer_objects() if _is_labelled(X) else decoded.to_numpy(dtype=object)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The output's names. `input_features` names the columns of an array: `x0`, `x1`..."""
        check_is_fitted(self)
        kept, generated = self.kept_, self.fit_.columns
        if input_features is None:
            return np.asarray([*kept, *generated], dtype=object)
        given = list(input_features)
        if given != list(getattr(self, "feature_names_in_", given)):
            raise SpecError(f"input_features is not equal to feature_names_in_: {listing(given)}.")
        if len(given) != self.n_features_in_:
            raise SpecError(f"input_features should have length equal to {self.n_features_in_}.")
        if not hasattr(self, "feature_names_in_"):
            names = dict(zip(self.columns_, map(str, given), strict=True))
            stems = {own: slug(name) or own for own, name in names.items()}
            kept = [names[own] for own in kept]
            generated = [
                re.sub(r"^x\d+(?=_)", lambda own: stems.get(own[0], own[0]), name)
                for name in generated
            ]
        return np.asarray([*kept, *generated], dtype=object)

    @property
    def _automatic(self) -> bool:
        return isinstance(self.spec, str) and self.spec == "auto"

    def _given(self) -> dict[str, Any] | None:
        """The options of the spec, if `spec` is a whole one."""
        if isinstance(self.spec, Spec):
            return self.spec.options()
        whole = isinstance(self.spec, Mapping) and "features" in self.spec
        return dict(self.spec) if whole else None

    def _target(self, X: Any, y: Any) -> TargetColumn | None:
        """The spec's target, or else the column of X that y was taken from."""
        target: TargetColumn | None = TargetColumn.read((self._given() or {}).get("target"))
        if target or y is None or not hasattr(X, "columns"):
            return target
        frame = _as_frame(X)
        values = pd.Series(np.ravel(y))
        by_values = len(frame) >= _FEWEST_ROWS and frame.shape[1] > 1
        for name, cells in frame.items():
            if (by_values or name == getattr(y, "name", None)) and _same(cells, values):
                return TargetColumn(column=str(name))
        return None

    def _features(self, X: Any, reset: bool) -> pd.DataFrame:
        """X as a frame, without the target: no later step may see that."""
        frame, target = _as_frame(X), self.target_
        if target and (own := Columns(frames.column_names(frame)).find(target.column)):
            frame = frame.loc[:, [str(name) != own for name in frame.columns]]
        validate_data(self, frame, reset=reset, skip_check_array=True)
        if reset:
            numbered = [f"x{index}" for index in range(self.n_features_in_)]
            self.columns_ = list(getattr(self, "feature_names_in_", numbered))
            types = (pd.api.types.infer_dtype(cells) for _, cells in frame.items())
            self.input_types_ = dict(zip(self.columns_, types, strict=True))
        return frame.set_axis(self.columns_, axis=1)

    def _training_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Spec, pd.DataFrame]:
        """The whole spec, and X with y and the weights beside it."""
        one_of(self.target_type, "auto", "continuous", "binary", "multiclass")
        target = self.target_ = self._target(X, y)
        rows = self._features(X, reset=True)
        each = self.spec
        if self._automatic:  # these stand in until y is read
            each = "count" if y is None else "target"
        options = self._given() or {"features": dict.fromkeys(self.columns_, each)}
        unused = Namer(self.columns_)
        if y is None and target:
            given = _as_frame(X).rename(columns=str)
            own = Columns(list(given.columns)).find(target.column)
            y = None if own is None else given[own]
        if target is None:
            name = getattr(y, "name", None)
            free = isinstance(name, str) and name and unused(name.lower()) == name.lower()
            target = TargetColumn(column=str(name) if free else unused("target"))
        spec = Spec.from_dict(options | {"target": target})
        if looking_back := [e.kind for e in spec.encoders if e.needs_history()]:
            raise SpecError(
                f"{looking_back[0]} needs a `history` here, which a pipeline cannot pass to "
                "`transform`. Use `spec.fit(rows).transform(new, history=rows)`, or leave out "
                "`window`, `half_life` and `recency`."
            )
        if spec.supervised:
            if y is None:
                raise SpecError("this encoder requires y to be passed, but the target y is None.")
            values = _beside(rows, y, "y")
            rows = rows.assign(**{target.column: values})
            options["target"] = self._read_as(target, values, spec)
        if self._automatic:
            chosen = options["target"].plain() if "target" in options else None
            options = suggest(rows, chosen, model=self.model).options()
        if sample_weight is not None:
            if spec.weight:
                raise SpecError("give sample_weight or the spec's `weight`, not both.")
            weight = options["weight"] = unused("sample_weight")
            rows = rows.assign(**{weight: _beside(rows, sample_weight, "sample_weight")})
            if (rows[weight] == 0).all():
                raise SpecError("every sample_weight is zero, which leaves nothing to learn from.")
        return Spec.from_dict(options), rows

    def _hold(self, fit: Fit, rows: pd.DataFrame) -> None:
        self.fit_, spec = fit, fit.spec
        self.positive_ = spec.target.positive if spec.target else None
        # What only training reads says nothing of a new row, or too much.
        hidden = {name.casefold() for name in spec.training_columns.values()}
        relation = Relation.of_columns("X", dict.fromkeys(frames.column_names(rows), "other"))
        kept = kept_columns(fit.learned.plan, relation) or []
        self.kept_ = [name for name in kept if name.casefold() not in hidden]
        if self._automatic:
            self.kept_ = [name for name in self.kept_ if name in fit.inputs]

    def _read_as(self, target: TargetColumn, y: "pd.Series[Any]", spec: Spec) -> TargetColumn:
        if target.classes or target.positive is not None:
            return target
        labels, kind = sorted(y.dropna().unique().tolist()), self.target_type
        if kind == "multiclass":
            return TargetColumn(column=target.column, classes="all")
        if kind == "binary" and len(labels) > 2:
            raise SpecError(f"target_type is binary, but y has {listing(labels)}.")
        numeric = pd.api.types.is_numeric_dtype(y)
        quantity = numeric and (len(labels) > _MOST_CLASSES or any(c % 1 for c in labels))
        quantity = quantity or any(encoder.target_range == "number" for encoder in spec.encoders)
        if kind == "continuous" or (kind == "auto" and quantity) or set(labels) <= {0, 1}:
            return target
        if len(labels) > 2:
            return TargetColumn(column=target.column, classes="all")
        return TargetColumn(column=target.column, positive=labels[-1])

    def _output(self, encoded: pd.DataFrame, X: Any) -> Any:
        encoded = encoded[[*self.kept_, *self.fit_.columns]]
        if _is_labelled(X):
            return encoded
        if all(map(pd.api.types.is_numeric_dtype, encoded.dtypes)):
            return encoded.to_numpy(dtype=float, na_value=np.nan)
        return encoded.to_numpy(dtype=object)


def _is_labelled(X: Any) -> bool:
    """Whether X is a frame or a series, and not a bare array."""
    return hasattr(X, "columns") or hasattr(X, "to_frame")


def _as_frame(X: Any) -> pd.DataFrame:
    frame = frames.as_frame(X.to_frame(X.name or "x0") if hasattr(X, "to_frame") else X)
    if frame is None:
        # A list of mixed rows would otherwise become text throughout.
        dtype = None if hasattr(X, "dtype") else object
        return pd.DataFrame(check_array(X, dtype=dtype, ensure_all_finite=False)).infer_objects()
    return frame if isinstance(frame, pd.DataFrame) else frames.to_pandas(frame)


def _beside(rows: pd.DataFrame, values: Any, name: str) -> "pd.Series[Any]":
    """Values matched to the rows by position, as scikit-learn does, whatever their index."""
    flat = column_or_1d(np.asarray(values))
    if len(flat) != len(rows):
        raise SpecError(f"X has {len(rows):,} rows, but {name} has {len(flat):,}.")
    series = pd.Series(flat, index=rows.index).infer_objects()
    if series.dtype == object and all(map(_is_number, series.dropna())):
        return series.map(float, na_action="ignore").astype("Float64").astype(float)
    return series


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Number) and not isinstance(value, bool)


def _same(a: "pd.Series[Any]", b: "pd.Series[Any]") -> bool:
    """Whether two columns hold equal values, in whatever types. Most differ in their first rows."""
    return all(
        np.array_equal(x.isna(), y.isna()) and x.dropna().tolist() == y.dropna().tolist()
        for x, y in ((a.head(), b.head()), (a, b))
    )
