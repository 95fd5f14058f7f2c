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
    """How to read a text file or a workbook, where it does not say so itself."""

    header: bool | None = None
    delimiter: Annotated[str, AfterValidator(_one_character)] | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    decimal: Literal[".", ","] | None = None
    skip: Annotated[int, Field(ge=0, le=10_000)] | None = None
    sheet: Name | None = None
    text: Names = ()
