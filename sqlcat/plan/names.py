"""Names that sqlcat makes, and finding the user's."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from sqlcat.encoders.row import Level
from sqlcat.errors import SqlcatError, listing, quoted

LONGEST = 63  # PostgreSQL silently cuts names to this many bytes

_ACCENTS = re.compile("[\u0300-\u036f]")
_UNWANTED = re.compile("[^a-z0-9]+")


def slug(text: object) -> str:
    unaccented = _ACCENTS.sub("", unicodedata.normalize("NFKD", str(text)).lower())
    return _UNWANTED.sub("_", unaccented).strip("_")


def with_digest(name: str, identity: object, digits: int = 6) -> str:
    digest = hashlib.md5(json.dumps(identity).encode(), usedforsecurity=False).hexdigest()[:digits]
    return f"{name[: LONGEST - digits - 1].rstrip('_') or 'x'}_{digest}"


def value_column(name: str) -> str:
    """The SQL name of a mapping's value. The suffix keeps it clear of keywords."""
    plain = slug(name) == name and len(name) < 48
    return f"{name if plain else with_digest(slug(name)[:40], name)}_value"


def stems(features: Iterable[str]) -> dict[str, str]:
    """The start of each feature's names: its slug, with a digest where that is not its alone."""
    slugs = {feature: slug(feature) for feature in features}
    uses = Counter(slugs.values())
    return {f: s if s and uses[s] == 1 else with_digest(s, f) for f, s in slugs.items()}


class Namer:
    """Hands out aliases that differ, in any case, from each other and from the names given."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}

    def __call__(self, wanted: str) -> str:
        name, attempt = wanted[-LONGEST:], 1
        while name in self._taken:
            attempt += 1
            name = f"{wanted[-(LONGEST - 6) :]}_{attempt}"
        self._taken.add(name)
        return name


@dataclass(frozen=True)
class WantedName:
    """The name that an output would like, and what it is."""

    identity: tuple[Hashable, ...]
    stem: str
    suffix: str | int | None
    level: Level | None
    pooled: bool

    @property
    def from_data(self) -> bool:
        return self.level is not None and self.level.kind == "label"

    @cached_property
    def tail(self) -> str:
        if self.level is None:
            return "" if self.suffix is None else str(self.suffix)
        if self.level.kind == "rare":
            return "other"
        words = ["null" if c is None else slug(c) for c in self.level.labels]
        return "_".join([*words, str(self.suffix)] if self.suffix else words)

    @cached_property
    def name(self) -> str:
        return f"{self.stem}_{self.tail}" if self.tail else self.stem

    @property
    def usable(self) -> bool:
        # A label never takes the name of NULL or of the rare category: a refit may bring them.
        reserved = ("", "null", "other") if self.pooled else ("", "null")
        return len(self.name) <= LONGEST and not (self.from_data and self.tail in reserved)


def name_outputs(wanted: list[WantedName], fixed: Mapping[tuple[Hashable, ...], str]) -> list[str]:
    """Name each output. Names that would collide get a digest of what they stand for."""
    uses = Counter(w.name for w in wanted)
    spec_uses = Counter(w.name for w in wanted if not w.from_data)
    taken = set(fixed.values())

    def choose(w: WantedName, digits: int) -> str:
        alone = (uses if w.from_data else spec_uses)[w.name] == 1 and w.name not in taken
        return w.name if w.usable and alone else with_digest(w.name, w.identity, digits)

    names = [fixed.get(w.identity) or choose(w, 6) for w in wanted]
    chosen = Counter(names)
    return [
        name if chosen[name] == 1 else fixed.get(w.identity) or with_digest(w.name, w.identity, 16)
        for w, name in zip(wanted, names, strict=True)
    ]


class Columns:
    """A relation's column names, matched regardless of case when that is unambiguous."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._by_case: dict[str, list[str]] = {}
        for name in names:
            self._by_case.setdefault(name.casefold(), []).append(name)

    def find(self, name: str) -> str | None:
        if name in self._names:
            return name
        matches = self._by_case.get(name.casefold(), [])
        if len(matches) > 1:
            raise SqlcatError(f"{quoted(name)} could mean any of the columns {listing(matches)}.")
        return matches[0] if matches else None


def label_columns(width: int) -> list[str]:
    """The names of the labels in a mapping's table."""
    return ["label"] if width == 1 else [f"label_{index + 1}" for index in range(width)]


def in_fold(value: str, index: int) -> str:
    """The name of a value as it was learned without one fold."""
    return f"{value}_fold_{index}"
