"""The plan between a spec and its back ends, and what is learned for it, as plain data."""

from sqlcat.plan.features import FeaturePlan
from sqlcat.plan.inputs import ColumnType, FoldInput, Input, LabelInput, NumberInput
from sqlcat.plan.learned import ARROW_TYPES, Learned, MappingTable, plain_label
from sqlcat.plan.mappings import MappingKey, MappingPlan, Pooling
from sqlcat.plan.names import LONGEST, Columns, Namer, in_fold, slug, value_column, with_digest
from sqlcat.plan.outputs import Output
from sqlcat.plan.plan import Plan, make_plan

__all__ = [
    "ARROW_TYPES",
    "LONGEST",
    "ColumnType",
    "Columns",
    "FeaturePlan",
    "FoldInput",
    "Input",
    "LabelInput",
    "Learned",
    "MappingKey",
    "MappingPlan",
    "MappingTable",
    "Namer",
    "NumberInput",
    "Output",
    "Plan",
    "Pooling",
    "in_fold",
    "make_plan",
    "plain_label",
    "slug",
    "value_column",
    "with_digest",
]
