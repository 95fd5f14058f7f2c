"""sqlcat.yml, which records a project's encodings, and bringing their files up to date."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sqlcat.dbt.folder import Changes
from sqlcat.dbt.project import Project
from sqlcat.dbt.settings import Settings
from sqlcat.dbt.write import write_models
from sqlcat.errors import SpecError, SqlcatError, nearest, quoted
from sqlcat.fit.api import Fit, Spec, fit_on
from sqlcat.fit.difference import Difference
from sqlcat.io.disk import read_text
from sqlcat.io.sources import open_source
from sqlcat.model import Name
from sqlcat.sql import Style

if TYPE_CHECKING:
    from sqlcat.predict import Predictor

FILE = "sqlcat.yml"


class Encoding(Settings):
    """One entry of the file. Its paths start at the project's folder."""

    spec: Name | None = None
    fit: Name | None = None
    predictor: Name | None = None
    ref: Name | None = None
    source: Name | None = None
    learn_from: Name | None = None
    dialect: Name | None = None
    folder: Name | None = None
    style: Style | None = None
    connect: bool | None = None

    @property
    def scored(self) -> str:
        return self.ref or f"source:{self.source}"


@dataclass(frozen=True)
class Synced:
    """What `sync` did to the encoding `name`, or with `check` what it found."""

    name: str
    changes: Changes | None  # None if `check` found a `problem` before it came to the models
    problem: str | None = None  # why the fit is of no use
    fitted: Path | None = None  # the fit file, if it was written
    difference: Difference | None = None  # from the fit that a refit replaced


def sync(
    project: Project | str | os.PathLike[str] = ".",
    names: Sequence[str] = (),
    *,
    refit: bool = False,
    check: bool = False,
    force: bool = False,
) -> list[Synced]:
    """Make any missing fit of the encodings in sqlcat.yml, and write their models.

    Parameters
    ----------
    project : the dbt project, or its folder.
    names : the encodings to bring up to date. By default, all.
    refit, check, force : the options of `sqlcat sync` with these names.

    Examples
    --------
        stale = [x.name for x in sync("analytics", check=True) if x.changes or x.problem]
    """
    return list(syncing(project, names, refit, check, force))


def syncing(
    project: Project | str | os.PathLike[str],
    names: Sequence[str],
    refit: bool,
    check: bool,
    force: bool,
) -> Iterator[Synced]:
    """Each encoding as it is done, so that an error in one hides nothing about the others."""
    if refit and check:
        raise SqlcatError("--check writes nothing, so it cannot go with --refit.")
    project = project if isinstance(project, Project) else Project(project)
    encodings = _read(project.directory / FILE)
    for name in names:
        if name not in encodings:
            raise SqlcatError(f"{FILE} has no encoding {quoted(name)}. {nearest(name, encodings)}")
    for name in names or encodings:
        if refit and (predictor := encodings[name].predictor):
            raise SqlcatError(
                f"{name}: cannot refit {predictor}, as its model was trained on the fit that it "
                "holds. Train and save a new predictor, or name only other encodings to refit."
            )
    fitted: set[Path | None] = set()
    for name in dict.fromkeys(names or encodings):
        own = encodings[name]
        shared = bool(own.fit) and (project.directory / str(own.fit)).resolve() in fitted
        try:
            synced = _sync(project, name, own, refit and not shared, check, force)
        except SqlcatError as error:
            raise SqlcatError(f"{name}: {error}") from None
        fitted.add(synced.fitted)
        yield synced


def _read(path: Path) -> dict[str, Encoding]:
    try:
        data = YAML(typ="safe", pure=True).load(read_text(path))
    except (YAMLError, ValueError) as error:
        raise SqlcatError(f"{FILE} is not valid YAML: {' '.join(str(error).split())}") from None
    entries = data.get("encodings") if isinstance(data, dict) and len(data) == 1 else None
    if not (entries and isinstance(entries, dict)):
        raise SqlcatError(f"{FILE} should have `encodings:` alone, with an entry for each name.")
    encodings = {}
    for name, entry in entries.items():
        try:
            encodings[str(name)] = _encoding(entry)
        except SpecError as error:
            place = ("encodings", quoted(name)[1:-1], *error.path)
            raise SpecError(error.problem, place, FILE) from None
    return encodings


def _encoding(entry: Any) -> Encoding:
    if not isinstance(entry, dict):
        raise SpecError("should be a mapping of options, such as `spec` and `ref`.")
    encoding = Encoding(**{str(key): value for key, value in entry.items() if value is not None})
    if encoding.predictor and (encoding.spec or encoding.fit):
        raise SpecError("a predictor holds its own fit, so leave out `spec` and `fit`.")
    if not (encoding.spec or encoding.fit or encoding.predictor):
        raise SpecError("give `spec`, `fit` or both. Or give a `predictor`.")
    if bool(encoding.ref) == bool(encoding.source):
        raise SpecError("name the rows to encode with either `ref` or `source`.")
    return encoding


def _sync(
    project: Project, name: str, own: Encoding, refit: bool, check: bool, force: bool
) -> Synced:
    if own.predictor:
        from sqlcat.predict import Predictor  # which loads pandas

        predictor = Predictor.load(project.directory / own.predictor)
        return Synced(name, _write(predictor, project, name, own, check, force))
    path = (project.directory / own.fit).resolve() if own.fit else None
    old = Fit.load(path) if path and (path.exists() or not own.spec) else None
    spec = old.spec if old and not own.spec else Spec.load(project.directory / str(own.spec))
    problem = None
    if path and old is None:
        problem = f"{own.fit} does not exist. Run `sqlcat sync {name}`."
    elif old and not _same(old.spec, spec):
        problem = f"{own.spec} no longer matches {own.fit}. Run `sqlcat sync {name} --refit`."
    if problem and check:
        return Synced(name, None, problem)
    if problem and old and not refit:
        raise SqlcatError(problem)
    learn_from, new = own.learn_from or own.scored, None
    if path and (refit or old is None):
        types = old.learned.column_types if old else None
        with open_source(learn_from, project, learned=types, wanted=spec.columns_read()) as source:
            new = fit_on(spec.plan(), source, old.learned if old else None)
    changes = _write(new or old or spec, project, name, own, check, force)
    if not (path and new):
        return Synced(name, changes)
    # Last, so that a refusal to write the models leaves the fit as it was.
    with suppress(OSError):  # saving says what is wrong with the path
        path.parent.mkdir(parents=True, exist_ok=True)
    new.save(path)
    return Synced(name, changes, fitted=path, difference=old.diff(new) if old else None)


def _write(
    encoding: "Spec | Fit | Predictor",
    project: Project,
    name: str,
    own: Encoding,
    check: bool,
    force: bool,
) -> Changes:
    features = encoding if isinstance(encoding, Spec | Fit) else encoding.fit
    spec = features.spec if isinstance(features, Fit) else features
    # The file states every option, so one that is left out is asked to have its default.
    options = {option: getattr(own, option) for option in Settings.model_fields}
    options["unique_key"] = own.unique_key or (spec.key if own.grows else ())
    return write_models(
        encoding,
        project,
        name=name,
        ref=own.scored,
        learn_from=own.learn_from or own.scored,
        frozen=bool(own.fit or own.predictor),
        dialect=own.dialect,
        folder=own.folder,
        style=own.style,
        connect=own.connect,
        force=force,
        check=check,
        **options,
    )


def _same(a: Spec, b: Spec) -> bool:
    """The order of the features is that of the columns, so it counts too."""
    return bool(a.plain() == b.plain()) and list(a.features) == list(b.features)
