"""The options of encoders and features with their defaults, and other constants."""

from collections import defaultdict

from pydantic import BaseModel

from sqlcat import limits
from sqlcat.dbt.macros.jinja import constant, table
from sqlcat.encoders import ENCODERS, Sigmoid
from sqlcat.encoders.contrasts import MOST_DEGREES, Contrast
from sqlcat.encoders.positions import Digits, Positional
from sqlcat.spec.options import Feature
from sqlcat.sql.dialects import DIALECTS
from sqlcat.plan.names import LONGEST, slug

_TRAITS = ("supervised", "numeric", "stateless", "named_by_label", "needs_folds")
_FAMILIES = {"positional": Positional, "digits": Digits, "contrast": Contrast}


def _defaults(model: type[BaseModel]) -> dict[str, object]:
    fields = {n.rstrip("_"): f for n, f in model.model_fields.items() if not f.is_required()}
    values = {name: field.get_default(call_default_factory=True) for name, field in fields.items()}
    return {name: None if value in ((), {}) else value for name, value in values.items()}


def _encoder(kind: str) -> dict[str, object]:
    encoder = ENCODERS[kind]
    traits = [trait for trait in _TRAITS if getattr(encoder, trait)]
    traits += [name for name, family in _FAMILIES.items() if issubclass(encoder, family)]
    traits += [f"{encoder.target_range}_target"] * (encoder.target_range != "any")
    return {"traits": traits, "options": _defaults(encoder)}


def _accented() -> dict[str, str]:
    """Jinja has no Unicode tables, so it gets the Latin letters that a slug makes plain."""
    letters: defaultdict[str, str] = defaultdict(str)
    for letter in map(chr, [*range(0xA0, 0x250), *range(0x1E00, 0x1F00), *range(0xFF10, 0xFF5B)]):
        if letter == letter.lower() and (plain := slug(f"0{letter}0")[1:-1]) != "_":
            letters[plain] += letter
    return dict(sorted(letters.items()))


def source() -> str:
    constants = {
        "adapters": constant(sorted(DIALECTS)),
        "feature": constant(_defaults(Feature)),
        "sigmoid": constant(_defaults(Sigmoid)),
        "longest_name": constant(LONGEST),
        "most_columns": constant(limits.OUTPUT_COLUMNS),
        "most_degrees": constant(MOST_DEGREES),
        "most_folds": constant(limits.FOLDS),
    }
    return "\n".join(
        [
            table("_encoders", {kind: constant(_encoder(kind)) for kind in ENCODERS}),
            table("_constants", constants),
            table("_accented", {plain: repr(letters) for plain, letters in _accented().items()}),
        ]
    )
