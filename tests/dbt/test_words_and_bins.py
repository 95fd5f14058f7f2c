"""Words, min-hashes, aggregates, bins and a second target, in generated models."""

import pytest

from sqlcat import Spec
from sqlcat.dbt import write_models
from tests import reference
from tests.cases import SCORE, TRAIN
from tests.dbt.harness import project_on
from tests.engines.cases import PACKED


@pytest.mark.xdist_group("dbt-duckdb")
def test_frozen_and_live_models(tmp_path, request):
    project = project_on("duckdb", tmp_path, request)
    project.load(train=TRAIN, score=SCORE)
    project.dbt("run")
    case = PACKED["words_aggregates_and_bins"]
    spec = Spec.from_dict(case)
    models = {"live": spec, "frozen": spec.fit(TRAIN)}
    for name, model in models.items():
        write_models(model, tmp_path, name=name, ref="score", learn_from="train")
    results = project.dbt("build")
    for name in models:
        reference.assert_matches(project.table(name, "id"), case, TRAIN, SCORE, False)
        reference.assert_matches(project.table(f"{name}__train", "id"), case, TRAIN, TRAIN, True)
        assert f"{name}_encodes_seen_null_and_unseen_labels" in results
