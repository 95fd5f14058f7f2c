"""The commands that help to choose encodings."""

import os
from typing import Any

import click

from sqlcat.cli.arguments import load_spec_or_fit, reads_source
from sqlcat.cli.terminal import note, working
from sqlcat.errors import SqlcatError


def _target(column: str | None, positive: str | None, classes: bool) -> str | dict[str, Any] | None:
    if column is None and (positive is not None or classes):
        raise SqlcatError("--positive and --classes go with --target.")
    if classes:
        return {"column": column, "positive": positive, "classes": "all"}
    return column if positive is None else {"column": column, "positive": positive}


def read_time(text: str | None) -> Any:
    """A column's name, or the YAML of a spec's `time`."""
    from sqlcat.spec.yaml_text import parse_yaml

    return parse_yaml(text) if text and text.lstrip().startswith("{") else text


_target_option = click.option("--target", metavar="COLUMN", help="The column to predict.")
_positive_option = click.option("--positive", metavar="LABEL", help="The label to predict.")
time_option = click.option(
    "--time", metavar="COLUMN", help="The rows' time, or {column: ..., gap: ..., known_at: ...}."
)
_classes_option = click.option("--classes", is_flag=True, help="The target's numbers are classes.")


@click.command()
@click.argument("source")
@_target_option
@_positive_option
@_classes_option
@time_option
@click.option("-o", "--output", metavar="SPEC", help="The file to write. Default: print the spec.")
@click.option("--force", is_flag=True, help="Let -o replace a file that exists.")
@click.option(
    "--model",
    type=click.Choice(["tree", "linear"]),
    default="tree",
    help="The kind of model to encode for. Default: tree.",
)
@click.option("--key", metavar="COLUMN", multiple=True, help="The key. Default: find one.")
@click.option("--exclude", metavar="COLUMN", multiple=True, help="Leave a column out.")
@click.option("--budget", default=100, metavar="N", help="Crosses to try. Default: 100.")
@click.option("--sample", default=30_000, metavar="N", help="Rows to try them on. Default: 30000.")
@reads_source
def init(
    source: str,
    target: str | None,
    positive: str | None,
    classes: bool,
    time: str | None,
    output: str | None,
    force: bool,
    **how: Any,
) -> None:
    """Suggest a spec for SOURCE, with the reason for each choice."""
    from sqlcat.analysis.suggest import suggest
    from sqlcat.io.disk import as_path, write_text
    from sqlcat.io.paths import spare_inputs

    def spare() -> None:
        if output is not None and os.path.exists(as_path(output)):  # noqa: PTH110 (never raises)
            spare_inputs(output, source, how["db"])
            if not force:
                raise SqlcatError(f"{output} exists. Give --force to replace it, or another name.")

    spare()
    with working():
        spec = suggest(
            source, target=_target(target, positive, classes), time=read_time(time), **how
        )
    if output is None:
        click.echo(spec.to_yaml(), nl=False)
        return
    spare()  # the search may have taken a while
    if force and os.path.isfile(as_path(output)):  # noqa: PTH113
        write_text(output, spec.to_yaml())  # `save` would replace only a spec
    else:
        spec.save(output)
    note(f"Wrote {output}: {len(spec.features):,} features, {spec.advice.width:,} model inputs.")


def _holdout(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


@click.command()
@click.argument("specs", metavar="[SPEC]...", nargs=-1)
@click.argument("source")
@_target_option
@_positive_option
@_classes_option
@time_option
@click.option("--column", metavar="NAME", help="Compare encoders for this column or feature.")
@click.option(
    "--encoder",
    "encoders",
    metavar="YAML",
    multiple=True,
    help="An encoder for --column. Default: one_hot, ordinal, count and target.",
)
@click.option(
    "--model",
    "models",
    type=click.Choice(["linear", "boosting", "forest", "adaboost"]),
    multiple=True,
    default=["linear", "boosting"],
    help="A model to fit. Default: linear and boosting.",
)
@click.option("--folds", default=5, metavar="N", help="Folds of cross-validation. Default: 5.")
@click.option(
    "--holdout", metavar="SHARE|SQL", help="Test once: on a share of the rows, or on a condition."
)
@click.option("--seed", default=0, metavar="N", help="Seeds the splits and models. Default: 0.")
@click.option("--sample", default=100_000, metavar="N", help="Rows to fetch. Default: 100000.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@reads_source
def evaluate(
    specs: tuple[str, ...],
    source: str,
    target: str | None,
    positive: str | None,
    classes: bool,
    time: str | None,
    encoders: tuple[str, ...],
    holdout: str | None,
    as_json: bool,
    **how: Any,
) -> None:
    """Compare specs, or one column's encoders, by how well models do on them."""
    from sqlcat.analysis.evaluate import evaluate as compare
    from sqlcat.fit.api import Fit
    from sqlcat.spec.yaml_text import parse_yaml

    loaded = {path: load_spec_or_fit(path) for path in specs}
    with working():
        found = compare(
            {path: spec.spec if isinstance(spec, Fit) else spec for path, spec in loaded.items()},
            source,
            target=_target(target, positive, classes),
            time=read_time(time),
            encoders=[parse_yaml(encoder) for encoder in encoders],
            holdout=_holdout(holdout),
            **how,
        )
    click.echo(found.to_json() if as_json else str(found))


COMMANDS = [init, evaluate]
