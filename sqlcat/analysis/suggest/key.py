"""Finding the columns that tell a source's rows apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from sqlcat import limits
from sqlcat.analysis import queries, samples
from sqlcat.analysis.profile import Profile
from sqlcat.analysis.summary import ColumnProfile
from sqlcat.io.sources import Source
from sqlcat.sql import Ctes, select, sql

_PAIRS = 12
_FEWEST_GROUPS = 20
_SAMPLE = 20_000
_TYPES = ("integer", "text", "boolean", "date", "timestamp")


@dataclass(frozen=True)
class Key:
    columns: tuple[str, ...]
    reason: str
    identifies: bool = True  # or else it only spreads the rows over folds
    gives_folds: bool = True


def given_key(source: Source, profile: Profile, names: tuple[str, ...]) -> Key:
    """The user's key, which gives folds only if its values spread the rows."""
    (combinations, largest), rows = count_combinations(source, names), profile.rows
    if profile.time or (combinations >= min(rows, _FEWEST_GROUPS) and largest <= rows / 2):
        return Key(names, "As given.")
    reason = (
        "As given. It has too few values, or too many rows with one value or NULL, to make folds, "
        "so no encoder here learns from the target. Name a finer key to allow them."
    )
    return Key(names, reason, gives_folds=False)


def find_key(source: Source, profile: Profile, usable: Sequence[ColumnProfile]) -> Key:
    """A column or a pair that no two rows share. A table that has none still needs folds."""
    use = "" if profile.time else ", which decides the row's fold"
    single = [c for c in usable if c.unique and c.kind == "identifier"]
    if single:
        best = min(single, key=lambda column: column.type != "integer")
        return Key((best.name,), f"Each row has its own value{use}.")
    candidates = [c for c in usable if c.type in _TYPES and c.kind != "constant" and not c.leaks]
    if profile.time:
        return Key((), "No key was found, and `time` needs none.")
    if pair := _unique_pair(source, profile.rows, candidates):
        return Key(pair, "No two rows share both values, which decide the row's fold.")
    if source.relation.position:
        return Key((), "No key was found, so a row's position decides its fold.")
    if profile.target is None:
        return Key((), "No key was found.")
    finest = sorted(candidates, key=lambda column: -(column.cardinality or 0))
    names = tuple(column.name for column in finest[: limits.CROSS_COLUMNS])
    # With few combinations, all of a label's rows would share a fold and have none to learn from.
    if names and count_combinations(source, names)[0] >= profile.rows / 2:
        reason = (
            "The table has no key, so these columns decide a row's fold, and rows that are alike "
            "share one. Name a real key here if there is one."
        )
        return Key(names, reason, identifies=False)
    reason = (
        "The table has no key, and too many of its rows are alike to be put in folds, so no "
        "encoder here learns from the target. Add a key column to the table to allow them."
    )
    return Key((), reason, gives_folds=False)


def _unique_pair(source: Source, rows: int, columns: Sequence[ColumnProfile]) -> tuple[str, ...]:
    def cells(pair: tuple[ColumnProfile, ColumnProfile]) -> int:
        return (pair[0].cardinality or 0) * (pair[1].cardinality or 0)

    whole = [column for column in columns if not column.nulls]
    # With many more cells than this, a pair could be unique by luck.
    pairs = [pair for pair in combinations(whole, 2) if rows <= cells(pair) <= rows**2 / 20]
    pairs = [pair for pair in pairs if not any(column.unique for column in pair)]
    some = samples.thinned(source, rows, _SAMPLE) if pairs else source
    for pair in sorted(pairs, key=cells)[:_PAIRS]:
        names = tuple(column.name for column in pair)
        if all(count_combinations(part, names)[1] == 1 for part in dict.fromkeys([some, source])):
            return names
    return ()


def count_combinations(source: Source, names: Sequence[str]) -> tuple[int, int]:
    """How many combinations of values there are, and the rows of the commonest."""
    ctes = Ctes(source.relation.mentions)
    cells = {f"part_{i}": source.relation.read(name).node for i, name in enumerate(names)}
    rows = queries.reading(ctes, source.relation, cells)
    sizes = ctes.add("sizes", queries.sums_by_category(rows, [*cells], {"n": sql("COUNT(*)")}))
    (row,) = queries.fetch(
        source, ctes, select({"found": sql("COUNT(*)"), "top": sql("MAX(n)")}, sizes)
    )
    return int(row["found"]), int(row["top"] or 0)
