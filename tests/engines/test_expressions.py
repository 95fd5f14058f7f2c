"""A user's expression has DuckDB's values on every engine, or is refused."""

from contextlib import contextmanager
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlcat
from sqlcat.sql.dialects import DIALECTS
from tests.engines.conftest import on

TEXTS = [" Straße\u00a0", "a@b.c@d", "😀Éa", "B", "", "x\n", None]
ROWS = pa.table(
    {
        "id": range(7),
        "s": TEXTS,
        "n": [-7, 0, 5, 12, 25, None, 3],
        "x": [2.5, -2.5, 0.125, 0.0, None, 19.99, 3.5],
        "t": [
            *[datetime(2024, 2, 25 + day, 3 * day, 7 * day) for day in range(4)],
            *[datetime(1999, 12, 31, 23, 59), datetime(2025, 7, 5), None],
        ],
    }
)
EXPRESSIONS = [
    *["dayname(t)", "monthname(t)", "dayofweek(t)", "isodow(t)", "year(t)", "quarter(t)"],
    *["month(t) * 100 + day(t)", "extract(hour from t) * 60 + minute(t)", "date_part('year', t)"],
    *["strftime(t, '%Y-%m-%d %H:%M %a %b')", "t::date", "t >= '2024-02-26 04:00:00'"],
    *["date_diff('day', date '1900-01-01', t::date) % 7", "t::date < '2024-02-27'"],
    *["lower(s)", "upper(s)", "length(s)", "trim(s)", "left(s, 2)", "right(s, 2)", "substr(s, 2)"],
    *["substr(s, 2, 2)", "split_part(s, '@', 2)", "replace(s, 'a', '${x}')", "s || n", "s < 'a'"],
    *["concat(s, '-', n)", "contains(s, '@')", "starts_with(s, 'a')", "ends_with(s, 'a')"],
    *["s like '_@%'", "s not ilike '%É%'", "s in ('B', '')", "coalesce(nullif(s, ''), 'none')"],
    *["n / 2 > 2", "n // 5", "n % 5", "floor(n / 10)", "ceil(x)::int", "round(x)", "abs(-n)"],
    *["round(x, 2) > 0.125", "12 / n > 2", "greatest(n, 4)", "least(n, 4)", "n between 0 and 5"],
    *["(n > 3) is true", "n is distinct from 5", "if(x is null, 'gap', 'there')", "(n > 3)::int"],
    *["floor(sqrt(abs(x)) + ln(abs(x) + 1) + pow(x, 2)) * sign(x)", "n::varchar"],
    "case when n < 0 or x > 3 then 'a' when not n > 9 and s is not null then 'b' end",
    "case n when 5 then 'five' else s end",
]


def spec_of(*expressions, **options):
    features = {f"f{i}": {"sql": e, "encode": "category"} for i, e in enumerate(expressions)}
    return sqlcat.Spec.from_dict({"keep": ["id"], "features": features, **options})


@on("postgres", "spark", "trino", "clickhouse", "googlesql")
def test_translations_have_the_same_values(site):
    site.load("samples", ROWS)
    fit = spec_of(*EXPRESSIONS).fit(ROWS)
    expected = fit.transform(ROWS).astype(object)
    expected = expected.where(expected.notna(), None)
    actual = site.frame(fit.sql("samples", dialect=site.dialect))
    differing = {
        expression: (actual[name].tolist(), expected[name].tolist())
        for expression, name in zip(EXPRESSIONS, fit.columns, strict=True)
        if actual[name].tolist() != expected[name].tolist()
    }
    assert not differing


