import json
import os
import pty
import subprocess
import sys
from contextlib import chdir, suppress

import duckdb
import pandas as pd
import pytest
from click.testing import CliRunner

import sqlcat
from sqlcat.cli import main


@pytest.fixture
def cli(tmp_path):
    (tmp_path / "spec.yml").write_text("target: y\nkey: id\nfeatures: {c: [count, target]}")
    rows = "".join(f"{i},{'abc'[i % 3]},{i % 2}\n" for i in range(30))
    (tmp_path / "train.csv").write_text(f"id,c,y\n{rows}")
    with chdir(tmp_path):
        yield lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


def on_a_terminal(*arguments):
    reader, writer = pty.openpty()
    environment = {name: v for name, v in os.environ.items() if name != "NO_COLOR"} | {
        "TERM": "xterm"
    }
    command = [sys.executable, "-m", "sqlcat", *arguments]
    with subprocess.Popen(command, stdout=writer, stderr=writer, env=environment):
        os.close(writer)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(reader, 65536):
                shown += chunk
    os.close(reader)
    return shown.decode()


def test_a_fit_on_its_own_source_gives_what_the_spec_gives(cli):
    assert cli("fit", "spec.yml", "train.csv", "-o", "fit.json").stdout == ""
    for number, arguments in enumerate([["spec.yml"], ["fit.json"], ["fit.json", "--no-training"]]):
        assert cli("run", *arguments, "train.csv", "-o", f"{number}.csv").exit_code == 0
    live, frozen, full = (pd.read_csv(f"{number}.csv") for number in range(3))
    assert live.equals(frozen) and not live.equals(full)


def test_run_shows_the_first_rows(cli):
    lines = cli("run", "spec.yml", "train.csv", "-n", "2").stdout.splitlines()
    assert [line.split()[:3] for line in lines] == [
        ["id", "y", "c_count"],
        ["0", "0", "10"],
        ["1", "1", "10"],
    ]


def test_printed_sql_runs_as_it_is(cli):
    printed = cli("sql", "spec.yml", "train.csv").stdout
    expected = sqlcat.Spec.load("spec.yml").fit_transform("train.csv")
    pd.testing.assert_frame_equal(duckdb.connect().sql(printed).df(), expected)


