"""The options that settle a file which can be read in more than one way."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from sqlcat.errors import SpecError, quoted
from sqlcat.model import Model, Name, Names


def _known_encoding(name: str) -> str:
    try:
        b"a".decode(name, errors="ignore")
    except (LookupError, ValueError):
        raise SpecError(f"there is no encoding {quoted(name)}. Try cp1252 or utf-16.") from None
    return name


def _one_character(delimiter: str) -> str:
    delimiter = "\t" if delimiter in ("\\t", "tab") else delimiter
    if len(delimiter) != 1 or delimiter in '"\r\n\0':
        raise SpecError(f"should be one character, or `tab`, not {quoted(delimiter)}.")
    return delimiter


class ReadOptions(Model):
    """How to read a text file or a workbook, where it does not say so itself.

    Args:
        header: Whether the first row holds the columns' names.
        delimiter: One character, or `tab`.
        encoding: The text's encoding, if not UTF-8.
        decimal: The decimal mark of numbers.
        skip: How many lines lie above the header.
        skip_footer: How many rows of notes or totals lie under the table, not counting blank ones.
        short_rows: Whether a row may leave off its last fields, which are then NULL.
        empty_rows: Whether to keep or skip a row in which every cell is empty.
        sheet: The sheet of a workbook.
        text: Columns to read as text, whatever they look like.

    Example:
        >>> read = ReadOptions(delimiter=";", decimal=",", skip_footer=2)
    """

    header: bool | None = None
    delimiter: Annotated[str, AfterValidator(_one_character)] | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    decimal: Literal[".", ","] | None = None
    skip: Annotated[int, Field(ge=0, le=10_000)] | None = None
    skip_footer: Annotated[int, Field(ge=0, le=10_000)] | None = None
    short_rows: bool = False
    empty_rows: Literal["keep", "skip"] | None = None
    sheet: Name | None = None
    text: Names = ()
