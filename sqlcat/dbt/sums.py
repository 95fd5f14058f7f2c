"""The models of sums by label, which spare each live mapping a scan of the training rows."""

from collections.abc import Iterator
from dataclasses import replace

from sqlcat.dbt.model_set import ModelFile, ModelSet
from sqlcat.dbt.properties import sums_properties
from sqlcat.encoders.formula import Scheme
from sqlcat.plan import MappingPlan, Namer
from sqlcat.sql import Reader, SharedSums, can_share_sums, verbatim


class SumsModels:
    def __init__(self, models: ModelSet) -> None:
        self._models, self._names = models, Namer()
        self._tables: list[SharedSums] = []
        sharing = [m for m in models.plan.learned_mappings if can_share_sums(m, Scheme())]
        by_fold = models.trains and models.plan.fold and any(m.held_out for m in sharing)
        # For a single mapping's model, one more would save nothing.
        self._saves_scans = not models.learned.frozen and bool(len(sharing) > 1 or by_fold)

    def holding(self, mapping: MappingPlan, scheme: Scheme) -> SharedSums | None:
        """The table that is to have a mapping's sums, or None if it must read the rows."""
        if not (self._saves_scans and can_share_sums(mapping, scheme)):
            return None
        while not (table := next((x for x in self._tables if x.admits(mapping)), None)):
            self._tables.append(self._another())
        return table

    def _another(self) -> SharedSums:
        models = self._models
        name, rows = models.model_name(self._names("sums")), models.relation(models.learned_from)
        reader = Reader(replace(models.learned, modes={}), rows, strict=True)
        return SharedSums(reader, models.dialect, name, verbatim(models.slot(name)))

    def files(self) -> Iterator[ModelFile]:
        for table in self._tables:
            query = table.query()
            names = [node.alias_or_name for node in query.expressions]
            properties = sums_properties(self._models, names, table.keys)
            yield ModelFile(table.table_name, self._models.template(query), properties)
