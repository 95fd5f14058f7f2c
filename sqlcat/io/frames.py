"""Data frames in and out: pandas, Polars and anything that speaks Arrow."""

import datetime
import enum
import numbers
import sys
import uuid
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import pyarrow as pa

from sqlcat.engines.duck import DuckDB
from sqlcat.engines.results import arrow_column_type
from sqlcat.errors import SqlcatError, listing, quoted
from sqlcat.model import as_label
from sqlcat.plan.inputs import ColumnType
from sqlcat.sql.relation import Relation

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "pd.DataFrame | pa.Table"
Output: TypeAlias = Literal["pandas", "polars", "arrow"]

_OF_POLARS = {b"sqlcat": b"text is views"}
_NUMPY_KINDS: dict[str, ColumnType] = {"i": "integer", "u": "integer", "f": "float", "b": "boolean"}
# Values whose text depends on the value alone. That of another object may be its address.
_PRINTABLE = (
    str | bytes | numbers.Number | enum.Enum | uuid.UUID | PurePath
    | datetime.date | datetime.time | datetime.timedelta | None
)  # fmt: skip


def _is_frame_of(library: str, data: object, kind: str = "DataFrame") -> bool:
    return isinstance(data, getattr(sys.modules.get(library), kind, ()))


def _holds_objects(name: str) -> SqlcatError:
    return SqlcatError(
        f"column {quoted(name)} holds Python objects, which sqlcat cannot read. "
        "Convert it to text, or drop it."
    )


def as_frame(data: Any) -> "Frame | None":
    """The data as a pandas frame or an Arrow table, or None if it is not a frame."""
    if _is_frame_of("pandas", data) or isinstance(data, pa.Table):
        return data
    try:
        if _is_frame_of("polars", data, "LazyFrame"):
            data = data.collect()
        if not hasattr(data, "__arrow_c_stream__") or hasattr(data, "dtype"):  # or is one column
            return None
        rows = _from_polars(data) if _is_frame_of("polars", data) else pa.table(data)
    except Exception as error:  # each library has errors of its own
        raise SqlcatError(f"cannot read the frame: {str(error).splitlines()[0]}") from None
    if _is_frame_of("polars", data):
        for name, dtype in data.schema.items():
            if dtype.is_object():
                raise _holds_objects(name)
    if isinstance(data, pa.RecordBatchReader) and not rows:
        raise SqlcatError("the stream is empty, or was read before. Pass a table: `read_all()`.")
    return rows


def _from_polars(frame: Any) -> pa.Table:
    """Text stays as views, which copy nothing. The rest takes the types that Arrow knows best."""
    is_text = [kind == sys.modules["polars"].String for kind in frame.dtypes]
    text, others = ([i for i, own in enumerate(is_text) if own is x] for x in (True, False))
    if not text:
        return frame.to_arrow()
    # The frame's own Arrow stream would first copy each column into one chunk.
    views = frame[:, text].to_arrow(compat_level=sys.modules["polars"].CompatLevel.newest())
    parts = views, frame[:, others].to_arrow()
    columns = {field.name: (field, part[field.name]) for part in parts for field in part.schema}
    fields, arrays = zip(*(columns[name] for name in frame.columns), strict=True)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields, _OF_POLARS))


def column_names(frame: Frame) -> list[str]:
    return frame.column_names if isinstance(frame, pa.Table) else [str(c) for c in frame.columns]


def _is_printable(value: object) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_printable, value.items() if isinstance(value, dict) else value))
    return isinstance(value, _PRINTABLE) or type(value).__module__.startswith(("pandas", "numpy"))


