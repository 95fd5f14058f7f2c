"""300 trees of 31 leaves in DuckDB, with their features, beside LightGBM given the features."""

import numpy as np
import pandas as pd

import sqlcat
from benchmarks import workload
from benchmarks.report import Comparison, medians

SPEC = sqlcat.Spec(
    target="y", key="id", features={name: ["target", "count"] for name in workload.FEATURES}
)


def trained(rows):
    from lightgbm import LGBMClassifier

    fit = SPEC.fit(rows)
    model = LGBMClassifier(n_estimators=300, num_leaves=31, verbose=-1)
    return fit, model.fit(fit.transform(rows)[fit.inputs], rows.y)


def predictions(options):
    rows = pd.read_parquet(workload.table(min(options.rows, 500_000)))
    fit, model = trained(rows[:50_000])
    predictor, new = sqlcat.Predictor(fit, model), rows.drop(columns="y")
    inputs, found = fit.transform(new, training=False)[fit.inputs], {}

    def ours():
        found["ours"] = predictor.transform(new, training=False).prediction

    def theirs():
        found["theirs"] = model.predict_proba(inputs)[:, 1]

    times = medians(options.repeats, ours, theirs)
    if not np.allclose(found["ours"], found["theirs"], rtol=0, atol=1e-9):
        raise SystemExit("the predictions differ")
    yield Comparison(f"300 trees, {len(new):,} rows", "LightGBM's predict", *times, goal=0.8)
