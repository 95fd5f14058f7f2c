"""Reading files through DuckDB: CSV and its kin, workbooks, Parquet and JSON Lines."""

import glob
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path

from sqlcat import progress
from sqlcat.engines.duck import DuckDB
from sqlcat.errors import SqlcatError, quoted
from sqlcat.io import converted, delimited, text_types
from sqlcat.io.disk import as_path
from sqlcat.io.json_scan import read_json
from sqlcat.io.paths import FORMATS, format_of
from sqlcat.io.read_options import ReadOptions
from sqlcat.sql.dialects import DUCKDB
from sqlcat.sql.expressions import verbatim
from sqlcat.sql.names import Columns, Namer
from sqlcat.sql.relation import ColumnType, Relation

_ANY_ROW_NUMBER = "ROW_NUMBER() OVER () - 1"


def _literal(path: Path) -> str:
    return DUCKDB.string(glob.escape(str(path)))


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
    kind = FORMATS.get(format_of(files[0])[0], "csv")
    try:
        if kind in ("csv", "workbook"):
            reading = _text(engine, files, read, learned)
        elif kind == "parquet":
            reading = _parquet(engine, name, files, learned)
        else:
            reading = _json(engine, files, learned)
    except (SqlcatError, OSError) as error:
        problem = delimited.explain(str(error).removeprefix("duckdb: "))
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
    paths = f"[{', '.join(map(_literal, files))}]"
    start = f"{paths}, union_by_name = true" if len(files) > 1 else _literal(files[0])
    scan = f"read_parquet({start}, hive_partitioning = false)"
    columns = dict(engine.describe(f"FROM {scan}"))
    if keys := _partition_keys(name, files, columns):
        scan = f"read_parquet({start}, hive_partitioning = true, hive_types_autocast = false)"
        columns |= dict.fromkeys(keys, "text")
    sizes = engine.fetch(f"SELECT file_name, num_rows FROM parquet_file_metadata({paths})")
    rows = dict(zip(*sizes.to_pydict().values(), strict=True))
    *starts, total = accumulate((rows[str(path)] for path in files), initial=0)
    # What the scan already knows of a row's place leaves it parallel.
    number = "file_row_number"
    if {name.lower() for name in columns} & {"file_row_number", "file_index"}:
        number = _ANY_ROW_NUMBER
    elif len(files) > 1:
        number += f" + {starts}[CAST(file_index AS BIGINT) + 1]"
    reading = _Reading(scan, scan, number, total, columns)
    return _with_types(engine, reading, keys, text_types.spellings(), learned)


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


def _stored(engine: DuckDB, scan: str) -> _Reading:
    """Parse text once, into a temporary table."""
    return _held(engine, scan, engine.materialize(f"FROM {scan}"))


def _held(engine: DuckDB, scan: str, table: str) -> _Reading:
    columns = dict(engine.describe(f"FROM {table}"))
    rows = engine.fetch(f"SELECT COUNT(*) FROM {table}").column(0)[0].as_py()
    number = _ANY_ROW_NUMBER if "rowid" in map(str.lower, columns) else "rowid"
    return _Reading(table, scan, number, rows, columns)


def _json(engine: DuckDB, files: list[Path], learned: Mapping[str, ColumnType]) -> _Reading:
    compressions = {format_of(file)[1] for file in files}
    compression = compressions.pop() if len(compressions) == 1 else "auto_detect"
    scan, table, text = read_json(engine, f"[{', '.join(map(_literal, files))}]", compression)
    candidates = [*text_types.DATES, text_types.POINT]
    return _with_types(engine, _held(engine, scan, table), text, candidates, learned)


