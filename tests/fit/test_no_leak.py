"""A target that is noise stays noise, whatever is done to the training rows on their way back."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import sqlcat
from tests.engines.conftest import _sites, on, site  # noqa: F401

pytestmark = pytest.mark.slow

ROWS = 6_000


def noise(seed, rows=ROWS, start=0):
    """Labels of about 2 and of about 12 rows each, and a heavy-tailed column."""
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": start + np.arange(rows),
            "rare": [f"r{label}" for label in random.integers(0, ROWS // 2, rows)],
            "mid": random.integers(0, ROWS // 12, rows),
            "zipf": [f"z{label}" for label in random.zipf(1.2, rows) % 10**6],
            "w": random.choice([0.5, 1, 2], rows),
            "y": random.integers(0, 2, rows),
        }
    )


def changes(rows, seed):
    random, other = np.random.default_rng(seed), noise(seed + 100, start=ROWS)
    half = rows.sample(frac=0.6, random_state=seed)
    return {
        "copy": rows.copy(),
        "shuffle": rows.sample(frac=1, random_state=seed),
        "sort": rows.sort_values(["y", "rare"]),
        "columns reversed": rows[rows.columns[::-1]],
        "filter": half,
        "filter by label": rows[rows.mid % 2 == 0],
        "head": rows[: ROWS // 2],
        "renumber": rows.assign(id=random.permutation(ROWS)),
        "filter and renumber": half.assign(id=range(len(half))),
        "no key": rows.drop(columns="id"),
        "no target": rows.rename(columns={"y": "truth"}),
        "filter, no target": half.rename(columns={"y": "truth"}),
        "hidden target": rows.assign(truth=rows.y, y=None),
        "rescaled target": rows.assign(truth=rows.y, y=0.5 * rows.y + 0.1),
        "corrected targets": rows.assign(y=rows.y ^ (rows.id % 20 == 0)),
        "join": rows.merge(pd.DataFrame({"mid": range(ROWS), "more": 1}), on="mid"),
        "join that repeats rows": rows.merge(pd.DataFrame({"twice": [0, 1]}), how="cross"),
        "bootstrap": rows.sample(frac=1, replace=True, random_state=seed),
        "upsample": pd.concat([rows, half[half.y == 1]]),
        "concat": pd.concat([rows, other[: ROWS // 4]]),
        "concat as many": pd.concat([other, rows]).assign(id=range(2 * ROWS)),
        "filter and concat": pd.concat([half, other[: ROWS // 4]]),
        "concat unlabelled": pd.concat([rows, other.assign(y=None)]).astype({"y": float}),
        "other types": rows.astype({"id": str, "mid": float, "rare": "category", "y": bool}),
        "polars": pl.from_pandas(rows),
        "arrow": pa.table(rows),
    }


def spec_for(column, keyed, **options):
    encoder = options.pop("encoder", {"target": {"smooth": 1}})
    key = {"key": "id"} if keyed else {}
    feature = {"f": {"from": column, "encode": encoder}}
    return sqlcat.Spec(target="y", keep="all", features=feature, **key, **options)


def leak(fit, source, **where):
    """The AUC of the encoded value for the rows' own targets, or None for a refusal."""
    try:
        rows = fit.transform(source, **where)
    except sqlcat.SqlcatError as error:
        assert "training" in str(error).lower()
        return None
    truth = rows["truth" if "truth" in rows else "y"]
    known = truth.notna() & rows[fit.columns[0]].notna()
    return roc_auc_score(truth[known].astype(int), rows[fit.columns[0]][known])


@pytest.mark.parametrize("keyed", [True, False], ids=["keyed", "keyless"])
@pytest.mark.parametrize(
    ("seed", "column", "options"),
    [
        (0, "rare", {}),
        (1, "mid", {}),
        (2, "zipf", {"encoder": {"target": {"smooth": 20}}}),
        (3, "rare", {"encoder": "woe", "weight": "w"}),
        (4, ["mid", "w"], {"folds": "leave_one_out"}),
        (
            6,
            "rare",
            {"folds": {"ordered": 10}, "encoder": {"target": {"centered": True, "smooth": 5}}},
        ),
    ],
)
def test_every_change_to_a_frame(seed, column, options, keyed):
    rows = noise(seed)
    fit = spec_for(column, keyed, **options).fit(rows)
    assert leak(fit, rows, training=False) > 0.6
    found = {name: leak(fit, changed) for name, changed in changes(rows, seed).items()}
    assert {name: auc for name, auc in found.items() if auc and auc >= 0.55} == {}
    assert None not in (found["copy"], found["polars"], found["other types"])


