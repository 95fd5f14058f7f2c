"""What the fit file and the predictor's file share: JSON with a format version."""

import json
from typing import Any

from sqlcat.errors import SqlcatError


def parse_json(text: str, name: str, kind: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SqlcatError(f"{name} is not a whole {kind} file: {error}.") from None


def format_version(data: Any, key: str, newest: int, name: str) -> int | None:
    """The version under `key`, or None if there is no valid one. One past `newest` is refused."""
    version = data.get(key) if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        return None
    if version > newest:
        raise SqlcatError(
            f"{name} has format version {version}, and this sqlcat reads up to {newest}. "
            "Upgrade sqlcat."
        )
    return version
