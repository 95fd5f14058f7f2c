"""The command that compares two fits."""

import click


@click.command()
@click.argument("old", metavar="FIT")
@click.argument("new", metavar="FIT")
def diff(old: str, new: str) -> None:
    """Show what changes between two fits. Exits 1 if they differ."""
    from sqlcat.fit.api import Fit

    difference = Fit.load(old).diff(Fit.load(new))
    click.echo(str(difference))
    raise click.exceptions.Exit(int(bool(difference)))


COMMANDS = [diff]
