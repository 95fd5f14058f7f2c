"""An encoding as SQL text, for a source that may or may not be within reach."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from sqlcat.engines.urls import refuse_url
from sqlcat.errors import SqlcatError, quoted
from sqlcat.io.paths import find_files, names_files
from sqlcat.io.read_options import ReadOptions
from sqlcat.io.sources import Source, open_source
from sqlcat.plan import ColumnType, Learned
from sqlcat.sql.dialects import Dialect, dialect_named
from sqlcat.sql.encoding import Query, Request
from sqlcat.sql.expressions import is_query, parse_table
from sqlcat.sql.relation import Relation
from sqlcat.sql.rendering import render

_SAYS = {
    True: "Training values: no row sees its own target. For new rows, ask for scoring values.",
    False: "Scoring values: the full mapping. For the rows learned from, ask for training values.",
}


def which_values(learned: Learned, request: Request) -> str:
    """The comment above a query."""
    if request.as_of:
        return "Values as of each row's own time, from the history before it."
    return _SAYS[request.training] if learned.plan.differs_in_training else ""


def sql_text(learned: Learned, request: Request) -> str:
    comment = which_values(learned, request)
    return render(Query(learned, request).tree(), request.dialect, comment=comment)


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
) -> Iterator[tuple[Dialect, Relation, Source | None]]:
    """The dialect and the relation to write SQL for, and the open source if there is one."""
    on_duckdb = dialect in (None, "duckdb")
    if db is None and isinstance(source, str) and not (on_duckdb and names_files(source)):
        refuse_url(source)
        chosen = dialect_named(dialect or default_dialect)
        if ("/" in source and names_files(source)) or source.lower().endswith((".csv", ".parquet")):
            raise SqlcatError(f"{chosen.name} cannot read the file {source}. Name a table instead.")
        yield chosen, Relation.named(source, chosen.name), None
        return
    with open_source(source, db, dialect, read, learned=learned, once=False) as opened:
        yield opened.engine.dialect, portable(opened), opened


def names_the_same(source: object, other: str, dialect: str, sure: bool) -> bool:
    """Whether live SQL is to learn from its own source. With `sure`, doubt means that it is."""
    names = [str(source), other]
    if any(map(is_query, names)):
        return len({" ".join(name.strip().rstrip(";").split()) for name in names}) == 1
    if dialect == "duckdb" and all("/" in name or names_files(name) for name in names):
        try:
            first, second = ([file.resolve() for file in find_files(name)] for name in names)
        except SqlcatError:  # `raw.data` may be a schema and a table
            pass
        else:
            return first == second
    if any("/" in name for name in names):
        return False
    first_parts, second_parts = (
        [part.name.lower() for part in parse_table(name, dialect).parts] for name in names
    )
    alike = all(a == b for a, b in zip(first_parts[::-1], second_parts[::-1], strict=False))
    if alike and first_parts != second_parts and not sure:
        raise SqlcatError(
            f"{quoted(source)} and {quoted(other)} may be one table. If so, leave out "
            "`learn_from`. If not, give both their schemas."
        )
    return alike
