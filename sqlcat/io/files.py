"""Reading files through DuckDB: CSV and its kin, workbooks, Parquet and JSON Lines."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from sqlcat import progress
from sqlcat.engines.duck import DuckDB
from sqlcat.errors import SqlcatError, quoted
from sqlcat.io import text_types
from sqlcat.io.delimited import read_delimited
from sqlcat.io.disk import as_path
from sqlcat.io.json_scan import read_json
from sqlcat.io.paths import format_of, reader_of, sql_literal
from sqlcat.io.read_options import ReadOptions
from sqlcat.plan import ColumnType
from sqlcat.plan.names import Columns, Namer
from sqlcat.sql.dialects import DUCKDB
from sqlcat.sql.expressions import verbatim
from sqlcat.sql.relation import Relation

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData

_DICTIONARY = pa.dictionary(pa.int32(), pa.string())
_ANY_ROW_NUMBER = "ROW_NUMBER() OVER () - 1"


@dataclass(frozen=True)
class _Reading:
    """Files as they are best read now, and by SQL that stands alone, if any can read them."""

    stored: str
    scan: str | None
    row_number: str
    rows: int
    columns: dict[str, ColumnType]
    parsers: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    hint: str = ""


def file_relations(
    engine: DuckDB,
    name: str,
    files: list[Path],
    read: ReadOptions,
    learned: Mapping[str, ColumnType],
) -> tuple[Relation, Relation | None]:
    """The files as a relation for this connection, and as one for any."""
    progress.report(f"Reading {name}", engine.progress)
    try:
        kind = reader_of(files[0])
        if kind in ("csv", "workbook"):
            reading = _text(engine, files, read, learned)
        elif kind == "parquet":
            reading = _parquet(engine, name, files, learned)
        else:
            reading = _json(engine, files, learned)
    except (SqlcatError, OSError) as error:
        problem = str(error).removeprefix("duckdb: ")
        if "non-record JSON" in problem or "records=" in problem:
            problem = "it should hold JSON objects, one for each row."
        raise SqlcatError(f"cannot read {name}: {problem}") from None
    position = Namer([*reading.columns, *reading.aliases.values()])("row_position")

    def numbered(scan: str, number: str) -> str:
        return f"(SELECT *, {number} AS {position} FROM {scan})"

    relation = Relation(
        name,
        verbatim(numbered(reading.stored, reading.row_number)),
        reading.columns,
        parsers=reading.parsers,
        aliases=reading.aliases,
        position=position,
        collated=False,
        rows=reading.rows,
        hint=reading.hint,
        seekable=reading.row_number.isidentifier(),
    )
    portable = reading.scan and verbatim(numbered(reading.scan, _ANY_ROW_NUMBER))
    return relation, replace(relation, table=portable) if portable else None


def parquet_dictionaries(
    files: Sequence[Path], names: Collection[str]
) -> dict[str, tuple[int, list[Callable[[], pa.ChunkedArray]]]]:
    """Each of these columns that Parquet files all store as text: its bytes, and for each row group
    a function that reads it with the file's own dictionary."""
    from pyarrow.parquet import ParquetFile, read_metadata

    def read(name: str, path: Path, metadata: "FileMetaData", group: int) -> pa.ChunkedArray:
        try:
            with ParquetFile(path, metadata=metadata, read_dictionary=[name]) as file:
                column = file.read_row_group(group, [name], use_threads=False)[name]
            for chunk in column.chunks:
                chunk.dictionary.validate(full=True)  # as UTF-8
        except (pa.ArrowException, OSError) as error:
            raise SqlcatError(f"cannot read {path}: {error}") from None
        return column.cast(_DICTIONARY)

    if reader_of(files[0]) != "parquet":
        return {}
    try:
        footers = list(map(read_metadata, files))
    except (pa.ArrowException, OSError):  # DuckDB reads some files that Arrow does not
        return {}
    sizes = [_text_columns(metadata) for metadata in footers]
    groups = [
        (path, metadata, group)
        for path, metadata in zip(files, footers, strict=True)
        for group in range(metadata.num_row_groups)
    ]
    return {
        name: (sizes[0][name], [partial(read, name, *group) for group in groups])
        for name in names
        if all(name in own for own in sizes)
    }


def _text_columns(metadata: "FileMetaData") -> dict[str, int]:
    """The bytes of each column of plain text, in a file's first row group."""
    uses = Counter(metadata.schema.names)
    columns = map(metadata.schema.column, range(metadata.num_columns))
    return {
        column.name: metadata.row_group(0).column(index).total_uncompressed_size
        for index, column in enumerate(columns)
        if metadata.num_row_groups
        and column.logical_type.type == "STRING"
        and column.path == column.name
        and not column.max_repetition_level
        and uses[column.name] == 1
    }


def _partition_keys(name: str, files: list[Path], own: Collection[str]) -> list[str]:
    """The columns that a folder or a glob holds only in names such as `year=2024`."""
    folders = [part for part in files[0].parent.parts if "=" in part]
    keys = [part.partition("=")[0] for part in folders if part not in as_path(name).parts]
    taken = set(map(str.lower, own))
    if all(key.lower() in taken for key in keys):
        return []
    if held := [part for part in folders if part.partition("=")[0].lower() in taken]:
        raise SqlcatError(f"the folder {quoted(held[0])} would hide a column of the files.")
    return keys


