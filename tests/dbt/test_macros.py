"""The macros, built by dbt on each adapter, against the reference."""

import pyarrow as pa
import pytest

import sqlcat
from tests import reference
from tests.cases import SCORE, TRAIN
from tests.dbt.harness import ADAPTERS, project_on
from tests.dbt.macro_cases import (
    AWKWARD_COLUMNS,
    SPECS,
    assert_case,
    assert_inline,
    call,
    case_model,
    inline_model,
    model_of,
    name_by_position,
    python_columns,
)

# Scoring differs little from one engine to the next, and Spark is slow to plan.
ON_SPARK = ["small", "leave_one_out", "past_only_timestamps"]
TRAINED = {"duckdb": SPECS, "postgres": SPECS, "spark": ON_SPARK}
SCORED = {"duckdb": SPECS, "postgres": ["listed", "options", "parents"], "spark": ["listed"]}
TRAIN_REF = "ref('train')"
UNBUILT = ["inline", "listed_score", "small_train", "fleeting_train"]

NAMED = pa.table(dict.fromkeys(AWKWARD_COLUMNS, TRAIN["colour"]) | {"id": TRAIN["id"]})
NAMED = NAMED.append_column("the target", TRAIN["y"].cast("double"))
NAMED_SPEC = {
    "target": {"column": "the target", "positive": 1},
    "key": "id",
    "features": {
        AWKWARD_COLUMNS[0]: {"target": {"smooth": 1}},
        "rest": {"from": AWKWARD_COLUMNS[1:], "encode": "count"},
    },
}
MAPPED = {"target": "y", "features": {"colour": {"min_count": 3, "encode": ["target", "woe"]}}}
NUM_COUNTS = {"features": {"num": "count"}}
OFFSET = {"target": "price", "key": "id", "features": {"colour": "target"}}
# Outside `where` are rows with no time, with a NULL condition, and with a label of their own.
DATED = pa.table(
    {
        "id": range(9),
        "c": ["a", "a", "b", "a", "new", "a", None, "b", "a"],
        "y": [1, 0, 1, 1, 0, 1, 0, 0, 1],
        "day": [1, 2, 2, 0, 3, None, 4, 5, 6],
        "used": [1, 0, 1, None, 0, 0, 0, 1, 1],
    }
)
DATED_SPEC = {
    "target": "y",
    "time": "day",
    "where": "used = 1",
    "features": {
        "c": ["target", "count", "frequency"],
        "pooled": {"from": "c", "top": 2, "missing": "mode", "encode": ["woe", "count"]},
    },
}

MODELS = {
    "dated_train": call("encode", "ref('dated')", **DATED_SPEC),
    "inline": inline_model(),
    "weighted": f"""with source as (select * from {{{{ ref('train') }}}})
        select id,
          {call("fold", key="id")} as by_id,
          {call("fold", key=["account", "num"], folds=7)} as by_pair,
          {call("count", column="colour", weight="wt")} as colour_count,
          {call("frequency", column="colour", weight="wt")} as colour_frequency
        from source""",
    "mapped": call("mapping", TRAIN_REF, **MAPPED),
    "same_rows": call("encode", TRAIN_REF, f"learn_from={TRAIN_REF}", **OFFSET),
    "in_sample": call("encode", TRAIN_REF, training=False, **OFFSET),
    "in_a_cte": f"""with source as (select * from {{{{ ref('train') }}}}),
        shifted as (select id, colour, price + 1e9 as price from source),
        encoded as ({call("encode", relation="shifted", **OFFSET)})
        select * from encoded""",
    "retyped": f"""with source as (select * from {{{{ ref('train') }}}}),
        decimals as (select id, cast(num as decimal(20, 2)) as num from source),
        encoded as ({call("encode", "'decimals'", f"learn_from={TRAIN_REF}", **NUM_COUNTS)})
        select * from encoded""",
    "fleeting": "{{ config(materialized='ephemeral') }} select * from {{ ref('train') }}",
    "fleeting_inline": inline_model("ref('fleeting')"),
    "fleeting_train": case_model("small", True, "ref('fleeting')"),
    "fleeting_score": case_model("small", False, "ref('fleeting')"),
    "named_train": call("encode", "ref('named')", **NAMED_SPEC),
}


