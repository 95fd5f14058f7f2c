"""Categorical feature encoding inside the database."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sqlcat.errors import SqlcatError

if TYPE_CHECKING:
    from sqlcat import encoders
    from sqlcat.analysis.drift import check
    from sqlcat.analysis.evaluate import evaluate
    from sqlcat.analysis.profile import profile
    from sqlcat.analysis.suggest import suggest
    from sqlcat.fit.api import Fit, Spec
    from sqlcat.io.read_options import ReadOptions
    from sqlcat.predict import Predictor
    from sqlcat.spec.feature import Feature

__all__ = [
    "Feature",
    "Fit",
    "Predictor",
    "ReadOptions",
    "Spec",
    "SqlcatError",
    "check",
    "encoders",
    "evaluate",
    "profile",
    "suggest",
]

__version__ = "0.1.0"

# Loaded on first use, so that the command line starts at once.
_HOMES = {
    "Feature": "sqlcat.spec.feature",
    "Fit": "sqlcat.fit.api",
    "Predictor": "sqlcat.predict",
    "ReadOptions": "sqlcat.io.read_options",
    "Spec": "sqlcat.fit.api",
    "check": "sqlcat.analysis.drift",
    "evaluate": "sqlcat.analysis.evaluate",
    "profile": "sqlcat.analysis.profile",
    "suggest": "sqlcat.analysis.suggest",
}


def __getattr__(name: str) -> Any:
    if name == "encoders":
        return import_module("sqlcat.encoders")
    if name not in _HOMES:
        raise AttributeError(f"module 'sqlcat' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
