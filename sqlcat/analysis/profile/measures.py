"""What can be said of columns without grouping by them."""

from dataclasses import dataclass, replace

from sqlcat.analysis import queries
from sqlcat.analysis.summary import Numbers
from sqlcat.engines.duck import DuckDB
from sqlcat.io.sources import Source
from sqlcat.plan import ColumnType
from sqlcat.sql import Ctes, Node, cast, column, select, sql, subquery, without_nan

_BATCH = 200  # PostgreSQL selects at most 1,664 values
UNGROUPED: tuple[ColumnType, ...] = ("integer", "float", "date", "timestamp", "nested")
_NUMBER_MEASURES = {
    "low": "MIN(:number)",
    "high": "MAX(:number)",
    "mean": "AVG(:number)",
    "std": "STDDEV_POP(:number)",
}


@dataclass(frozen=True)
class Measures:
    type: ColumnType
    present: int
    distinct: int | None  # besides NULL
    numbers: Numbers | None = None
    infinite: int = 0


def measure(source: Source, names: list[str], distinct: bool) -> tuple[int, dict[str, Measures]]:
    """The number of rows, and the measures of each column."""
    relation, types = source.relation, queries.types_of(source)
    found, rows = {}, 0
    by_bits = [n for n in names if types[n] == "integer" and isinstance(source.engine, DuckDB)]
    for batch in queries.batches(names, _BATCH) if names else [[]]:
        cells: dict[str, Node] = {}
        wanted = {"row_count": sql("COUNT(*)")}
        for i, name in enumerate(batch):
            value = relation.read(name).node
            fractional = types[name] == "float"
            cells[f"value_{i}"] = without_nan(cast(value, "double")) if fractional else value
            templates = {"present": "COUNT(:value)"}
            if distinct and types[name] != "nested" and name not in by_bits:
                templates["distinct"] = "COUNT(DISTINCT :value)"
            if types[name] in queries.NUMBERS:
                cells[f"number_{i}"] = queries.number_of(relation, name)
                templates |= _NUMBER_MEASURES
            if fractional:
                templates["infinite"] = "COUNT(:value) - COUNT(:number)"
                templates["fractions"] = """MAX(CASE WHEN :value IS NULL
                    OR :number = FLOOR(:number) AND ABS(:number) < 1e15 THEN 0 ELSE 1 END)"""
            inputs = {"value": column(f"value_{i}"), "number": column(f"number_{i}")}
            wanted |= {f"{key}_{i}": sql(text, **inputs) for key, text in templates.items()}
        row = queries.totals(source, cells, wanted)
        rows = int(row["row_count"])
        for i, name in enumerate(batch):
            numbers = None
            if row.get(f"low_{i}") is not None:
                low, high, mean, std = (float(row[f"{key}_{i}"]) for key in _NUMBER_MEASURES)
                numbers = Numbers(low, high, mean, std, not row.get(f"fractions_{i}"))
            present, infinite = int(row[f"present_{i}"]), int(row.get(f"infinite_{i}", 0))
            values = row.get(f"distinct_{i}")
            found[name] = Measures(types[name], present, values, numbers, infinite)
    if distinct and by_bits:
        counts = _distinct_integers(source, {name: found[name].numbers for name in by_bits})
        found |= {name: replace(found[name], distinct=count) for name, count in counts.items()}
    return rows, found


def _distinct_integers(source: Source, columns: dict[str, Numbers | None]) -> dict[str, int]:
    """Count on DuckDB, 64 neighbouring values to a group: for a key that is 6 times as fast."""
    ctes, relation = Ctes(source.relation.mentions), source.relation
    cells = {f"x_{i}": relation.read(name).node for i, name in enumerate(columns)}
    rows, counts = queries.reading(ctes, relation, cells), {}
    for name, numbers in zip(cells, columns.values(), strict=True):
        query = select([sql("COUNT(DISTINCT :x)", x=column(name))], rows)
        if numbers and max(-numbers.low, numbers.high) < 2**62:
            x = cast(column(name), "integer")
            bits = sql("BIT_OR(CAST(1 AS UBIGINT) << CAST(:x & 63 AS UBIGINT))", x=x)
            words = select({"bits": bits}, rows, group=[sql(":x >> 6", x=x)])
            query = select([sql("SUM(BIT_COUNT(bits))")], subquery(words, "words"))
        counts[name] = subquery(query)
    (row,) = queries.fetch(source, ctes, select(counts))
    return dict(zip(columns, map(int, row.values()), strict=True))