def _as_csv(engine: DuckDB, file: Path, read: ReadOptions) -> tuple[Path, str, ReadOptions]:
    """The file, or a copy that DuckDB can read, with its compression and its options."""
    extension, compression = format_of(file)
    workbook = FORMATS.get(extension) == "workbook"
    if not workbook and read.encoding in (None, "utf-8"):
        return file, compression, read
    copy = Path(engine.cleanup.enter_context(tempfile.TemporaryDirectory()), "copy.csv")
    if workbook:
        converted.export_sheet(file, read.sheet, copy)
        return copy, "none", read.model_copy(update={"delimiter": ","})
    converted.transcode(file, compression, read.encoding or "utf-8", copy)
    return copy, "none", read


def _text(
    engine: DuckDB, files: list[Path], read: ReadOptions, learned: Mapping[str, ColumnType]
) -> _Reading:
    scans, copied, unnamed = [], False, set()
    aliases: dict[str, str] = {}
    alias = Namer()
    for file in files:
        path, compression, options = _as_csv(engine, file, read)
        layout = delimited.layout_of(engine, path, _literal(path), compression, options)
        named = Namer(layout.names)
        names = [name or named(f"column{index}") for index, name in enumerate(layout.names)]
        unnamed |= set(names) - set(layout.names) if layout.header else set()
        if aliases:
            names = _as_in_earlier_files(names, aliases, file)
        for name in names:
            if name not in aliases:  # DuckDB would take `a` and `A` for one column
                folded = alias(name.lower())
                aliases[name] = name if folded == name.lower() else folded
        scans.append(layout.scan(_literal(path), compression, [aliases[name] for name in names]))
        copied |= path != file
    scan = scans[0] if len(scans) == 1 else f"(FROM {' UNION ALL BY NAME FROM '.join(scans)})"
    reading, filled = _without_blank_rows(engine, _stored(engine, scan))
    aliases = {name: a for name, a in aliases.items() if filled[a] or name not in unnamed}
    reading = replace(
        reading,
        scan=None if copied else reading.scan,
        columns=dict.fromkeys(aliases, "text"),
        aliases={name: a for name, a in aliases.items() if name != a},
        hint=layout.hint,
    )
    floats = [text_types.COMMA] if read.decimal == "," else [text_types.POINT]
    floats += [text_types.COMMA] * (read.decimal is None and layout.delimiter != ",")
    forced: dict[str, ColumnType] = dict.fromkeys(read.text, "text")
    candidates = text_types.spellings(*floats)
    reading = _with_types(engine, reading, list(aliases), candidates, {**learned, **forced})
    for name, parser in reading.parsers.items():
        if read.decimal is None and parser == text_types.COMMA.parser:
            raise SqlcatError(
                f"column {quoted(name)} has numbers with commas. If they are decimal commas, use "
                "--decimal ','. To keep them as text, use --decimal '.'."
            )
    return reading


def _as_in_earlier_files(names: list[str], earlier: Collection[str], file: Path) -> list[str]:
    known = Columns([name for name in earlier if name not in names])
    names = [name if name in earlier else known.find(name) or name for name in names]
    if not any(name in earlier for name in names):
        raise SqlcatError(
            f"{file} shares no column with the files before it. Give each file a header, or use "
            "--no-header if none has one."
        )
    return names


def _without_blank_rows(engine: DuckDB, reading: _Reading) -> tuple[_Reading, dict[str, int]]:
    """Leave out rows of empty cells, and count each column's values.

    Such a row is a spreadsheet's blank line only if some column has a value in every other row.
    Otherwise it may be a real row whose values are all missing.
    """
    names = [DUCKDB.quote(name) for name in reading.columns]
    any_value = f"COALESCE({', '.join(names)})"
    counts = engine.fetch(f"SELECT COUNT({any_value}), COUNT(COLUMNS(*)) FROM {reading.stored}")
    rows, *values = (column[0].as_py() for column in counts.columns)
    if 0 < rows < reading.rows and len(names) > 1 and rows in values:
        condition = f"WHERE {any_value} IS NOT NULL"
        stored = _stored(engine, f"{reading.stored} {condition}")
        reading = replace(stored, scan=f"(FROM {reading.scan} {condition})")
    return reading, dict(zip(reading.columns, values, strict=True))
