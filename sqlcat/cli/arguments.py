"""Arguments that several commands share."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from sqlcat.errors import SqlcatError

if TYPE_CHECKING:
    from sqlcat.fit.api import Fit, Spec
    from sqlcat.predict import Predictor

Command = Callable[..., Any]

_SOURCE_OPTIONS = [
    click.option(
        "--db",
        metavar="URL",
        envvar="SQLCAT_DB",
        help="A database URL or DuckDB file. SOURCE is then a table or a query.",
    ),
    click.option(
        "--project-dir",
        metavar="DIR",
        help="Use this dbt project's connection. SOURCE is then a model.",
    ),
    click.option("--profiles-dir", metavar="DIR", help="The folder of profiles.yml, as in dbt."),
    click.option("--dbt-target", metavar="NAME", help="The profile's target, as in dbt."),
    click.option("--header/--no-header", default=None, help="Whether a file has column names."),
    click.option("--delimiter", metavar="TEXT", help="What separates a file's fields."),
    click.option("--encoding", metavar="NAME", help="A file's encoding, if not UTF-8."),
    click.option("--decimal", metavar="MARK", help="A file's decimal mark: . or ,"),
    click.option("--skip", type=int, metavar="N", help="Lines to skip above the header."),
    click.option("--skip-footer", type=int, metavar="N", help="Rows to skip under the table."),
    click.option("--short-rows", is_flag=True, help="Let rows leave off their last fields."),
    click.option(
        "--empty-rows", type=click.Choice(["keep", "skip"]), help="For rows of empty cells."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--text", metavar="COLUMN", multiple=True, help="Read a file's column as text."),
]


def reads_source(command: Command) -> Command:
    """Add the options that say where SOURCE is. The command gets them as `db` and `read`."""

    @functools.wraps(command)
    def wrapper(db: str | None, project_dir: str | None, **arguments: Any) -> Any:
        from sqlcat.io.read_options import ReadOptions

        given = {name: arguments.pop(name) for name in ReadOptions.model_fields}
        profile = {
            "profiles_dir": arguments.pop("profiles_dir"),
            "target": arguments.pop("dbt_target"),
        }
        database: object = db
        if project_dir is not None:
            from sqlcat.dbt import Project

            database = Project(project_dir, **profile)
        elif any(profile.values()):
            raise click.UsageError("A dbt profile's folder or target goes with --project-dir.")
        return command(db=database, read=ReadOptions(**given), **arguments)

    for option in reversed(_SOURCE_OPTIONS):
        wrapper = option(wrapper)
    return wrapper


def with_dbt_spelling(command: click.Command) -> click.Command:
    """Let `--dbt-target` be `--target` too, unless the command has that for a column."""
    options = {name: option for option in command.params for name in option.opts}
    if "--dbt-target" in options and "--target" not in options:
        options["--dbt-target"].opts.insert(0, "--target")
    return command


style_option = click.option(
    "--style",
    type=click.Choice(["auto", "case", "join", "window"]),
    default="auto",
    help="The form of the lookups. All give the same values.",
)
training_option = click.option(
    "--training/--no-training",
    default=None,
    help="Give training values (no row sees its own target), or the full mapping. "
    "Default: training values for training rows, which a fit knows by their content.",
)


def load_spec_or_fit(path: str) -> "Spec | Fit":
    from sqlcat.fit.api import Fit, Spec
    from sqlcat.io.disk import read_text
    from sqlcat.io.paths import document_kind

    kind = document_kind(read_text(path))
    if kind == "predictor":
        raise SqlcatError(f"{path} is a predictor, and this command takes a spec or a fit.")
    return Fit.load(path) if kind == "fit" or path.endswith(".fit.json") else Spec.load(path)


def load_spec_fit_or_predictor(path: str) -> "Spec | Fit | Predictor":
    from sqlcat.io.disk import read_text
    from sqlcat.io.paths import document_kind

    if document_kind(read_text(path)) == "predictor" or path.endswith(".predictor.json"):
        from sqlcat.predict import Predictor

        return Predictor.load(path)
    return load_spec_or_fit(path)
