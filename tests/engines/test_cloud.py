"""What can be run of the cloud warehouses without them: a driver, and spellings that they need."""

from contextlib import closing
from decimal import Decimal

import pyarrow as pa
import pytest

import sqlcat
from sqlcat.engines.results import arrow_table, fields_of
from sqlcat.sql import DIALECTS, inline_rows, render, render_part, sql
from tests import reference
from tests.servers._support import missing_packages
from tests.servers.fixtures import require

SPEC = {
    "target": "y",
    "key": "id",
    "features": {"city": ["count", "target"], "Mixed": "one_hot", "n": "ordinal"},
}


def test_the_snowflake_driver_path():
    require(missing_packages("fakesnow"))
    from fakesnow.instance import FakeSnow

    rows = [
        {"id": i, "city": f"c{i % 13}", "Mixed": "aA"[i % 2], "n": i % 3, "y": int(i % 5 == 0)}
        for i in range(60)
    ]
    train = pa.Table.from_pylist(rows)
    with closing(FakeSnow().connect(database="shop", schema="raw")) as connection:
        cursor = connection.cursor()
        cursor.execute('create table train (id int, city text, "Mixed" text, n int, y int)')
        cursor.execute(
            "insert into train values " + ", ".join(str(tuple(r.values())) for r in rows)
        )
        where = {"db": connection, "dialect": "snowflake"}
        fit = sqlcat.Spec.from_dict(SPEC).fit("train", **where)
        assert list(fit.learned.column_types) == ["ID", "CITY", "Mixed", "N", "Y"]
        for training in (True, False):
            frame = fit.transform("train", training=training, **where).sort_values("ID")
            reference.assert_matches(frame, SPEC, train, train, training)
        fit.write("train", into="scored", training=False, **where)
        counts = cursor.execute("select city_count from scored order by id").fetchall()
        assert [count for (count,) in counts] == frame["city_count"].tolist()


def test_values_that_a_drivers_description_does_not_allow_for():
    numbers = fields_of([("n", 0, None, None, 38, 0)], "snowflake")
    assert arrow_table(numbers, [(2**70,), (None,)])["n"].to_pylist() == [Decimal(2**70), None]
    repeated = fields_of([("n", "INTEGER")], "bigquery")
    assert arrow_table(repeated, [([1, 2],)])["n"].to_pylist() == [[1, 2]]
    with pytest.raises(sqlcat.SqlcatError, match="Cast it to text"):
        arrow_table(numbers, [(2**70,)], infer=False)


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
def test_no_label_makes_dbt_split_a_statement(dialect):
    sqlparse = pytest.importorskip("sqlparse")
    for label in ("a\\", "a\\'b", "\\\\"):
        text = f"SELECT {dialect.string(label)}, {dialect.string('b;c')}, 'd'"
        assert sqlparse.split(text) == [text]


def test_spellings_that_the_manuals_and_drivers_call_for():
    assert "%%" not in DIALECTS["bigquery"].string("%%%")
    assert render_part(sql("LN(1.5)"), DIALECTS["redshift"]) == "LN(CAST(1.5 AS DOUBLE PRECISION))"
    long = inline_rows(pa.table({"label": ["a", "b" * 1_000_000]}))
    for name in ("redshift", "snowflake"):
        assert "CAST('a' AS VARCHAR" in render(long, DIALECTS[name])
