"""sqlcat installs outside the checkout and does its main job there."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
UV = Path(sys.executable).with_name("uv")
MAIN_JOB = [
    "--version",
    "profile seeds/customers.csv --target churned --html profile.html",
    "init seeds/customers.csv --target churned -o suggested.yml",
    "fit spec.yml seeds/customers.csv -o fit.json",
    "run fit.json seeds/new_customers.csv -o scored.parquet",
    "sql fit.json t --dialect snowflake",
    "dbt fit.json --ref new_customers --name installed --dialect duckdb",
]

pytestmark = pytest.mark.xdist_group("install")


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of what the working tree has now, committed or not."""
    copy = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-coz", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *command, cwd=copy)
    return copy


def install_and_run(folder, repository, *requirements):
    run(UV, "venv", "-q", "--python", sys.executable, "venv", cwd=folder)
    run(UV, "pip", "install", "-q", "--python", "venv", *requirements, cwd=folder)
    project = shutil.copytree(repository / "example_project", folder / "project")
    for command in MAIN_JOB:
        run(folder / "venv/bin/sqlcat", *command.split(), cwd=project)
    assert (project / "scored.parquet").stat().st_size
    assert list(project.glob("models/**/installed.sql"))


def test_a_wheel(repository, tmp_path):
    run(UV, "build", "-q", "--wheel", "--python", sys.executable, "-o", tmp_path, cwd=repository)
    (wheel,) = tmp_path.glob("*.whl")
    sources = run("git", "ls-files", "sqlcat", cwd=repository).split()
    assert "sqlcat/py.typed" in sources
    assert set(sources) <= set(zipfile.ZipFile(wheel).namelist())
    install_and_run(tmp_path, repository, wheel)


def test_a_git_url(repository, tmp_path):
    install_and_run(tmp_path, repository, f"git+file://{repository}")


def test_the_lowest_versions(repository, tmp_path):
    lowest = ["--resolution", "lowest-direct", "-r", repository / "pyproject.toml"]
    install_and_run(
        tmp_path, repository, *lowest, "--extra", "sklearn", "--extra", "xlsx", repository
    )
    tools = ["pytest", "hypothesis", "jsonschema", "openpyxl", "polars"]
    run(UV, "pip", "install", "-q", "--python", "venv", *tools, cwd=tmp_path)
    inputs = ["tests/spec", "tests/io/test_files.py", "tests/io/test_batches.py"]
    chosen = ["tests/fit/test_cases.py", *inputs, "-k", "not test_cases or (auto and transform)"]
    run(tmp_path / "venv/bin/python", "-m", "pytest", "-qx", *chosen, cwd=repository)
