"""Every encoder, scheme, kind of source and command on uniform labels, each beside `count`."""

import sys
from functools import partial
from pathlib import Path

import sqlcat
from benchmarks.report import Comparison, medians
from benchmarks.shapes import command, scratch, uniform
from sqlcat.encoders import ENCODERS

FEW, MANY = ["f0", "f1"], ["f2", "f3"]


def spec(encoder, columns=FEW + MANY, **more):
    written = {"target": "y", "key": "id", "keep": ["id"], **more}
    return sqlcat.Spec(**written, features=dict.fromkeys(columns, encoder))


def encoders():
    special = {
        "aggregate": spec({"aggregate": {"of": "x", "stats": ["mean", "std"]}}),
        "recency": spec("recency", time="t"),
        "word_target": spec("word_target", ["title"]),
    }
    for kind, encoder in ENCODERS.items():
        if kind in special:
            yield kind, special[kind]
        else:
            narrow = encoder().needs_labels() or encoder.named_by_label or kind == "minhash"
            yield kind, spec(kind, ["x"] if encoder.numeric else FEW if narrow else FEW + MANY)


def options_of_target():
    pair = {"from": ["f0", "f2"], "encode": "target"}
    cases = {
        "text key": spec("target", key="key"),
        "ordered folds": spec("target", folds={"ordered": 10}),
        "a fold column": spec("target", folds={"column": "part"}),
        "leave one out": spec("target", folds="leave_one_out"),
        "past only": spec("target", time="t"),
        "a window": spec({"target": {"smooth": 5, "window": 1000}}, time="t"),
        "a half-life": spec({"target": {"smooth": 5, "half_life": 1000}}, time="t"),
        "where": spec("target", where="x > 10"),
        "weights": spec("target", weight="x"),
        "a parent": spec({"target": {"parent": "f0"}}, MANY),
        "a second target": spec({"target": {"column": "x"}}),
        "bins": spec({"bins": 10, "encode": "target"}, ["x"]),
        "a cross": spec(pair, ["pair"]),
    }
    return {f"target, {case}": written for case, written in cases.items()}


def commands(folder, source, output):
    """In this order, since `fit` writes the file that the later ones read."""
    counts, targets, fit = (Path(folder, name) for name in ("count.yml", "target.yml", "fit.json"))
    spec("count").save(counts)
    spec("target").save(targets)
    lines = {
        "run, count": ["run", counts, source, "-o", output],
        "fit, target": ["fit", targets, source, "-o", fit],
        "run, a fit": ["run", fit, source, "-o", output],
        "sql": ["sql", fit, "events", "--dialect", "postgres"],
        "check": ["check", fit, source],
        "diff": ["diff", fit, fit],
        "profile": ["profile", source, "--target", "y"],
        "init": ["init", source, "--target", "y"],
        "evaluate": ["evaluate", targets, source, "--model", "linear"],
    }
    return {f"sqlcat {x}": command(sys.executable, "-m", "sqlcat", *lines[x]) for x in lines}


def variety(options):
    frame = uniform(options.rows // 5, (12, 12, 20_000, 20_000))
    frame = frame.assign(
        x=frame.id % 977 / 7,
        t=frame.id * 7919 % 100_003,
        part=frame.id % 4,
        key=frame.id.astype(str).radd("k"),
        title=frame.f0 + " " + frame.f2,
    )
    with scratch() as folder:
        parquet, integers, csv, output = (
            Path(folder, n) for n in ("a.parquet", "b.parquet", "a.csv", "out.parquet")
        )
        frame.to_parquet(parquet)
        frame.assign(**{c: frame[c].str[1:].astype(int) for c in FEW + MANY}).to_parquet(integers)
        frame.to_csv(csv, index=False)
        specs = dict(encoders()) | options_of_target()
        jobs = {case: partial(own.fit_write, parquet, output) for case, own in specs.items()}
        jobs |= {
            "count, integer labels": partial(spec("count").fit_write, integers, output),
            "count, CSV": partial(spec("count").fit_write, csv, output),
            "count, pandas frame": partial(spec("count").fit_transform, frame),
        }
        (baseline,) = medians(3, jobs.pop("count"))
        for case, run in (jobs | commands(folder, parquet, output)).items():
            yield Comparison(case, "count", *medians(1, run), baseline, None)
