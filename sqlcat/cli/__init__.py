"""The command line: a thin layer over the library.

Command modules import nothing heavy until a command runs, so that `--help` is instant.
"""

import click

from sqlcat import __version__
from sqlcat.cli import advise, dbt, diff, encode, profile
from sqlcat.cli.arguments import with_dbt_spelling
from sqlcat.cli.terminal import Commands


@click.group(
    cls=Commands,
    commands=[
        with_dbt_spelling(c)
        for module in (profile, advise, encode, diff, dbt)
        for c in module.COMMANDS
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="sqlcat")
def main() -> None:
    """Turn categorical columns into model-ready features, inside the database.

    Exit status: 0 done, 1 a check found something, 2 bad input.
    """