def _from_pandas(series: "pd.Series[Any]") -> pa.Array | pa.ChunkedArray:
    """A column as Arrow. Mixed types, periods and intervals become text."""
    from pandas.api.types import infer_dtype

    def text(value: object) -> str:
        """A value as it is spelled in a column of its own type, so the batch does not matter."""
        if not _is_printable(value):
            raise _holds_objects(str(series.name))
        return str(as_label(value) if isinstance(value, bool | float) else value)

    kind = infer_dtype(series)
    if kind == "categorical" and series.dtype == "category":
        codes = series.array.codes
        labels = _from_pandas(series.cat.categories.to_series(name=series.name))
        labels = labels.combine_chunks() if isinstance(labels, pa.ChunkedArray) else labels
        indices = pa.array(codes, mask=codes < 0)
        return pa.DictionaryArray.from_arrays(indices, labels, ordered=series.cat.ordered)
    if kind not in ("period", "interval"):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            array = pa.array(series, from_pandas=True)
            if kind not in ("mixed", "mixed-integer") or pa.types.is_nested(array.type):
                return array
    return pa.array(series.astype(object).map(text, na_action="ignore"), from_pandas=True)


def _column(frame: Frame, index: int) -> pa.ChunkedArray:
    if isinstance(frame, pa.Table):
        return frame.column(index)
    name = frame.columns[index]
    try:
        array = _from_pandas(frame[name])
    except UnicodeError:
        raise SqlcatError(f"column {quoted(name)} has text that is not Unicode.") from None
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _for_duckdb(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in a type that DuckDB reads."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_null(kind):
        return pa.chunked_array([pa.nulls(len(column), pa.string())])
    return column.cast(kind).cast(pa.float32()) if pa.types.is_float16(kind) else column


def _is_ordered(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind) and kind.ordered)


def _orders(columns: Mapping[str, pa.ChunkedArray]) -> dict[str, tuple[str | int, ...]]:
    """The labels of each ordered dictionary, in its order."""
    orders = {}
    for name, column in columns.items():
        if _is_ordered(column.type):
            values = (value for chunk in column.chunks for value in chunk.dictionary.to_pylist())
            labels = (as_label(v if isinstance(v, numbers.Real | None) else str(v)) for v in values)
            orders[name] = tuple(label for label in dict.fromkeys(labels) if label is not None)
    return orders


def _zones(types: Mapping[str, pa.DataType]) -> dict[str, str]:
    """The zone of each timestamp column whose clock is not UTC."""
    values = {n: t.value_type if pa.types.is_dictionary(t) else t for n, t in types.items()}
    return {name: t.tz for name, t in values.items() if getattr(t, "tz", None) not in (None, "UTC")}


def with_parquet_declarations(relation: Relation, path: Path) -> Relation:
    """Add the orders and zones that a frame keeps when it is saved as Parquet."""
    from pyarrow.parquet import ParquetFile

    # DuckDB has read the file, and one that Arrow cannot read was not written from a frame.
    with suppress(pa.ArrowException, OSError), ParquetFile(path) as file:
        types = {field.name: field.type for field in file.schema_arrow}
        ordered = [name for name, kind in types.items() if _is_ordered(kind)]
        rows = file.read_row_groups(range(min(1, file.num_row_groups)), ordered)
        orders = _orders({name: rows[name] for name in ordered})
        return replace(relation, orders=orders, zones=_zones(types))
    return relation


def frame_relation(engine: DuckDB, frame: Frame, wanted: Collection[str] | None) -> Relation:
    """Hand the engine the wanted columns (by case-folded name; None for all), and row numbers."""
    names = column_names(frame)
    if twice := [name for name, uses in Counter(names).items() if uses > 1]:
        raise SqlcatError(f"the frame has more than one column named {quoted(twice[0])}.")
    if isinstance(frame, pa.Table):
        types = [arrow_column_type(kind) for kind in frame.schema.types]
    else:
        types = [_NUMPY_KINDS.get(dtype.kind, "other") for dtype in frame.dtypes]
    columns = dict(zip(names, types, strict=True))
    arrays, aliases, read = {}, {}, {}
    for index, name in enumerate(names):
        if wanted is not None and name.casefold() not in wanted:
            continue
        read[name] = column = _column(frame, index)
        aliases[name] = f"c{index}"  # DuckDB would take `a` and `A` for one column
        arrays[aliases[name]] = column = _for_duckdb(column)
        columns[name] = arrow_column_type(column.type)
    rows = pa.table({**arrays, "row_position": pa.arange(0, len(frame))})
    return Relation(
        "the frame",
        engine.stage(rows),
        columns,
        aliases=aliases,
        orders=_orders(read),
        zones=_zones({name: column.type for name, column in read.items()}),
        position="row_position",
        collated=False,
        rows=len(frame),
        arrow=rows,
    )