def _parquet(
    engine: DuckDB, name: str, files: list[Path], learned: Mapping[str, ColumnType]
) -> _Reading:
    differing = _differing_columns(engine, files) if len(files) > 1 else {}
    columns = dict(engine.describe(f"FROM {_parquet_scan(files, union=bool(differing))}"))
    keys = _partition_keys(name, files, columns)
    scan = _parquet_scan(files, union=bool(differing), partitioned=bool(keys))
    sizes = f"SELECT file_name, num_rows FROM parquet_file_metadata({sql_literal(files)})"
    rows = dict(zip(*engine.fetch(sizes).to_pydict().values(), strict=True))
    *starts, total = accumulate((rows[str(path)] for path in files), initial=0)
    # What the scan already knows of a row's place leaves it parallel.
    number = "file_row_number"
    if len(files) > 1:
        number += f" + {starts}[CAST(file_index AS BIGINT) + 1]"
    text = {name.lower() for name, kind in columns.items() if kind == "text"}
    if any(map(differing.get, text)):
        parts = [_parquet_scan([file], partitioned=bool(keys)) for file in files]
        selects = [_floats_as_labels(engine, part, text) for part in parts]
        scan, number = f"({' UNION ALL BY NAME '.join(selects)})", _ANY_ROW_NUMBER
    columns |= dict.fromkeys(keys, "text")
    if {name.lower() for name in columns} & {"file_row_number", "file_index"}:
        number = _ANY_ROW_NUMBER
    reading = _Reading(scan, scan, number, total, columns)
    return _with_types(engine, reading, keys, text_types.spellings(), learned)


def _parquet_scan(files: list[Path], *, union: bool = False, partitioned: bool = False) -> str:
    hive = "true, hive_types_autocast = false" if partitioned else "false"
    by_name = ", union_by_name = true" if union else ""  # it opens every file, for every query
    return f"read_parquet({sql_literal(files)}{by_name}, hive_partitioning = {hive})"


def _differing_columns(engine: DuckDB, files: list[Path]) -> dict[str, bool]:
    """The columns that are not alike in all parts, and whether any part holds them as floats."""
    found = engine.fetch(
        "SELECT LOWER(name), BOOL_OR(type IN ('FLOAT', 'DOUBLE') OR scale > 0) IS TRUE FROM ("
        f"SELECT * EXCLUDE (file_name), COUNT(*) AS parts FROM parquet_schema({sql_literal(files)})"
        f" GROUP BY ALL) WHERE parts < {len(files)} GROUP BY 1"
    )
    return dict(zip(*found.to_pydict().values(), strict=True))


def _floats_as_labels(engine: DuckDB, scan: str, text: set[str]) -> str:
    """Select a part's rows, with `1` for 1.0 in the columns that other parts hold as `text`."""
    cells = []
    for name, kind in engine.describe(f"FROM {scan}"):
        cell = x = DUCKDB.quote(name)
        if kind == "float" and name.lower() in text:
            cell = f"NULLIF(REGEXP_REPLACE(CAST({x} AS VARCHAR), '[.]0+$', ''), 'nan') AS {x}"
        cells.append(cell)
    return f"SELECT {', '.join(cells)} FROM {scan}"


def _with_types(
    engine: DuckDB,
    reading: _Reading,
    names: list[str],
    candidates: list[text_types.Spelling],
    learned: Mapping[str, ColumnType],
) -> _Reading:
    """Give some text columns the type that all their values have."""
    known = Columns(names)
    hints = {found: kind for name, kind in learned.items() if (found := known.find(name))}
    stored = {name: reading.aliases.get(name, name) for name in names}
    typed = text_types.infer_types(
        engine,
        reading.stored,
        list(stored.values()),
        candidates,
        {stored[name]: kind for name, kind in hints.items()},
        reading.rows,
    )
    spelled = {name: typed[alias] for name, alias in stored.items() if alias in typed}
    return replace(
        reading,
        columns=reading.columns | {name: spelling.type for name, spelling in spelled.items()},
        parsers={name: spelling.parser for name, spelling in spelled.items()},
    )


def _json(engine: DuckDB, files: list[Path], learned: Mapping[str, ColumnType]) -> _Reading:
    compressions = {format_of(file)[1] for file in files}
    compression = compressions.pop() if len(compressions) == 1 else "auto_detect"
    scan, table, text = read_json(engine, sql_literal(files), compression)
    columns = dict(engine.describe(f"FROM {table}"))
    rows = engine.fetch(f"SELECT COUNT(*) FROM {table}").column(0)[0].as_py()
    number = _ANY_ROW_NUMBER if "rowid" in map(str.lower, columns) else "rowid"
    reading = _Reading(table, scan, number, rows, columns)
    return _with_types(engine, reading, text, [*text_types.DATES, text_types.POINT], learned)


def _text(
    engine: DuckDB, files: list[Path], read: ReadOptions, learned: Mapping[str, ColumnType]
) -> _Reading:
    cells = read_delimited(engine, files, read)
    reading = _Reading(
        stored=cells.table,
        scan=cells.scan,
        row_number="rowid",
        rows=cells.rows,
        columns=dict.fromkeys(cells.aliases, "text"),
        aliases={name: alias for name, alias in cells.aliases.items() if name != alias},
        hint=cells.layout.hint,
    )
    floats = [text_types.COMMA] if read.decimal == "," else [text_types.POINT]
    if read.decimal is None and cells.layout.delimiter != ",":
        floats.append(text_types.COMMA)
    forced: dict[str, ColumnType] = dict.fromkeys(read.text, "text")
    candidates = text_types.spellings(*floats)
    reading = _with_types(engine, reading, list(cells.aliases), candidates, {**learned, **forced})
    for name, parser in reading.parsers.items():
        if read.decimal is None and parser == text_types.COMMA.parser:
            raise SqlcatError(
                f"column {quoted(name)} has numbers with commas. If they are decimal commas, use "
                "--decimal ','. To keep them as text, use --decimal '.'."
            )
    return reading
