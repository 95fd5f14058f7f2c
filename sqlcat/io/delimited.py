"""The layout of a delimited file. DuckDB sniffs it, and then reads strictly, so no row is lost."""

import csv
import io
import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

import pyarrow as pa

from sqlcat.engines.duck import DuckDB
from sqlcat.errors import SqlcatError, quoted
from sqlcat.io.read_options import ReadOptions
from sqlcat.sql.dialects import DUCKDB

_HEAD_BYTES = 1 << 20
_HEAD_ROWS = 50
_FIXED = "quote = '\"', escape = '\"', comment = ''"
NOT_UTF8 = "it is not UTF-8 text. Name its encoding, as in --encoding cp1252 or --encoding utf-16."


@dataclass(frozen=True)
class Layout:
    delimiter: str
    skip: int
    header: bool
    names: list[str]  # empty where the header has no name
    padded: bool  # a space follows each delimiter

    @property
    def hint(self) -> str:
        """What to try when a column is not found."""
        if not self.header:
            return "The file was read as having no header: if it has one, use --header."
        return "If the file was misread, see --no-header, --skip and --delimiter."

    def scan(self, path: str, compression: str, stored: list[str]) -> str:
        columns = ", ".join(f"{DUCKDB.quote(name)}: 'VARCHAR'" for name in stored)
        options = [
            f"columns = {{{columns}}}",
            f"delim = {DUCKDB.string(self.delimiter)}",
            f"header = {str(self.header).lower()}",
            *[f"skip = {self.skip}"] * bool(self.skip),
            *[f"compression = '{compression}'"] * (compression != "none"),
            f"{_FIXED}, auto_detect = false, hive_partitioning = false",
        ]
        scan = f"read_csv({path}, {', '.join(options)})"
        if not self.padded:
            return scan
        return f"(SELECT NULLIF(LTRIM(COLUMNS(*), ' '), '') FROM {scan})"


def _head(path: Path, compression: str) -> str:
    with pa.input_stream(path, compression=None if compression == "none" else compression) as file:
        start: bytes = file.read(_HEAD_BYTES)
    text = start.decode("utf-8-sig", errors="replace")
    if "\0" in text[:6]:
        raise SqlcatError(NOT_UTF8)
    if not text.strip():
        raise SqlcatError("it is empty.")
    return text


def _records(head: str, delimiter: str, skip: int, padded: bool = False) -> list[list[str]]:
    lines = islice(io.StringIO(head, newline=""), skip, None)
    try:
        return list(
            islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=padded), _HEAD_ROWS)
        )
    except csv.Error as error:
        raise SqlcatError(f"{error}. Is a quote left open?") from None


def _title_lines(records: list[list[str]], header: bool | None) -> int:
    """The lines above a table: blank, or with words in their first cell alone.

    With no header below it, a line of the table's own width is a row.
    """
    width = max(map(len, records), default=0) if header is False else math.inf
    for is_title in (lambda r: len(r) < width and not "".join(r[1:]).strip(), lambda r: not r):
        titles = list(takewhile(is_title, records))
        if len(titles) < len(records):
            return sum(1 + "".join(record).count("\n") for record in titles)
    return 0


def _sniff(engine: DuckDB, path: str, compression: str, given: str) -> tuple[str, bool, int]:
    options = f"{_FIXED}, compression = '{compression}', sample_size = 2048{given}"
    found = engine.fetch(
        f"SELECT Delimiter, HasHeader, LEN(Columns) FROM sniff_csv({path}, {options})"
    )
    delimiter, header, width = found.to_pylist()[0].values()
    return delimiter, header, width


def layout_of(engine: DuckDB, file: Path, path: str, compression: str, read: ReadOptions) -> Layout:
    """`path` is the file as an SQL literal."""
    head, delimiter = _head(file, compression), read.delimiter
    if delimiter is None:
        given = f", skip = {read.skip}" if read.skip else ""
        delimiter, _, width = _sniff(engine, path, compression, given)
        if width == 1:
            # One ragged row makes the sniffer take each line for one field. Ask the first row.
            first = "".join(next(filter(None, _records(head, delimiter, read.skip or 0)), []))
            delimiter = next((mark for mark in "\t;," if mark in first), delimiter)
    skip = read.skip
    if skip is None:
        skip = _title_lines(_records(head, delimiter, 0), read.header)
    records = _records(head, delimiter, skip)
    if not records or not records[0]:
        raise SqlcatError(f"line {skip + 1} is blank. Say how many lines to --skip.")
    unquoted = re.sub(r'"[^"]*"', "x", next(islice(io.StringIO(head, newline=""), skip, None)))
    padded = delimiter in unquoted and unquoted.count(delimiter) == unquoted.count(f"{delimiter} ")
    first_row = _records(head, delimiter, skip, padded)[0]
    header = read.header
    if header is None:
        # A row with no number in it is a header to the sniffer too, so most files need not ask.
        numbers = any(re.match(r" *[-+.]?[0-9]", cell) for cell in first_row)
        given = f", delim = {DUCKDB.string(delimiter)}, skip = {skip}, ignore_errors = true"
        header = not numbers or _sniff(engine, path, compression, given)[1]
        if not header and skip:
            settled = read.model_copy(update={"header": False, "delimiter": delimiter})
            return layout_of(engine, file, path, compression, settled)
    names = [cell.strip() if header else "" for cell in first_row]
    if twice := [name for name, uses in Counter(names).items() if name and uses > 1]:
        raise SqlcatError(
            f"its first row has {quoted(twice[0])} twice. Rename a column, or use --no-header."
        )
    return Layout(delimiter, skip, header, names, padded)


def explain(message: str) -> str:
    """Reword the reader's complaint, with the option that may settle it."""
    line = re.search(r"CSV Error on Line: (\d+)", message)
    at = f"line {line[1]}" if line else "a line"
    if "Invalid unicode" in message:
        return NOT_UTF8
    if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        has = "more" if int(widths[2]) > int(widths[1]) else "fewer"
        return (
            f"{at} has {has} fields than the first row's {widths[1]}. Mend that line, or say "
            "how to read the file with --delimiter or --skip."
        )
    if line:
        return f'{at} is not valid CSV. Is a quote left open? Inside quotes, a quote is written "".'
    if "non-record JSON" in message or "records=" in message:
        return "it should hold JSON objects, one for each row."
    if "state machine" in message or "sniffing" in message:
        return "its lines differ in their endings (LF and CRLF), quotes or delimiter."
    return message
