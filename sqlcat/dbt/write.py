"""Writing an encoding into a dbt project."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from sqlcat import __version__
from sqlcat.dbt.files import generate
from sqlcat.dbt.folder import Changes, Folder, Record, digest
from sqlcat.dbt.inputs import Input
from sqlcat.dbt.plan import Materialized, Plan, fingerprint
from sqlcat.dbt.project import Project
from sqlcat.dbt.sight import Sight, gains_by_connecting
from sqlcat.errors import SqlcatError, nearest, quoted
from sqlcat.fit.fitted import Fit
from sqlcat.fit.unfitted import Spec
from sqlcat.sql.dialects import Dialect, dialect_named
from sqlcat.sql.encoding import Encoding, Style
from sqlcat.sql.lookups import beyond_joins, form

# What is left of a table's name once `__row_counts` is added.
_NAME = re.compile(r"[a-z][a-z0-9_]{0,38}")


def write_models(
    encoding: Spec | Fit,
    project: Project | str | os.PathLike[str] = ".",
    *,
    ref: str,
    name: str,
    learn_from: str | None = None,
    dialect: str | None = None,
    materialized: Materialized = "table",
    unique_key: str | Sequence[str] = (),
    contract: bool = False,
    max_unseen: float = 0.05,
    style: Style | None = None,
    training: bool = True,
    connect: bool | None = None,
    folder: str | os.PathLike[str] | None = None,
    force: bool = False,
    check: bool = False,
) -> Changes:
    """Write the model `name`, which encodes `ref`: frozen from a fit, or live from a spec.

    `ref` and `learn_from` each name a model or `source:SOURCE.TABLE`. The other options are those
    of `sqlcat dbt`. With `check`, nothing is written, and the result is true if a file is stale.
    """
    project = project if isinstance(project, Project) else Project(project)
    spec = encoding.spec if isinstance(encoding, Fit) else encoding
    inputs = Input.parse(ref), Input.parse(learn_from or ref)
    keys = (unique_key,) if isinstance(unique_key, str) else tuple(unique_key)
    keys = keys or (spec.key if materialized == "incremental" else ())
    _check_options(encoding, name, materialized, keys, max_unseen)
    if style not in (None, *get_args(Style)):
        raise SqlcatError(f"there is no style {quoted(style)}. {nearest(style, get_args(Style))}")
    chosen = dialect_named(dialect) if dialect else project.dialect
    home = Folder(_folder(project, name, folder), name, force)
    options = [*map(str, inputs), chosen.name, materialized, keys, contract, max_unseen, training]

    asked = style or home.record.style

    def recipe() -> str:
        """A digest of all that the files depend on, but for the warehouse."""
        learned = fingerprint(encoding.encoding) if isinstance(encoding, Fit) else None
        return digest([__version__, spec.to_yaml(), learned, asked, *options])

    was_connected = home.record.connected is not None
    if connect is None and check and was_connected:
        return home.since_record(recipe())
    # Once it has been read, a warehouse that is out of reach must not reshape the models.
    if connect is None and (contract or was_connected):
        connect = True
    elif connect is None and (
        (check and home.record.files) or not gains_by_connecting(encoding, chosen)
    ):
        connect = False
    notes: list[str] = []
    sight = Sight(encoding, inputs, training, contract)
    learned, scored, teacher = sight.take(project, chosen, connect, notes)
    forms = _forms(learned, chosen, style, home.record.forms, notes)
    trains = training and learned.differs_in_training
    if (
        trains
        and not learn_from
        and isinstance(encoding, Fit)
        and not _fitted_on(encoding, inputs[0])
    ):
        notes.append(
            f"{name}__train encodes {ref}. If the fit learned from other rows, give --learn-from."
        )
    plan = Plan(
        name, learned, chosen, scored, teacher, forms, materialized, keys, max_unseen, trains
    )
    files = generate(plan, notes)
    _check_names(project, home, files, inputs)
    record = Record(forms=forms, style=asked, connected=recipe() if scored.relation else None)
    files = home.with_record(files, record)
    changes = replace(home.changes(files), notes=tuple(notes))
    if not check:
        home.write(files, changes, project.directory)
    return changes


def _check_options(
    encoding: Spec | Fit, name: str, materialized: str, keys: Sequence[str], max_unseen: float
) -> None:
    if not _NAME.fullmatch(name):
        raise SqlcatError(
            f"{quoted(name)} cannot name the models. Use up to 39 lower-case letters, digits and "
            "underscores, starting with a letter."
        )
    if materialized not in get_args(Materialized):
        choices = nearest(materialized, get_args(Materialized))
        raise SqlcatError(f"there is no materialization {quoted(materialized)}. {choices}")
    if not 0 <= max_unseen <= 1:
        raise SqlcatError(f"--max-unseen is a share from 0 to 1, not {max_unseen}.")
    if materialized != "incremental":
        if keys:
            raise SqlcatError("--unique-key goes with --materialized incremental.")
    elif not isinstance(encoding, Fit):
        raise SqlcatError(
            "an incremental model needs a fit: a spec learns again at each run, so old and new "
            "rows would be encoded differently. Run `sqlcat fit` first."
        )
    elif not keys:
        raise SqlcatError(
            "an incremental model needs a key to tell which rows are new. Give --unique-key."
        )


def _fitted_on(fit: Fit, wanted: Input) -> bool:
    """Whether the fit's table or file is named like the input."""
    return any(Path(part).stem.lower() == wanted.name.lower() for part in fit.origin.name[-1:])


def _folder(project: Project, name: str, folder: str | os.PathLike[str] | None) -> Path:
    homes = project.model_paths
    if folder is None:
        return (homes[0] / name).resolve()
    path = (project.directory / folder).resolve()
    if not any(home in path.parents for home in homes):
        raise SqlcatError(f"dbt would not find models in {path}. Choose a folder under {homes[0]}.")
    return path


def _forms(
    encoding: Encoding,
    dialect: Dialect,
    style: Style | None,
    recorded: Mapping[str, Style],
    notes: list[str],
) -> dict[str, Style]:
    """Each unit's form. With no style asked for, it is the last one while that is possible."""
    forms: dict[str, Style] = {}
    crowded = beyond_joins(encoding.learned.mappings, dialect)
    for unit in (unit for feature in encoding.units.values() for unit in feature.family):
        wanted = style or recorded.get(unit.name, "case" if unit.name in crowded else "auto")
        if wanted == "window" and not encoding.frozen:
            forms[unit.name] = wanted
        elif unit.width and (mapping := encoding.learned.mappings.get(unit.name)):
            forms[unit.name] = form(mapping, dialect, wanted)
            if wanted == "case" != forms[unit.name]:
                notes.append(f"{unit.role} has too many labels for a CASE, so it is a join.")
    return forms


def _check_names(
    project: Project, home: Folder, files: Mapping[str, str], inputs: Sequence[Input]
) -> None:
    for wanted in inputs:
        if not wanted.is_source and f"{wanted.name}.sql" in files:
            raise SqlcatError(f"the model {wanted.name} cannot read itself. Choose another --name.")
    for other in (file for path in project.model_paths for file in path.rglob("*.sql")):
        if other.name in files and other.parent.resolve() != home.path:
            raise SqlcatError(
                f"the project has a model {other.stem} already, in {other.parent}. Choose another "
                "--name, or if sqlcat wrote it, name that folder with --folder."
            )
