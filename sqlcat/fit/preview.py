"""An encoding as SQL text, for a source that may or may not be within reach."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from sqlcat.engines.urls import refuse_url
from sqlcat.errors import SqlcatError
from sqlcat.io.origin import Origin
from sqlcat.io.paths import names_files
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import Source, open_source
from sqlcat.sql.dialects import Dialect, dialect_named
from sqlcat.sql.relation import ColumnType, Relation


@dataclass(frozen=True)
class Target:
    """What SQL is to be written for."""

    dialect: Dialect
    relation: Relation
    origin: Origin
    source: Source | None  # None with no connection


def portable(source: Source) -> Relation:
    if source.portable is None:
        raise SqlcatError("SQL cannot read a frame. Name the table that will hold its rows.")
    return source.portable


@contextmanager
def reach(
    source: object,
    db: object,
    dialect: str | None,
    read: ReadOptions | None,
    default_dialect: str,
    learned: Mapping[str, ColumnType] | None = None,
) -> Iterator[Target]:
    on_duckdb = dialect in (None, "duckdb")
    if db is None and isinstance(source, str) and not (on_duckdb and names_files(source)):
        refuse_url(source)
        chosen = dialect_named(dialect or default_dialect)
        if ("/" in source and names_files(source)) or source.lower().endswith((".csv", ".parquet")):
            raise SqlcatError(f"{chosen.name} cannot read the file {source}. Name a table instead.")
        yield Target(
            chosen, Relation.named(source, chosen.name), Origin.of_table(source, chosen.name), None
        )
        return
    with open_source(source, db, dialect, read, learned=learned) as opened:
        yield Target(opened.engine.dialect, portable(opened), opened.origin, opened)
