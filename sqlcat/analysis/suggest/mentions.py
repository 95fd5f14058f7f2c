"""What a suggested spec says of the rows as a whole."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping

from sqlcat.analysis import queries
from sqlcat.analysis.profile import Profile
from sqlcat.analysis.suggest.key import Key, count_combinations
from sqlcat.errors import listing
from sqlcat.io.sources import Source
from sqlcat.sql import Ctes, column, limited, literal, select, sql, union_all

_COLUMNS = 100
_LABELS = 20_000


def mentions(
    source: Source, profile: Profile, key: Key, left_out: Mapping[str, str]
) -> Iterator[str]:
    if dated := [name for name in profile.time_like if name not in left_out]:
        yield (
            f"These look like times: {listing(dated)}. If the model is to predict later rows, give "
            "the rows' own as `time` (--time), so that no row learns from its future."
        )
    if repeats := _duplicate_rows(source, profile):
        leak = (
            " A copy in another fold shows a row its own target."
            if not (key.columns or profile.time)
            else ""
        )
        yield f"Duplicate rows: {repeats:,}. Remove them if they are a mistake.{leak}"
    text = [c.name for c in profile.columns if c.type == "text" and c.categorical]
    if mixed := _mixed_forms(source, [name for name in text if name not in left_out][:_COLUMNS]):
        yield (
            f"Some labels of {listing(mixed)} differ only in Unicode form, as when an accent is a "
            "character of its own. They count as different until you normalize or `map` them."
        )


def _duplicate_rows(source: Source, profile: Profile) -> int:
    types = queries.types_of(source)
    if any(c.unique for c in profile.columns) or {"nested", "other"} & set(types.values()):
        return 0
    return profile.rows - count_combinations(source, list(types))[0]


def _mixed_forms(source: Source, names: list[str]) -> list[str]:
    """The columns in which two labels have one normal form. ASCII labels are not fetched."""
    if not names:
        return []
    ctes, relation = Ctes(source.relation.mentions), source.relation
    cells = {f"x{i}": queries.label_of(relation, name, "text").node for i, name in enumerate(names)}
    rows = queries.reading(ctes, relation, cells)
    each = [
        select({"item": literal(i), "label": column(x)}, rows, group=[column(x)])
        for i, x in enumerate(cells)
    ]
    labels = select(
        {"item": column("item"), "label": column("label")},
        ctes.add("labels", union_all(each)),
        where=sql("_matches(label, '.*[^ -~].*')"),
    )
    found = queries.fetch(source, ctes, limited(labels, _LABELS))
    forms = Counter((row["item"], unicodedata.normalize("NFC", row["label"])) for row in found)
    return [names[int(item)] for item in sorted({item for (item, _), n in forms.items() if n > 1})]
