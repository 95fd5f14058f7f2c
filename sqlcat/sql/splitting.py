"""From labels to a row for each of their items, words or trigrams."""

from collections.abc import Iterable

from sqlcat.plan.mappings import MappingPlan
from sqlcat.sql.clauses import Ctes, passed, select
from sqlcat.sql.trees import Node, column, sql

# White space and ASCII punctuation. The range from `:` has the capitals too, which are gone.
_SEPARATORS = "[\t-\r -/:-`{-~]+"


def each_item(ctes: Ctes, mapping: MappingPlan, lists: Node, others: Iterable[str]) -> str:
    """A CTE with each distinct `item` of each row of a query, beside its `label` and `others`."""
    split, stem = mapping.key.split, mapping.stem
    assert split is not None
    name = column(ctes.add(f"{stem}_lists", lists))
    item, lowered, where = sql("_exact(_trim(piece))"), sql("_lower(label)"), None
    if split.into == "trigrams":
        count = sql("_greatest(COALESCE(_length(:x), 0) - 2, 1)", x=lowered)
        pieces = sql("_numbered_rows(:lists, :count)", lists=name, count=count)
        item = sql("_exact(_substring(:x, piece, 3))", x=lowered)
    elif split.into == "words":
        mark = (split.delimiter or " ").lower()
        if not split.delimiter:
            lowered = sql("_replace_pattern(:x, :marks, ' ')", x=lowered, marks=_SEPARATORS)
        # The first piece is empty, and becomes the word NULL, which every row has.
        text = sql(":mark || COALESCE(:x, '')", mark=mark, x=lowered)
        pieces = sql("_split_rows(:lists, :text, :mark)", lists=name, text=text, mark=mark)
        item = sql("NULLIF(:x, '')", x=item)
    else:
        pieces = sql("_split_rows(:lists, label, :mark)", lists=name, mark=split.delimiter)
        where = sql("LENGTH(:x) > 0", x=item)
    columns = passed(["label", *others]) | {"item": item}
    return ctes.add(f"{stem}_each", select(columns, pieces, where=where, distinct=True))
