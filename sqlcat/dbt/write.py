"""Writing an encoding into a dbt project."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import get_args

from sqlcat.dbt.files import generate
from sqlcat.dbt.folder import Changes, Folder, Record, digest
from sqlcat.dbt.inputs import Input
from sqlcat.dbt.model_set import Materialized, ModelSet, fingerprint
from sqlcat.dbt.project import Project
from sqlcat.dbt.properties import values_held
from sqlcat.dbt.schema import gains_by_connecting, warehouse_schema
from sqlcat.errors import SqlcatError, nearest, quoted
from sqlcat.fit.api import Fit, Spec
from sqlcat.plan import Learned
from sqlcat.sql import Dialect, Style, beyond_joins, check_style, dialect_named, form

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
    materialized: Materialized | None = None,
    unique_key: str | Sequence[str] = (),
    frozen: bool | None = None,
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

    Parameters
    ----------
    encoding : a fit or a spec.
    project : the dbt project, or its folder.
    ref, learn_from : what to encode and what to learn from: a model, or `source:SOURCE.TABLE`.
    name : the scoring model's name, with which the other models' names start.
    dialect, materialized, unique_key, contract, max_unseen, style, training, connect, folder,
    force : the options of `sqlcat dbt` with these names.
    frozen : True for `--frozen`, False for `--live`.
    check : write nothing. The result is true if a file is stale.

    Examples
    --------
        write_models(fit, "analytics", ref="new_customers", learn_from="customers", name="features")
    """
    project = project if isinstance(project, Project) else Project(project)
    spec = encoding.spec if isinstance(encoding, Fit) else encoding
    scored, learned_from = Input.parse(ref), Input.parse(learn_from or ref)
    keys = (unique_key,) if isinstance(unique_key, str) else tuple(unique_key)
    given = Record(
        frozen=frozen, materialized=materialized, unique_key=keys or None, learn_from=learn_from
    )
    materialized = materialized or "table"
    keys = keys or (spec.key if materialized == "incremental" else ())
    _check_options(encoding, name, materialized, keys, max_unseen)
    if frozen is not None and frozen != isinstance(encoding, Fit):
        raise SqlcatError("--frozen takes a fit, and --live takes a spec.")
    check_style("auto" if style is None else style)
    chosen = dialect_named(dialect) if dialect else project.dialect
    home = Folder(_folder(project, name, folder), name, force)
    record = Record(
        frozen=isinstance(encoding, Fit),
        materialized=materialized,
        unique_key=keys or None,
        learn_from=None if learned_from == scored else str(learned_from),
        style=style or home.record.style,
    )
    if not check:
        _refuse_unasked_change(name, home.record, record, given)

    def recipe() -> str:
        """A digest of all that the files depend on, but for the warehouse."""
        learned = fingerprint(encoding.learned) if isinstance(encoding, Fit) else None
        options = [str(scored), str(learned_from), chosen.name, materialized, keys, record.style]
        return digest(
            [version("sqlcat"), spec.to_yaml(), learned, *options, contract, max_unseen, training]
        )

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
    inputs = scored, learned_from
    if isinstance(encoding, Fit) and not (training and encoding.learned.plan.differs_in_training):
        inputs = scored, scored  # no model reads the training rows
    notes: list[str] = []
    schema = warehouse_schema(encoding, inputs, project, chosen, connect, contract, notes)
    record.forms = _forms(schema.learned, chosen, style, home.record.forms, notes)
    record.connected = recipe() if schema.scored.relation else None
    models = ModelSet(
        name=name,
        learned=schema.learned,
        dialect=chosen,
        scored=schema.scored,
        learned_from=schema.learned_from,
        forms=record.forms,
        style=record.style,
        materialized=materialized,
        unique_key=keys,
        max_unseen=max_unseen,
        trains=training and schema.learned.plan.differs_in_training,
    )
    if models.trains and record.frozen and not learn_from:
        notes.append(
            f"{name}__train encodes {ref}. If the fit learned from other rows, give --learn-from."
        )
    files = generate(models, notes)
    if not check:
        notes.append(f"{name}: {values_held(models, training=False)}")
    _check_names(project, home, files, (scored, learned_from))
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


def _refuse_unasked_change(name: str, last: Record, new: Record, given: Record) -> None:
    """Refuse to change what the models are because an option was left out this time."""
    if last.frozen not in (None, new.frozen) and given.frozen is None:
        if last.frozen:
            problem = "is frozen, and a spec would make it live. Give a fit, or ask with --live."
        else:
            problem = "is live, and a fit would freeze it. Give the spec, or ask with --frozen."
        raise SqlcatError(f"{name} {problem}")
    for option in ("materialized", "unique_key", "learn_from"):
        if option == "unique_key" and new.materialized != "incremental":
            continue
        before = getattr(last, option)
        if before not in (None, getattr(new, option)) and getattr(given, option) is None:
            values = before if isinstance(before, tuple) else [before]
            written = " ".join(f"--{option.replace('_', '-')} {shlex.quote(x)}" for x in values)
            raise SqlcatError(
                f"{name} was written with {written}. Give that again, or give the option another "
                "value to change it."
            )


def _folder(project: Project, name: str, folder: str | os.PathLike[str] | None) -> Path:
    homes = project.model_paths
    if folder is None:
        return (homes[0] / name).resolve()
    path = (project.directory / folder).resolve()
    if not any(home in path.parents for home in homes):
        raise SqlcatError(f"dbt would not find models in {path}. Choose a folder under {homes[0]}.")
    return path


def _forms(
    learned: Learned,
    dialect: Dialect,
    style: Style | None,
    recorded: Mapping[str, Style],
    notes: list[str],
) -> dict[str, Style]:
    """Each mapping's form. With no style asked for, it is the last one while that is possible."""
    forms: dict[str, Style] = {}
    crowded = beyond_joins(learned.tables, dialect)
    for name, mapping in learned.plan.mappings.items():
        wanted = style or recorded.get(name, "case" if name in crowded else "auto")
        if wanted == "window" and not learned.frozen:
            forms[name] = wanted
        elif mapping.width and name in learned.tables:
            forms[name] = form(learned.tables[name], dialect, wanted)
            if wanted == "case" != forms[name]:
                notes.append(f"{mapping.role} has too many labels for a CASE, so it is a join.")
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
