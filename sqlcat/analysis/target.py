"""How a target that is only named is to be read: as a number, as one label, or as classes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from sqlcat import limits
from sqlcat.analysis import queries
from sqlcat.analysis.learning import mapping_rows
from sqlcat.analysis.summary import TargetKind
from sqlcat.encoders import Count
from sqlcat.errors import SqlcatError, quoted
from sqlcat.fit.training_data import TrainingData
from sqlcat.io import frames
from sqlcat.io.sources import Source
from sqlcat.plan import Columns
from sqlcat.spec.feature import Feature
from sqlcat.spec.options import Options, TargetColumn
from sqlcat.sql import TRUTH_WORDS

if TYPE_CHECKING:
    import pandas as pd


def target_kind(data: TrainingData) -> TargetKind:
    """The task that the training rows' target sets. Numbers that are all 0 or 1 are binary."""
    if data.learned.plan.target.classes:
        return "multiclass"
    y = data.measured.extents["y"]
    return "binary" if y.whole and y.low >= 0 and y.high <= 1 else "numeric"


def read_target(source: Source, target: str | Mapping[str, Any] | TargetColumn) -> TargetColumn:
    """The target as a spec would name it. Of two labels the rarer is positive; more are classes."""
    given: TargetColumn = TargetColumn.read(dict(target) if isinstance(target, Mapping) else target)
    name = source.relation.resolve(given.column, "the target")
    numeric = queries.types_of(source)[name] in (*queries.NUMBERS, "boolean")
    if given.classes or given.positive is not None or numeric:
        return given.model_copy(update={"column": name})
    counter = Feature(top=limits.CLASSES + 1, missing="skip", encode=(Count(),))
    rows = mapping_rows(Options(features={name: counter}), source)[name]
    if len(rows) > limits.CLASSES:
        raise SqlcatError(
            f"the target {quoted(name)} is not numeric, and has more than {limits.CLASSES} labels. "
            "Name its `positive` label (--positive), or cast it to a number in a query."
        )
    if all(str(row["label"]).lower() in TRUTH_WORDS for row in rows):
        return TargetColumn(column=name)
    if len(rows) > 2:
        return TargetColumn(column=name, classes="all")
    rarer = max(rows, key=lambda row: (-row["count"], row["label"]))
    return TargetColumn(column=name, positive=rarer["label"])


def with_target(
    source: object, y: object, target: str | Mapping[str, Any] | None
) -> tuple["pd.DataFrame", str | Mapping[str, Any]]:
    """A frame with `y` beside it by position, and the target that names that column."""
    import pandas as pd

    frame = frames.as_frame(source)
    if frame is None:
        raise SqlcatError("`y` goes with a data frame. For a file or a table, name its `target`.")
    rows = frame if isinstance(frame, pd.DataFrame) else frames.to_pandas(frame)
    values = np.asarray(y)
    if values.shape not in ((len(rows),), (len(rows), 1)):
        raise SqlcatError(f"`y` should have one value for each of the {len(rows):,} rows.")
    own_name = getattr(y, "name", None)
    target = target or (own_name if isinstance(own_name, str) and own_name else "target")
    name = TargetColumn.read(dict(target) if isinstance(target, Mapping) else target).column
    if Columns(frames.column_names(rows)).find(name):
        raise SqlcatError(
            f"the frame has a column {quoted(name)} already. Leave out `y` if that is the target, "
            "or else give another name as `target`."
        )
    return rows.assign(**{name: pd.Series(values.ravel(), rows.index).infer_objects()}), target