def cardinality(name, labels):
    return {"sqlcat.max_cardinality": {"name": name, "arguments": {"max_labels": labels}}}


def unseen(name, share):
    arguments = {"learn_from": TRAIN_REF, "max_share": share}
    return {"sqlcat.max_unseen_share": {"name": name, "arguments": arguments}}


def data_tests():
    """Each generic test just inside its limit, and just outside, where it warns."""
    labels = len(set(SCORE["awkward"].to_pylist()))
    new = [size not in TRAIN["size"].to_pylist() for size in SCORE["size"].to_pylist()]
    share = sum(new) / len(new)
    columns = {
        "awkward": [cardinality("few_enough", labels), cardinality("too_many", labels - 1)],
        "size": [unseen("familiar_enough", share), unseen("too_new", share - 0.01)],
    }
    listed = [{"name": name, "data_tests": tests} for name, tests in columns.items()]
    return {"models": [{"name": "score", "columns": listed}]}


@pytest.fixture(scope="module", params=ADAPTERS)
def built(request, tmp_path_factory):
    settings = {"models": {"+materialized": "table"}, "data_tests": {"+severity": "warn"}}
    project = project_on(request.param, tmp_path_factory.mktemp("macros"), request, **settings)
    project.cases = [(name, True) for name in TRAINED[request.param]]
    project.cases += [(name, False) for name in SCORED[request.param]]
    project.load(train=TRAIN, score=SCORE, named=NAMED, dated=DATED)
    cases = {model_of(*case): case_model(*case) for case in project.cases}
    for name, text in (cases | MODELS).items():
        project.write(f"models/{name}.sql", text)
    project.write("models/tests.yml", data_tests())
    project.install_macros()
    # No model has been built yet, so no ref() has a relation behind it.
    project.compiled = project.dbt("compile", "--select", *UNBUILT)
    project.results = project.dbt("build", check=False)
    return project


def table(project, model, order_by="id"):
    result = project.results.get(model)
    assert result is not None, project.errors
    assert result.status == "success", result.message
    return project.table(model, order_by)


def test_every_case_equals_the_reference(built, subtests):
    for case in built.cases:
        with subtests.test(model_of(*case)):
            assert_case(table(built, model_of(*case)), *case)


def test_columns_are_named_as_in_python(built):
    for name, training in built.cases:
        wanted = python_columns(name)
        found = table(built, model_of(name, training)).columns[-len(wanted) :]
        pairs = [p for p in zip(found, wanted, strict=True) if not name_by_position(name, p[0])]
        assert [got for got, _ in pairs] == [want for _, want in pairs]


def test_inline_macros_compose_in_one_select(built):
    assert_inline(table(built, "inline"))


def test_weighted_windows_and_folds(built):
    actual, rows = table(built, "weighted"), TRAIN.to_pylist()
    spec = {"weight": "wt", "features": {"colour": ["count", "frequency"]}}
    reference.assert_matches(actual, spec, TRAIN, TRAIN, False)
    assert list(actual.by_id) == [reference.fold_of(row["id"], 5) for row in rows]
    assert list(actual.by_pair) == [reference.fold_of([r["account"], r["num"]], 7) for r in rows]


def test_awkward_column_names_are_read_and_kept(built):
    actual = table(built, "named_train")
    reference.assert_matches(actual, NAMED_SPEC, NAMED, NAMED, True)
    assert actual.iloc[:, : NAMED.num_columns].to_dict("list") == NAMED.to_pydict()


def test_a_relation_that_learns_from_itself_is_out_of_fold(built):
    reference.assert_matches(table(built, "same_rows"), OFFSET, TRAIN, TRAIN, True)
    reference.assert_matches(table(built, "in_sample"), OFFSET, TRAIN, TRAIN, False)


def test_rows_outside_where_see_only_their_past(built):
    actual = table(built, "dated_train")
    assert list(actual.c_count) == [0, 1, 0, 0, 0, 2, 0, 1, 1]
    reference.assert_matches(actual, DATED_SPEC, DATED, DATED, True)


