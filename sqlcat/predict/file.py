"""The predictor's file: JSON that holds the fit's own file, and the model with a tree a line."""

import json
import textwrap
from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from sqlcat.errors import SqlcatError, quoted
from sqlcat.fit import file as fit_file
from sqlcat.fit.api import Fit, Spec
from sqlcat.fit.versioned import format_version, parse_json
from sqlcat.predict.model import Examples, Model

FORMAT_VERSION = 1
_VERSION = "sqlcat_predictor"


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class Contents:
    """What a predictor has besides its fit."""

    keep: tuple[str, ...] | None
    model: Model
    examples: Examples


def dumps(fit: Fit, contents: Contents) -> str:
    own = fit_file.dumps(fit.learned, fit.fingerprint).rstrip().replace("\n", "\n  ")
    fields = {name: _text(value) for name, value in vars(contents).items()}
    return _object({_VERSION: str(FORMAT_VERSION), **fields}, f'"fit": {own}') + "\n"


def _object(fields: dict[str, str], *more: str) -> str:
    lines = [textwrap.indent(f'"{name}": {text}', "  ") for name, text in fields.items()]
    return "{\n" + ",\n".join([*lines, *(f"  {line}" for line in more)]) + "\n}"


def _text(data: Any) -> str:
    if hasattr(data, "__dict__"):
        return _object({name: _text(value) for name, value in vars(data).items()})
    if type(data) is tuple and any(not isinstance(x, str | int | float | None) for x in data):
        return "[\n" + textwrap.indent(",\n".join(map(_text, data)), "  ") + "\n]"
    return json.dumps(data, allow_nan=False)


def loads(text: str, name: str) -> tuple[Fit, Contents]:
    data = parse_json(text, name, "predictor")
    if format_version(data, _VERSION, FORMAT_VERSION, name) is None:
        raise SqlcatError(f"{name} is not a predictor file. Make one with `Predictor.save`.")
    del data[_VERSION]
    fit = Fit(*fit_file.from_data(data.pop("fit", None), f"the fit in {name}", Spec.from_dict))
    try:
        contents = TypeAdapter(Contents).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{quoted('.'.join(map(str, first['loc'][:5])))}: {first['msg'].rstrip('.')}"
    else:
        if set(contents.model.inputs) <= set(fit.inputs):
            return fit, contents
        problem = "its model reads inputs that its fit does not make"
    raise SqlcatError(f"{name} is a damaged predictor file: {problem}. Save it again.")
