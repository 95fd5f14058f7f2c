"""Labels and column names stay text through the files, as dbt's own YAML and Jinja read them."""

import json
import random
import re

import pyarrow as pa
import pytest
from dbt.clients.jinja import get_rendered
from dbt.clients.yaml_helper import load_yaml_text

from sqlcat import Spec
from sqlcat.dbt import write_models
from sqlcat.dbt.text import escape_jinja, to_yaml
from tests.cases import AWKWARD
from tests.dbt.harness import DbtProject
from tests.servers._support import double_quoted

PIECES = [
    *AWKWARD,
    *"{}%#'\"\\`$:-|>&*!?@,[] \t\r\n\x1b\x7f\x85\xa0\u2028\u202e\ufeff",
    *[
        "{{",
        "}}",
        "{%",
        "%}",
        "{#",
        "#}",
        "{% raw %}",
        "{% endraw %}",
        "{{ ref('x') }}",
        "--",
        "/*",
    ],
    *["no", "on", "~", "1_0", "0x1", "1e3", "2024-01-01", ": ", " #", "---", "<b>", "SQLGLOT"],
    *["SELECT\n  *\nFROM", "\n), x AS ", "\n)\nSELECT"],
]


def awkward(count, seed):
    rng, texts = random.Random(seed), {}
    while len(texts) < count:
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 4)))
        texts[text.casefold()] = text
    return [text for text in texts.values() if text]


def build(folder, duck, *models):
    for model in models:
        template = (folder / f"{model}.sql").read_bytes().decode()
        duck.execute(f"create table {model} as {get_rendered(template, {'ref': str})}")


def properties(folder):
    return load_yaml_text((folder / "m.yml").read_bytes().decode())


def test_any_text_survives_yaml_and_jinja():
    texts = awkward(10_000, seed=1)
    loaded = load_yaml_text(to_yaml({"texts": [escape_jinja(text) for text in texts]}))["texts"]
    # Jinja drops a template's last line feed, and no generated text ends in one that matters.
    rendered = get_rendered("\0".join([*loaded, ""]), {})
    assert rendered.split("\0")[:-1] == texts


@pytest.mark.parametrize(("style", "size"), [("join", 10_000), ("case", 1_000)])
def test_labels_reach_the_warehouse(tmp_path, duck, style, size):
    labels = awkward(size, seed=2)
    rows = pa.table({"c": labels})
    spec = Spec.from_dict({"keep": "all", "features": {"c": ["ordinal", "category"]}})
    write_models(spec.fit(rows), DbtProject(tmp_path).folder, name="m", ref="given", style=style)
    duck.from_arrow(rows).create("given")
    build(tmp_path / "models/m", duck, *["m__c_mapping"] * (style == "join"), "m")
    found = duck.execute("select c, c_ordinal, c_category from m order by 2").fetchall()
    assert found == [(label, code, label) for code, label in enumerate(sorted(labels))]


def test_labels_reach_the_docs(tmp_path):
    labels = awkward(500, seed=3)
    fit = Spec.from_dict({"features": {"c": "one_hot"}}).fit(pa.table({"c": labels}))
    write_models(fit, DbtProject(tmp_path).folder, name="m", ref="given")
    columns = properties(tmp_path / "models/m")["models"][0]["columns"]
    assert [column["name"] for column in columns] == fit.columns
    described = [get_rendered(column["description"], {}) for column in columns]
    shown = [re.fullmatch(r"one_hot of `c`: 1 for `([^`\n]*)`, else 0\.", d) for d in described]
    assert [json.loads(found[1]) for found in shown] == sorted(labels)


def test_column_names_reach_the_warehouse_and_the_unit_test(tmp_path, duck):
    names = awkward(1_000, seed=4)
    rows = pa.table({name: ["a", "a", "b"] for name in names})
    features = dict.fromkeys(names[:100], "count")
    fit = Spec.from_dict({"keep": names, "features": features}).fit(rows)
    write_models(fit, DbtProject(tmp_path).folder, name="m", ref="given")
    columns = ", ".join(f"'a' as {double_quoted(name)}" for name in names)
    duck.execute(f"create table given as select {columns}")
    build(tmp_path / "models/m", duck, "m")
    built = duck.execute("from m")
    assert [column[0] for column in built.description] == [*names, *fit.columns]
    assert built.fetchall() == [("a",) * len(names) + (2,) * len(features)]
    fixture = properties(tmp_path / "models/m")["unit_tests"][0]["given"][0]["rows"]
    given = duck.execute(get_rendered(get_rendered(fixture, {}, native=True), {}))
    assert [column[0] for column in given.description] == names