def test_a_cte_is_encoded_and_an_offset_changes_no_smoothing(built):
    shifted = [value - 1e9 for value in table(built, "in_a_cte").colour_target]
    assert shifted == pytest.approx(list(table(built, "same_rows").colour_target), abs=1e-5)


def test_an_ephemeral_input(built):
    assert_inline(table(built, "fleeting_inline"))
    assert_case(table(built, "fleeting_train"), "small", True)
    assert_case(table(built, "fleeting_score"), "small", False)


def test_the_mapping_is_that_of_a_fit(built):
    def by_category(frame):
        return {
            (row["kind"], row["category"] if row["kind"] == "label" else None): [
                row[name] for name in ("count", "target", "woe", "woe_iv")
            ]
            for row in frame.to_dict("records")
        }

    expected = by_category(sqlcat.Spec.from_dict(MAPPED).fit(TRAIN).mapping("colour"))
    actual = by_category(table(built, "mapped", None))
    assert {kind for kind, _ in expected} == {"label", "null", "rare"}
    assert actual == {key: pytest.approx(values, rel=1e-9) for key, values in expected.items()}


def test_generic_tests_find_only_what_passes_their_limit(built):
    statuses = {"few_enough": "pass", "too_many": "warn"}
    statuses |= {"familiar_enough": "pass", "too_new": "warn"}
    assert {name: built.results[name].status for name in statuses} == statuses


def test_an_empty_database_compiles_to_the_same_sql(built):
    for name in UNBUILT:
        assert built.compiled[name].node.compiled_code == built.results[name].node.compiled_code


def test_empty_builds_have_the_same_columns(built):
    models = ["inline", "listed_score", "small_train", "fleeting_score"]
    if built.adapter != "spark":
        models += ["positions_train", "flags_train", "options_score"]
    full = {model: list(table(built, model)) for model in models}
    copies = {f"empty_{model}": columns for model, columns in full.items()}
    for model in models:
        text = (built.folder / "models" / f"{model}.sql").read_bytes().decode()
        built.write(f"models/empty_{model}.sql", text)
    built.dbt("run", "--empty", "--select", *copies)
    assert {name: list(built.table(name)) for name in copies} == copies
    assert all(built.table(name).empty for name in copies)


def test_integers_in_training_meet_decimals_in_scoring(built):
    reference.assert_matches(table(built, "retyped"), NUM_COUNTS, TRAIN, TRAIN, False)


def plan_nodes(plan):
    yield plan
    for below in plan.get("Plans", []):
        yield from plan_nodes(below)


@pytest.mark.xdist_group("dbt-postgres")
def test_postgres_expects_each_join_to_keep_the_rows(tmp_path, request):
    """Expecting more, it compiles and sorts. Expecting none of a mapping, it compares all pairs."""
    project, ids = project_on("postgres", tmp_path, request), range(3_000)
    labels = {name: [f"v{row % size}" for row in ids] for name, size in {"a": 7, "b": 500}.items()}
    project.load(materialized="table", rows=pa.table({"id": ids, "y": [0, 1] * 1_500, **labels}))
    schemes = {"by_fold": {"key": "id"}, "by_time": {"time": "id"}}
    schemes["by_row"] = {"folds": "leave_one_out"}
    for name, scheme in schemes.items():
        spec = {"target": "y", "features": dict.fromkeys(labels, "target"), **scheme}
        project.write(f"models/{name}.sql", call("encode", "ref('rows')", **spec))
    project.install_macros()
    project.dbt("run")
    with project.server.connect() as connection:
        connection.execute(f"ANALYZE {project.schema}.rows")
    for name in schemes:
        explained = project.query(f"EXPLAIN (FORMAT JSON) SELECT * FROM {project.schema}.{name}")
        plan = explained.iloc[0, 0][0]["Plan"]
        assert plan["Plan Rows"] == len(ids), name
        loops = [node for node in plan_nodes(plan) if node["Node Type"] == "Nested Loop"]
        assert not [node for node in loops if "Join Filter" in node], name
