"""The reasons for a suggested spec, and its YAML with those reasons as comments."""

import io
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from sqlcat.errors import printable, quoted

ModelKind: TypeAlias = Literal["tree", "linear"]


@dataclass(frozen=True)
class Search:
    """How much was tried, on how many rows."""

    rows: int
    budget: int
    columns: int  # that were crossed, strongest first
    pairs: int
    triples: int
    crosses_kept: int
    prefixes: int
    prefixes_kept: int


@dataclass(frozen=True)
class Advice:
    model: ModelKind = "tree"
    rows: int = 0
    width: int = 0  # the model's inputs: generated columns and kept numbers
    options: Mapping[str, str] = field(default_factory=dict)  # reasons, by top-level option
    features: Mapping[str, str] = field(default_factory=dict)  # reasons, by feature
    left_out: Mapping[str, str] = field(default_factory=dict)  # reasons, by column
    doubts: Mapping[str, str] = field(default_factory=dict)  # by column, of those left in
    search: Search | None = None
    notes: tuple[str, ...] = ()  # on the rows as a whole


def _comment(text: str, indent: str = "") -> list[str]:
    # A line break in a name would end the comment, and what follows would be read as YAML.
    start = f"{indent}# "
    return textwrap.wrap(
        printable(text), 100, initial_indent=start, subsequent_indent=start, break_on_hyphens=False
    )


def _inline(value: Any) -> str:
    """A value as YAML on one line."""
    if isinstance(value, dict):  # in a list, the library would leave out a lone pair's braces
        return "{" + ", ".join(f"{_inline(k)}: {_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, str) and not (value.isidentifier() and value.isprintable()):
        value = DoubleQuotedScalarString(value)
    yaml, stream = YAML(typ="rt"), io.StringIO()
    yaml.default_flow_style, yaml.width = True, 2**30
    yaml.dump([value], stream)
    return stream.getvalue().strip()[1:-1]


def _searched(search: Search) -> str:
    return (
        f"Tried {search.pairs:,} pairs and {search.triples:,} triples of {search.columns:,} "
        f"columns (the budget is {search.budget:,}) and {search.prefixes:,} prefixes, on "
        f"{search.rows:,} rows. Crosses kept: {search.crosses_kept:,}. "
        f"Prefixes kept: {search.prefixes_kept:,}."
    )


def commented_yaml(spec: dict[str, Any], advice: Advice) -> str:
    lines = _comment(
        f"Suggested for a {advice.model} model from {advice.rows:,} rows. "
        f"It gives the model {advice.width:,} columns."
    )
    lines += _comment(_searched(advice.search)) if advice.search else []
    for name, reason in advice.left_out.items():
        lines += _comment(f"Left out {quoted(name)}: {reason}")
    for name, doubt in advice.doubts.items():
        lines += _comment(f"Check {quoted(name)}: {doubt}")
    for note in advice.notes:
        lines += _comment(note)
    lines.append("")
    for option in dict.fromkeys(["target", "key", *spec]):
        lines += _comment(advice.options.get(option, ""))
        if option in spec and option != "features":
            lines.append(f"{option}: {_inline(spec[option])}")
    lines += ["", "features:"]
    for name, feature in spec["features"].items():
        lines += _comment(advice.features.get(name, ""), "  ")
        lines.append(f"  {_inline(name)}: {_inline(feature)}")
    return "\n".join(lines) + "\n"
