"""Writing a query's rows to a file, streamed through DuckDB."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import TypeAlias

import pyarrow as pa

from sqlcat.engines.base import Engine
from sqlcat.engines.duck import DuckDB
from sqlcat.errors import SqlcatError, listing
from sqlcat.io.disk import FilePath, as_path, replacing
from sqlcat.io.paths import format_of
from sqlcat.sql.dialects import DUCKDB

_Batches: TypeAlias = Iterator[pa.RecordBatch]

_BATCH = 122_880
_WRITERS = {
    ".parquet": "FORMAT parquet, WRITE_BLOOM_FILTER false",
    ".csv": "FORMAT csv, HEADER",
    ".tsv": "FORMAT csv, HEADER, DELIMITER '\\t'",
    ".jsonl": "FORMAT json",
    ".ndjson": "FORMAT json",
    ".json": "FORMAT json, ARRAY",
}


def writer_options(path: FilePath) -> str:
    extension, compression = format_of(as_path(path))
    if extension not in _WRITERS or (extension == ".parquet" and compression != "none"):
        raise SqlcatError(
            f"cannot write {path}: its name should end in one of {listing(_WRITERS)}."
        )
    return _WRITERS[extension] + ("" if compression == "none" else f", COMPRESSION {compression}")


def writes_text(path: FilePath) -> bool:
    return writer_options(path).startswith("FORMAT csv")


def _no_rows(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, kind) for kind in schema.types], schema=schema)


def _streamed(engine: Engine, queries: Sequence[str], beside: pa.Table | None) -> _Batches:
    """The rows of some queries end to end, with some further columns. The first has no rows."""
    if not queries:
        assert beside is not None
        yield _no_rows(beside.schema)
        yield from beside.to_batches(_BATCH)
    start = 0
    for query in queries:
        rows = engine.stream(query)
        schema = pa.schema([*rows.schema, *(beside.schema if beside is not None else ())])
        yield _no_rows(schema)
        for batch in rows:
            more = [] if beside is None else beside.slice(start, len(batch)).columns
            yield from pa.Table.from_arrays([*batch.columns, *more], schema=schema).to_batches()
            start += len(batch)


def write_file(
    engine: Engine, queries: Sequence[str], path: FilePath, beside: pa.Table | None = None
) -> None:
    """Write the rows of some queries one after another, with any columns `beside` them."""
    failures: list[Exception] = []

    def noting_failure(batches: _Batches) -> _Batches:
        try:
            yield from batches
        except Exception as error:  # the writer would pass on only its text, with a traceback
            failures.append(error)
            raise

    with replacing(path) as draft, ExitStack() as cleanup:
        if isinstance(engine, DuckDB) and len(queries) == 1 and beside is None:
            writer, query = engine, queries[0]
        else:
            batches = _streamed(engine, queries, beside)
            rows = pa.RecordBatchReader.from_batches(next(batches).schema, noting_failure(batches))
            writer = DuckDB.writer(len(rows.schema), cleanup)
            query = f"FROM {writer.stage(rows).name}"
        options = f"{writer_options(path)}, USE_TMP_FILE false"
        try:
            writer.execute(f"COPY ({query}) TO {DUCKDB.string(str(draft))} ({options})")
        except SqlcatError as error:
            problem = str(error).replace(str(draft), str(path))
            raise failures[0] if failures else SqlcatError(problem) from None
