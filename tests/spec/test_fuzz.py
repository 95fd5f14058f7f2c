"""Seeded awkward text and mutations: nothing changes in transit, and only SqlcatError is raised."""

import copy
import json
import random
from contextlib import suppress

import pyarrow as pa
import pytest

import sqlcat
from tests.cases import AWKWARD, CASES, SCORE, TRAIN
from tests.fit.helpers import load

pytestmark = pytest.mark.slow

PIECES = [
    *AWKWARD,
    *"'\"`\\%_;,|:?$#&*![]{}()<>\n\r\t \x01\x1b\x7f\x85\u2028\u202e\ufeff\U0001f600ßİ東",
    *["--", "/*", "*/", "{{", "}}", "{%", "%}", "{#", "${", "\\n", "\\u0041", ":x", "{0}", "0n"],
    *["NULL", "null", "~", "007", "1e3", "true", "<<", "__SQLGLOT__LB__", "\n), x AS ", "$pairs"],
]
ODD_VALUES = [
    *[None, True, 0, -1, 2, 1.5, 10**30, 1e308, float("nan"), "", " ", "x", "\0", "\ud800", "auto"],
    *["id", "colour", "amount", "stamp", "count", "target", "one_hot", "all", "1 day", "y > 0"],
    *[[], [[]], [None], ["colour", "num"], [1, "1"], {}, {"fill": []}, {None: None}, {"column": 3}],
]


def awkward_texts(count, seed, pieces=PIECES):
    rng, texts = random.Random(seed), {}
    while len(texts) < count:
        text = "".join(rng.choices(pieces, k=rng.randint(1, 4)))
        texts.setdefault(text.casefold(), text)
    return list(texts.values())


@pytest.mark.parametrize(("style", "count"), [("join", 10_000), ("case", 500)])
def test_labels_survive_the_fit_file_and_sql(duck, tmp_path, style, count):
    labels = sorted(awkward_texts(count, 1, [*PIECES, "\0"]))
    table = pa.table({"id": range(count), "c": labels})
    sqlcat.Spec(features={"c": "ordinal"}).fit(table).save(tmp_path / "fit.json")
    fit = sqlcat.Fit.load(tmp_path / "fit.json")
    assert list(fit.mapping("c")["category"][:-1]) == labels
    load(duck, t=table)
    assert sorted(duck.sql(fit.sql("t", style=style)).fetchall()) == [(i, i) for i in range(count)]


def test_labels_survive_the_specs_yaml():
    labels = awkward_texts(3_000, 2)
    spec = sqlcat.Spec(features={"c": {"ordinal": {"order": labels}}})
    assert list(sqlcat.Spec.from_yaml(spec.to_yaml()).features["c"].encode[0].order) == labels


def test_column_names_survive_the_fit_file_and_sql(duck, tmp_path):
    names = [name for name in awkward_texts(10_001, 3) if name][:10_000]
    for start in range(0, len(names), 1_000):
        batch = names[start : start + 1_000]
        read, kept = batch[:20], batch[20:]
        table = pa.table({name: [name] for name in batch})
        spec = sqlcat.Spec(features=dict.fromkeys(read, "category"))
        spec.fit(table).save(tmp_path / "fit.json")
        fit = sqlcat.Fit.load(tmp_path / "fit.json")
        duck.register("t", table)
        result = duck.sql(fit.sql("t", db=duck))
        assert result.columns == [*kept, *fit.columns]
        assert result.fetchall() == [(*kept, *read)]


def mutated(data, rng):
    data = copy.deepcopy(data)
    parent, key = data, rng.choice(list(data))
    while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85:
        parent = parent[key]
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    action = rng.random()
    if action < 0.15:
        del parent[key]
    elif action < 0.25 and isinstance(parent, dict):
        parent[rng.choice(ODD_VALUES[:24])] = parent.pop(key)
    else:
        parent[key] = rng.choice(ODD_VALUES)
    return data


def test_mutated_specs():
    rng, accepted = random.Random(4), []
    for _ in range(4_000):
        case = rng.choice(list(CASES.values()))
        feature = rng.choice(list(case["features"].items()))
        with suppress(sqlcat.SqlcatError):
            accepted.append(
                sqlcat.Spec.from_dict(mutated(case | {"features": dict([feature])}, rng))
            )
    assert 300 < len(accepted) < 3_000
    for spec in accepted[:250]:
        with suppress(sqlcat.SqlcatError):
            spec.fit(TRAIN).transform(TRAIN)


def test_mutated_yaml():
    rng, text = random.Random(5), sqlcat.Spec.from_dict(CASES["parents"]).to_yaml()
    refused = 0
    for _ in range(600):
        at = rng.randrange(len(text))
        piece = rng.choice(
            [*PIECES, "!!set ", "!!int ", "&a ", "*a", "? [a]", "---\n", "%YAML 9\n"]
        )
        try:
            sqlcat.Spec.from_yaml(text[:at] + piece + text[at + rng.randrange(5) :])
        except sqlcat.SqlcatError:
            refused += 1
    assert 100 < refused < 600


@pytest.mark.parametrize("case", ["parents", "options", "multiclass"])
def test_mutated_fit_files(tmp_path, case):
    path, rng, opened = tmp_path / "fit.json", random.Random(6), []
    sqlcat.Spec.from_dict(CASES[case]).fit(TRAIN).save(path)
    data = json.loads(path.read_text())
    for _ in range(400):
        path.write_text(json.dumps(mutated(data, rng)))
        with suppress(sqlcat.SqlcatError):
            opened.append(sqlcat.Fit.load(path))
    assert 0 < len(opened) < 200
    for fit in opened[:25]:
        with suppress(sqlcat.SqlcatError):
            fit.transform(SCORE)
        with suppress(sqlcat.SqlcatError):
            fit.sql("t", dialect="postgres", training=True)
