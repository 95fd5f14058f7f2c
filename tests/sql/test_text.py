"""Generated SQL reads well, and layout changes nothing that it says."""

import re
from pathlib import Path

import pyarrow as pa
import pytest
import sqlglot
import yaml

import sqlcat
from sqlcat.sql.clauses import Ctes, select
from sqlcat.sql.dialects import DIALECTS, DUCKDB
from sqlcat.sql.rendering import render, render_part
from sqlcat.sql.trees import column, literal, sql
from tests.engines.conftest import _sites, on, site  # noqa: F401

EXAMPLE = Path(__file__).parents[2] / "example_project"
MAPPING_ROW = re.compile(r" +(\(('|NULL|CAST\((NULL|'))|STRUCT\(|\[|SELECT ('|CAST\((NULL|')))")


@pytest.fixture(scope="module")
def example():
    written = yaml.safe_load((EXAMPLE / "spec.yml").read_text())
    fit = sqlcat.Spec.from_dict(written).fit(EXAMPLE / "seeds" / "customers.csv")
    for name in ("channel", "device"):  # live SQL needs its flags listed
        written["features"][name] = {"one_hot": {"categories": ["web", "tv"]}}
    return fit, sqlcat.Spec.from_dict(written)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_examples_sql_has_short_lines_and_plain_spellings(example, dialect):
    fit, spec = example
    for text in [
        fit.sql("customers", dialect=dialect, training=True),
        fit.sql("new_customers", dialect=dialect, training=False),
        spec.sql("customers", dialect=dialect),
        spec.sql("new_customers", dialect=dialect, learn_from="customers"),
    ]:
        lines = text.splitlines()
        assert not [line for line in lines if len(line) > 160 and not MAPPING_ROW.match(line)]
        assert not [line for line in lines if line.endswith(" ")]
        assert not re.findall(r"CAST\('-?[0-9.e-]+' AS (?:DOUBLE|FLOAT|Nullable)", text)
        assert not re.findall(r"NOT [\w.\"`]+ (?:IS NULL|IN )", text)


@pytest.mark.parametrize(
    ("template", "written"),
    [
        ("NOT a IS NULL AND NOT (b IN (1, 2))", "a IS NOT NULL AND b NOT IN (1, 2)"),
        ("(NOT a IS NULL) = b", "(a IS NOT NULL) = b"),
        ("COALESCE((a + b), _exact(c))", 'COALESCE(a + b, c COLLATE "C")'),
        ("(a + b) * c - (d - e)", "(a + b) * c - (d - e)"),
        ("_exact(a) || b", '(a COLLATE "C") || b'),
    ],
)
def test_negations_and_brackets(template, written):
    assert render_part(sql(template), DUCKDB) == written


def test_a_users_negations_stay_where_they_were():
    where = "c is not null and c not in ('a', 'b')"
    spec = sqlcat.Spec.from_dict({"features": {"c": "count"}, "where": where})
    for dialect in DIALECTS:
        assert re.search(
            r"IS NOT NULL\s+AND \S+ NOT IN \('a', 'b'\)", spec.sql("t", dialect=dialect)
        )


def test_layout_changes_no_token():
    long = [literal(f"  two\n  lines, (and) CASE {i} ") for i in range(9)]
    template = "SUM(CASE WHEN a IN (:all) THEN _lower(:x) END) OVER (PARTITION BY :all ORDER BY b)"
    tree = select({"c": sql(template, all=long, x=sql("COALESCE(:all)", all=long))}, "t")
    for name, dialect in DIALECTS.items():
        pretty, flat = render(tree, dialect), render(tree, dialect, pretty=False)
        assert max(map(len, pretty.splitlines())) <= 100 < len(flat)
        assert sqlglot.parse_one(pretty, read=name) == sqlglot.parse_one(flat, read=name)


def test_names_literals_and_queries_with_line_breaks_are_not_indented(duck):
    name, label = "a\n  b", "x\ny" + " " * 120
    duck.register("t", pa.table({name: [label, "z"], "n": [1, 2]}))
    features = {"f": {"sql": f"\"{name}\" = '{label}'", "encode": "category"}}
    spec = sqlcat.Spec.from_dict({"features": features, "keep": [name]})
    source = f"select * from t -- note\nwhere \"{name}\" = '{label}'"
    assert duck.sql(spec.sql(source, dialect="duckdb")).fetchall() == [(label, "true")]


def test_a_comment_leads_and_stays_a_comment(duck):
    text = render(select([literal(1)]), DUCKDB, comment="Of t\r\nSELECT 2; {{ x }}")
    assert text == "-- Of t  SELECT 2;  { x }}\nSELECT 1"
    assert duck.sql(text).fetchall() == [(1,)]


def test_only_reserved_names_are_quoted():
    names = select([column(name) for name in ("keyed", "current_page", "current_date", "1st")])
    assert render(names, DUCKDB) == 'SELECT keyed, current_page, "current_date", "1st"'
    assert render_part(column("sample"), DIALECTS["snowflake"]) == '"SAMPLE"'
    assert render_part(column("sample"), DIALECTS["postgres"]) == "sample"


@on()
def test_every_keyword_works_as_a_name(site, duck):  # noqa: F811
    listed = duck.sql("SELECT keyword_name FROM duckdb_keywords()").fetchall()
    words = {word for (word,) in listed}.union(*(d.reserved for d in DIALECTS.values()))
    words = sorted(word for word in words if word.isidentifier())
    ctes = Ctes()
    named = ctes.add("all_words", select({word: literal(i) for i, word in enumerate(words)}))
    query = ctes.finish(select({word: sql(":x + 1", x=column(word)) for word in words}, named))
    found = site.rows(render(query, DIALECTS[site.dialect]))
    assert found.iloc[0].to_dict() == {word: i for i, word in enumerate(words, 1)}