def test_into_a_table(cli):
    with duckdb.connect("db.duckdb") as connection:
        connection.execute("CREATE TABLE t AS FROM 'train.csv'")
    into = ["run", "spec.yml", "t", "--db", "db.duckdb", "--into", "features"]
    assert cli(*into).exit_code == 0
    again = cli(*into)
    assert again.exit_code == 2 and "--replace" in again.stderr
    assert cli(*into, "--replace").exit_code == 0
    with duckdb.connect("db.duckdb") as connection:
        assert connection.sql("SELECT sum(c_count) FROM features").fetchall() == [(300,)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run spec.yml trian.csv -o out.csv", 'no file trian.csv. Did you mean "train.csv"?'),
        ("run absent.yml train.csv -o out.csv", "cannot read absent.yml"),
        ("run typo.yml train.csv -o out.csv", 'typo.yml: feature "f" reads column "cc", which train.csv does not have. Did you mean "c"?'),
        ("run spec.yml train.csv -o out.xyz", "should end in"),
        ("run spec.yml train.csv -o nowhere/out.csv", "folder does not exist"),
        ("run spec.yml train.csv --into t", "--db"),
        ("run spec.yml t --db absent.duckdb", "absent.duckdb"),
        ("fit spec.yml train.csv -o train.csv", "is an input"),
        ("fit spec.yml train.csv -o spec.yml", "is an input"),
        ("sql spec.yml t --dialect snowflak", 'Did you mean "snowflake"?'),
    ],
)  # fmt: skip
def test_bad_input_exits_2_with_one_message_and_changes_nothing(cli, tmp_path, arguments, message):
    (tmp_path / "out.csv").write_text("old")
    (tmp_path / "typo.yml").write_text("features: {f: {from: cc, encode: count}}")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli(*arguments.split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_refresh_and_diff(cli, tmp_path):
    cli("fit", "spec.yml", "train.csv", "-o", "old.json")
    (tmp_path / "more.csv").write_text((tmp_path / "train.csv").read_text() + "99,new,1\n98,a,1\n")
    cli("fit", "old.json", "more.csv", "-o", "new.json")
    assert cli("diff", "old.json", "old.json").exit_code == 0
    result = cli("diff", "old.json", "new.json")
    assert result.exit_code == 1
    assert '1 added: "new"' in result.stdout and '"a" 10 -> 11' in result.stdout


def test_sql_is_highlighted_on_a_terminal_alone(cli):
    assert "\x1b[" in on_a_terminal("sql", "spec.yml", "t")
    assert "\x1b" not in cli("sql", "spec.yml", "t").stdout


def test_long_work_shows_progress_and_labels_stay_text_on_a_terminal(cli, tmp_path):
    (tmp_path / "plain.yml").write_text("features: {c: category}")
    slow = (
        "SELECT '[bold]' || chr(27) || '[2J' || max(md5(i::text))[1] AS c FROM range(4000000) t(i)"
    )
    shown = on_a_terminal("run", "plain.yml", slow)
    assert "━" in shown
    assert "[bold]\\x1b[2Jf" in shown and "\x1b[2J" not in shown


def test_version_schema_and_completion(cli):
    assert sqlcat.__version__ in cli("--version").stdout
    assert "features" in json.loads(cli("schema").stdout)["required"]
    asking = {
        "_SQLCAT_COMPLETE": "bash_complete",
        "COMP_WORDS": "sqlcat run --sty",
        "COMP_CWORD": "2",
    }
    assert "--style" in CliRunner().invoke(main, env=asking, prog_name="sqlcat").stdout


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "sqlcat", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_heavy_libraries_load_only_when_needed(cli):
    assert not imported_by("--help") & {"duckdb", "pyarrow", "pydantic", "sqlglot", "rich"}
    loaded = imported_by("run", "spec.yml", "train.csv", "-o", "out.parquet")
    assert "duckdb" in loaded and "pandas" not in loaded


@pytest.mark.parametrize(
    ("name", "target", "columns", "rows"),
    [
        ("titanic.csv", "Survived", ["Sex", "Ticket", "Cabin"], 891),
        ("house_prices.csv", "SalePrice", ["MSSubClass", "Neighborhood", "Alley"], 1_460),
        ("amazon_access.csv", "ACTION", ["RESOURCE", "MGR_ID"], 32_769),
    ],
)
def test_public_data(cli, shared_data, name, target, columns, rows):
    sqlcat.Spec(target=target, features=dict.fromkeys(columns, ("count", "target"))).save(
        "real.yml"
    )
    assert cli("run", "real.yml", str(shared_data / name), "-o", "out.parquet").exit_code == 0
    generated = pd.read_parquet("out.parquet").iloc[:, -2 * len(columns) :]
    assert len(generated) == rows and generated.notna().all().all()


def test_a_fit_scores_new_public_data(cli, shared_data):
    features = {"job_type": "target", "cellphone_access": "one_hot"}
    sqlcat.Spec(target="bank_account", key=["uniqueid", "country"], features=features).save(
        "real.yml"
    )
    cli("fit", "real.yml", str(shared_data / "financial_inclusion.csv"), "-o", "fit.json")
    cli("run", "fit.json", str(shared_data / "financial_inclusion_new.csv"), "-o", "out.csv")
    scored = pd.read_csv("out.csv")
    assert len(scored) == 10_086 and scored["job_type_target"].nunique() == 10
    assert (scored["cellphone_access_no"] + scored["cellphone_access_yes"] == 1).all()


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "spec.yml", "tr*.csv", "-o", "train.csv"],
        ["fit", "spec.yml", "link.csv", "-o", "train.csv"],
        ["fit", "spec.yml", "t", "--db", "shop.duckdb", "-o", "shop.duckdb"],
        ["init", "tr*.csv", "--force", "-o", "link.csv"],
        ["run", "spec.yml", "from read_csv('train.csv')", "-o", "train.csv"],
    ],
)
def test_no_input_is_written_over_however_it_is_named(cli, tmp_path, arguments):
    (tmp_path / "link.csv").symlink_to("train.csv")
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute("CREATE TABLE t AS FROM 'train.csv'")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli(*arguments)
    assert (result.exit_code, "is an input" in result.output) == (2, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_mistyped_database_is_not_left_behind(cli, tmp_path):
    assert cli("run", "spec.yml", "t", "--db", "typo.duckdb", "--into", "u").exit_code == 2
    assert not (tmp_path / "typo.duckdb").exists()
