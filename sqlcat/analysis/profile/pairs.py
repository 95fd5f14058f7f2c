"""Columns two at a time: correlations, and labels that fix another column's."""

import math
from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlcat.analysis import queries
from sqlcat.analysis.profile.strength import Outcome
from sqlcat.analysis.queries import Row
from sqlcat.analysis.summary import ColumnProfile, Correlations, Redundancy
from sqlcat.io.sources import Source
from sqlcat.sql import Ctes, Node, column, cross_join, over, passed, select, sql

REDUNDANT = 0.9
_EVIDENCE = 20  # the fewest rows from which a pair is judged
_BATCH = 120
_PAIR = ["first_item", "second_item"]
_SUMS = {"n": "1", "a": ":a", "b": ":b", "aa": ":a * :a", "bb": ":b * :b", "ab": ":a * :b"}


def _sums(a: Node, b: Node, suffix: str = "") -> dict[str, Node]:
    """What a correlation is made of, over the rows that have both numbers."""
    template = "_double(SUM(CASE WHEN NOT :a + :b IS NULL THEN {} ELSE 0 END))"
    return {f"sum_{k}{suffix}": sql(template.format(term), a=a, b=b) for k, term in _SUMS.items()}


def _pearson(row: Row, suffix: str = "") -> float | None:
    n, a, b, aa, bb, ab = (row[f"sum_{key}{suffix}"] or 0 for key in _SUMS)
    first, second = n * aa - a * a, n * bb - b * b
    if n < 3 or first <= 1e-12 * n * aa or second <= 1e-12 * n * bb:
        return None
    return max(-1.0, min(1.0, float(n * ab - a * b) / math.sqrt(first) / math.sqrt(second)))


def centred(node: Node, mean: float) -> Node:
    return sql(":x - :mean", x=node, mean=mean)


def with_target(
    source: Source, numbers: Mapping[str, Node], outcome: Outcome
) -> dict[str, tuple[float | None, bool]]:
    """Each centred number's r with the target, and whether one threshold splits a binary one."""
    target, found = outcome.summary, {}
    for batch in queries.batches(list(numbers), _BATCH):
        cells = outcome.cells | {f"x_{i}": numbers[name] for i, name in enumerate(batch)}
        measures: dict[str, Node] = {}
        for i in range(len(batch)):
            x = column(f"x_{i}")
            measures |= _sums(x, centred(column("y"), target.spread.mean), f"_{i}")
            if target.kind == "binary":
                template = """CASE
                    WHEN MAX(CASE WHEN y = 0 THEN :x END) < MIN(CASE WHEN y = 1 THEN :x END)
                    OR MAX(CASE WHEN y = 1 THEN :x END) < MIN(CASE WHEN y = 0 THEN :x END)
                    THEN 1 ELSE 0 END"""
                measures[f"apart_{i}"] = sql(template, x=x)
        row = queries.totals(source, cells, measures)
        for i, name in enumerate(batch):
            enough = row[f"sum_n_{i}"] >= max(_EVIDENCE, target.spread.rows / 2)
            found[name] = _pearson(row, f"_{i}"), enough and bool(row.get(f"apart_{i}"))
    return found


def _paired(ctes: Ctes, source: Source, nodes: Sequence[Node]) -> str:
    """A CTE that has, for each row and each pair of the nodes, their values as `a` and `b`."""
    cells = {f"x_{i}": node for i, node in enumerate(nodes)}
    values = list(passed(cells).values())
    columns = {"a": queries.chosen(_PAIR[0], values), "b": queries.chosen(_PAIR[1], values)}
    query = select(
        passed(_PAIR) | columns,
        queries.reading(ctes, source.relation, cells),
        joins=[cross_join(queries.indexes(name, len(nodes))) for name in _PAIR],
        where=sql("first_item < second_item"),
    )
    return ctes.add("paired", query)


def _by_pair(
    source: Source, ctes: Ctes, rows: str, measures: Mapping[str, Node]
) -> dict[tuple[int, int], Row]:
    found = queries.fetch(source, ctes, queries.sums_by_category(rows, _PAIR, measures))
    return dict(sorted(((int(row[_PAIR[0]]), int(row[_PAIR[1]])), row) for row in found))


def correlations(
    source: Source, numbers: Mapping[str, Node], target: str | None
) -> tuple[Correlations, list[Redundancy]]:
    """Pearson's r of each two centred numbers, and the pairs of features that are redundant."""
    names = tuple(numbers)
    if len(names) < 2:
        return Correlations(), []
    ctes = Ctes(source.relation.mentions)
    rows = _paired(ctes, source, list(numbers.values()))
    matrix: list[list[float | None]] = [[1.0 if a == b else None for a in names] for b in names]
    redundant = []
    for (i, j), row in _by_pair(source, ctes, rows, _sums(column("a"), column("b"))).items():
        r = matrix[i][j] = matrix[j][i] = _pearson(row)
        features = target not in (names[i], names[j])
        if features and r and abs(r) >= REDUNDANT and row["sum_n"] >= _EVIDENCE:
            redundant.append(Redundancy(names[i], names[j], "correlation", r, True))
    return Correlations(names, tuple(map(tuple, matrix))), redundant


def determinations(
    source: Source, columns: Sequence[ColumnProfile], least: float = REDUNDANT
) -> list[Redundancy]:
    """The pairs in which rows that share one label all but always share the other.

    The measure is how often a row agrees on the second column with another row of its label, from
    0 for chance to 1. A row is never its own witness, so many labels alone earn nothing.
    """
    names = [c.name for c in columns]
    if len(names) < 2:
        return []
    ctes = Ctes(source.relation.mentions)
    labels = [queries.label_of(source.relation, c.name, c.type).text().node for c in columns]
    rows, size = _paired(ctes, source, labels), {"n": sql("_double(COUNT(*))")}
    counts = ctes.add("counts", queries.sums_by_category(rows, [*_PAIR, "a", "b"], size))
    sizes, measures = passed([*_PAIR, "n"]), {"row_count": sql("SUM(n)")}
    for side in "ab":
        sizes[f"n_{side}"] = over(exp.Sum(this=column("n")), [*map(column, _PAIR), column(side)])
        templates = {
            "agree": "SUM(CASE WHEN :size > 1 THEN n * (n - 1) / (:size - 1) ELSE 0 END)",
            "judged": "SUM(CASE WHEN :size > 1 THEN n ELSE 0 END)",
            "alike": "SUM(n * (:size - 1))",
        }
        measures |= {f"{k}_{side}": sql(t, size=column(f"n_{side}")) for k, t in templates.items()}
    found = []
    sized = ctes.add("sized", select(sizes, counts))
    for (i, j), row in _by_pair(source, ctes, sized, measures).items():
        forward, backward = _determination(row, "a", "b"), _determination(row, "b", "a")
        if max(forward, backward) >= least:
            first, second = (i, j) if forward >= backward else (j, i)
            best, mutual = max(forward, backward), min(forward, backward) >= least
            found.append(Redundancy(names[first], names[second], "determination", best, mutual))
    return found


def _determination(row: Row, given: str, fixed: str) -> float:
    rows, judged = row["row_count"], row[f"judged_{given}"]
    if judged < max(_EVIDENCE, rows / 2):
        return 0.0
    chance = row[f"alike_{fixed}"] / (rows * (rows - 1))
    if judged * (1 - chance) < _EVIDENCE / 2:  # a nearly constant column agrees by luck
        return 0.0
    return min(1.0, float((row[f"agree_{given}"] / judged - chance) / (1 - chance)))
