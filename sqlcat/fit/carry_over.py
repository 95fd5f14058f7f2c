"""What a refit takes from an earlier fit, whose spec may have been another."""

from dataclasses import replace

import pyarrow as pa

from sqlcat.plan import LONGEST, FeaturePlan, Learned, MappingPlan, MappingTable, Output, Plan
from sqlcat.plan.mappings import orders


def carry_over(earlier: Learned, plan: Plan) -> Learned:
    """The earlier fit's tables and outputs under the plan's names, less those that are gone."""
    tables: dict[str, MappingTable] = {}
    outputs: list[Output] = []
    for feature in plan.features.values():
        if (before := _predecessor(feature, plan, earlier.plan)) is None:
            continue
        own = (output for output in earlier.plan.outputs if output.feature == before.name)
        outputs += [moved for output in own if (moved := _renamed(output, before, feature))]
        if before.mapping in earlier.tables and feature.mapping not in tables:
            table = earlier.tables[before.mapping]
            tables[feature.mapping] = _with_positions(table, plan.mappings[feature.mapping])
    return replace(earlier, plan=replace(earlier.plan, outputs=tuple(outputs)), tables=tables)


def _predecessor(feature: FeaturePlan, plan: Plan, earlier: Plan) -> FeaturePlan | None:
    """The earlier feature with the same labels: of the same name, or else of one that is gone."""
    gone = [old for name, old in earlier.features.items() if name not in plan.features]
    named = [old for name, old in earlier.features.items() if name == feature.name]
    mapping = plan.mappings[feature.mapping]
    return next((f for f in named + gone if _continues(earlier.mappings[f.mapping], mapping)), None)


def _continues(old: MappingPlan, new: MappingPlan) -> bool:
    """Whether to keep the old categories. Under new cleaning or pooling, only codes need them."""

    def outline(mapping: MappingPlan) -> object:
        key = mapping.key
        return [label.text for label in key.labels], key.missing, key.split, bool(key.pooling)

    return old.key == new.key or (bool(orders(new.values)) and outline(old) == outline(new))


def _renamed(output: Output, before: FeaturePlan, feature: FeaturePlan) -> Output | None:
    """The output as the feature's. None if it must be named afresh."""
    name = output.name
    if before.stem != feature.stem and not output.encoder.name:
        name = feature.stem + name.removeprefix(before.stem)
    if len(name) > LONGEST:
        return None
    identity = (feature.name, *output.identity[1:])
    return replace(output, name=name, feature=feature.name, identity=identity)


def _with_positions(table: MappingTable, mapping: MappingPlan) -> MappingTable:
    """An order that is new has no earlier positions to keep."""
    rows = table.rows
    for name in (f"position_{order}" for order in orders(mapping.values)):
        if name not in rows.column_names:
            rows = rows.append_column(name, pa.nulls(rows.num_rows, pa.int64()))
    return MappingTable(rows, table.width)
