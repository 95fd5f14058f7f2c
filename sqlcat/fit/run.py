"""Running an encoding on a source, into a frame, a file or a table."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Protocol

import pyarrow as pa

from sqlcat import progress
from sqlcat.engines.duck import DuckDB
from sqlcat.engines.spark import is_spark
from sqlcat.errors import SqlcatError
from sqlcat.io import frames
from sqlcat.io.disk import FilePath
from sqlcat.io.outputs import write_file, writer_options, writes_text
from sqlcat.io.paths import spare_inputs
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import Source, spare_source
from sqlcat.sql import keep
from sqlcat.sql.apply import Builder, encode_query
from sqlcat.sql.encoding import Encoding, Request, Style
from sqlcat.sql.expressions import parse_table
from sqlcat.sql.query import filtered, limited
from sqlcat.sql.trees import Node, sql
from sqlcat.sql.wide import is_wide, query_in_parts

if TYPE_CHECKING:
    import pandas as pd

Kept = Literal["typed", "as_stored", "none"]

RANGE_BYTES = 200_000_000


def check_destination(path: FilePath | None, into: str | None, db: object, source: object) -> None:
    """Refuse a destination that cannot work, before any time goes into learning."""
    if (path is None) == (into is None):
        raise SqlcatError("give either a file to write or a table to write into.")
    if path is not None:
        writer_options(path)
        spare_inputs(path, source, db)
    elif db is None and not is_spark(source, "DataFrame"):
        raise SqlcatError("a table needs a database to live in: give `db` (--db).")


@dataclass(frozen=True)
class Run:
    encoding: Encoding
    source: Source
    training: bool
    style: Style

    def _request(self, kept: Kept) -> Request:
        engine = self.source.engine
        progress.report("Encoding", engine.progress)
        return Request(
            self.source.relation,
            engine.dialect,
            self.training,
            self.style,
            tables=engine.lookup_table,
            keep=kept,
            joins_null=engine.in_process,
        )

    def _query(self, kept: Kept) -> Node:
        request, engine = self._request(kept), self.source.engine
        if isinstance(engine, DuckDB) and is_wide(self.encoding, request):
            return query_in_parts(
                self.encoding, request, lambda part: engine.materialize(engine.text(part))
            )
        return encode_query(self.encoding, request)

    def _in_ranges(self, kept: Kept) -> list[Node]:
        """The query, for one range of rows at a time where keeping all in order would not fit."""
        request, relation = self._request(kept), self.source.relation
        rows, size = relation.rows or 0, self._rows_at_once()
        if not relation.seekable or rows <= 4 * size or is_wide(self.encoding, request):
            return [self._query(kept)]
        builder = Builder(self.encoding, request)
        query, position = builder.query(), relation.row_position()
        if builder.reads_all_rows:
            return [query]
        template = ":row >= :start AND :row < :end"
        return [
            filtered(query, sql(template, row=position, start=start, end=start + size))
            for start in range(0, rows, size)
        ]

    def _rows_at_once(self) -> int:
        """A power of two, so that a range ends where most writers end a row group."""
        encoding = self.encoding
        kept = keep.kept_columns(encoding.options, encoding.units, self.source.relation) or []
        row_bytes = 8 * len(kept) + sum(1 if c.type == "flag" else 8 for c in encoding.columns)
        return 1 << (RANGE_BYTES // (row_bytes + 8)).bit_length() - 1

    def head(self, rows: int) -> pa.Table:
        return self.source.engine.run(limited(self._query("as_stored"), rows))

    def frame(self) -> "pd.DataFrame":
        source, encoding = self.source, self.encoding
        if source.frame is None:
            return frames.to_pandas(source.engine.run(self._query("typed")))
        kept = keep.kept_columns(encoding.options, encoding.units, source.relation) or []
        keep.check_clashes(kept, (column.name for column in encoding.columns), source.relation)

        def query(part: Encoding) -> pa.Table:
            return source.engine.run(replace(self, encoding=part)._query("none"))

        if not encoding.columns:
            generated = None
        elif encoding.frozen and self.style == "auto":
            from sqlcat.fit.gather import gather

            generated = gather(encoding, source, self.training, query)
        else:
            generated = query(encoding)
        numeric = [
            n for n, kind in encoding.learned.columns.items() if kind in ("integer", "float")
        ]
        result: pd.DataFrame = frames.beside(source.frame, kept, generated, numeric=numeric)
        return result

    def write(self, path: FilePath | None, into: str | None, overwrite: bool) -> None:
        engine = self.source.engine
        if into is not None:
            spare_source(self.source, into)
            name = parse_table(into, engine.dialect.name).sql(engine.dialect.name, comments=False)
            engine.create(name, engine.text(self._query("typed")), overwrite)
            return
        assert path is not None
        queries = self._in_ranges("as_stored" if writes_text(path) else "typed")
        write_file(engine, [engine.text(query) for query in queries], path)


class _Runs(Protocol):
    """A spec, which first learns from the source, or a fit. Both take the methods below."""

    @property
    def running(self) -> Callable[..., AbstractContextManager[Run]]: ...


def encode_to_frame(
    self: _Runs,
    source: object,
    db: object = None,
    *,
    dialect: str | None = None,
    read: ReadOptions | None = None,
    training: bool | None = None,
    style: Style = "auto",
) -> "pd.DataFrame":
    """Encode a source: its kept columns, then the generated ones.

    The rows that are learned from get training values, unless `training` says otherwise.
    """
    with self.running(
        source, db, dialect=dialect, read=read, training=training, style=style, for_frame=True
    ) as run:
        return run.frame()


def encode_and_write(
    self: _Runs,
    source: object,
    path: FilePath | None = None,
    *,
    into: str | None = None,
    replace: bool = False,
    db: object = None,
    dialect: str | None = None,
    read: ReadOptions | None = None,
    training: bool | None = None,
    style: Style = "auto",
) -> None:
    """Encode a source, and stream the rows to a file or `into` a table."""
    check_destination(path, into, db, source)
    with self.running(
        source, db, dialect=dialect, read=read, training=training, style=style, write=bool(into)
    ) as run:
        run.write(path, into, replace)
