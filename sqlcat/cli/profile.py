"""The commands that describe data: on its own, or against a fit."""

from typing import Any

import click

from sqlcat.cli.advise import read_time, time_option
from sqlcat.cli.arguments import reads_source
from sqlcat.cli.terminal import note, working
from sqlcat.errors import SqlcatError

_json_option = click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")


@click.command()
@click.argument("source")
@click.option("--target", metavar="COLUMN", help="Relate each column to this one.")
@click.option("--positive", metavar="LABEL", help="The target's label that counts as 1.")
@time_option
@click.option("--against", metavar="SOURCE", help="Compare with another table, such as new rows.")
@click.option("--top", type=int, default=10, metavar="N", help="Labels to report for each column.")
@_json_option
@click.option("--html", metavar="FILE", help="Also write a page of charts.")
@reads_source
def profile(
    source: str,
    target: str | None,
    positive: str | None,
    time: str | None,
    as_json: bool,
    html: str | None,
    **how: Any,
) -> None:
    """Describe each column of SOURCE."""
    from sqlcat.analysis.profile import profile as describe

    if positive is not None and target is None:
        raise SqlcatError("--positive goes with --target.")
    if html is not None and not html.lower().endswith((".html", ".htm")):
        raise SqlcatError(f"--html takes a name that ends in .html, not {html}.")
    outcome = None if target is None else {"column": target, "positive": positive}
    with working():
        found = describe(source, outcome, time=read_time(time), **how)
    if html is not None:
        found.save_html(html)
        note(f"Wrote {html}.")
    click.echo(found.to_json() if as_json else str(found))


@click.command()
@click.argument("fit")
@click.argument("source")
@click.option(
    "--max-unseen", type=float, metavar="SHARE", help="Of rows with an unseen label. Default: 0.05."
)
@click.option(
    "--max-vanished",
    type=float,
    metavar="SHARE",
    help="Of training rows whose label is gone. Default: 0.05.",
)
@click.option(
    "--max-null-shift",
    type=float,
    metavar="SHARE",
    help="The change in the share of NULLs. Default: 0.1.",
)
@click.option(
    "--max-psi", type=float, metavar="INDEX", help="The population stability index. Default: 0.25."
)
@click.option(
    "--max-target-shift",
    type=float,
    metavar="SHARE",
    help="The change in the mean target, as a share of its mean in training. Default: 0.2.",
)
@_json_option
@reads_source
def check(fit: str, source: str, as_json: bool, **how: Any) -> None:  # fmt: skip
    """Compare SOURCE with what FIT learned. Exits 1 if a feature or the target has drifted."""
    from sqlcat.analysis.drift import check as compare
    from sqlcat.fit.api import Fit

    given = {name: value for name, value in how.items() if value is not None}
    with working():
        found = compare(Fit.load(fit), source, **given)
    click.echo(found.to_json() if as_json else str(found))
    raise click.exceptions.Exit(int(not found.ok))


COMMANDS = [profile, check]
