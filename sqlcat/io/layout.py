"""Where the table lies in a delimited file: its delimiter, title, header and footer."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice
from typing import NamedTuple

from sqlcat.errors import SqlcatError, quoted
from sqlcat.io.read_options import ReadOptions
from sqlcat.sql.relation import GAPS

SAMPLE_ROWS = 50  # looked at, at each end of a file

_NUMBER = re.compile(r"-?[0-9]+([.][0-9]+)?")
_VALUE = re.compile(r"[-+.]?[0-9][-+0-9.,:/ eETZ]*|(?i:true|false)")  # a number, date or Boolean
_FOOTER_LABEL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|(ins)?gesamt)( ?[:(].*)?"
    r"|(sources?|notes?)( ?:.*)?|[-_=]{3,}|([*#©]+|\(?[0-9]\)) ?\w.*",
    re.IGNORECASE,
)


class Record(NamedTuple):
    line: int  # where it starts, counted from 1
    text: str  # as typed, with its line ending
    cells: list[str]

    @property
    def blank(self) -> bool:
        return not any(map(str.strip, self.cells))


def records(lines: Iterable[str], delimiter: str, skip: int = 0) -> Iterator[Record]:
    taken: list[str] = []

    def taking() -> Iterator[str]:
        for text in islice(lines, skip, None):
            taken.append(text)
            yield text

    line = skip + 1
    try:
        for cells in csv.reader(taking(), delimiter=delimiter, skipinitialspace=delimiter != " "):
            yield Record(line, "".join(taken), cells)
            line += len(taken)
            taken.clear()
    except csv.Error:
        raise open_quote(line) from None


def open_quote(line: int) -> SqlcatError:
    return SqlcatError(
        f'line {line} is not valid CSV. Is a quote left open? Inside quotes, a quote is written "".'
    )


@dataclass(frozen=True)
class Layout:
    delimiter: str
    skip: int
    header: bool
    names: list[str]  # empty where the header has no name
    padded: bool  # a space follows each delimiter
    quotes_nulls: bool  # its writer has no other way to write NULL than ""
    plain_top: bool  # DuckDB finds the first row: a quote in a title or mixed endings mislead it

    @property
    def hint(self) -> str:
        """What to try when a column is not found."""
        if not self.header:
            return "The file was read as having no header: if it has one, use --header."
        return "If the file was misread, see --no-header, --skip and --delimiter."


def _sample(head: str, delimiter: str, skip: int) -> list[Record]:
    return list(islice(records(io.StringIO(head, newline=""), delimiter, skip), SAMPLE_ROWS))


def _delimiter(head: str, skip: int) -> str:
    """The mark that splits the most rows, and the most evenly. A comma if none splits them."""

    def score(mark: str) -> tuple[int, ...]:
        try:
            widths = [len(row.cells) for row in _sample(head, mark, skip) if row.text.strip()]
        except SqlcatError:
            return ()
        split = [width for width in widths if width > 1]
        if not split:
            return ()
        width, rows = Counter(split).most_common(1)[0]
        under_title = list(dropwhile(lambda cells: cells == 1, widths))
        if widths[0] == 1 and (rows < 2 or under_title[: len(split)] != split):
            return ()  # no table under a title, but one column in which some labels hold the mark
        return len(split), rows, width

    scores = {mark: score(mark) for mark in ",\t;|"}
    return max(scores, key=scores.__getitem__)


def _table_rows(rows: list[Record], header: bool | None) -> list[Record]:
    """The rows under any title: lines that are blank, or have words in their first cell alone."""
    width = max((len(row.cells) for row in rows), default=0)

    def is_title(row: Record) -> bool:
        # With no header below it, a line of the table's own width is a row.
        narrow = header is not False or len(row.cells) < width
        return narrow and not "".join(row.cells[1:]).strip()

    return list(dropwhile(is_title, rows)) or list(dropwhile(lambda r: not r.text.strip(), rows))


def _has_header(rows: list[Record]) -> bool:
    """A first row with numbers is data, unless it has a word above a column of numbers."""
    first, *others = ([cell.strip() for cell in row.cells] for row in rows)
    if not any(map(_VALUE.fullmatch, first)):
        return True
    full = [row for row in others if len(row) == len(first)]
    if not full:
        return False
    above_numbers = []
    for name, *cells in zip(first, *full, strict=True):
        values = [cell for cell in cells if cell not in GAPS]
        if name not in GAPS and values and all(map(_VALUE.fullmatch, values)):
            above_numbers.append(name)
    return not above_numbers or not all(map(_VALUE.fullmatch, above_numbers))


def layout_of(head: str, read: ReadOptions) -> Layout:
    """The layout of a file that starts with `head`."""
    delimiter = read.delimiter or _delimiter(head, read.skip or 0)
    sample = rows = _sample(head, delimiter, read.skip or 0)
    if read.skip is None:
        rows = _table_rows(sample, read.header)
    if not rows or not rows[0].cells:
        raise SqlcatError(f"line {(read.skip or 0) + 1} is blank. Say how many lines to --skip.")
    header = _has_header(rows) if read.header is None else read.header
    if not header and read.skip is None:
        rows = _table_rows(sample, header=False)
    first = rows[0]
    names = [cell.strip() if header else "" for cell in first.cells]
    if twice := [name for name, uses in Counter(names).items() if name and uses > 1]:
        raise SqlcatError(
            f"its first row has {quoted(twice[0])} twice. Rename a column, or use --no-header."
        )
    title = "".join(islice(io.StringIO(head, newline=""), first.line - 1))
    unquoted = re.sub(r'"[^"]*"', "x", first.text)
    return Layout(
        delimiter=delimiter,
        skip=first.line - 1,
        header=header,
        names=names,
        padded=0 < unquoted.count(delimiter) == unquoted.count(f"{delimiter} "),
        quotes_nulls=len(names) == 1 or bool(re.search(r'"[\w .-]+"', first.text)),
        plain_top='"' not in title and len(set(re.findall(r"\r\n?|\n", title + first.text))) < 2,
    )


def _is_total(row: list[str], above: list[list[str]]) -> bool:
    """Whether a row has a gap where no other has, and a number that sums those above it."""
    gap = summed = False
    for cell, *others in zip(row, *above, strict=True):
        gap |= not cell and all(others)
        if _NUMBER.fullmatch(cell):
            numbers = [float(other) for other in others if _NUMBER.fullmatch(other)]
            excess = float(cell) - sum(numbers)
            # The sample of a long file holds only part of the sum.
            sums = abs(excess) < 0.01 or (excess > 0 and len(above) > SAMPLE_ROWS / 2)
            summed |= sums and sum(number > 0 for number in numbers) >= 3
    return gap and summed


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _starts_footer(row: list[str], above: list[list[str]]) -> bool:
    """Whether a row is a total or a note, and unlike the rows above it."""
    table = [other for other in above if any(other)]
    label = next(filter(None, row))
    labels = [other[row.index(label)] for other in table]
    if _FOOTER_LABEL.fullmatch(label) and not any(map(_FOOTER_LABEL.fullmatch, labels)):
        return True
    if table and _filled(row) < min(map(_filled, table)):
        set_apart = not any(above[-1])
        spaces = max(other.count(" ") for other in labels)
        sentence = label.count(" ") > max(spaces, 0 if len(row) > 2 else 2)
        word = len(row) > 2 and label.isalpha() and all(map(_VALUE.fullmatch, labels))
        if set_apart or (_filled(row) == 1 and (sentence or word)):
            return True
    return "" in row and _is_total(row, table)


def footer_rows(tail: list[list[str]]) -> list[list[str]]:
    """Those of a file's last rows that look like notes or totals. A single column has none."""
    start = len(tail)
    for index in range(len(tail) - 1, 1, -1):
        row = tail[index]
        if len(row) > 1 and any(row) and _starts_footer(row, tail[:index]):
            start = index
        elif _filled(row) > max(2, len(row) / 2) or all(row):
            break
    return [row for row in tail[start:] if any(row)]
