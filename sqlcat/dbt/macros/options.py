"""The options of encoders and features with their defaults, and other constants."""

from collections import defaultdict

from pydantic import BaseModel

from sqlcat import limits
from sqlcat.dbt.macros.jinja import table
from sqlcat.dbt.text import constant
from sqlcat.encoders import ENCODERS, Sigmoid
from sqlcat.encoders.contrasts import MOST_DEGREES, Contrast
from sqlcat.encoders.positions import Digits, Positional
from sqlcat.plan import LONGEST, slug
from sqlcat.spec.feature import Feature
from sqlcat.sql.dialects import DIALECTS

# The macro package is closed: it has these encoders and options, whatever Python gains.
MACRO_ENCODERS = {
    "backward_difference": ["order"],
    "base_n": ["order", "base"],
    "binary": ["order"],
    "category": [],
    "count": ["exclude_self"],
    "fill": ["value"],
    "frequency": [],
    "gray": ["order"],
    "hash": ["buckets", "flags"],
    "helmert": ["order"],
    "median": ["smooth"],
    "multi_hot": ["top", "categories", "delimiter"],
    "one_hot": ["top", "categories", "drop"],
    "ordinal": ["order", "start"],
    "polynomial": ["order", "degree"],
    "probability_ratio": ["smooth"],
    "quantile": ["smooth", "q"],
    "standardize": ["fill"],
    "sum": ["order"],
    "target": ["smooth", "parent"],
    "target_rank": ["smooth"],
    "thermometer": ["order"],
    "woe": ["regularization"],
}
_FEATURE_OPTIONS = ["from_", "sql", "trim", "lower", "missing_values", "prefix", "map", "missing"]
_FEATURE_OPTIONS += ["top", "min_count", "min_share", "unseen"]
_TRAITS = ("supervised", "numeric", "stateless", "named_by_label", "needs_folds")
_FAMILIES = {"positional": Positional, "digits": Digits, "contrast": Contrast}


def _defaults(model: type[BaseModel], options: list[str]) -> dict[str, object]:
    fields = model.model_fields
    values = {n.rstrip("_"): fields[n].get_default(call_default_factory=True) for n in options}
    return {name: None if value in ((), {}) else value for name, value in values.items()}


def _encoder(kind: str) -> dict[str, object]:
    encoder = ENCODERS[kind]
    traits = [trait for trait in _TRAITS if getattr(encoder, trait)]
    traits += [name for name, family in _FAMILIES.items() if issubclass(encoder, family)]
    if encoder.target_range != "any":
        traits.append(f"{encoder.target_range}_target")
    return {"traits": traits, "options": _defaults(encoder, ["name", *MACRO_ENCODERS[kind]])}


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
        "feature": constant(_defaults(Feature, _FEATURE_OPTIONS)),
        "sigmoid": constant(_defaults(Sigmoid, ["midpoint", "width"])),
        "longest_name": constant(LONGEST),
        "most_columns": constant(limits.OUTPUT_COLUMNS),
        "most_degrees": constant(MOST_DEGREES),
        "most_folds": constant(limits.FOLDS),
    }
    return "\n".join(
        [
            table("_encoders", {kind: constant(_encoder(kind)) for kind in MACRO_ENCODERS}),
            table("_constants", constants),
            table("_accented", {plain: repr(letters) for plain, letters in _accented().items()}),
        ]
    )
