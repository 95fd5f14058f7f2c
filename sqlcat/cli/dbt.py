"""The command that writes dbt models."""

import os
import shlex
from typing import Any

import click

from sqlcat.cli.arguments import load_spec_or_fit
from sqlcat.cli.terminal import note, working
from sqlcat.errors import printable


@click.command()
@click.argument("spec", metavar="SPEC|FIT")
@click.option("--ref", metavar="MODEL", help="The model, seed or snapshot to encode.")
@click.option("--source", metavar="SOURCE.TABLE", help="A source to encode, in place of --ref.")
@click.option("--name", metavar="NAME", required=True, help="The name of the scoring model.")
@click.option(
    "--learn-from",
    metavar="MODEL",
    help="The training rows, if they are another model or source:SOURCE.TABLE.",
)
@click.option("--project-dir", metavar="DIR", default=".", help="The dbt project. Default: here.")
@click.option("--profiles-dir", metavar="DIR", help="The folder of profiles.yml, as in dbt.")
@click.option("--target", metavar="NAME", help="The profile's target, as in dbt.")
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
@click.option(
    "--force", is_flag=True, help="Overwrite files that were edited, or not written by sqlcat."
)
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if the files are stale.")
def dbt(
    spec: str,
    ref: str | None,
    source: str | None,
    project_dir: str,
    profiles_dir: str | None,
    target: str | None,
    **options: Any,
) -> None:
    """Write dbt models, with their tests and docs: live from a spec, frozen from a fit."""
    from sqlcat.dbt import Project, write_models
    from sqlcat.dbt.model_set import tag

    if (ref is None) == (source is None):
        raise click.UsageError("Name the rows to encode with either --ref or --source.")
    loaded = load_spec_or_fit(spec)
    project = Project(project_dir, target=target, profiles_dir=profiles_dir)
    with working():
        changes = write_models(loaded, project, ref=ref or f"source:{source}", **options)
    for line in str(changes).splitlines():
        click.echo(printable(line))
    for text in changes.notes:
        note(text)
    folder = os.path.relpath(changes.folder)
    if not changes:
        note(f"{folder} is up to date.")
    elif options["check"]:
        note(f"{folder} is stale. Run the same command without --check.")
        raise click.exceptions.Exit(1)
    else:
        command = ["dbt", "build", "--select", f"+tag:{tag(options['name'])}"]
        places = {"--project-dir": project_dir, "--profiles-dir": profiles_dir, "--target": target}
        for option, value in places.items():
            if value and (option, value) != ("--project-dir", "."):
                command += [option, value]
        note(f"Wrote {folder}. Build it with `{shlex.join(command)}`.")


COMMANDS = [dbt]
