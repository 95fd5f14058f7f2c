"""The plan between a spec and its back ends, and what is learned for it, as plain data."""

from sqlcat.plan.features import FeaturePlan
from sqlcat.plan.inputs import ColumnType, LabelInput, NumberInput
from sqlcat.plan.learned import ARROW_TYPES, Learned, MappingTable
from sqlcat.plan.mappings import MappingKey, MappingPlan
from sqlcat.plan.names import LONGEST, Columns, Namer, slug, value_column, with_digest
from sqlcat.plan.outputs import Output
from sqlcat.plan.plan import Plan, make_plan

__all__ = [
    "ARROW_TYPES",
    "LONGEST",
    "ColumnType",
    "Columns",
    "FeaturePlan",
    "LabelInput",
    "Learned",
    "MappingKey",
    "MappingPlan",
    "MappingTable",
    "Namer",
    "NumberInput",
    "Output",
    "Plan",
    "make_plan",
    "slug",
    "value_column",
    "with_digest",
]
