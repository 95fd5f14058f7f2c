"""A folder of generated files: which are sqlcat's, what would change, and replacing it whole."""

import ctypes
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from sqlcat.errors import SqlcatError, listing
from sqlcat.io.disk import draft_in
from sqlcat.sql import Style

_WORKSPACES = ".sqlcat-" + "[0-9a-f]" * 12


@dataclass(frozen=True)
class Changes:
    """The files that were changed, or with `check` would be. False if there are none.

    `added`, `changed` and `removed` name files in `folder`, and `notes` are for the user to read.

        if changes := write_models(fit, ref="customers", name="features", check=True):
            print(changes)
    """

    folder: Path
    added: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.added or self.changed or self.removed)

    def __str__(self) -> str:
        kinds = {"added": self.added, "changed": self.changed, "removed": self.removed}
        return "\n".join(f"{kind:8}{name}" for kind, names in kinds.items() for name in names)


class Record(BaseModel):
    """What sqlcat remembers of the last time that it wrote these models."""

    frozen: bool | None = None
    materialized: str | None = None
    unique_key: tuple[str, ...] | None = None
    learn_from: str | None = None
    on_refit: str | None = None
    lookback: str | int | float | None = None
    customized: bool | None = None  # by `config` or `yaml`
    forms: dict[str, Style] = {}  # by mapping
    style: Style | None = None  # the last that was asked for
    connected: str | None = None  # if the warehouse was read, a digest of everything else
    files: dict[str, str] = {}  # a digest of each


def digest(content: Any, digits: int = 16) -> str:
    text = content if isinstance(content, str) else json.dumps(content)
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:digits]


@dataclass(frozen=True)
class Folder:
    path: Path
    name: str
    force: bool

    @property
    def record_file(self) -> str:
        return f"{self.name}.sqlcat.json"

    @cached_property
    def _present(self) -> set[str]:
        if self.path.exists() and not self.path.is_dir():
            raise SqlcatError(f"{self.path} is not a folder. Choose another with --folder.")
        return {file.name for file in self.path.glob("*")}

    def _read(self, name: str) -> str | None:
        """A file's text, with the line ends that git may have changed put back."""
        if name not in self._present:
            return None
        try:
            return (self.path / name).read_text(encoding="utf-8", errors="surrogateescape")
        except OSError as error:
            raise SqlcatError(f"cannot read {self.path / name}: {error.strerror}.") from None

    @cached_property
    def record(self) -> Record:
        text = self._read(self.record_file)
        try:
            return Record.model_validate(json.loads(text or "{}"))
        except (ValidationError, ValueError):
            if self.force:
                return Record()
            raise SqlcatError(
                f"{self.path / self.record_file} is damaged, so sqlcat cannot tell which files are "
                "its own. Restore it, or overwrite the files with --force."
            ) from None

    def _untouched(self, name: str) -> bool:
        text = self._read(name)
        return text is not None and digest(text) == self.record.files.get(name)

    def has(self, name: str) -> bool:
        return name in self._present

    def since_record(self, connected: str) -> Changes:
        """What differs from the record, for files that cannot be written without the warehouse."""
        recorded = sorted(self.record.files)
        changed = [n for n in recorded if n in self._present and not self._untouched(n)]
        if connected != self.record.connected:
            changed.append(self.record_file)
        absent = (name for name in recorded if name not in self._present)
        return Changes(self.path, tuple(absent), tuple(changed))

    def with_record(self, files: Mapping[str, str], record: Record) -> dict[str, str]:
        digests = {name: digest(text) for name, text in sorted(files.items())}
        data = record.model_dump(exclude_none=True) | {"files": digests}
        return {**files, self.record_file: json.dumps(data, indent=2) + "\n"}

    def changes(self, files: Mapping[str, str]) -> Changes:
        names = sorted(files)
        return Changes(
            self.path,
            tuple(name for name in names if name not in self._present),
            tuple(n for n in names if n in self._present and self._read(n) != files[n]),
            tuple(sorted(self._present & set(self.record.files) - set(files))),
        )

    def write(self, files: Mapping[str, str], changes: Changes, scratch: Path) -> None:
        """Make the changes, all or none. `scratch` is a folder in which dbt looks for no models."""
        losing = {*changes.changed, *changes.removed} - {self.record_file}
        if not self.force and (others := sorted(n for n in losing if not self._untouched(n))):
            raise SqlcatError(
                f"in {self.path}, sqlcat did not write {listing(others)}, or someone has edited "
                "it since. Move the edits to a model of your own, or overwrite them with --force."
            )
        if not changes and not any(scratch.glob(_WORKSPACES)):
            return
        try:
            with _workspace(scratch) as workspace:
                draft = workspace / "draft"
                if self.path.exists():
                    shutil.copytree(self.path, draft, symlinks=True)
                draft.mkdir(exist_ok=True)
                for name in (*changes.changed, *changes.removed):
                    (draft / name).unlink()
                for name in (*changes.added, *changes.changed):
                    (draft / name).write_text(files[name], encoding="utf-8", newline="\n")
                _replace(self.path, draft)
        except OSError as error:
            reason = error.strerror or error
            raise SqlcatError(f"cannot write {self.path}: {reason}. It is as it was.") from None


@contextmanager
def _workspace(scratch: Path) -> Iterator[Path]:
    """A new folder, named after a locked file. One whose file is gone is a dead writer's."""
    with draft_in(scratch) as lock:
        lock.touch()
        for other in scratch.glob(_WORKSPACES):
            # Killed between the two renames of `_replace`, it has the only copy of the folder.
            half_replaced = (other / "previous").exists() and (other / "draft").exists()
            if not (other.with_suffix(lock.suffix).exists() or half_replaced):
                shutil.rmtree(other, ignore_errors=True)
        workspace = lock.with_suffix("")
        try:
            workspace.mkdir()
            yield workspace
        finally:
            shutil.rmtree(workspace, ignore_errors=True)
            lock.unlink()


def _replace(folder: Path, draft: Path) -> None:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(folder)
    elif not _exchange(os.fsencode(folder), os.fsencode(draft)):
        previous = draft.with_name("previous")
        try:
            folder.rename(previous)
            draft.rename(folder)
        finally:
            if not folder.exists():
                previous.rename(folder)


def _exchange(a: bytes, b: bytes) -> bool:
    """Swap two folders in one step, which no kill can split. False if the system cannot."""
    libc, here, swap = None if sys.platform == "win32" else ctypes.CDLL(None), -100, 2
    if call := getattr(libc, "renameat2", None):  # Linux
        return bool(call(here, a, here, b, swap) == 0)
    if call := getattr(libc, "renamex_np", None):  # macOS
        return bool(call(a, b, swap) == 0)
    return False
