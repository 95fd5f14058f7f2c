"""Writing a query's rows to a file, streamed through DuckDB."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import pyarrow as pa

from sqlcat.engines.base import Engine
from sqlcat.engines.duck import DuckDB
from sqlcat.errors import SqlcatError, listing
from sqlcat.io.disk import FilePath, as_path, replacing
from sqlcat.io.paths import format_of
from sqlcat.sql.dialects import DUCKDB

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


def _end_to_end(
    engine: Engine, queries: Sequence[str], failures: list[Exception]
) -> pa.RecordBatchReader:
    first = engine.stream(queries[0])

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            yield from first
            for query in queries[1:]:
                yield from engine.stream(query)
        except Exception as error:  # the writer would pass on only its text, with a traceback
            failures.append(error)
            raise

    return pa.RecordBatchReader.from_batches(first.schema, batches())


def write_file(engine: Engine, queries: Sequence[str], path: FilePath) -> None:
    """Write the rows of some queries, one after another."""
    failures: list[Exception] = []
    with replacing(path) as draft, ExitStack() as cleanup:
        if isinstance(engine, DuckDB) and len(queries) == 1:
            writer, query = engine, queries[0]
        else:
            rows = _end_to_end(engine, queries, failures)
            writer = DuckDB.writer(len(rows.schema), cleanup)
            query = f"FROM {writer.stage(rows).name}"
        options = f"{writer_options(path)}, USE_TMP_FILE false"
        try:
            writer.execute(f"COPY ({query}) TO {DUCKDB.string(str(draft))} ({options})")
        except SqlcatError as error:
            problem = str(error).replace(str(draft), str(path))
            raise failures[0] if failures else SqlcatError(problem) from None
