"""Past each limit the refusal is quick and clear, under a cap on memory and processor time."""

import os
import resource
import subprocess
import sys

import pytest

ONE_ROW = "SELECT 'a' AS c"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12)
)


def labels(count):
    return f"SELECT i AS c FROM range({count}) AS t(i)"


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.parametrize(
    ("spec", "source", "cause"),
    [
        ("features: {c: one_hot}", labels(100_000), "`top`"),
        ("features: {c: helmert}", labels(100_000), "the limit is 5,000"),
        (
            "features: {c: {hash: {buckets: 2000000000, flags: true}}}",
            ONE_ROW,
            "the limit is 5,000",
        ),
        ("features: {c: count}", labels(5_000_100), "more than 5,000,000 labels"),
        (f"features: {{c: {{from: [{'c, ' * 17}], encode: count}}}}", ONE_ROW, "at most 16"),
        (
            "features: {" + ", ".join(f"c{i}: count" for i in range(5_001)) + "}",
            ONE_ROW,
            "at most 5000",
        ),
        ("# " + "x" * 2_000_000, ONE_ROW, "2,000,000 characters"),
        ("features: " + "[" * 50_000, ONE_ROW, "depth"),
        (BOMB, ONE_ROW, "200,000 values"),
        ("features: &a {c: *a}", ONE_ROW, "nest"),
        (f"features: {{c: {{sql: {'(' * 5_000}c{')' * 5_000}, encode: count}}}}", ONE_ROW, "nests"),
        (f"features: {{c: {{sql: {' || '.join('c' * 5_000)}, encode: count}}}}", ONE_ROW, "nests"),
    ],
    ids=[
        "flags",
        "contrasts",
        "buckets",
        "labels",
        "cross",
        "features",
        "size",
        "depth",
        "aliases",
        "cycle",
        "brackets",
        "chain",
    ],
)
def test_refusal(tmp_path, spec, source, cause):
    (tmp_path / "spec.yml").write_text(spec)
    done = subprocess.run(
        [sys.executable, "-m", "sqlcat", "fit", "spec.yml", source, "-o", "fit.json"],
        cwd=tmp_path,
        env=os.environ | {"SQLCAT_MEMORY_LIMIT": "1GB"},
        capture_output=True,
        text=True,
        preexec_fn=capped,
    )
    assert done.returncode == 2, done.stderr[-2000:]
    assert cause in done.stderr
    assert len(done.stderr) < 500
    assert not (tmp_path / "fit.json").exists()
