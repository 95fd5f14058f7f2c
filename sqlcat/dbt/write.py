"""Writing an encoding into a dbt project."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlcat.dbt.files import ATTRIBUTES, generate
from sqlcat.dbt.folder import Changes, Folder, Record, digest
from sqlcat.dbt.inputs import Input
from sqlcat.dbt.model_set import ModelSet, fingerprint
from sqlcat.dbt.project import Project
from sqlcat.dbt.properties import values_held
from sqlcat.dbt.schema import WarehouseSchema, gains_by_connecting, warehouse_schema
from sqlcat.dbt.settings import Settings
from sqlcat.errors import SqlcatError, quoted
from sqlcat.fit.api import Fit, Spec
from sqlcat.plan import Learned
from sqlcat.sql import Dialect, Style, beyond_joins, check_style, dialect_named, form

if TYPE_CHECKING:
    from sqlcat.predict import Predictor

# What is left of a table's name once `__row_counts` is added.
_NAME = re.compile(r"[a-z][a-z0-9_]{0,38}")


def write_models(
    encoding: "Spec | Fit | Predictor",
    project: Project | str | os.PathLike[str] = ".",
    *,
    ref: str,
    name: str,
    learn_from: str | None = None,
    dialect: str | None = None,
    frozen: bool | None = None,
    style: Style | None = None,
    connect: bool | None = None,
    folder: str | os.PathLike[str] | None = None,
    force: bool = False,
    check: bool = False,
    **options: Any,
) -> Changes:
    """Write the model `name`, which encodes `ref`: frozen from a fit, or live from a spec.

    Parameters
    ----------
    encoding : a fit or a spec. A predictor gives its fit's models, and `name__predictions`.
    project : the dbt project, or its folder.
    ref, learn_from : what to encode and what to learn from: a model, or `source:SOURCE.TABLE`.
    name : the scoring model's name, with which the other models' names start.
    dialect, style, connect, folder, force : the options of `sqlcat dbt` with these names.
    frozen : True for `--frozen`, False for `--live`.
    check : write nothing. The result is true if a file is stale.
    options : any others of sqlcat.yml: materialized, unique_key, on_refit, lookback,
        lookback_column, as_of, contract, training, period, every, max_unseen, max_psi, on_drift,
        config and yaml.

    Examples
    --------
        write_models(fit, "analytics", ref="new_customers", learn_from="customers", name="features")
    """
    project = project if isinstance(project, Project) else Project(project)
    predictor = None
    if not isinstance(encoding, Spec | Fit):
        predictor, encoding = encoding, encoding.fit
    spec = encoding.spec if isinstance(encoding, Fit) else encoding
    scored, learned_from = Input.parse(ref), Input.parse(learn_from or ref)
    settings = Settings(**{option: x for option, x in options.items() if x is not None})
    given = options | {"frozen": frozen, "learn_from": learn_from}
    asked = {option for option, value in given.items() if value not in (None, ())}
    if settings.grows and not settings.unique_key:
        settings = settings.model_copy(update={"unique_key": spec.key})
    _check_options(encoding, name, settings)
    if predictor and settings.on_refit == "keep":
        raise SqlcatError(
            "--on-refit keep leaves rows that an older fit encoded, which the predictor's model "
            "was not trained on. Use `fail` or `rebuild`."
        )
    if frozen is not None and frozen != isinstance(encoding, Fit):
        raise SqlcatError("--frozen takes a fit, and --live takes a spec.")
    check_style("auto" if style is None else style)
    chosen = dialect_named(dialect) if dialect else project.dialect
    home = Folder(_folder(project, name, folder), name, force)
    record = Record(
        frozen=isinstance(encoding, Fit),
        materialized=settings.materialized,
        unique_key=settings.unique_key or None,
        on_refit=None if settings.on_refit == "fail" else settings.on_refit,
        lookback=settings.lookback or None,
        customized=bool(settings.config or settings.yaml) or None,
        learn_from=None if learned_from == scored else str(learned_from),
        style=style or home.record.style,
    )
    if not check:
        _refuse_unasked_change(name, home.record, record, asked)

    def recipe() -> str:
        """A digest of all that the files depend on, but for the warehouse."""
        learned = fingerprint(encoding.learned) if isinstance(encoding, Fit) else None
        options = [str(scored), str(learned_from), chosen.name, record.style, repr(settings)]
        if predictor:
            options.append(repr((predictor.keep, predictor.model, predictor.examples)))
        return digest([version("sqlcat"), spec.to_yaml(), learned, *options])

    was_connected = home.record.connected is not None
    if connect is None and check and was_connected:
        return home.since_record(recipe())
    # Once it has been read, a warehouse that is out of reach must not reshape the models.
    if connect is None and (settings.contract or was_connected):
        connect = True
    elif connect is None and (
        (check and home.record.files) or not gains_by_connecting(encoding, chosen)
    ):
        connect = False
    inputs = scored, learned_from
    if isinstance(encoding, Fit):
        trains = settings.training and encoding.learned.plan.differs_in_training
        if not (trains or spec.time):
            inputs = scored, scored  # no model reads the training rows
    notes: list[str] = []
    schema = warehouse_schema(encoding, inputs, project, chosen, connect, settings.contract, notes)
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
        settings=settings,
        as_of=_scores_as_of(schema, settings),
        trains=settings.training and schema.learned.plan.differs_in_training,
        predictor=predictor,
    )
    if models.trains and record.frozen and not learn_from:
        notes.append(
            f"{name}__train encodes {ref}. If the fit learned from other rows, give --learn-from."
        )
    if settings.grows and not (settings.period or models.as_of or check):
        notes.append(
            f"{name}__monitor takes all rows as one period. To see each day, give --period."
        )
    files = generate(models, notes)
    if not check:
        notes.append(f"{name}: {values_held(models, training=False)}")
    _check_names(project, home, files, (scored, learned_from))
    files = home.with_record(files, record)
    if not home.has(".gitattributes"):  # which is the user's from then on
        files[".gitattributes"] = ATTRIBUTES
    changes = replace(home.changes(files), notes=tuple(notes))
    if not check:
        home.write(files, changes, project.directory)
    return changes


def _check_options(encoding: Spec | Fit, name: str, settings: Settings) -> None:
    if not _NAME.fullmatch(name):
        raise SqlcatError(
            f"{quoted(name)} cannot name the models. Use up to 39 lower-case letters, digits and "
            "underscores, starting with a letter."
        )
    if settings.grows and not isinstance(encoding, Fit):
        raise SqlcatError(
            "an incremental model needs a fit: a spec learns again at each run, so old and new "
            "rows would be encoded differently. Run `sqlcat fit` first."
        )
    if settings.grows and not settings.unique_key:
        raise SqlcatError(
            "an incremental model needs a key to tell which rows are new. Give --unique-key."
        )


def _scores_as_of(schema: WarehouseSchema, settings: Settings) -> bool:
    """Whether scored rows look back on the history, rather than get the full mappings."""
    plan, scored = schema.learned.plan, schema.scored
    if plan.time is None:
        if settings.as_of:
            raise SqlcatError("--as-of goes with a spec that has `time`.")
        return False
    if plan.needs_history and settings.as_of is False:
        raise SqlcatError("a window, a half-life or recency has no values but --as-of ones.")
    if plan.needs_history or settings.as_of is not None:
        return settings.as_of is not False
    # With no training model and no --learn-from, nothing says where a fit's history is.
    has_history = settings.training or schema.learned_from.input != scored.input
    has_time = scored.relation is None or scored.relation.names.find(plan.time.text)
    return bool(
        plan.differs_in_training and has_time and (has_history or not schema.learned.frozen)
    )


def _refuse_unasked_change(name: str, last: Record, new: Record, asked: set[str]) -> None:
    """Refuse to change what the models are because an option was left out this time."""
    if last.frozen not in (None, new.frozen) and "frozen" not in asked:
        if last.frozen:
            problem = "is frozen, and a spec would make it live. Give a fit, or ask with --live."
        else:
            problem = "is live, and a fit would freeze it. Give the spec, or ask with --frozen."
        raise SqlcatError(f"{name} {problem}")
    if last.customized and not asked & {"config", "yaml"}:
        raise SqlcatError(f"{name} was written with `config` or `yaml`. Use `sqlcat sync`.")
    incremental = (
        ("unique_key", "on_refit", "lookback") if new.materialized == "incremental" else ()
    )
    for option in ("materialized", "learn_from", *incremental):
        before = getattr(last, option)
        if before not in (None, getattr(new, option)) and option not in asked:
            values = before if isinstance(before, tuple) else [before]
            written = " ".join(
                f"--{option.replace('_', '-')} {shlex.quote(str(x))}" for x in values
            )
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
