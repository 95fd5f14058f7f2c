"""Delimited files and workbooks as one table of text. DuckDB reads strictly, so no row is lost."""

import re
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from sqlcat.engines.duck import DuckDB
from sqlcat.errors import SqlcatError, quoted
from sqlcat.io import converted
from sqlcat.io.layout import SAMPLE_ROWS, Layout, footer_rows, layout_of, open_quote
from sqlcat.io.paths import format_of, reader_of, sql_literal
from sqlcat.io.read_options import ReadOptions
from sqlcat.plan.names import Columns, Namer
from sqlcat.sql.dialects import DUCKDB

_HEAD_CHARACTERS = 1 << 20
_FILE = "sqlcat_file"  # a column that numbers the files
_FEWEST_IDS = 5  # fewer values may all differ by chance
_NOT_UTF8 = "it is not UTF-8 text. Name its encoding, as in --encoding cp1252 or --encoding utf-16."


@dataclass(frozen=True)
class Cells:
    table: str
    scan: str | None  # SQL that gives the same rows on any connection, if no file was copied
    aliases: dict[str, str]  # each column's name in the table
    layout: Layout
    rows: int = 0


@dataclass(frozen=True)
class _File:
    source: Path
    path: Path  # the source, or a copy that DuckDB can read
    layout: Layout
    names: list[str]

    def scan(self, aliases: dict[str, str]) -> str:
        layout, compression = self.layout, format_of(self.path)[1]
        columns = ", ".join(f"{DUCKDB.quote(aliases[name])}: 'VARCHAR'" for name in self.names)
        scan = (
            f"read_csv({sql_literal([self.path])}, columns = {{{columns}}}, "
            f"delim = {DUCKDB.string(layout.delimiter)}, header = {str(layout.header).lower()}, "
            f"skip = {layout.skip}, compression = '{compression}', quote = '\"', escape = '\"', "
            f"allow_quoted_nulls = {str(layout.quotes_nulls).lower()}, comment = '', "
            "auto_detect = false, hive_partitioning = false)"
        )
        return f"(SELECT NULLIF(LTRIM(COLUMNS(*), ' '), '') FROM {scan})" if layout.padded else scan


def read_delimited(engine: DuckDB, sources: list[Path], read: ReadOptions) -> Cells:
    files: list[_File] = []
    aliases: dict[str, str] = {}
    alias = Namer(["rowid", _FILE])
    for source in sources:
        files.append(_open(engine, source, read, earlier=aliases))
        for name in files[-1].names:
            if name not in aliases:  # DuckDB would take `a` and `A` for one column
                folded = alias(name.lower())
                aliases[name] = name if folded == name.lower() else folded
    irregular = read.skip_footer or not all(file.layout.plain_top for file in files)
    cells = None if irregular else _parse(engine, files, aliases, tidied=False)
    cells = cells or _parse(engine, [_tidied(engine, f, read) for f in files], aliases, tidied=True)
    assert cells is not None
    if read.skip_footer is None:
        _refuse_footers(engine, cells, files)
    return _data_rows(engine, _without_empty_columns(engine, cells, files), files[0], read)


def _scratch_file(engine: DuckDB) -> Path:
    return Path(engine.cleanup.enter_context(tempfile.TemporaryDirectory()), "copy.csv")


def _open(engine: DuckDB, source: Path, read: ReadOptions, earlier: Collection[str]) -> _File:
    """Find a file's layout, and name its columns as the `earlier` files do."""
    path = source
    if reader_of(source) == "workbook":
        converted.export_sheet(source, read.sheet, path := _scratch_file(engine))
        read = read.model_copy(update={"delimiter": ","})
    elif read.encoding and read.encoding != "utf-8":
        converted.transcode(source, read.encoding, path := _scratch_file(engine))
    with converted.open_text(path, errors="replace") as text:
        head = text.read(_HEAD_CHARACTERS)
    if "\0" in head[:6]:
        raise SqlcatError(_NOT_UTF8)
    if not head.strip():
        raise SqlcatError("it is empty.")
    layout = layout_of(head, read)
    unused = Namer(layout.names)
    names = [name or unused(f"column{index}") for index, name in enumerate(layout.names)]
    known = Columns([name for name in earlier if name not in names])
    names = [name if name in earlier else known.find(name) or name for name in names]
    if earlier and not any(name in earlier for name in names):
        raise SqlcatError(
            f"{source} shares no column with the files before it. Give each file a header, or "
            "use --no-header if none has one."
        )
    return _File(source, path, layout, names)


def _tidied(engine: DuckDB, file: _File, read: ReadOptions) -> _File:
    try:
        converted.tidy(file.path, file.layout, read, copy := _scratch_file(engine))
    except UnicodeError:
        raise SqlcatError(_NOT_UTF8) from None
    return replace(file, path=copy, layout=replace(file.layout, skip=file.layout.skip + 1))


