"""Labels are compared by their bytes, even in live SQL written with no connection."""

import pytest

import sqlcat
from tests.engines.conftest import on

ROWS = "(VALUES (1, 'Ann'), (2, 'ann'), (3, 'bob')) AS t(id, c)"
SOURCES = {
    "duckdb": [f"SELECT id, c COLLATE NOCASE AS c FROM {ROWS}"],
    "postgres": [
        f"SELECT id, c::citext AS c FROM {ROWS}",
        f"SELECT id, c COLLATE folded AS c FROM {ROWS}",
    ],
}


def add_collations(site):
    if site.name == "postgres":
        site.rows("CREATE EXTENSION IF NOT EXISTS citext")
        site.rows(
            "CREATE COLLATION IF NOT EXISTS folded "
            "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )


@on("duckdb", "postgres")
@pytest.mark.parametrize("connected", [False, True])
@pytest.mark.parametrize("apart", [False, True])
def test_labels_that_differ_in_case_stay_apart(site, connected, apart):
    add_collations(site)
    spec = sqlcat.Spec.from_dict({"keep": ["id"], "features": {"c": ["count", "ordinal"]}})
    for source in SOURCES[site.name]:
        at = site.at if connected else {"dialect": site.dialect}
        found = site.frame(
            spec.sql(source, learn_from=f"{source} WHERE true" if apart else None, **at)
        )
        assert found["c_count"].tolist() == [1, 1, 1], source
        assert found["c_ordinal"].tolist() == [0, 1, 2], source