@pytest.mark.parametrize(
    ("expression", "named"),
    [
        ("week(t)", "WEEK"),
        ("lower(regexp_extract(s, '(a)', 1))", "REGEXP_EXTRACT"),
        ("my_function(s)", "MY_FUNCTION"),
        ("strftime(t, '%U')", "STRFTIME"),
        ("x::int", "CAST"),
        ("x::varchar", "a float as text"),
        ("x // 2", "//"),
        (r"s like 'a\_'", "LIKE"),
        ("string_split(s, ',')[1]", "[1]"),
    ],
)
def test_what_would_change_its_meaning_is_refused_by_name(expression, named):
    spec = spec_of(expression)
    typed = spec if "my_function" in expression else spec.fit(ROWS.slice(3, 1))
    with pytest.raises(sqlcat.SqlcatError, match="dialect: postgres") as refusal:
        typed.sql("samples", dialect="postgres")
    assert named in str(refusal.value).partition("to postgres:")[2]


def test_integer_division_of_another_dialect_is_not_made_fractional():
    with pytest.raises(sqlcat.SqlcatError, match="from postgres to duckdb"):
        spec_of("n / 2", dialect="postgres").sql("samples", dialect="duckdb")


@on("spark")
def test_spark_substitutes_nothing_in_an_expression_of_its_own_dialect(site):
    spec = spec_of("concat(initcap(size), '${spark.master}')", dialect="spark")
    assert "Xl${spark.master}" in set(site.rows(spec.sql("train", dialect="spark"))["f0_category"])


def test_a_name_that_spark_would_substitute_is_refused():
    spec = sqlcat.Spec.from_dict({"features": {"${x}": "count"}})
    with pytest.raises(sqlcat.SqlcatError, match="as a variable"):
        spec.sql("train", dialect="spark")


def any_of(terms):
    return " or ".join(f"n = {i}" for i in range(4, terms + 4))


@on()
def test_a_long_flat_condition_runs(site):
    site.load("samples", ROWS)
    terms = 2_000 if site.name in ("duckdb", "postgres", "clickhouse") else 150
    spec = sqlcat.Spec.from_dict(
        {"keep": ["id"], "where": any_of(terms), "features": {"n": "count"}}
    )
    counts = site.frame(spec.sql("samples", dialect=site.dialect))["n_count"]
    assert counts.tolist() == [0, 0, 1, 1, 1, 0, 0]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_long_flat_condition_is_written_flat(dialect):
    condition = f"({any_of(2_000)}) and " + " and ".join(["n > 0"] * 150)
    lines = spec_of(condition).sql("samples", dialect=dialect).splitlines()
    assert sum(line.lstrip().startswith("OR ") for line in lines) >= 1_999
    assert max(map(len, lines)) <= 160


@pytest.mark.parametrize(
    "step",
    ["greatest({}, 1)", "round({})", "1 / ({})", "right({}, 2)", "({}) is distinct from true"],
)
def test_a_translation_that_doubles_at_each_level_is_refused(step):
    nested = "x"
    for _ in range(30):
        nested = step.format(nested)
    spec = spec_of(nested)
    assert len(spec.sql("samples", dialect="duckdb")) < 100_000
    for dialect in DIALECTS.keys() - {"duckdb"}:
        with pytest.raises(sqlcat.SqlcatError, match="repeat their arguments"):
            spec.sql("samples", dialect=dialect)


def as_frame(cursor):
    names = [column.name for column in cursor.description]
    return pd.DataFrame(cursor.fetchall(), columns=names).sort_values("id")


@contextmanager
def session_zone(site, zone):
    """A function that runs SQL in a session with that time zone."""
    if site.name == "postgres":
        import psycopg

        with psycopg.connect(site.handle.url, options=f"-c timezone={zone}") as session:
            yield lambda sql: as_frame(session.execute(sql))
    elif site.name == "clickhouse":
        yield lambda sql: site.frame(f"{sql}, session_timezone = '{zone}'")
    else:
        site.rows(f"SET TIME ZONE '{zone}'")
        try:
            yield site.frame
        finally:
            site.rows("SET TIME ZONE 'UTC'")


