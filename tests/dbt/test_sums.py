"""Live mappings are learned from a model of sums, so the training rows are read once for all."""

import re

import pyarrow as pa
import pytest

from sqlcat import Spec
from sqlcat.dbt import write_models
from tests import reference
from tests.cases import SCORE, TRAIN
from tests.dbt.harness import ADAPTERS, DbtProject, project_on
from tests.engines.conftest import _sites, on, site  # noqa: F401

INPUTS = {"ref": "score", "learn_from": "train"}
SPEC = {
    "target": "y",
    "key": "id",
    "keep": ["id"],
    "features": {
        "colour": ["count", "target"],
        "pooled": {"from": "colour", "top": 2, "encode": "count"},
        "num": {"ordinal": {"order": "appearance"}},
        "pair": {"from": ["colour", "size"], "encode": "target"},
        "turned": {"from": ["size", "colour"], "encode": "count"},
        "amount": "standardize",
    },
}


def readers(folder, of):
    """The models that name another."""
    return {x.stem for x in folder.glob("models/m/*.sql") if f"ref('{of}')" in x.read_text()}


def write(folder, spec, **options):
    write_models(Spec.from_dict(spec), folder, name="m", connect=False, **INPUTS, **options)


def test_only_sums_by_label_are_shared(tmp_path):
    DbtProject(tmp_path)
    others = {"m__train", "m__train_check", "m__train_counts"}
    write(tmp_path, SPEC)
    assert readers(tmp_path, "train") == {"m__sums", *others}
    write(tmp_path, SPEC | {"features": {"colour": "target", "size": "median"}})
    by_value = {"m__size_mapping", "m__size_fold_mapping"}
    assert readers(tmp_path, "train") == {"m__sums", *by_value, *others}
    write(tmp_path, {"features": {"colour": "count"}})
    assert readers(tmp_path, "train") == {"m__colour_mapping"}


@pytest.mark.parametrize("adapter", ADAPTERS[:2])
def test_each_job_builds_the_sums_that_it_needs(adapter, tmp_path, request):
    folds = {"duckdb": {"column": "part"}, "postgres": 3}[adapter]
    project = project_on(adapter, tmp_path, request)
    # Trimming leaves an integer as it is, so two sets group by the same column.
    same = {"same": {"from": "num", "trim": True, "encode": "target"}}
    spec = SPEC | {"folds": folds, "features": SPEC["features"] | same}
    project.load(train=TRAIN.slice(0, 50), score=SCORE)
    project.dbt("run")
    write_models(Spec.from_dict(spec), tmp_path, name="m", connect=True, **INPUTS)
    project.dbt("run", "--select", "tag:sqlcat__scoring")
    reference.assert_matches(project.table("m", "id"), spec, TRAIN.slice(0, 50), SCORE, False)
    project.load(train=TRAIN)
    project.dbt("run", "--select", "train", "tag:sqlcat__training")
    reference.assert_matches(project.table("m__train", "id"), spec, TRAIN, TRAIN, True)
    assert list(project.dbt("run", "--select", "tag:sqlcat__monitoring")) == ["m__monitor"]


def inlined(folder, model):
    """A FROM item for a model: its query, with those that it reads inlined in turn."""
    path = folder / f"models/m/{model}.sql"
    if not path.exists():
        return model
    return f"(\n{query_of(path)}) AS {model}"


def query_of(path):
    folder = path.parents[2]
    return re.sub(r"\{\{ ref\('(\w+)'\) \}\}", lambda x: inlined(folder, x[1]), path.read_text())


@on()
def test_the_sums_on_every_engine(site, tmp_path):  # noqa: F811
    DbtProject(tmp_path)
    spec = SPEC | {"features": {n: SPEC["features"][n] for n in ("colour", "pair", "amount")}}
    write(tmp_path, spec, dialect=site.dialect)
    scored = site.frame(query_of(tmp_path / "models/m/m.sql"))
    reference.assert_matches(scored, spec, TRAIN, SCORE, False)


def test_many_labels_take_several_models(tmp_path, duck):
    DbtProject(tmp_path)
    rows = pa.table({"id": TRAIN["id"]} | {f"f{index}": TRAIN["colour"] for index in range(32)})
    spec = {"keep": ["id"], "features": dict.fromkeys(rows.column_names[1:], "count")}
    write(tmp_path, spec)
    assert readers(tmp_path, "train") == {"m__sums", "m__sums_2"}
    assert readers(tmp_path, "m__sums_2") == {"m__f30_mapping", "m__f31_mapping"}
    duck.register("train", rows)
    for name in ("f0", "f31"):
        mapping = inlined(tmp_path, f"m__{name}_mapping")
        counts = duck.sql(f"SELECT label, count_value FROM {mapping} WHERE kind <> 'unseen'")
        expected = duck.sql(f"SELECT {name}, COUNT(*) FROM train GROUP BY ALL")
        assert dict(counts.fetchall()) == dict(expected.fetchall())