@pytest.mark.parametrize("keyed", [True, False], ids=["keyed", "keyless"])
@pytest.mark.parametrize("kind", ["words", "second target"])
def test_words_and_second_targets(kind, keyed):
    """`y` is the noise that must not leak. As a second target, it stands beside `w`."""
    rows, key = noise(7), {"key": "id"} if keyed else {}
    if kind == "words":
        feature = {"sql": "rare || ' ' || zipf || ' of'", "encode": {"word_target": {"smooth": 1}}}
        spec = sqlcat.Spec(target="y", keep="all", features={"f": feature}, **key)
    else:
        feature = {"from": "rare", "encode": {"target": {"smooth": 1, "column": "y"}}}
        spec = sqlcat.Spec(target="w", keep="all", features={"f": feature}, **key)
    fit = spec.fit(rows)
    assert leak(fit, rows, training=False) > 0.6
    found = {name: leak(fit, changed) for name, changed in changes(rows, 7).items()}
    assert {name: auc for name, auc in found.items() if auc and auc >= 0.55} == {}
    assert None not in (found["copy"], found["shuffle"], found["polars"])
    for seed in range(200, 204):
        new = noise(seed, start=ROWS * (seed % 2))
        assert fit.transform(new).equals(fit.transform(new, training=False))


@pytest.mark.parametrize("keyed", [True, False], ids=["keyed", "keyless"])
def test_every_file_and_a_new_process(keyed, tmp_path, duck):
    rows = noise(5).assign(truth=lambda f: f.y, y=lambda f: f.y + f.id / 7e4)
    fit = spec_for("rare", keyed).fit(rows)
    rows.to_csv(tmp_path / "a.csv", index=False)
    rows.to_csv(tmp_path / "a.tsv.gz", index=False, sep="\t")
    rows.astype({"y": "float32"}).to_parquet(tmp_path / "a.parquet")
    rows.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    rows.to_excel(tmp_path / "a.xlsx", index=False)
    for source in (*tmp_path.iterdir(), pd.read_csv(tmp_path / "a.csv")):
        assert leak(fit, source) < 0.55
    duck.from_df(rows).create("t")
    duck.execute("CREATE VIEW v AS FROM t WHERE id % 3 > 0")
    for source in ("t", "v", "SELECT * FROM t ORDER BY y", "FROM t USING SAMPLE 4000 ROWS"):
        assert (leak(fit, source, db=duck) or 0) < 0.55
    fit.save(tmp_path / "fit.json")
    command = [sys.executable, "-m", "sqlcat", "run", "fit.json", "a.csv", "-o", "out.parquet"]
    done = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert "with training values" in done.stderr
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert roc_auc_score(written.truth, written.f_target) < 0.55


@on("postgres", "clickhouse", "spark", "trino")
def test_every_engine(site):  # noqa: F811
    rows = noise(6)[["id", "mid", "y"]][:3_000]
    site.load("noise", pa.table(rows))
    keyed = spec_for("mid", keyed=True)
    renumbered = "SELECT id + 1 AS id, mid, y FROM noise"
    assert leak(keyed.fit(rows), "noise", **site.at) < 0.55
    assert leak(keyed.fit("noise", **site.at), rows) < 0.55
    assert leak(keyed.fit(rows), renumbered, **site.at) is None
    assert leak(spec_for("mid", keyed=False).fit(rows), "noise", **site.at) is None


TABLES = {
    "titanic.csv": ("Survived", ["Ticket", "Cabin", "Sex", "Pclass"]),
    "house_prices.csv": ("SalePrice", ["Neighborhood", "YearBuilt", "MSZoning"]),
    "mercedes.csv": ("y", ["X0", "X2", "X4"]),
    "adult.data": ("14", ["1", "2", "13"]),
    "financial_inclusion.csv": ("bank_account", ["uniqueid", "country", "job_type"]),
    "amazon_access.csv": ("ACTION", ["RESOURCE", "MGR_ID", "ROLE_FAMILY"]),
}


@pytest.mark.parametrize("name", TABLES)
def test_no_false_alarm(shared_data, name):
    """Test rows get the full mapping: with no key, with keys of their own, and with train's."""
    target, columns = TABLES[name]
    table = pd.read_csv(shared_data / name, header=None if name == "adult.data" else 0)
    table = table.rename(columns=str)[[target, *columns]].assign(id=range(len(table)))
    if name == "adult.data":
        table[target] = table[target].str.contains(">")
    for seed in range(20):
        train, test = train_test_split(
            table, test_size=[0.2, 0.3, 0.5][seed % 3], random_state=seed
        )
        if seed % 2:  # as a mask splits rows, in their order
            train, test = train.sort_index(), test.sort_index()
        pooling = {"min_count": 3} if seed % 5 == 4 else {}
        features = dict.fromkeys(columns[seed % len(columns) :], pooling | {"encode": "target"})
        colliding = [part.assign(id=range(len(part))) for part in (train, test)]
        for key, (learned, new) in (
            (None, (train, test)),
            ("id", (train, test)),
            ("id", colliding),
        ):
            fit = sqlcat.Spec(target=target, key=key, features=features).fit(learned)
            scored = fit.transform(new, training=False)[fit.columns]
            for rows in (new, new.drop(columns=target)):
                assert fit.transform(rows)[fit.columns].equals(scored), (seed, key)