CLOCK_READERS = [
    *["hour(t)", "dayname(t)", "extract(day from t)", "date_part('year', t)", "t::date"],
    *["strftime(t, '%d %H')", "(t >= '2024-11-03 06:00:00')::int", "date_diff('day', u, t)"],
    "hour(coalesce(t, u))",
]


@on("duckdb", "postgres", "spark", "clickhouse")
def test_date_parts_do_not_follow_the_sessions_zone(site):
    # New York's clocks show 01:30 at both of the first two.
    moments = [datetime(2024, 11, 3, 5, 30), datetime(2024, 11, 3, 6, 30), datetime(2025, 1, 1)]
    zoned = [moment.replace(tzinfo=UTC) for moment in moments]
    rows = pa.table({"id": range(3), "t": zoned, "u": zoned[::-1]})
    site.load("moments", rows)
    source = "moments"
    if site.name == "clickhouse":  # only a type that names no zone follows the session
        source = "SELECT id, t::DateTime AS t, u::DateTime AS u FROM moments"
    spec = spec_of(*CLOCK_READERS)
    fit = spec.fit(rows)
    expected = fit.transform(rows)[fit.columns].astype(str).values.tolist()
    assert [row[0] for row in expected] == ["5", "6", "0"]
    with session_zone(site, "America/New_York") as run:
        for model in (fit, spec):
            found = run(model.sql(source, dialect=site.dialect))
            assert found[fit.columns].astype(str).values.tolist() == expected


@on("duckdb", "postgres")
def test_other_types_and_named_zones_keep_their_meaning(site):
    source = """SELECT 1 AS id, TIMESTAMP '2024-03-10 02:30' AS naive, TIME '07:00' AS clock,
                INTERVAL '30 hours' AS span, TIMESTAMPTZ '2024-01-01 00:30+00' AS zoned"""
    hours = ["naive", "clock", "span", "zoned AT TIME ZONE 'Asia/Tokyo'"]
    spec = spec_of(*(f"extract(hour from {x})::int" for x in hours), dialect=site.dialect)
    with session_zone(site, "America/New_York") as run:
        found = run(spec.sql(source, dialect=site.dialect))
    assert found.iloc[0].tolist() == [1, "2", "7", "30", "9"]


@on("duckdb", "postgres")
def test_text_of_unknown_type_can_be_compared_with_dates(site):
    conditions = ["c = '2024-01-01'", "c > '0000-00-00'", "coalesce(c, '') >= '2024-01-01'"]
    sql = spec_of(*conditions).sql("SELECT 1 AS id, 'soon'::text AS c", dialect=site.dialect)
    assert site.rows(sql).iloc[0].tolist() == [1, "false", "true", "true"]


@pytest.mark.parametrize("numbers", [[1.0, 2.0, None, 3.0], [1.0, 1.0, None, 1.0]])
@pytest.mark.parametrize(
    "options",
    [
        {"features": {"x": [{"fill": {"value": 0}}, "standardize"]}},
        {"features": {"x": ["count", "ordinal"]}},
        {"features": {"c": "target"}, "target": "x"},
        {"features": {"c": "count"}, "weight": "x"},
        {"features": {"f": {"sql": "coalesce(x, 9) > 5", "encode": "category"}}},
        {"features": {"c": "count"}, "where": "x is not null"},
    ],
)
def test_nan_in_parquet_is_null(tmp_path, numbers, options):
    def outcome(gap):
        x = [gap if number is None else number for number in numbers]
        pq.write_table(pa.table({"id": range(4), "c": list("aabb"), "x": x}), path)
        try:
            spec = sqlcat.Spec.from_dict({"keep": ["id"], **options})
            return spec.fit(path).transform(path, training=False).to_csv()
        except sqlcat.SqlcatError as refusal:
            assert "weight" in options or "target" in options
            return str(refusal)

    path = tmp_path / "rows.parquet"
    assert outcome(float("nan")) == outcome(None)
