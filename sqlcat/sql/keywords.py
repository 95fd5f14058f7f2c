"""The words that each dialect does not take as a name without quotes."""

import sqlglot

# sqlglot lists them for four dialects. Each of the others borrows the nearest lists.
_LISTS = {
    "postgres": ["duckdb"],
    "spark": ["duckdb", "trino"],
    "clickhouse": ["duckdb", "trino"],
    "snowflake": ["duckdb", "trino"],
}
_UNLISTED = {
    "duckdb": "anti asof at by describe glob lambda pivot pivot_longer pivot_wider positional "
    "qualify semi show summarize unpack unpivot",
    "postgres": "current_schema system_user",
    "spark": "anti filter minus semi unknown",
    "clickhouse": "final format global inf infinity interval nan prewhere sample settings top",
    "trino": "deallocate execute function",
    "bigquery": "current_date current_datetime current_time current_timestamp "
    "graph_table match_recognize pivot unpivot",
    "snowflake": "account asof connect connection current database following gscluster increment "
    "issue match_condition match_recognize minus of organization qualify regexp revoke rlike row "
    "rows sample schema set start trigger try_cast update view whenever",
    "redshift": "connect encrypt pivot qualify start unpivot within",
}


def reserved_words(dialect: str) -> frozenset[str]:
    dialect = "spark" if dialect == "databricks" else dialect
    words = set(_UNLISTED.get(dialect, "").split())
    for name in _LISTS.get(dialect, [dialect]):
        words |= sqlglot.Dialect.get_or_raise(name).generator_class.RESERVED_KEYWORDS
    return frozenset(words)
