"""The commands that write dbt models."""

import os
import shlex
from typing import TYPE_CHECKING, Any

import click

from sqlcat.cli.arguments import Command, load_spec_fit_or_predictor
from sqlcat.cli.terminal import note, working
from sqlcat.errors import printable

if TYPE_CHECKING:
    from sqlcat.dbt import Changes

_PROJECT_OPTIONS = [
    click.option(
        "--project-dir", metavar="DIR", default=".", help="The dbt project. Default: here."
    ),
    click.option("--profiles-dir", metavar="DIR", help="The folder of profiles.yml, as in dbt."),
    click.option(
        "--target", "--dbt-target", metavar="NAME", help="The profile's target, as in dbt."
    ),
    click.option(
        "--force", is_flag=True, help="Overwrite files that were edited, or not written by sqlcat."
    ),
    click.option("--check", is_flag=True, help="Write nothing, and exit 1 if the files are stale."),
]


def _in_project(command: Command) -> Command:
    for option in reversed(_PROJECT_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.argument("spec", metavar="SPEC|FIT|PREDICTOR")
@click.option("--ref", metavar="MODEL", help="The model, seed or snapshot to encode.")
@click.option("--source", metavar="SOURCE.TABLE", help="A source to encode, in place of --ref.")
@click.option("--name", metavar="NAME", required=True, help="The name of the scoring model.")
@click.option(
    "--learn-from",
    metavar="MODEL",
    help="The training rows, if they are another model or source:SOURCE.TABLE.",
)
@_in_project
@click.option(
    "--dialect", metavar="NAME", help="The warehouse to write for. Default: the profile's."
)
@click.option(
    "--folder", metavar="DIR", help="Where to write, within the project. Default: models/NAME."
)
@click.option(
    "--materialized",
    type=click.Choice(["table", "view", "incremental"]),
    help="How dbt builds the scoring model. Default: table.",
)
@click.option(
    "--frozen/--live", default=None, help="Turn live models into frozen ones, or the reverse."
)
@click.option(
    "--unique-key",
    metavar="COLUMN",
    multiple=True,
    help="What identifies a row of an incremental model. Default: the spec's key.",
)
@click.option(
    "--on-refit",
    type=click.Choice(["fail", "keep", "rebuild"]),
    help="What an incremental model does with the rows of an older fit. Default: fail.",
)
@click.option(
    "--lookback", metavar="SPAN", help="Encode the rows of the last span again, such as `3 days`."
)
@click.option("--lookback-column", metavar="COLUMN", help="Their time. Default: the spec's.")
@click.option(
    "--as-of/--no-as-of",
    default=None,
    help="Under `time`, score each row as of its time. Default: if the input has the time.",
)
@click.option("--period", metavar="COLUMN", help="The date or batch by which to monitor.")
@click.option(
    "--every",
    type=click.Choice(["day", "week", "month", "batch"]),
    help="The length of a period. Default: day for a date, else batch.",
)
@click.option(
    "--max-psi", type=float, metavar="INDEX", help="Warn above this stability index. Default: 0.25."
)
@click.option(
    "--on-drift", type=click.Choice(["warn", "error"]), help="The severity of the monitoring tests."
)
@click.option(
    "--contract", is_flag=True, help="Enforce a contract on the scoring and training models."
)
@click.option(
    "--max-unseen",
    type=float,
    default=0.05,
    metavar="SHARE",
    show_default=True,
    help="Warn when more of the rows than this have an unseen label.",
)
@click.option(
    "--style",
    type=click.Choice(["auto", "case", "join", "window"]),
    help="The form of the lookups. Default: as last time, or else auto.",
)
@click.option("--training/--no-training", default=True, help="Whether to write NAME__train.")
@click.option(
    "--connect/--no-connect",
    default=None,
    help="Whether to read columns and labels from the warehouse. Default: if it helps.",
)
def dbt(
    spec: str,
    ref: str | None,
    source: str | None,
    project_dir: str,
    profiles_dir: str | None,
    target: str | None,
    **options: Any,
) -> None:
    """Write dbt models, with their tests and docs: live from a spec, frozen from a fit.

    A predictor gives the models of its fit, and NAME__predictions.
    """
    from sqlcat.dbt import Project, write_models

    if (ref is None) == (source is None):
        raise click.UsageError("Name the rows to encode with either --ref or --source.")
    loaded = load_spec_fit_or_predictor(spec)
    project = Project(project_dir, target=target, profiles_dir=profiles_dir)
    with working():
        changes = write_models(loaded, project, ref=ref or f"source:{source}", **options)
    _show(changes)
    if changes and options["check"]:
        note(f"{os.path.relpath(changes.folder)} is stale. Run the same command without --check.")
        raise click.exceptions.Exit(1)
    if changes:
        _advise_build([options["name"]], project_dir, profiles_dir, target)


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--refit", is_flag=True, help="Learn again, keeping the codes and flags.")
@_in_project
def sync(
    names: tuple[str, ...],
    project_dir: str,
    profiles_dir: str | None,
    target: str | None,
    **options: bool,
) -> None:
    """Make any missing fit of the encodings in sqlcat.yml, and write their dbt models."""
    from sqlcat.dbt import Project
    from sqlcat.dbt.encodings import syncing

    project = Project(project_dir, target=target, profiles_dir=profiles_dir)
    changed, pending = [], syncing(project, names, **options)
    while True:
        with working():
            synced = next(pending, None)
        if synced is None:
            break
        if synced.fitted:
            note(f"Wrote {os.path.relpath(synced.fitted)}.")
        if synced.difference is not None:
            click.echo(str(synced.difference))
        if synced.changes is not None:
            _show(synced.changes)
        if synced.problem:
            note(f"{synced.name}: {synced.problem}")
        if synced.problem or synced.changes:
            changed.append(synced.name)
    if changed and options["check"]:
        note(f"Stale: {', '.join(changed)}. Run `sqlcat sync`.")
        raise click.exceptions.Exit(1)
    if changed:
        _advise_build(changed, project_dir, profiles_dir, target)


def _show(changes: "Changes") -> None:
    for line in str(changes).splitlines():
        click.echo(printable(line))
    for text in changes.notes:
        note(text)
    if not changes:
        note(f"{os.path.relpath(changes.folder)} is up to date.")


def _advise_build(
    names: list[str], project_dir: str, profiles_dir: str | None, target: str | None
) -> None:
    from sqlcat.dbt.model_set import tag

    command = ["dbt", "build", "--select", *(f"+tag:{tag(name)}" for name in names)]
    places = {"--project-dir": project_dir, "--profiles-dir": profiles_dir, "--target": target}
    for option, value in places.items():
        if value and (option, value) != ("--project-dir", "."):
            command += [option, value]
    note(f"Wrote the models. Build them with `{shlex.join(command)}`.")


COMMANDS = [dbt, sync]
