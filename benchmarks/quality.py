"""Suggested specs against skrub's TableVectorizer, with the same models on the same folds.

    python -m benchmarks.quality FOLDER [--data NAME]... [--model tree|linear]...

FOLDER has the public data sets. Both tools see only the training rows of each fold.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sqlcat
from sqlcat.analysis.evaluate.models import margin_over_folds

FOLDS = 5
NO_HEADER = {"header": None, "skipinitialspace": True, "names": [f"c{i}" for i in range(15)]}
DATA = {
    "titanic": ("titanic.csv", "Survived", {}),
    "house_prices": ("house_prices.csv", "SalePrice", {}),
    "mercedes": ("mercedes.csv", "y", {}),
    "adult": ("adult.data", "c14", NO_HEADER),
    "financial_inclusion": ("financial_inclusion.csv", "bank_account", {}),
    "amazon_access": ("amazon_access.csv", "ACTION", {}),
}


def with_sqlcat(train, test, target, model):
    spec = sqlcat.suggest(train, target=target, model=model)
    fit = spec.fit(train)
    return [fit.transform(rows).drop(columns=[target, *spec.key]) for rows in (train, test)]


def with_skrub(train, test, target, model):
    from skrub import StringEncoder, TableVectorizer

    # The default encoder for many labels, with a seed.
    vectorizer = TableVectorizer(high_cardinality=StringEncoder(random_state=0))
    inputs = vectorizer.fit_transform(train.drop(columns=target))
    return [inputs, vectorizer.transform(test.drop(columns=target))]


def estimator(model, binary):
    if model == "tree":
        boosting = HistGradientBoostingClassifier if binary else HistGradientBoostingRegressor
        return boosting(random_state=0)
    linear = LogisticRegression(max_iter=2000) if binary else RidgeCV(np.logspace(-2, 4, 13))
    return make_pipeline(SimpleImputer(), StandardScaler(), linear)


def scores(rows, target, encode, model):
    """ROC AUC, or R squared, on each fold."""
    binary = rows[target].nunique() == 2
    y = (rows[target] == rows[target].max() if binary else rows[target]).to_numpy()
    found = []
    for train, test in KFold(FOLDS, shuffle=True, random_state=0).split(rows):
        inputs, unseen = encode(rows.iloc[train], rows.iloc[test], target, model)
        fitted = estimator(model, binary).fit(inputs, y[train])
        if binary:
            found.append(roc_auc_score(y[test], fitted.predict_proba(unseen)[:, 1]))
        else:
            found.append(r2_score(y[test], fitted.predict(unseen)))
    return np.array(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", action="append", choices=DATA)
    parser.add_argument("--model", action="append", choices=["tree", "linear"])
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Found unknown categories")
    print("| Data | Model | Metric | sqlcat | skrub | Difference | Verdict |")
    print("|---|---|---|---|---|---|---|")
    for model in arguments.model or ["tree", "linear"]:
        for name in arguments.data or DATA:
            file, target, options = DATA[name]
            rows = pd.read_csv(arguments.folder / file, **options)
            ours, theirs = (scores(rows, target, tool, model) for tool in (with_sqlcat, with_skrub))
            lead, margin = np.mean(ours - theirs), margin_over_folds(ours - theirs, 1 / (FOLDS - 1))
            verdict = "within noise" if abs(lead) <= margin else "better" if lead > 0 else "worse"
            metric = "ROC AUC" if rows[target].nunique() == 2 else "R squared"
            print(
                f"| {name} | {model} | {metric} | {ours.mean():.4f} | {theirs.mean():.4f} "
                f"| {lead:+.4f} ± {margin:.4f} | {verdict} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
