"""The JSON Schema of a spec, with the short forms that the typed classes do not show."""

from typing import Any

from pydantic.json_schema import models_json_schema

from sqlcat.encoders import ENCODERS
from sqlcat.model import Model
from sqlcat.spec.feature import Feature
from sqlcat.spec.options import DIALECT_NAMES, Options


def _ref(name: str) -> dict[str, str]:
    return {"$ref": f"#/$defs/{name}"}


def json_schema() -> dict[str, Any]:
    models: list[type[Model]] = [Options, Feature, *ENCODERS.values()]
    definitions = models_json_schema([(model, "validation") for model in models])[1]["$defs"]
    with_options = {
        "type": "object",
        "properties": {kind: _ref(encoder.__name__) for kind, encoder in ENCODERS.items()},
        "additionalProperties": False,
        "minProperties": 1,
        "maxProperties": 1,
    }
    definitions["Encoder"] = {"anyOf": [{"enum": list(ENCODERS)}, with_options]}
    several = {"type": "array", "items": _ref("Encoder"), "minItems": 1}
    definitions["Encoders"] = {"anyOf": [_ref("Encoder"), several]}
    definitions["Feature"]["properties"]["encode"] = _ref("Encoders")
    spec = definitions.pop("Options")
    spec["properties"]["dialect"]["enum"] = list(DIALECT_NAMES)
    spec["properties"]["features"]["additionalProperties"] = {
        "anyOf": [_ref("Encoders"), _ref("Feature")]
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **spec,
        "title": "sqlcat spec",
        "description": "Which features to make, and how to encode them.",
        "$defs": definitions,
    }
