"""Running an encoding on a source, into a frame, a file or a table."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import pyarrow as pa
from sqlglot import exp

from sqlcat import progress
from sqlcat.engines.duck import DuckDB
from sqlcat.engines.spark import is_spark
from sqlcat.errors import SqlcatError
from sqlcat.fit.memory.distinct import distinct_sources
from sqlcat.fit.memory.lookup import look_up, plain_features
from sqlcat.fit.memory.rows import MemoryRows
from sqlcat.fit.recognition.decision import is_serving
from sqlcat.io import frames
from sqlcat.io.disk import FilePath
from sqlcat.io.outputs import write_file, writer_options, writes_text
from sqlcat.io.paths import spare_inputs
from sqlcat.io.sources import Source, spare_source
from sqlcat.plan import Learned
from sqlcat.sql import keep
from sqlcat.sql.clauses import filtered, limited, named, passed, select, subquery, table
from sqlcat.sql.encoding import Query, Request, Style
from sqlcat.sql.expressions import parse_table
from sqlcat.sql.relation import SOURCE
from sqlcat.sql.trees import Node, sql

Kept = Literal["typed", "as_stored", "none"]

RANGE_BYTES = 200_000_000
_SMALL_BATCH = 10_000  # rows
_PART = 24  # features


def check_destination(
    path: FilePath | None, into: str | None, db: object, source: object, *others: object
) -> None:
    """Refuse a destination that cannot work, before any time goes into learning."""
    if (path is None) == (into is None):
        raise SqlcatError("give either a file to write or a table to write into.")
    if path is not None:
        writer_options(path)
        spare_inputs(path, source, db, *others)
    elif db is None and not is_spark(source, "DataFrame"):
        raise SqlcatError("a table needs a database to live in: give `db` (--db).")


@dataclass(frozen=True)
class Run:
    """What has been learned, an open source, and which values its rows get."""

    learned: Learned
    source: Source
    training: bool
    style: Style = "auto"
    history: Source | None = None  # that the rows look back on
    fetched: pa.Table | None = None  # all the encoded rows, if they have been read already

    @property
    def values(self) -> str:
        """Which values the rows get, in words."""
        plan = self.learned.plan
        if self.history:
            return "values as of each row's time"
        if not (self.training and plan.differs_in_training):
            return "the full mapping"
        others = ", and the full mapping for the new rows" if plan.trains_on != "all" else ""
        return f"training values{others}"

    def _query(self, kept: Kept, ordered: bool = True) -> Query:
        engine, relation = self.source.engine, self.source.relation
        progress.report("Encoding", engine.progress)
        request = Request(relation, engine.dialect, self.training, self.style, keep=kept)
        if self.history:
            request = replace(request, learn_from=self.history.relation, as_of=True)
        return Query(self.learned, replace(request, runs_here=engine.in_process, ordered=ordered))

    def _stored(self, query: Query, ordered: bool = True) -> Node:
        """The query's tree, once the engine holds the tables that it had better not carry."""
        stored = {x.name: self.source.engine.lookup_table(x.rows) for x in query.tables()}
        tree = query.tree({name: item for name, item in stored.items() if item})
        position = self.source.relation.row_position()
        if ordered and position and not self.source.engine.keeps_order:
            tree.set("order", select([position], order=[position]).args["order"])
        return tree

    def tree(self, kept: Kept = "typed", ordered: bool = True) -> Node:
        """The query that gives the rows on the source's own engine."""
        return (
            self._in_parts(kept)
            if self._is_wide
            else self._stored(self._query(kept, ordered), ordered)
        )

    @property
    def _is_wide(self) -> bool:
        many = len({output.feature for output in self.learned.plan.outputs}) > 2 * _PART
        return many and self.source.relation.position is not None

    def kept(self) -> list[str]:
        plan, relation = self.learned.plan, self.source.relation
        kept = keep.kept_columns(plan, relation) or []
        keep.check_clashes(kept, (output.name for output in plan.outputs), relation)
        return kept

    def _in_parts(self, kept: Kept) -> Node:
        """The time to plan a chain of joins grows far faster than its length. So a few features
        are encoded at a time, and the parts set side by side."""
        engine, relation = self.source.engine, self.source.relation
        assert isinstance(engine, DuckDB)
        columns = keep.passed_through([] if kept == "none" else self.kept(), relation, kept)
        names, joins = list({f.written.owner: 0 for f in self.learned.plan.features.values()}), []
        for start in range(0, len(names), _PART):
            part = replace(self, learned=self.learned.only(set(names[start : start + _PART])))
            if outputs := part.learned.plan.outputs:
                stored = engine.materialize(engine.text(part.tree("none")))
                joins.append(exp.Join(this=table(stored), method="POSITIONAL"))
                columns += named(passed((output.name for output in outputs), stored))
        return select(columns, subquery(select([exp.Star()], relation.table), SOURCE), joins=joins)

    def _in_ranges(self, kept: Kept) -> list[Node]:
        """The query, for one range of rows at a time where keeping all in order would not fit."""
        relation = self.source.relation
        rows, size = relation.rows or 0, self._rows_at_once()
        if not relation.seekable or rows <= 4 * size or self._is_wide:
            return [self.tree(kept)]
        query = self._query(kept)
        tree, position = self._stored(query), relation.row_position()
        if query.reads_all_rows:
            return [tree]
        template = ":row >= :start AND :row < :end"
        return [
            filtered(tree, sql(template, row=position, start=start, end=start + size))
            for start in range(0, rows, size)
        ]

    def _rows_at_once(self) -> int:
        """A power of two, so that a range ends where most writers end a row group."""
        generated = sum(1 if output.type == "flag" else 8 for output in self.learned.plan.outputs)
        return 1 << (RANGE_BYTES // (8 * len(self.kept()) + generated + 8)).bit_length() - 1

    def if_serving(self) -> "Run | None":
        """The run with its rows fetched, if a table proves to be a small batch with no target.

        That takes one query, where counting its rows first would take two.
        """
        learned, source = self.learned, self.source
        most = min(learned.rows // 2, _SMALL_BATCH)
        if not (
            source.query and learned.plan.differs_in_training and is_serving(learned, source, 0)
        ):
            return None
        rows = source.engine.run(limited(self.tree(), most))
        return replace(self, fetched=rows) if rows.num_rows < most else None

    def head(self, rows: int) -> pa.Table:
        return self.source.engine.run(limited(self.tree("as_stored"), rows))

    def generated(self) -> dict[str, pa.Array]:
        """The generated columns of rows in memory. SQL makes those that take more than a lookup."""
        source, learned = self.source, self.learned
        columns: dict[str, pa.Array] = {}

        def rest() -> set[str]:
            return {o.feature for o in learned.plan.outputs if o.name not in columns}

        def by_sql(features: set[str], rows: Source) -> pa.Table:
            part = replace(self, learned=learned.only(features), source=rows)
            return source.engine.run(part.tree("none"))

        if self._looks_up_in_memory:
            columns |= look_up(learned, source, self.training)
            for some, distinct, codes in distinct_sources(learned, source, rest(), self.training):
                rows = by_sql(some, distinct).combine_chunks().take(codes)
                columns |= zip(rows.column_names, rows.columns, strict=True)
        if others := rest():
            rows = by_sql(others, source)
            columns |= zip(rows.column_names, rows.columns, strict=True)
        return {output.name: columns[output.name] for output in learned.plan.outputs}

    @property
    def _looks_up_in_memory(self) -> bool:
        plain = self.learned.frozen and self.style == "auto" and not self.history
        return plain and MemoryRows.holds(self.source, self.learned.plan)

    @property
    def _files_in_memory(self) -> bool:
        """Whether files fit in memory, and have some feature that is quicker to encode there."""
        learned, source, training = self.learned, self.source, self.training
        if not (source.files and self._looks_up_in_memory):
            return False
        features = {output.feature for output in learned.plan.outputs}
        quicker = plain_features(learned, training)
        return bool(quicker or next(distinct_sources(learned, source, features, training), None))

    def _kept_query(self, form: Kept) -> list[str]:
        """The query of the kept columns alone, if there are any."""
        relation = self.source.relation
        columns = keep.passed_through(self.kept(), relation, form)
        rows = subquery(select([exp.Star()], relation.table), SOURCE)
        return [self.source.engine.text(select(columns, rows))] if columns else []

    def frame(self, output: frames.Output = "pandas") -> Any:
        source, learned = self.source, self.learned
        if self.fetched is not None:
            return frames.as_output(self.fetched, output)
        if self._files_in_memory:
            own = [source.engine.fetch(query) for query in self._kept_query("typed")]
            kept = {name: rows[name] for rows in own for name in rows.column_names}
            return frames.as_output(pa.table(kept | self.generated()), output)
        if source.frame is None:
            return frames.as_output(source.engine.run(self.tree()), output)
        names, columns = self.kept(), self.generated()
        numeric = [n for n, kind in learned.column_types.items() if kind in ("integer", "float")]
        generated = pa.table(columns) if columns else None
        return frames.beside(source.frame, names, generated, output, numeric)

    def destination(self, into: str) -> str:
        """The name in SQL of a table to write, which may not be one that is read."""
        for source in filter(None, [self.source, self.history]):
            spare_source(source, into)
        dialect = self.source.engine.dialect.name
        return parse_table(into, dialect).sql(dialect, comments=False)

    def write(self, path: FilePath | None, into: str | None, overwrite: bool) -> None:
        engine = self.source.engine
        if into is not None:
            engine.create(self.destination(into), engine.text(self.tree()), overwrite)
            return
        assert path is not None
        form: Kept = "as_stored" if writes_text(path) else "typed"
        if self._files_in_memory:
            write_file(engine, self._kept_query(form), path, pa.table(self.generated()))
        else:
            write_file(engine, [engine.text(query) for query in self._in_ranges(form)], path)
