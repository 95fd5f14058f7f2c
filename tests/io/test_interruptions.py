"""A failed write leaves the previous file or table whole, and a connection as it was."""

import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas as pd
import pytest

import sqlcat
from sqlcat.io.disk import write_text
from tests.cases import CASES, SCORE, TRAIN, expected
from tests.fit.helpers import load
from tests.reference import assert_equal

ENDLESS = "SELECT i, 'l' || i % 5 AS c FROM range(10000000000) AS t(i)"
SQLCAT = [sys.executable, "-m", "sqlcat"]


@pytest.fixture
def folder(tmp_path):
    sqlcat.Spec(features={"c": "count"}).fit(pd.DataFrame({"c": ["l1"]})).save(
        tmp_path / "fit.json"
    )
    (tmp_path / "out.csv").write_text("old\n")
    with duckdb.connect(tmp_path / "db.duckdb") as connection:
        connection.execute("CREATE TABLE out AS SELECT 'old' AS x")
    return tmp_path


def interrupt(folder, arguments, writing, how):
    process = subprocess.Popen(
        [*SQLCAT, "run", "fit.json", ENDLESS, *arguments],
        cwd=folder,
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        while not writing():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        process.send_signal(how)
        return process.communicate(timeout=60)[1]
    finally:
        process.kill()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_file_in_mid_write(folder, how):
    def drafts():
        return list(folder.glob(".sqlcat-*"))

    def writing():
        started = [draft for draft in drafts() if draft.stat().st_size]
        if started:
            write_text(folder / "other.txt", "")
            assert drafts() == started  # the draft of a running writer stays
        return started

    errors = interrupt(folder, ["-o", "out.csv"], writing, how)
    assert (folder / "out.csv").read_text() == "old\n"
    if how == signal.SIGKILL:
        assert drafts()
        write_text(folder / "other.txt", "")
    else:
        assert errors == "Interrupted.\n"
    assert not drafts()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_table_in_mid_write(folder, how):
    path = folder / "db.duckdb"
    size = path.stat().st_size
    arguments = ["--db", path.name, "--into", "out", "--replace"]
    assert "Traceback" not in interrupt(folder, arguments, lambda: path.stat().st_size > size, how)
    with duckdb.connect(path) as connection:
        assert connection.sql("FROM out").fetchall() == [("old",)]


@pytest.mark.parametrize("command", ["run", "fit"])
def test_a_full_disk(folder, command):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    source = "SELECT 'l' || i AS c FROM range(20000) AS t(i)"
    output = folder / ("out.csv" if command == "run" else "fit.json")
    before = output.read_text()
    arguments = [*SQLCAT, command, "fit.json", source, "-o", output.name]
    done = subprocess.run(
        arguments, cwd=folder, capture_output=True, text=True, preexec_fn=little_room
    )
    assert done.returncode == 2
    assert output.name in done.stderr and "Traceback" not in done.stderr
    assert output.read_text() == before
    assert not list(folder.glob(".sqlcat-*"))


def test_writing_over_the_input_is_refused(tmp_path):
    (tmp_path / "in.csv").write_text("c\na\n")
    (tmp_path / "link.csv").symlink_to("in.csv")
    with pytest.raises(sqlcat.SqlcatError, match="is an input"):
        sqlcat.Spec(features={"c": "count"}).fit_write(tmp_path / "in.csv", tmp_path / "link.csv")
    assert (tmp_path / "in.csv").read_text() == "c\na\n"


def test_a_users_connection_is_left_as_it_was(duck, tmp_path):
    def state():
        lists = ["duckdb_tables()", "duckdb_views() WHERE NOT internal"]
        names = [duck.sql(f"SELECT count(*) FROM {listed}").fetchall() for listed in lists]
        return names, duck.sql("SELECT name, value FROM duckdb_settings() ORDER BY 1").fetchall()

    load(duck, train=TRAIN)
    duck.execute("CREATE TEMP VIEW recent AS FROM train; BEGIN; DELETE FROM train WHERE id < 0")
    TRAIN.to_pandas().to_csv(tmp_path / "train.csv", index=False)
    before = state()
    spec = sqlcat.Spec(target="y", key="id", features={"awkward": "target"})
    for source, rows in (
        ("recent", 56),
        ("FROM train;", 56),
        (tmp_path / "train.csv", 60),
        (TRAIN, 60),
    ):
        assert len(spec.fit_transform(source, db=duck)) == rows
    with pytest.raises(sqlcat.SqlcatError):
        sqlcat.Spec(features={"absent": "count"}).fit(tmp_path / "train.csv", db=duck)
    assert state() == before
    assert duck.execute("ROLLBACK; SELECT count(*) FROM train").fetchall() == [(60,)]


def test_one_fit_in_many_threads():
    fit = sqlcat.Spec.from_dict(CASES["binary_target"]).fit(TRAIN)
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(lambda i: fit.transform(TRAIN if i % 2 else SCORE), range(12))
    for i, result in enumerate(results):
        assert_equal(result, expected("binary_target", bool(i % 2)))
