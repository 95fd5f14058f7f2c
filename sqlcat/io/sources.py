"""From what a user passes as a source to a relation on an engine."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from sqlglot import exp

from sqlcat.engines.base import Engine
from sqlcat.engines.connect import connect
from sqlcat.engines.duck import DuckDB
from sqlcat.engines.lineage import is_repeatable, reads_table
from sqlcat.engines.spark import Spark, is_spark
from sqlcat.engines.urls import refuse_url
from sqlcat.errors import SqlcatError, quoted
from sqlcat.io.files import file_relations
from sqlcat.io.frames import as_frame, frame_relation, with_parquet_declarations
from sqlcat.io.paths import FORMATS, find_files, format_of, names_files
from sqlcat.io.read_options import ReadOptions
from sqlcat.plan.inputs import ColumnType
from sqlcat.sql.clauses import select
from sqlcat.sql.expressions import is_query, parse_table, verbatim
from sqlcat.sql.relation import Relation
from sqlcat.sql.trees import Node


@dataclass(frozen=True, eq=False)
class Source:
    engine: Engine
    relation: Relation
    portable: Relation | None  # as SQL that runs elsewhere would read it; None for a frame
    frame: Any = None
    query: str = ""  # reads all of a table, a query or a Spark DataFrame; empty for anything else
    scanned: tuple[Node, Sequence[Path]] | None = None  # the table that reads some files, and those

    @property
    def files(self) -> Sequence[Path]:
        """The files whose rows these are. There are none once a sample has taken their place."""
        return self.scanned[1] if self.scanned and self.scanned[0] is self.relation.table else ()


@contextmanager
def open_source(
    source: object,
    db: object = None,
    dialect: str | None = None,
    read: ReadOptions | None = None,
    *,
    write: bool = False,
    learned: Mapping[str, ColumnType] | None = None,
    wanted: Collection[str] | None = None,
    once: bool = True,
) -> Iterator[Source]:
    """Connect and open a source. On leaving, the connection is as it was.

    `learned` has the column types that a fit saw. `wanted` limits a frame to the columns with
    these case-folded names. With `once`, a source that gives other rows each time is copied first;
    work that reads its rows in one query, or not at all, has no need of that.
    """
    if db is None and is_spark(source, "DataFrame"):
        db = cast(Any, source).sparkSession
    with ExitStack() as cleanup:
        engine = connect(db, dialect, write, cleanup)
        opened = source_on(engine, source, read, db is None, learned or {}, wanted)
        yield _read_once(opened) if once and opened.query else opened


def _read_once(source: Source) -> Source:
    """The source, over a copy of its rows if it samples them or is otherwise left to chance."""
    engine, relation = source.engine, source.relation
    if is_repeatable(engine, source.query):
        return source
    try:
        copy = engine.materialize(source.query)
    except SqlcatError as error:
        raise SqlcatError(
            f"{relation.name} may give other rows each time that it is read, as a sample, a random "
            "value or a limit with no order does, and sqlcat could not make a temporary copy. "
            f"Store its rows in a table, and name that. {error}"
        ) from None
    return replace(source, relation=replace(relation, table=verbatim(copy), is_query=False))


def spare_source(source: Source, table: str) -> None:
    """Refuse to write into a table that the source reads."""
    name = parse_table(table, source.engine.dialect.name)
    if source.query and reads_table(source.engine, source.query, name):
        raise SqlcatError(
            f"cannot write into {table}: it is an input, read by {source.relation.name}. "
            "Write into another table."
        )


def source_on(
    engine: Engine,
    source: object,
    read: ReadOptions | None = None,
    embedded: bool = False,
    learned: Mapping[str, ColumnType] | None = None,
    wanted: Collection[str] | None = None,
) -> Source:
    """Open a source on an engine that is already connected. An `embedded` one has no tables."""
    if not isinstance(read, ReadOptions | None):
        raise SqlcatError(f"`read` takes a sqlcat.ReadOptions, not a {type(read).__name__}.")
    if isinstance(source, str | os.PathLike):
        text = os.fspath(source)
        refuse_url(text)
        if isinstance(engine, DuckDB) and _reads_files(source, embedded):
            files = find_files(text)
            now, portable = file_relations(
                engine, text, files, read or ReadOptions(), learned or {}
            )
            if FORMATS.get(format_of(files[0])[0]) == "parquet":
                now = with_parquet_declarations(now, files[0])
                portable = portable and replace(portable, orders=now.orders, zones=now.zones)
            return Source(engine, now, portable, scanned=(now.table, files))
        if names_files(source) and os.path.isfile(text):  # noqa: PTH113
            name = engine.dialect.name
            raise SqlcatError(f"{name} cannot read the file {text}. Name a table, or omit db=.")
        text = engine.resolve(text)
        relation, query = _described(engine, Relation.named(text, engine.dialect.name))
        return Source(engine, relation, relation, query=query)
    if is_spark(source, "DataFrame"):
        if not isinstance(engine, Spark):
            raise SqlcatError("a Spark DataFrame is encoded by its own session: leave out db=.")
        view = Relation.named(engine.view(source), engine.dialect.name)
        relation, query = _described(engine, replace(view, name="the DataFrame"))
        return Source(engine, relation, None, query=query)
    frame = as_frame(source)
    if frame is None:
        kind = type(source).__name__
        raise SqlcatError(f"a source is a path, a table, a query or a data frame, not a {kind}.")
    if not isinstance(engine, DuckDB):
        raise SqlcatError("a frame is encoded in this process: leave out db=, or name a table.")
    return Source(engine, frame_relation(engine, frame, wanted), None, frame)


def _reads_files(source: str | os.PathLike[str], embedded: bool) -> bool:
    text = os.fspath(source)
    if embedded:
        return not is_query(text) or os.path.exists(text)  # noqa: PTH110 (a query is no valid path)
    # `raw.data` may be a schema and a table.
    return names_files(source) and (os.path.exists(text) or not re.fullmatch(r"[\w.]+", text))  # noqa: PTH110


def _described(engine: Engine, relation: Relation) -> tuple[Relation, str]:
    """The relation with its columns, and the query that reads them all."""
    query = engine.text(select([exp.Star()], relation.table))
    try:
        described = engine.describe(query)
    except SqlcatError as error:
        raise SqlcatError(f"cannot read {relation.name}: {error}") from None
    names = [name for name, _ in described]
    if twice := [name for name in names if names.count(name) > 1]:
        raise SqlcatError(f"{relation.name} has more than one column named {quoted(twice[0])}.")
    columns = dict(described)
    orders = engine.orders(query) if "other" in columns.values() else {}
    return replace(relation, columns=columns, orders=orders), query
