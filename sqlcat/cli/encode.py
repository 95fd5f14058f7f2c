"""The commands that learn and apply encodings."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from sqlcat.cli.arguments import (
    load_spec_fit_or_predictor,
    load_spec_or_fit,
    reads_source,
    style_option,
    training_option,
)
from sqlcat.cli.terminal import note, print_sql, print_table, working
from sqlcat.errors import SqlcatError

_history_option = click.option(
    "--history", metavar="SOURCE", help="For a fit with `time`: the rows to look back on."
)


def _with_history(loaded: object, how: dict[str, Any]) -> dict[str, Any]:
    """The options, with `history` only if it was given."""
    from sqlcat.fit.api import Spec

    if how["history"] is not None and isinstance(loaded, Spec):
        raise SqlcatError(
            "--history goes with a fit. Run `sqlcat fit`, or give `sql` --learn-from."
        )
    return {name: value for name, value in how.items() if name != "history" or value is not None}


@contextmanager
def _about(path: str) -> Iterator[None]:
    """Name the file in an error about one of its features or options."""
    try:
        yield
    except SqlcatError as error:
        if str(error).startswith(("feature ", "the target", "`")):
            raise SqlcatError(f"{path}: {error}") from None
        raise


@click.command()
@click.argument("spec")
@click.argument("source")
@click.option("-o", "--output", metavar="FIT", required=True, help="The fit file to write.")
@reads_source
def fit(spec: str, source: str, output: str, **where: Any) -> None:
    """Learn a spec's mappings from SOURCE.

    Given a fit in place of SPEC, refresh it: codes and flag columns keep their meaning.
    """
    from sqlcat.fit.api import Fit
    from sqlcat.io.paths import spare_inputs

    loaded = load_spec_or_fit(spec)
    spare_inputs(output, source, where["db"], None if isinstance(loaded, Fit) else spec)
    with _about(spec), working():
        fitted = (loaded.refresh if isinstance(loaded, Fit) else loaded.fit)(source, **where)
        fitted.save(output)
    rows = fitted.learned.rows
    note(f"Wrote {output}: {len(fitted.columns):,} columns, learned from {rows:,} rows.")


@click.command()
@click.argument("spec", metavar="SPEC|FIT|PREDICTOR")
@click.argument("source")
@click.option("-o", "--output", metavar="FILE", help="Write a .parquet, .csv, .tsv or .jsonl file.")
@click.option("--into", metavar="TABLE", help="Create a table in the database.")
@click.option("--replace", is_flag=True, help="Let --into replace a table that exists.")
@click.option(
    "-n", "--rows", type=click.IntRange(0, 10**6), default=10, metavar="N", help="Rows to show."
)
@training_option
@_history_option
@style_option
@reads_source
def run(
    spec: str,
    source: str,
    output: str | None,
    into: str | None,
    replace: bool,
    rows: int,
    **how: Any,
) -> None:
    """Encode SOURCE, or predict for it. With no -o or --into, show the first rows."""
    from sqlcat.fit.run import check_destination
    from sqlcat.io.paths import spare_inputs

    loaded = load_spec_fit_or_predictor(spec)
    how = _with_history(loaded, how)
    writes = output is not None or into is not None
    if writes:
        check_destination(output, into, how["db"], source)
    if output is not None:
        spare_inputs(output, spec, how.get("history"))
    with _about(spec), working(), loaded.running(source, write=into is not None, **how) as running:
        if writes:
            running.write(output, into, replace)
        else:
            head = running.head(rows)
    if writes:
        note(f"Wrote {output or into}, with {running.values}.")
    else:
        note(f"These rows have {running.values}.")
        print_table(
            head.column_names, list(zip(*(c.to_pylist() for c in head.columns), strict=True))
        )


@click.command()
@click.argument("spec", metavar="SPEC|FIT|PREDICTOR")
@click.argument("source")
@click.option("--dialect", metavar="NAME", help="The warehouse to write for. Default: the spec's.")
@click.option("--learn-from", metavar="TABLE", help="For a spec: learn from another table.")
@training_option
@_history_option
@style_option
@reads_source
def sql(spec: str, source: str, learn_from: str | None, **how: Any) -> None:
    """Print the SQL that encodes SOURCE: live from a spec, frozen from a fit or predictor."""
    from sqlcat.fit.api import Spec

    loaded = load_spec_fit_or_predictor(spec)
    how = _with_history(loaded, how)
    if learn_from is not None:
        if not isinstance(loaded, Spec):
            raise SqlcatError("--learn-from goes with a spec: a fit has already learned.")
        how["learn_from"] = learn_from
    with _about(spec), working():
        text = loaded.sql(source, **how)
    print_sql(text)


@click.command()
def schema() -> None:
    """Print the JSON Schema of a spec."""
    from sqlcat.spec.schema import json_schema

    click.echo(json.dumps(json_schema(), indent=2))


COMMANDS = [fit, run, sql, schema]
