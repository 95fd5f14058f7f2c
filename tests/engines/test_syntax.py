"""Dialects with no engine to run on: their SQL passes a parser that is not sqlglot."""

import pyarrow as pa
import pytest

import sqlcat
from tests.cases import TRAIN
from tests.engines.test_expressions import ROWS, spec_of

UNEXECUTED = ["snowflake", "redshift", "databricks"]
# sqlfluff is slow, so these use each primitive and form of lookup about once.
LIVE = {
    "target": "y",
    "key": "account",
    "folds": 2,
    "features": {
        "messy": {"trim": True, "lower": True, "prefix": 2, "top": 3, "encode": ["category"]},
        "num": ["ordinal", {"target": {"smooth": 1}}],
    },
}
PAST = {"time": {"column": "stamp", "gap": "1 day"}, "features": {"colour": "count"}}
FROZEN = {
    "features": {
        "awkward": {"encode": ["frequency", "hash"], "unseen": "error"},
        "size": "one_hot",
        "tags": [{"multi_hot": {"top": 2}}, {"minhash": {"size": 1}}],
    }
}
TRANSLATED = ["isodow(t)", "upper(split_part(s, '@', 2))", "date_diff('day', t, t)", "right(s, 1)"]


def faults(sql, dialect):
    from sqlfluff.core import FluffConfig, Linter

    config = FluffConfig(overrides={"dialect": dialect, "templater": "raw"})
    return [fault.desc()[:200] for fault in Linter(config=config).parse_string(sql).violations]


@pytest.fixture(autouse=True)
def _needs_sqlfluff():
    pytest.importorskip("sqlfluff")


@pytest.mark.xdist_group("syntax")
@pytest.mark.parametrize("dialect", UNEXECUTED)
def test_an_independent_parser_accepts_the_sql(dialect):
    assert faults("SELECT a FROM t WHERE AND (", dialect)
    for model, source in [
        (sqlcat.Spec.from_dict(LIVE), "db.raw.train"),
        (sqlcat.Spec.from_dict(PAST), "train"),
        (sqlcat.Spec.from_dict(FROZEN).fit(TRAIN), "train"),
        (spec_of(*TRANSLATED).fit(ROWS), "samples"),
    ]:
        assert not faults(model.sql(source, dialect=dialect), dialect)
    assert not faults(splitting_query(dialect), dialect)


def splitting_query(dialect):
    """The query that learns a list's items, which only a fit runs."""
    from sqlcat.sql.dialects import DIALECTS

    rows = DIALECTS[dialect].spell("_split_rows", "tag_lists", "label", "','")
    return f"SELECT label, piece FROM {rows}"


def test_a_mapping_beyond_a_dialects_limit_is_refused_with_the_remedy():
    rows = pa.table({"label": [f"v{i}" for i in range(1_001)]})
    fit = sqlcat.Spec.from_dict({"features": {"label": "ordinal"}}).fit(rows)
    with pytest.raises(sqlcat.SqlcatError, match=r"1,001 labels.*`sqlcat dbt`"):
        fit.sql("t", dialect="redshift")
    assert "JOIN" in fit.sql("t", dialect="trino", style="case")


def test_snowflake_names_fold_as_unquoted_ones_do():
    spec = sqlcat.Spec.from_dict({"features": {"order": "count", "Mixed": "count"}})
    sql = spec.sql("t", dialect="snowflake")
    assert 'source."ORDER"' in sql
    assert 'source."Mixed"' in sql
