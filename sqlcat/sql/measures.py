"""Queries that look at the training rows as a whole: ranges, distinct labels and a sample."""

from collections.abc import Callable, Mapping, Sequence

from sqlcat.plan.inputs import LabelInput
from sqlcat.sql import folds
from sqlcat.sql.clauses import Ctes, passed, select, table
from sqlcat.sql.reader import Reader
from sqlcat.sql.relation import SOURCE
from sqlcat.sql.trees import Node, column, may_reorder, sql

# What can be asked of a column `x`.
MEASURES = {
    "count": "COUNT(:x)",
    "low": "MIN(:x)",
    "high": "MAX(:x)",
    "smallest": "MIN(NULLIF(ABS(:x), 0))",
    "zeros": "COUNT(CASE WHEN :x = 0 THEN 1 END)",
    "fractions": "MAX(CASE WHEN :x <> _floor(:x) THEN 1 ELSE 0 END)",
    "times_of_day": "MAX(CASE WHEN EXTRACT(HOUR FROM :x) <> 0 OR EXTRACT(MINUTE FROM :x) <> 0 "
    "OR _epoch_micros(:x) % 60000000 <> 0 THEN 1 ELSE 0 END)",
    "varies": "CASE WHEN MIN(:x) < MAX(:x) OR COUNT(:x) BETWEEN 1 AND COUNT(*) - 1 THEN 1 END",
}


def over_training_rows(
    reader: Reader, columns: Mapping[str, Node], outer: Callable[[str], Node]
) -> Node:
    """An `outer` query over some columns of the rows that are learned from."""
    ctes = Ctes(reader.relation.mentions)
    source = table(reader.relation.imported(ctes), SOURCE)
    rows = select(columns or {"one": sql("1")}, source, where=reader.condition())
    return ctes.finish(outer(ctes.add("training_rows", rows)))


def measures_query(reader: Reader, asked: Sequence[tuple[Node, Sequence[str]]]) -> Node:
    """The number of rows, and then the named `MEASURES` of each column."""
    columns = {f"x_{index}": node for index, (node, _) in enumerate(asked)}
    measures = {"row_count": sql("COUNT(*)")}
    for name, (_, wanted) in zip(columns, asked, strict=True):
        measures |= {f"{name}_{each}": sql(MEASURES[each], x=column(name)) for each in wanted}
    return over_training_rows(reader, columns, lambda rows: select(measures, rows))


def distinct_query(reader: Reader, label: Node, most: int) -> Node:
    def outer(rows: str) -> Node:
        present = sql("NOT label IS NULL")
        return select([column("label")], rows, where=present, distinct=True, limit=most)

    return over_training_rows(reader, {"label": label}, outer)


def sample_query(
    reader: Reader, labels: Sequence[LabelInput], below: int | None, most: int
) -> Node:
    """The hash of the key, the target and the labels of the rows whose keys hash lowest."""
    targets = list(reader.plan.targets.values())
    columns = {"residue": folds.residue(reader.keys())}
    columns["y"] = reader.target(targets[0]) if targets else sql("_double(NULL)")
    columns |= {f"label_{i}": reader.label(wanted).node for i, wanted in enumerate(labels)}
    key_hash = folds.fold(column("residue"), folds.PRIME)

    def outer(rows: str) -> Node:
        low = None if below is None else sql(":hash < :below", hash=key_hash, below=below)
        chosen = {"key_hash": key_hash} | passed(list(columns)[1:])
        return select(chosen, rows, where=low, order=[column("key_hash")], limit=most)

    return over_training_rows(reader, columns, outer)


def value_query(reader: Reader, value: Node) -> Node:
    """A value of each row, in order."""
    ctes = Ctes(reader.relation.mentions)
    rows, position = table(reader.relation.imported(ctes), SOURCE), reader.relation.row_position()
    order = [position] if position and may_reorder(value) else []
    return ctes.finish(select({"value": value}, rows, order=order))


def fold_query(reader: Reader) -> Node:
    """Each row's fold, in order."""
    hashes: dict[str, Node] = {}

    def once(residue: Node) -> Node:
        hashes["residue"] = residue
        return column("residue")

    fold = reader.fold(once).node
    return over_training_rows(reader, hashes, lambda rows: select({"fold": fold}, rows))
