"""Regenerating: what is written, kept, removed and refused."""

import itertools
import os
import re
import signal
import subprocess
import sys

import pyarrow as pa
import pytest
import sqlglot
from click.testing import CliRunner
from jinja2 import Template

from sqlcat import Fit, Spec, SqlcatError
from sqlcat.cli import main
from sqlcat.dbt import folder, write_models
from sqlcat.sql.dialects import DIALECTS
from tests.cases import CASES, TRAIN
from tests.dbt.harness import ROOT, DbtProject


def fit(labels, encode="count", **options):
    rows = pa.table(
        {"id": range(len(labels)), "c": list(labels), "y": [i % 2 for i in range(len(labels))]}
    )
    return Spec.from_dict({"target": "y", "features": {"c": encode}, **options}).fit(rows)


FEW, MANY = "aab", "abcdefghijklmnop"


@pytest.fixture
def project(tmp_path):
    return DbtProject(tmp_path)


def write(project, encoding, **options):
    return write_models(encoding, project.folder, **{"name": "m", "ref": "rows", **options})


def contents(project):
    return {file.name: file.read_bytes() for file in (project.folder / "models/m").iterdir()}


def test_the_same_fit_gives_the_same_bytes_in_any_process(project):
    Spec.from_dict(CASES["binary_target"]).fit(TRAIN).save(project.folder / "a.fit.json")
    write(project, Spec.from_dict(CASES["binary_target"]).fit(TRAIN.sort_by("colour")))
    command = [sys.executable, "-m", "sqlcat", "dbt", "a.fit.json", "--ref", "rows", "--name", "m"]
    done = subprocess.run([*command, "--check"], cwd=project.folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_check_exits_1_and_writes_nothing(project, monkeypatch):
    monkeypatch.chdir(project.folder)

    def run(*options):
        command = ["dbt", "a.fit.json", "--source", "raw.rows", "--name", "m", *options]
        return CliRunner().invoke(main, command)

    fit(FEW).save("a.fit.json")
    assert run("--check").exit_code == 1
    assert not (project.folder / "models").exists()
    assert "added   m.sql" in run().stdout
    assert b"{{ source('raw', 'rows') }}" in contents(project)["m.sql"]
    assert run("--check").exit_code == 0
    before = contents(project)
    fit("aaab").save("a.fit.json")
    stale = run("--check")
    assert (stale.exit_code, "changed m.sql" in stale.stdout) == (1, True)
    assert contents(project) == before
    assert run("--ref", "rows").exit_code == 2


def test_a_spec_is_checked_without_the_warehouse_and_not_rewritten_without_it(project):
    project.load("ephemeral", rows=pa.table({"c": ["a", "b"]}))
    spec = Spec.from_dict({"features": {"c": "one_hot"}})
    write(project, spec)
    before = contents(project)
    assert b"AS c_b" in before["m.sql"]
    assert not write(project, spec, check=True, connect=True)
    project.load("ephemeral", rows=pa.table({"c": ["a", "b", "new"]}))
    assert write(project, spec, check=True, connect=True)

    project.database.unlink()
    assert not write(project, spec, check=True)
    assert write(project, spec, check=True, max_unseen=0.5)
    other = Spec.from_dict({"features": {"c": "count"}})
    assert write(project, other, check=True)
    with pytest.raises(SqlcatError, match="--no-connect"):
        write(project, other)
    with pytest.raises(SqlcatError, match=r"(?s)labels of feature.*cannot be read"):
        write(project, spec, name="first")
    assert contents(project) == before
    project.write("models/m/m.sql", "select 1")
    assert write(project, spec, check=True).changed == ("m.sql",)


def test_a_refit_keeps_each_form_and_stale_files_go(project):
    write(project, fit(MANY))
    project.write("models/m/notes.md", "mine")
    assert not write(project, fit(FEW)).removed
    assert write(project, fit(FEW), style="auto").removed == ("m__c_mapping.sql",)
    assert not write(project, fit(MANY)).added
    assert "m__c_mapping.sql" not in contents(project)
    assert contents(project)["notes.md"] == b"mine"
    grown = write(project, fit([str(n) for n in range(600)]), dialect="trino", connect=False)
    assert grown.added == ("m__c_mapping.sql",)
    assert "too many labels for a CASE" in grown.notes[0]


@pytest.mark.parametrize("name", ["m.sql", "m__c_mapping.sql", "m__train.sql", "m.sqlcat.json"])
def test_what_someone_else_wrote_is_not_lost_unless_forced(project, name):
    write(project, fit(MANY))
    project.write(f"models/m/{name}", "-- mine")
    before, refit = contents(project), fit(FEW, "target", key="id")
    with pytest.raises(SqlcatError, match=f"{name}.*--force"):
        write(project, refit, style="auto")
    assert contents(project) == before
    write(project, refit, style="auto", force=True)
    assert b"-- mine" not in contents(project).values()


def test_a_record_that_cannot_be_read_is_not_called_damaged(project):
    (project.folder / "models/m/m.sqlcat.json").mkdir(parents=True)
    with pytest.raises(SqlcatError, match="cannot read"):
        write(project, fit(FEW))


@pytest.mark.parametrize(
    ("case", "digest"),
    [("parents", "7e6f4b4c8255"), ("options", "99efaa5ee88c"), ("multiclass", "4dbeb7414c18")],
)
def test_a_fit_of_format_1_keeps_its_digest(project, case, digest):
    old = Fit.load(ROOT / f"tests/fit/format_1/{case}.fit.json")
    write(project, old, style="join", connect=False)
    assert f"fit_{digest} IS NOT NULL" in contents(project)["m.sql"].decode()


def test_line_ends_that_git_changed_are_no_edit(project):
    write(project, fit(FEW))
    for name, text in contents(project).items():
        project.write(f"models/m/{name}", text.decode().replace("\n", "\r\n"))
    assert not write(project, fit(FEW), check=True)
    assert write(project, fit(MANY))


def in_child(work):
    """Do the work in a fork, and return its exit code."""
    if not (child := os.fork()):
        try:
            work()
        except SqlcatError:
            os._exit(2)
        except BaseException:
            os._exit(1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.fixture
def rewrite(project):
    """The last step of replacing one fit's files by another's, and what it leads to."""
    write(project, fit(MANY + "z", "target", key="id"))
    new = {name: text.decode() for name, text in contents(project).items()}
    write(project, fit(MANY))
    home = folder.Folder(project.folder / "models/m", "m", force=False)
    return lambda: home.write(new, home.changes(new), project.folder), new


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
class TestInterruptions:
    def test_a_kill_at_any_step_leaves_one_whole_folder(self, project, rewrite):
        (work, new), old = rewrite, contents(project)

        def killed_at(step):
            steps = itertools.count()

            def audit(event, _):
                if event.startswith(("open", "os.", "shutil.", "ctypes.")) and next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)

            sys.addaudithook(audit)
            work()

        for step in itertools.count():
            assert in_child(lambda step=step: killed_at(step)) == -signal.SIGKILL
            assert [path.name for path in (project.folder / "models").iterdir()] == ["m"]
            if contents(project) != old:
                break
        assert step > len(new)
        assert contents(project) == {name: text.encode() for name, text in new.items()}
        assert list(project.folder.glob(".sqlcat-*/draft"))
        home = folder.Folder(project.folder / "models/m", "m", force=False)
        home.write(new, home.changes(new), project.folder)
        assert list(project.folder.glob(".sqlcat-*")) == []
        assert contents(project) == {name: text.encode() for name, text in new.items()}

    def test_a_write_keeps_what_is_in_use_or_the_only_copy(self, project, rewrite):
        half_replaced = project.folder / ".sqlcat-0123456789ab"
        for name in ("previous", "draft"):
            (half_replaced / name).mkdir(parents=True)
        with folder._workspace(project.folder) as in_use:
            rewrite[0]()
            assert in_use.exists()
        assert list(project.folder.glob(".sqlcat-*")) == [half_replaced]

    def test_a_full_disk_leaves_the_previous_folder(self, project, rewrite):
        import resource

        before, listed = contents(project), set(project.folder.iterdir())

        def full():  # once the old files have been copied
            size = max(map(len, before.values()))
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
            rewrite[0]()

        assert in_child(full) == 2
        assert (contents(project), set(project.folder.iterdir())) == (before, listed)


def test_a_system_that_cannot_exchange_folders_renames_them(project, rewrite, monkeypatch):
    monkeypatch.setattr(folder, "_exchange", lambda *_: False)
    rewrite[0]()
    assert contents(project) == {name: text.encode() for name, text in rewrite[1].items()}


INCREMENTAL = {"materialized": "incremental"}


@pytest.mark.parametrize(
    ("encoding", "options", "message"),
    [
        (lambda: fit(FEW), {"name": "../m"}, "cannot name the models"),
        (lambda: fit(FEW), {"name": "rows"}, "cannot read itself"),
        (lambda: fit(FEW), {"name": "taken"}, "has a model taken already"),
        (lambda: fit(FEW), {"ref": "x') }}"}, "names nothing in dbt"),
        (lambda: fit(FEW), {"folder": "seeds"}, "would not find models"),
        (lambda: fit(FEW), {"max_unseen": 5}, "share from 0 to 1"),
        (lambda: fit(FEW), {"materialized": "tabel"}, 'Did you mean "table"'),
        (lambda: fit(FEW), {"style": "jion"}, 'Did you mean "join"'),
        (lambda: fit(FEW), {"contract": True, "connect": False}, "takes a connection"),
        (lambda: fit(FEW), {"unique_key": "id"}, "goes with --materialized incremental"),
        (lambda: fit(FEW), {"frozen": False}, "--live takes a spec"),
        (lambda: fit(FEW), INCREMENTAL, "needs a key"),
        (lambda: fit(FEW), {"on_refit": "keep"}, "goes with --materialized incremental"),
        (lambda: fit(FEW, key="id"), {**INCREMENTAL, "lookback": 3}, "--lookback-column"),
        (lambda: fit(FEW), {"period": "absent"}, "Give --every"),
        (lambda: fit(FEW), {"period": "id", "every": "week"}, "needs dates"),
        (lambda: fit(FEW), {"as_of": True}, "has `time`"),
        (lambda: fit(FEW), {"config": {"alias": "x"}}, "cannot go to every model"),
        (lambda: fit(FEW), {"yaml": {"models": [{"name": "m__monitr"}]}}, '"m__monitor"'),
        (lambda: fit(FEW).spec, INCREMENTAL, "needs a fit"),
        (lambda: fit(FEW), {**INCREMENTAL, "unique_key": "c"}, "does not keep"),
        (lambda: fit(FEW, "target"), {}, "Add `key: COLUMN`.*--no-training"),
        (lambda: fit(FEW, {"count": {"name": "id"}}), {}, "also the name of a generated"),
    ],
)
def test_bad_requests_are_refused_and_write_nothing(project, encoding, options, message):
    taken = project.write("models/taken.sql", "select 1")
    with pytest.raises(SqlcatError, match=message):
        write(project, encoding(), **options)
    assert list((project.folder / "models").iterdir()) == [taken]


KEYED = {**INCREMENTAL, "unique_key": "id"}


@pytest.mark.parametrize(
    ("first", "then", "message", "asked"),
    [
        (KEYED, {}, "--materialized incremental", {"materialized": "table"}),
        (KEYED, {"force": True}, "--materialized incremental", {"materialized": "table"}),
        ({"materialized": "view"}, {}, "--materialized view", {"materialized": "table"}),
        ({**KEYED, "unique_key": ["id", "y"]}, INCREMENTAL, "key id --unique-key y", KEYED),
        ({**KEYED, "on_refit": "keep"}, KEYED, "--on-refit keep", {"on_refit": "fail"}),
        ({"config": {"tags": "ml"}}, {}, "sqlcat sync", {"config": {}}),
        ({"learn_from": "old"}, {}, "--learn-from old", {"learn_from": "rows"}),
        ({}, {"live": True}, "is frozen.*--live", {"frozen": False}),
        ({"live": True}, {}, "is live.*--frozen", {"frozen": True}),
    ],
)
def test_a_change_of_kind_must_be_asked_for(project, first, then, message, asked):
    fitted = fit(FEW, key="id")

    def run(live=False, **options):
        return write(project, fitted.spec if live else fitted, connect=False, **options)

    run(**first)
    before = contents(project)
    assert not run(**first)
    assert run(**then, check=True)
    with pytest.raises(SqlcatError, match=message):
        run(**then)
    assert contents(project) == before
    assert run(**then | asked)


def test_the_files_say_how_to_change_them_and_which_values_they_hold(project):
    fitted = fit(FEW, "target", key="id")
    write(project, fitted)
    files = contents(project)
    assert all(
        b"the new fit" in text for name, text in files.items() if name.endswith((".sql", ".yml"))
    )
    for name, values in (("m.sql", b"Scoring values"), ("m__train.sql", b"Training values")):
        assert values in files[name].splitlines()[2]
        assert values in files["m.yml"]
    write(project, fitted.spec, frozen=False, training=False, connect=False)
    assert re.match(rb".*\n.*from a spec.*\n.*Do not train on this", contents(project)["m.sql"])


class Relation(str):
    def render(self):
        return self


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_gets_statements_within_its_limits(project, dialect):
    limits = DIALECTS[dialect]
    labels = [f"{number:0300}" for number in range(3_400)]
    write(
        project,
        fit([*labels, *labels[:50]], ["count", "target"], key="id"),
        dialect=dialect,
        style="join",
        connect=False,
    )
    models = {name: text for name, text in contents(project).items() if name.endswith(".sql")}
    parts = [text for name, text in models.items() if "_part_" in name]
    assert bool(parts) == (
        limits.most_literal_rows < 3_400 or (limits.most_query_bytes or 1e9) < 1.1e6
    )
    mapping = b"".join(parts) or models["m__c_mapping.sql"]
    assert sorted(re.findall("[0-9]{300}", mapping.decode())) == labels
    for name, text in models.items():
        assert len(text) <= (limits.most_query_bytes or len(text))
        assert len(re.findall(b"[0-9]{300}", text)) <= limits.most_literal_rows
        if len(text) < 20_000:
            assert sqlglot.parse_one(Template(text.decode()).render(ref=Relation), read=dialect), (
                name
            )
