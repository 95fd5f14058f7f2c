import pandas as pd

import sqlcat


def fit(features, source, **options):
    """Fit on a source, or on a dict of columns."""
    source = pd.DataFrame(source) if isinstance(source, dict) else source
    return sqlcat.Spec.from_dict({"features": features, **options}).fit(source)


def score(fitted, source):
    """The generated columns under the full mapping."""
    source = pd.DataFrame(source) if isinstance(source, dict) else source
    return fitted.transform(source, training=False)[fitted.columns]


def encode(spec, train, data, training, style="auto"):
    """The product's twin of `reference.encode`."""
    fitted = sqlcat.Spec.from_dict(spec).fit(train)
    return fitted.transform(data, training=training, style=style)[fitted.columns]


def learned(fitted, feature, column="count"):
    """Label to learned value, with NULL as None. Leaves out the rare and unseen rows."""
    rows = fitted.mapping(feature).to_dict("records")
    return {
        row["category"] if row["kind"] == "label" else None: row[column]
        for row in rows
        if row["kind"] in ("label", "null")
    }


def load(duck, **tables):
    for name, table in tables.items():
        duck.from_arrow(table).create(name)


def run(duck, sql):
    """A query's rows in order of `id`."""
    return duck.execute(sql).df().sort_values("id", ignore_index=True)
