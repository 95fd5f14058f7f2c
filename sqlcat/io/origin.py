"""Recognising the data that a fit was learned from, whose rows must not see their own target."""

import hashlib
import os
import weakref
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from sqlcat.io.disk import as_path
from sqlcat.sql.expressions import is_query, parse_table

_SAMPLE = 1 << 18

# The frames of fits that this process has saved or pickled, by the fit's hash and the frame's id.
_SAVED: weakref.WeakValueDictionary[tuple[int, int], Any] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Origin:
    kind: Literal["file", "table", "query", "frame"]
    name: tuple[str, ...] = ()  # the path, or the parts of a table's name
    digest: str = ""
    frames: tuple[weakref.ref[Any], ...] = field(default=(), compare=False)

    @classmethod
    def of_files(cls, source: str, files: list[Path]) -> "Origin":
        # The two ends are enough to tell one export from another, and cost nothing to read.
        digest = hashlib.sha256()
        for path in files:
            with path.open("rb") as file:
                digest.update(os.fsencode(path.resolve().name))
                digest.update(file.read(_SAMPLE))
                size = file.seek(0, os.SEEK_END)
                file.seek(max(size - _SAMPLE, 0))
                digest.update(file.read() + str(size).encode())
        return cls("file", (str(as_path(source).resolve()),), digest.hexdigest()[:16])

    @classmethod
    def of_table(cls, source: str, dialect: str) -> "Origin":
        if is_query(source):
            words = " ".join(source.strip().rstrip(";").split())
            return cls("query", digest=hashlib.sha256(words.encode()).hexdigest()[:16])
        return cls("table", tuple(part.name.lower() for part in parse_table(source, dialect).parts))

    @classmethod
    def of_frame(cls, frame: object) -> "Origin":
        try:
            return cls("frame", frames=(weakref.ref(frame),))
        except TypeError:
            return cls("frame")

    def _living(self) -> list[Any]:
        return [frame for ref in self.frames if (frame := ref()) is not None]

    def remember(self, fit_text: str) -> None:
        """Let a fit that is read back from this text know its frame, for as long as that lives."""
        _SAVED.update({(hash(fit_text), id(frame)): frame for frame in self._living()})

    def recalled(self, fit_text: str) -> "Origin":
        saved = [frame for (fit, _), frame in _SAVED.copy().items() if fit == hash(fit_text)]
        return replace(self, frames=tuple(map(weakref.ref, saved)))

    def same(self, other: "Origin") -> bool:
        if self.kind != other.kind:
            return False
        if self.kind == "frame":
            return any(ours is theirs for ours in self._living() for theirs in other._living())
        if self.kind == "table":  # one name may be more qualified than the other
            return all(a == b for a, b in zip(self.name[::-1], other.name[::-1], strict=False))
        if self.kind == "query":
            return self.digest == other.digest
        # A project that has been moved or checked out again still knows its training files.
        return self.name == other.name or self.digest == other.digest
