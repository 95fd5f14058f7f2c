"""Files that DuckDB cannot read as they are, copied to regular UTF-8 CSV."""

import csv
import datetime
import io
import math
import shutil
from collections import deque
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import pyarrow as pa

from sqlcat.errors import SqlcatError, listing, nearest, quoted
from sqlcat.io.layout import SAMPLE_ROWS, Layout, Record, footer_rows, open_quote, records
from sqlcat.io.paths import format_of
from sqlcat.io.read_options import ReadOptions


def open_text(file: Path, encoding: str = "utf-8-sig", errors: str = "strict") -> io.TextIOWrapper:
    compression = format_of(file)[1]
    raw = pa.input_stream(file, compression=None if compression == "none" else compression)
    return io.TextIOWrapper(raw, encoding, errors, newline="")


def transcode(source: Path, encoding: str, target: Path) -> None:
    try:
        with (
            open_text(source, encoding) as text,
            target.open("w", encoding="utf-8", newline="") as copy,
        ):
            shutil.copyfileobj(text, copy)
    except UnicodeError:
        raise SqlcatError(f"it is not {encoding} text. Try another --encoding.") from None


def _without_footer(source: Path, layout: Layout, footer: int | None) -> Iterator[Record]:
    end = math.inf
    if footer:
        filled = (row.line for row in _without_footer(source, layout, None) if not row.blank)
        end = min(deque(filled, maxlen=footer + 1))
    with open_text(source) as text:
        yield from takewhile(lambda r: r.line <= end, records(text, layout.delimiter, layout.skip))


def tidy(source: Path, layout: Layout, read: ReadOptions, target: Path) -> None:
    """Copy a file with one line ending, full rows, and no footer, under one more blank line.

    DuckDB takes a file's first line ending for all, even if it is inside quotes.
    """
    width = len(layout.names)
    first_short = None
    tail: deque[Record] = deque(maxlen=SAMPLE_ROWS)
    with target.open("w", encoding="utf-8", newline="") as copy:
        copy.write("\n" * (layout.skip + 1))
        for row in _without_footer(source, layout, read.skip_footer):
            missing = width - len(row.cells)
            if missing > 0 and row.blank:
                copy.write("\n")
                continue
            if missing and row.text.count('"') % 2:
                raise open_quote(row.line)
            if any(row.cells[width:]):
                raise SqlcatError(
                    f"line {row.line} has more fields than the first row's {width}. Mend that "
                    "line, or say how to read the file with --delimiter or --skip."
                )
            if missing > 0:
                first_short = first_short or row.line
            tail.append(row)
            copy.write(row.text.rstrip("\r\n") + layout.delimiter * missing + "\n")
    if first_short and not read.short_rows:
        problem = f"line {first_short} has fewer fields than the first row's {width}."
        rest = [row for row in tail if row.line >= first_short and not row.blank]
        notes = footer_rows([(row.cells + [""] * width)[:width] for row in tail])
        all_short = len(rest) < SAMPLE_ROWS and all(len(row.cells) < width for row in rest)
        if all_short or len(notes) >= len(rest):
            footer = max(len(notes), len(rest)) + (read.skip_footer or 0)
            problem += f" If the file ends in notes, use --skip-footer {footer}."
        if layout.skip:
            problem += " If it has a single column, use --delimiter tab."
        raise SqlcatError(f"{problem} If rows leave off their empty last fields, use --short-rows.")


def _cell(value: object) -> object:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    return value


def export_sheet(source: Path, sheet: str | None, target: Path) -> None:
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise SqlcatError("workbooks need the xlsx extra: install sqlcat[xlsx].") from None
    try:
        with source.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        names = workbook.sheet_names
        if sheet is not None and sheet not in names:
            raise SqlcatError(f"it has no sheet {quoted(sheet)}. {nearest(sheet, names)}")
        chosen = [sheet] if sheet else names
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in chosen]
    except CalamineError as error:
        raise SqlcatError(f"it is not a whole workbook: {error}.") from None
    filled = [found for found in sheets if found.height]
    if len(filled) > 1:
        raise SqlcatError(
            f"it has the sheets {listing(s.name for s in filled)}. Name one with --sheet."
        )
    with target.open("w", encoding="utf-8", newline="") as copy:
        for found in filled:
            csv.writer(copy).writerows(
                map(_cell, row) for row in found.to_python(skip_empty_area=True)
            )
