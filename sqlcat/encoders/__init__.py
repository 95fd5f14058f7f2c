"""The encoders. Each is its options, its formula and its columns."""

from sqlcat.encoders.aggregate import Aggregate
from sqlcat.encoders.base import ENCODERS, Encoder
from sqlcat.encoders.contrasts import BackwardDifference, Helmert, Polynomial, Sum
from sqlcat.encoders.counts import Count, Frequency, Recency
from sqlcat.encoders.flags import MultiHot, OneHot
from sqlcat.encoders.numeric import Fill, Standardize
from sqlcat.encoders.positions import BaseN, Binary, Gray, Ordinal, Thermometer
from sqlcat.encoders.smoothing import Sigmoid
from sqlcat.encoders.target import Median, ProbabilityRatio, Quantile, Target, TargetRank, Woe
from sqlcat.encoders.text import Category, Hash
from sqlcat.encoders.words import MinHash, WordTarget

__all__ = [
    "ENCODERS",
    "Aggregate",
    "BackwardDifference",
    "BaseN",
    "Binary",
    "Category",
    "Count",
    "Encoder",
    "Fill",
    "Frequency",
    "Gray",
    "Hash",
    "Helmert",
    "Median",
    "MinHash",
    "MultiHot",
    "OneHot",
    "Ordinal",
    "Polynomial",
    "ProbabilityRatio",
    "Quantile",
    "Recency",
    "Sigmoid",
    "Standardize",
    "Sum",
    "Target",
    "TargetRank",
    "Thermometer",
    "Woe",
    "WordTarget",
]
