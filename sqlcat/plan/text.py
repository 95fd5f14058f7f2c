"""A plan as text, a line for each input, value and output."""

import re
from collections.abc import Sequence
from dataclasses import fields, is_dataclass

from sqlcat.encoders.formula import Formula, Scheme, Term
from sqlcat.plan.features import FeaturePlan
from sqlcat.plan.inputs import Input
from sqlcat.plan.mappings import MappingPlan
from sqlcat.plan.outputs import Output


def plan_text(
    inputs: Sequence[Input],
    mappings: Sequence[MappingPlan],
    outputs: Sequence[Output],
    shaping: Sequence[FeaturePlan],
) -> str:
    lines = ["inputs", *(f"  {_shown(one)}" for one in inputs), "mappings"]
    for mapping in mappings:
        lines.append(f"  {mapping.name}: {_shown(mapping.key)}")
        if mapping.values:
            lines.append(f"    sums: {', '.join(statistic.name for statistic in mapping.sums)}")
        values = (*mapping.values, *mapping.past_values)
        lines += [f"    {value.name}, from {_scheme(value.scheme)}" for value in values]
    lines += ["outputs", *(f"  {o.name} {o.type} = {_formula(o.formula)}" for o in outputs)]
    made = {output.feature for output in outputs if output.encoder.needs_labels()}
    asking = [f for f in shaping if any(encoder.needs_labels() for encoder in f.encoders)]
    waiting = [f.name for f in asking if f.name not in made and not f.written.is_companion]
    return "\n".join(lines + [f"  the labels of {name} decide its columns" for name in waiting])


def _scheme(scheme: Scheme) -> str:
    return _shown(scheme) if scheme.rows == "past" else scheme.rows


def _shown(part: object) -> str:
    """A dataclass with only the fields that are set."""
    if isinstance(part, tuple):
        return f"({', '.join(map(_shown, part))})"
    if not is_dataclass(part):
        return repr(part)
    given = {f.name: getattr(part, f.name) for f in fields(part) if f.repr}
    defaults = {f.name: f.default for f in fields(part)}
    shown = [f"{name}={_shown(x)}" for name, x in given.items() if x != defaults[name]]
    return f"{type(part).__name__}({', '.join(shown)})"


def _formula(formula: Formula) -> str:
    if not isinstance(formula, Term):
        return _shown(formula)
    operands = dict(formula.operands)

    def operand(found: re.Match[str]) -> str:
        inner = operands[found[1]]
        return f"({_formula(inner)})" if isinstance(inner, Term) else _shown(inner)

    return re.sub(r":([a-z_]+)", operand, " ".join(formula.template.split()))
