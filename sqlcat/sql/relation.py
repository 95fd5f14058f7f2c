"""A table as the SQL builder sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from sqlglot import exp

from sqlcat.errors import SqlcatError, nearest, quoted
from sqlcat.plan.inputs import ColumnType
from sqlcat.plan.names import Columns
from sqlcat.sql.clauses import Ctes, identifier, select, user_identifier
from sqlcat.sql.expressions import parse_source
from sqlcat.sql.trees import Node, column, sql

# The alias under which every query reads the user's rows.
SOURCE = "source"

# What people write for a missing number. In a text column these are labels.
GAPS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None")


class Typed(NamedTuple):
    node: Node
    type: ColumnType


@dataclass(frozen=True, eq=False)
class Relation:
    name: str  # for messages
    table: Node  # a FROM item
    columns: Mapping[str, ColumnType] | None = None  # None with no connection to ask
    expressions: Mapping[str, ColumnType] = field(default_factory=dict)  # by their SQL
    parsers: Mapping[str, str] = field(default_factory=dict)  # templates over `:x`, for text files
    aliases: Mapping[str, str] = field(default_factory=dict)  # where stored under another name
    # The labels of each enum or ordered categorical column, in their declared order.
    orders: Mapping[str, tuple[str | int, ...]] = field(default_factory=dict)
    zones: Mapping[str, str] = field(default_factory=dict)  # of timestamp columns not in UTC
    position: str | None = None  # a column that numbers the rows of a file or frame from 0
    collated: bool = True  # whether text might compare by anything but its bytes
    mentions: tuple[str, ...] = ()  # table names that no CTE may hide
    is_query: bool = False
    rows: int | None = None  # of a file or frame
    arrow: Any = None  # a frame's columns, by their stored names
    seekable: bool = False  # a range of positions can be read without the rest
    hint: str = ""  # what to try when a column has no near match

    @classmethod
    def named(cls, source: str, dialect: str) -> "Relation":
        """A table or query whose columns are not known."""
        table, mentions = parse_source(source, dialect)
        query = isinstance(table, exp.Subquery)
        name = "the query" if query else f"table {quoted(source)}"
        return cls(name, table, mentions=tuple(mentions), is_query=query)

    @classmethod
    def of_columns(cls, name: str, columns: Mapping[str, ColumnType]) -> "Relation":
        """Columns that no query will read."""
        return cls(name, exp.Null(), columns)

    @cached_property
    def names(self) -> Columns:
        return Columns(self.columns or ())

    def resolve(self, name: str, reader: str) -> str:
        """The column's name as the relation spells it. `reader` says who asks, for the error."""
        if self.columns is None:
            return name
        if (found := self.names.find(name)) is None:
            offer = nearest(name, self.columns)
            if self.hint and not offer.endswith("?"):
                offer += f" {self.hint}"
            raise SqlcatError(
                f"{reader} reads column {quoted(name)}, which {self.name} does not have. {offer}"
            )
        return found

    def stored(self, name: str) -> Node:
        """A column as it is stored, which for a text file is as it was typed."""
        stored = self.identifier(self.aliases.get(name, name))
        return exp.Column(this=stored, table=identifier(SOURCE))

    def identifier(self, name: str) -> Node:
        return user_identifier(name, exact=self.columns is not None)

    def read(self, name: str, reader: str = "sqlcat") -> Typed:
        name = self.resolve(name, reader)
        node = self.stored(name)
        if name in self.parsers:
            node = sql(self.parsers[name], x=node)
        return Typed(node, "unknown" if self.columns is None else self.columns[name])

    def row_position(self) -> Node | None:
        return column(self.position, SOURCE) if self.position else None

    def imported(self, ctes: Ctes, name: str = SOURCE) -> str:
        """Add the CTE that imports the relation."""
        return ctes.add(name, select([exp.Star()], self.table))
