"""Which text columns hold several words or items in a label."""

from collections.abc import Sequence

from sqlcat.analysis import queries
from sqlcat.analysis.suggest.rules import MOST_FLAGS
from sqlcat.analysis.summary import ColumnProfile
from sqlcat.io.sources import Source
from sqlcat.sql import sql

WORDS = " "
# By preference. A comma parts items only where no space does, as prose has commas too.
_SEPARATED = {
    "|": ".+[|].+",
    ";": "[^;]+(;[^; ][^;]*)+",
    ",": "[^ ]+,[^ ]+",
    WORDS: ".*[^ ] +[^ ].*",
}
_SHARE = 0.2  # of the rows that have a label
_COLUMNS = 10


def separators(source: Source, columns: Sequence[ColumnProfile]) -> dict[str, str]:
    """What parts the labels of each column that has many: a delimiter, or `WORDS`."""
    text = [c for c in columns if c.type == "text" and c.kind in ("nominal", "identifier")]
    many = [c for c in text if (c.cardinality or 0) > MOST_FLAGS["tree"]]
    names = [c.name for c in sorted(many, key=lambda c: -(c.cardinality or 0))[:_COLUMNS]]
    if not names:
        return {}
    cells = {f"x{i}": source.relation.read(name).node for i, name in enumerate(names)}
    template = "AVG(CASE WHEN _matches(:x, :form) THEN _double(1) WHEN NOT :x IS NULL THEN 0 END)"
    measures = {
        f"{x}_{j}": sql(template, x=sql(x), form=form)
        for x in cells
        for j, form in enumerate(_SEPARATED.values())
    }
    shares, found = queries.totals(source, cells, measures), {}
    for x, name in zip(cells, names, strict=True):
        common = [mark for j, mark in enumerate(_SEPARATED) if (shares[f"{x}_{j}"] or 0) >= _SHARE]
        if common:
            found[name] = common[0]
    return found
