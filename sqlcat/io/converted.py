"""Files that DuckDB cannot read as they are, copied to UTF-8 CSV."""

import csv
import datetime
import io
import shutil
from pathlib import Path

import pyarrow as pa

from sqlcat.errors import SqlcatError, listing, nearest, quoted


def transcode(source: Path, compression: str, encoding: str, target: Path) -> None:
    raw = pa.input_stream(source, compression=None if compression == "none" else compression)
    try:
        with (
            io.TextIOWrapper(raw, encoding, newline="") as text,
            target.open("w", encoding="utf-8", newline="") as copy,
        ):
            shutil.copyfileobj(text, copy)
    except UnicodeError:
        raise SqlcatError(f"it is not {encoding} text. Try another --encoding.") from None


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
