"""The command that compares two fits."""

import click

# The verdicts at which each choice exits 1.
_FAILS = {
    "any": ("values", "columns", "meaning"),
    "columns": ("columns", "meaning"),
    "meaning": ("meaning",),
    "never": (),
}


@click.command()
@click.argument("old", metavar="FIT")
@click.argument("new", metavar="FIT")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@click.option(
    "--fail-on",
    type=click.Choice(list(_FAILS)),
    default="any",
    show_default=True,
    help="Exit 1 on any difference, on new columns too, or only on a change of meaning.",
)
def diff(old: str, new: str, markdown: bool, fail_on: str) -> None:
    """Show what changes between two fits, and whether a trained model still suits the new one."""
    from sqlcat.fit.api import Fit

    difference = Fit.load(old).diff(Fit.load(new))
    click.echo(difference.to_markdown() if markdown else str(difference))
    raise click.exceptions.Exit(int(difference.verdict in _FAILS[fail_on]))


COMMANDS = [diff]
