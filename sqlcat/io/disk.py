"""Reading a text file, and replacing any file whole or not at all."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlcat.errors import SqlcatError, quoted

FilePath = str | os.PathLike[str]

_DRAFT = ".sqlcat-{}.tmp"


def as_path(path: FilePath) -> Path:
    """The path, with `~` for a home folder. Any other name, such as `~$book.xlsx`, is as it is."""
    if not isinstance(path, str | os.PathLike):
        raise SqlcatError(f"a file is given by its path, not by a {type(path).__name__}.")
    if "\0" in os.fspath(path):
        raise SqlcatError(f"{quoted(path)} is not a valid path.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises for an unknown user)


if sys.platform == "win32":

    @contextmanager
    def draft_in(folder: Path) -> Iterator[Path]:
        yield folder / _DRAFT.format(uuid.uuid4().hex[:12])

else:
    import fcntl

    @contextmanager
    def draft_in(folder: Path) -> Iterator[Path]:
        """A new file, locked while in use. A draft with no lock is a dead writer's, and goes."""
        for other in folder.glob(_DRAFT.format("[0-9a-f]" * 12)):
            with suppress(OSError), other.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                other.unlink()
        while True:
            draft = folder / _DRAFT.format(uuid.uuid4().hex[:12])
            with draft.open("xb") as file:
                with suppress(OSError):  # where there are no locks, no draft is removed either
                    fcntl.flock(file, fcntl.LOCK_EX)
                if draft.exists():  # another writer may have removed it before it was locked
                    yield draft
                    return


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Give a file to write, beside `path`, which takes its place if the block succeeds."""
    target = Path(os.path.realpath(as_path(path)))
    try:
        if not target.parent.is_dir():
            raise SqlcatError(f"cannot write {path}: its folder does not exist.")
        if target.exists() and not target.is_file():
            raise SqlcatError(f"cannot write {path}: it is not a regular file.")
        with draft_in(target.parent) as draft:
            try:
                yield draft
                if target.exists():
                    shutil.copymode(target, draft)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise SqlcatError(f"cannot write {path}: {error.strerror or error}.") from None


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