def _parse(
    engine: DuckDB, files: list[_File], aliases: dict[str, str], tidied: bool
) -> Cells | None:
    """Store the files' cells. None if their lines are irregular, and tidying may help."""
    scans = [file.scan(aliases) for file in files]
    numbered = [f"SELECT *, {index} AS {_FILE} FROM {scan}" for index, scan in enumerate(scans)]
    try:
        table = engine.materialize(" UNION ALL BY NAME ".join(numbered))
    except SqlcatError as error:
        if "Invalid unicode" in str(error):
            raise SqlcatError(_NOT_UTF8) from None
        if not tidied and "CSV" in str(error):
            return None
        if tidied and "transaction is aborted" in str(error):
            raise SqlcatError(
                "its lines are irregular, and DuckDB ends a transaction on that. Roll back, and "
                "read the file outside a transaction."
            ) from None
        line = re.search(r"CSV Error on Line: (\d+)", str(error))
        raise open_quote(int(line[1]) - 1) if line else error from None
    scan = scans[0] if len(scans) == 1 else f"(FROM {' UNION ALL BY NAME FROM '.join(scans)})"
    in_place = all(file.path == file.source for file in files)
    return Cells(table, scan if in_place else None, aliases, files[-1].layout)


def _refuse_footers(engine: DuckDB, cells: Cells, files: list[_File]) -> None:
    ends = engine.fetch(f"SELECT {_FILE}, MAX(rowid) FROM {cells.table} GROUP BY 1 ORDER BY 1")
    for index, end in zip(*ends.to_pydict().values(), strict=True):
        file = files[index]
        names = ", ".join(DUCKDB.quote(cells.aliases[name]) for name in file.names)
        tail = engine.fetch(
            f"SELECT [{names}] FROM {cells.table} "
            f"WHERE {_FILE} = {index} AND rowid > {end - SAMPLE_ROWS} ORDER BY rowid"
        )
        rows = [[(cell or "").strip() for cell in row] for row in tail.column(0).to_pylist()]
        if footer := footer_rows(rows):
            start = next(filter(None, footer[0]))
            raise SqlcatError(
                f"{file.source.name} seems to end in notes or totals, from {quoted(start)} on. "
                f"To leave them out, use --skip-footer {len(footer)}. If they are data, use "
                "--skip-footer 0."
            )


def _counts(engine: DuckDB, table: str, expressions: list[str]) -> list[int]:
    counts = ", ".join(f"COUNT({expression})" for expression in expressions)
    found: list[int] = engine.fetch(f"SELECT [{counts}] FROM {table}").column(0)[0].as_py()
    return found


def _without_empty_columns(engine: DuckDB, cells: Cells, files: list[_File]) -> Cells:
    """Leave out the columns that have neither a name in the header nor a value."""
    named = {name for f in files for name in (f.layout.names if f.layout.header else f.names)}
    unnamed = [alias for name, alias in cells.aliases.items() if name not in named]
    if not unnamed:
        return cells
    counts = _counts(engine, cells.table, list(map(DUCKDB.quote, unnamed)))
    empty = {alias for alias, count in zip(unnamed, counts, strict=True) if not count}
    if len(empty) == len(cells.aliases):
        raise SqlcatError("it is empty.")
    return replace(cells, aliases={n: a for n, a in cells.aliases.items() if a not in empty})


def _data_rows(engine: DuckDB, cells: Cells, first: _File, read: ReadOptions) -> Cells:
    """Leave out a sheet's blank lines, and the headers of files that were joined end to end."""
    names = list(map(DUCKDB.quote, cells.aliases.values()))
    any_value = f"COALESCE({', '.join(names)})"
    header = [
        f"{DUCKDB.quote(cells.aliases[name])} = {DUCKDB.string(name)}"
        for name in filter(None, first.layout.names)
    ]
    # The last names, since a byte-order mark may come before the first.
    is_header = f"NULLIF({' AND '.join(header[-8:])}, FALSE)" if len(header) > 1 else "NULL"
    rows, filled, headers = _counts(engine, cells.table, ["*", any_value, is_header])
    conditions = [f"{is_header} IS NULL"] if headers else []
    if filled < rows and _skips_empty_rows(engine, cells.table, names, filled, read):
        conditions.append(f"{any_value} IS NOT NULL")
        rows = filled
    if conditions:
        where = f"WHERE {' AND '.join(conditions)}"
        table = engine.materialize(f"FROM {cells.table} {where}")
        cells = replace(cells, table=table, scan=cells.scan and f"(FROM {cells.scan} {where})")
    return replace(cells, rows=rows - headers)


def _skips_empty_rows(
    engine: DuckDB, table: str, names: list[str], filled: int, read: ReadOptions
) -> bool:
    """Whether rows of empty cells are blank lines. `filled` counts the other rows."""
    if read.empty_rows:
        return read.empty_rows == "skip"
    values = _counts(engine, table, names)
    if len(names) == 1 or not filled or filled not in values:
        return False  # any column can be missing, so all can
    first_full = names[values.index(filled)]
    if _counts(engine, table, [f"DISTINCT {first_full}"])[0] >= max(filled, _FEWEST_IDS):
        return True  # a real row would have an id
    raise SqlcatError(
        "it has rows of empty cells. If they are blank lines, use --empty-rows skip. If they are "
        "rows of missing values, use --empty-rows keep."
    )