def to_pandas(rows: pa.Table) -> "pd.DataFrame":
    """Arrow rows as a pandas frame, with one block of memory for the columns of each type."""
    import numpy as np
    import pandas as pd

    if len(rows) and set(rows.schema.types) == {pa.int8()}:  # flags, of which there may be hundreds
        with suppress(pa.ArrowTypeError):  # some are NULL
            blocks = [batch.to_tensor(row_major=False).to_numpy() for batch in rows.to_batches()]
            return pd.DataFrame(np.concatenate(blocks), columns=rows.column_names, copy=False)
    frame: pd.DataFrame = rows.to_pandas(ignore_metadata=True, use_threads=len(rows) > 10_000)
    # NumPy has no NULL for integers, and a float would round the large ones.
    for index, column in enumerate(rows.columns):
        if column.null_count and pa.types.is_integer(column.type):
            nullable = pd.api.types.pandas_dtype(str(column.type).title().replace("Ui", "UI"))
            frame.isetitem(index, nullable.__from_arrow__(column))  # type: ignore[union-attr]
    return frame


def check_output(output: Output) -> None:
    """Refuse a kind of frame that cannot be made, before any time goes into its rows."""
    if output not in get_args(Output):
        raise SqlcatError(f"`output` is one of {listing(get_args(Output))}, not {quoted(output)}.")
    if output == "polars":
        try:
            import polars  # noqa: F401
        except ImportError:
            raise SqlcatError('output="polars" needs Polars: pip install polars') from None


def as_output(rows: pa.Table, output: Output) -> Any:
    """Arrow rows as the kind of frame that `output` names."""
    check_output(output)
    if output == "polars":
        return sys.modules["polars"].from_arrow(rows, rechunk=False)
    return to_pandas(rows) if output == "pandas" else rows


def _has_views(frame: Frame) -> bool:
    return isinstance(frame, pa.Table) and frame.schema.metadata == _OF_POLARS


def beside(
    frame: Frame,
    kept: Sequence[str],
    generated: pa.Table | None,
    output: Output = "pandas",
    numeric: Collection[str] = (),
) -> Any:
    """The frame's kept columns, unchanged, and then the generated ones.

    `numeric` names the columns that held numbers in training. One that now holds only None has no
    type of its own, and comes back as floats.
    """
    places = {name: index for index, name in enumerate(column_names(frame))}
    if output == "pandas" and not isinstance(frame, pa.Table):
        import pandas as pd

        parts = [] if generated is None else [to_pandas(generated).set_axis(frame.index)]
        if parts and not kept:
            return parts[0]
        own = frame.take([places[name] for name in kept], axis=1)
        for index, (name, dtype) in enumerate(zip(kept, own.dtypes, strict=True)):
            if name in numeric and dtype.kind == "O" and own.iloc[:, index].isna().all():
                own.isetitem(index, float("nan"))
        return pd.concat([own, *parts], axis=1)
    columns, fields = [_column(frame, places[name]) for name in kept], []
    for index, name in enumerate(kept):
        if name in numeric and pa.types.is_null(columns[index].type):
            columns[index] = columns[index].cast(pa.float64())
        if output != "polars" and _has_views(frame) and columns[index].type == pa.string_view():
            columns[index] = columns[index].cast(pa.large_string())
        # Polars tells an Enum from a Categorical by its field's metadata.
        field = frame.field(places[name]) if isinstance(frame, pa.Table) else pa.field(name, "null")
        fields.append(field.with_type(columns[index].type))
    if generated is not None:
        columns, fields = columns + generated.columns, [*fields, *generated.schema]
    return as_output(pa.Table.from_arrays(columns, schema=pa.schema(fields)), output)
