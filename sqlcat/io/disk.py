"""Reading a text file, and replacing any file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlcat.errors import SqlcatError, quoted

FilePath = str | os.PathLike[str]


def as_path(path: FilePath) -> Path:
    """The path, with `~` for a home folder. Any other name, such as `~$book.xlsx`, is as it is."""
    if not isinstance(path, str | os.PathLike):
        raise SqlcatError(f"a file is given by its path, not by a {type(path).__name__}.")
    if "\0" in os.fspath(path):
        raise SqlcatError(f"{quoted(path)} is not a valid path.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises for an unknown user)


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Give a file to write, beside `path`, which takes its place if the block succeeds."""
    target = Path(os.path.realpath(as_path(path)))
    draft = target.parent / f".sqlcat-{uuid.uuid4().hex[:12]}.tmp"
    try:
        if not target.parent.is_dir():
            raise SqlcatError(f"cannot write {path}: its folder does not exist.")
        if target.exists() and not target.is_file():
            raise SqlcatError(f"cannot write {path}: it is not a regular file.")
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise SqlcatError(f"cannot write {path}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: FilePath, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def read_text(path: FilePath) -> str:
    try:
        return as_path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SqlcatError(f"cannot read {path}: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise SqlcatError(f"cannot read {path}: it is not UTF-8 text. Save it as UTF-8.") from None
