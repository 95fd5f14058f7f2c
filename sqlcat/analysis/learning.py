"""Reading rows and learning mappings as a fit would, for the analyses that build on them."""

from dataclasses import replace
from typing import Any

from sqlcat.fit.learn import learn
from sqlcat.fit.training_data import check_training_data
from sqlcat.io.sources import Source
from sqlcat.plan import FoldInput, Learned, make_plan
from sqlcat.spec.options import Options
from sqlcat.sql import PRIME, Label, Reader


class RowOptions(Options):
    """What a spec says of its rows, such as their target and their key, with no features."""

    features: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)

    @property
    def supervised(self) -> bool:
        return self.target is not None


def key_hash(source: Source, key: tuple[str, ...]) -> Label:
    """A hash of each row's key, or else of its position: its fold among very many."""
    plan = replace(make_plan(RowOptions(key=key)), fold=FoldInput(count=PRIME))
    learned = Learned(plan, column_types=source.relation.columns or {})
    return Reader(learned, source.relation).fold()


def mapping_rows(spec: Options, source: Source) -> dict[str, list[dict[str, Any]]]:
    """Learn a spec. Each feature's labels come back with their values, by the encoders' ids."""
    learned = learn(check_training_data(make_plan(spec), source), source, by_fold=False)
    features = learned.plan.features
    return {name: learned.tables[own.mapping].known.to_pylist() for name, own in features.items()}
