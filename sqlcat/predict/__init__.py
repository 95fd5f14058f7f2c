"""A trained model as SQL, after the features of its fit."""

from sqlcat.predict.predictor import Predictor

__all__ = ["Predictor"]
