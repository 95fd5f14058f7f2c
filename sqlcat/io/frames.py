"""Data frames in and out: pandas, Polars and anything that speaks Arrow."""

import sys
from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from sqlcat.engines.duck import DuckDB
from sqlcat.errors import SqlcatError, quoted
from sqlcat.model import as_label
from sqlcat.sql.names import Namer
from sqlcat.sql.relation import ColumnType, Relation

if TYPE_CHECKING:
    import pandas as pd


def _is_pandas(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def as_frame(data: Any) -> "pd.DataFrame | pa.Table | None":
    """The data as a pandas frame or an Arrow table, or None if it is neither kind of thing."""
    if _is_pandas(data) or isinstance(data, pa.Table):
        return data
    try:
        rows = _as_arrow(data)
    except Exception as error:  # each library has errors of its own
        raise SqlcatError(f"cannot read the frame: {str(error).splitlines()[0]}") from None
    if isinstance(data, pa.RecordBatchReader) and not rows:
        raise SqlcatError("the stream is empty, or was read before. Pass a table: `read_all()`.")
    return rows


def _as_arrow(data: Any) -> pa.Table | None:
    if type(data).__name__ == "LazyFrame":
        data = data.collect()
    if hasattr(data, "to_arrow") and hasattr(data, "columns"):
        return data.to_arrow()
    streams = hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema")
    return pa.table(data) if streams else None


def column_names(frame: "pd.DataFrame | pa.Table") -> list[str]:
    return frame.column_names if isinstance(frame, pa.Table) else [str(c) for c in frame.columns]


def _as_is(series: "pd.Series[Any]") -> pa.Array | pa.ChunkedArray | None:
    """None for mixed types, and for periods and intervals, which only pandas can read."""
    from pandas.api.types import infer_dtype

    kind = infer_dtype(series.cat.categories if series.dtype == "category" else series)
    if kind in ("period", "interval"):
        return None
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return None
    coerced = kind in ("mixed", "mixed-integer") and _column_type(array.type) != "nested"
    return None if coerced else array


def _text(value: object) -> str:
    """A value as it is spelled in a column of its own type, so that the batch does not matter."""
    return str(as_label(value) if isinstance(value, bool | float) else value)


def _array(frame: "pd.DataFrame | pa.Table", index: int) -> pa.Array | pa.ChunkedArray:
    if isinstance(frame, pa.Table):
        array = frame.column(index)
    else:
        series = frame[frame.columns[index]]
        array = _as_is(series)
        if array is None:
            array = pa.array(series.astype(object).map(_text, na_action="ignore"), from_pandas=True)
    return array.cast(pa.string()) if pa.types.is_null(array.type) else array


def _column_type(arrow: pa.DataType) -> ColumnType:
    types = pa.types
    if types.is_dictionary(arrow):
        return _column_type(arrow.value_type)
    if types.is_string(arrow) or types.is_large_string(arrow) or types.is_string_view(arrow):
        return "text"
    if types.is_integer(arrow) or (types.is_decimal(arrow) and arrow.scale == 0):
        return "integer"
    if types.is_floating(arrow) or types.is_decimal(arrow):
        return "float"
    if types.is_boolean(arrow):
        return "boolean"
    if types.is_date(arrow):
        return "date"
    if types.is_timestamp(arrow):
        return "timestamp"
    return "nested" if types.is_nested(arrow) else "other"


def frame_relation(
    engine: DuckDB, frame: "pd.DataFrame | pa.Table", wanted: Collection[str] | None
) -> Relation:
    """Hand the engine the wanted columns (by case-folded name; None for all), and row numbers."""
    names = column_names(frame)
    if twice := [name for name, uses in Counter(names).items() if uses > 1]:
        raise SqlcatError(f"the frame has more than one column named {quoted(twice[0])}.")
    columns: dict[str, ColumnType] = dict.fromkeys(names, "other")
    arrays, aliases, alias = {}, {}, Namer()
    for index, name in enumerate(names):
        if wanted is None or name.casefold() in wanted:
            try:
                array = _array(frame, index)
            except UnicodeError:
                raise SqlcatError(f"column {quoted(name)} has text that is not Unicode.") from None
            # DuckDB would take `a` and `A` for one column.
            aliases[name] = alias(f"c{index}")
            arrays[aliases[name]], columns[name] = array, _column_type(array.type)
    arrays["row_position"] = pa.arange(0, len(frame))
    rows = pa.table(arrays)
    return Relation(
        "the frame",
        engine.stage(rows),
        columns,
        aliases=aliases,
        position="row_position",
        collated=False,
        rows=len(frame),
        arrow=rows,
    )


def to_pandas(rows: pa.Table) -> "pd.DataFrame":
    import pandas as pd

    # NumPy has no NULL for integers, and a float would round the large ones.
    frame: pd.DataFrame = rows.to_pandas(ignore_metadata=True)
    for index, column in enumerate(rows.columns):
        if pa.types.is_integer(column.type) and column.null_count:
            nullable = pd.api.types.pandas_dtype(str(column.type).title().replace("Ui", "UI"))
            frame.isetitem(index, nullable.__from_arrow__(column))  # type: ignore[union-attr]
    return frame


def beside(
    frame: "pd.DataFrame | pa.Table", kept: list[str], generated: "pd.DataFrame | None"
) -> "pd.DataFrame":
    """The frame's own kept columns, untouched, and then the generated ones."""
    import pandas as pd

    if generated is not None and not isinstance(frame, pa.Table):
        generated = generated.set_axis(frame.index)
    if generated is not None and not kept:
        return generated
    if isinstance(frame, pa.Table):
        return pd.concat([to_pandas(frame.select(kept)), generated], axis=1)
    places = {name: index for index, name in enumerate(column_names(frame))}
    own: pd.DataFrame = frame.iloc[:, [places[name] for name in kept]]
    return pd.concat([own, generated], axis=1)
