"""A dbt project on disk. Reading its settings needs no dbt; connecting does."""

import os
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sqlcat.dbt.connection import READ_ONLY, ProjectEngine, connect
from sqlcat.engines.base import Connector
from sqlcat.errors import SqlcatError, nearest, quoted
from sqlcat.io.disk import as_path, read_text
from sqlcat.sql import Dialect, dialect_named


class Project(Connector):
    """A dbt project. Pass it as `db` to read its models, seeds and sources by name.

    `directory` holds dbt_project.yml. `target` and `profiles_dir` default as they do in dbt.

        fit = spec.fit("customers", db=Project("analytics", target="dev"))
    """

    def __init__(
        self,
        directory: str | os.PathLike[str] = ".",
        *,
        target: str | None = None,
        profiles_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        self.directory = as_path(directory).resolve()
        self.target = target or _environment("TARGET")
        if not (self.directory / "dbt_project.yml").is_file():
            raise SqlcatError(
                f"{directory} has no dbt_project.yml. Name the project's folder with --project-dir."
            )
        own = self.directory if (self.directory / "profiles.yml").is_file() else "~/.dbt"
        chosen = profiles_dir or _environment("PROFILES_DIR") or own
        self.profiles_dir = as_path(chosen).resolve()

    def __repr__(self) -> str:
        return f"Project({str(self.directory)!r})"

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return _read(self.directory / "dbt_project.yml")

    @property
    def model_paths(self) -> list[Path]:
        paths = self._settings.get("model-paths") or ["models"]
        if not isinstance(paths, list):
            raise SqlcatError("model-paths in dbt_project.yml should be a list of folders.")
        return [(self.directory / _rendered(path)).resolve() for path in paths]

    @property
    def dialect(self) -> Dialect:
        """The dialect of the profile's target."""
        path = self.profiles_dir / "profiles.yml"
        try:
            name = _environment("PROFILE") or _rendered(self._settings.get("profile"))
            profile = _entry(_read(path), name, f"{path} has no profile")
            outputs = _entry(profile, "outputs", f"profile {quoted(name)} has no")
            target = self.target or _rendered(profile.get("target", "default"))
            output = _entry(outputs, target, f"profile {quoted(name)} has no target")
            return dialect_named(_rendered(output.get("type")))
        except SqlcatError as error:
            raise SqlcatError(f"{error} To do without the profile, give --dialect.") from None

    def engine(self, write: bool, cleanup: ExitStack) -> ProjectEngine:
        if write:
            raise SqlcatError(READ_ONLY)
        return connect(self.directory, self.profiles_dir, self.target, cleanup)


def _environment(name: str) -> str | None:
    return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}")


def _read(path: Path) -> dict[str, Any]:
    text, yaml = read_text(path), YAML(typ="safe", pure=True)
    yaml.allow_duplicate_keys = True  # as dbt does
    try:
        data = yaml.load(text)
    except (YAMLError, ValueError):
        data = None  # the parser's message would quote the line, which may hold a password
    if not isinstance(data, dict):
        raise SqlcatError(f"{path} is not a YAML mapping. `dbt debug` shows what is wrong.")
    return data


def _entry(entries: dict[str, Any], name: str, problem: str) -> dict[str, Any]:
    entry = entries.get(name)
    if not isinstance(entry, dict):
        raise SqlcatError(f"{problem} {quoted(name)}. {nearest(name, map(str, entries))}")
    return entry


def _rendered(setting: object) -> str:
    """A setting, which may be written with `env_var`."""

    def env_var(name: str, default: str | None = None) -> str:
        if (value := os.environ.get(name, default)) is None:
            raise TemplateError(f"{name} is not set")
        return value

    jinja = SandboxedEnvironment(undefined=StrictUndefined)
    jinja.filters["as_text"] = str
    try:
        return jinja.from_string(str(setting)).render(env_var=env_var)
    except TemplateError as error:
        raise SqlcatError(f"cannot read the dbt setting {quoted(setting)}: {error}.") from None
