"""The text of every file of an encoding."""

from sqlcat.dbt import checks, encoded
from sqlcat.dbt.mappings import Mappings
from sqlcat.dbt.model_set import ModelSet, tag
from sqlcat.dbt.text import to_yaml
from sqlcat.dbt.unit_test import unit_test
from sqlcat.errors import SqlcatError


def generate(models: ModelSet, notes: list[str]) -> dict[str, str]:
    """Each file's text by its name. What the user should know is added to `notes`."""
    mappings = Mappings(models)
    scoring, kept = encoded.scoring(models, mappings)
    joined, files = list(mappings.tables), [scoring]
    if models.trains:
        training, query = encoded.training(models, mappings)
        files += [training, checks.stale_training(models, query)]
    files += checks.unseen(models, mappings)
    # Only now is it known which mappings there are, and which of their columns are read.
    files += [checks.row_counts(models, mappings), *mappings.files()]
    entries = [{"name": file.name, **file.properties} for file in files]
    for entry in entries:
        entry["config"]["tags"] = [tag(models.name)]
    properties = {"version": 2, "models": entries}
    try:
        properties["unit_tests"] = [unit_test(models, kept, joined, mappings)]
    except SqlcatError as error:
        notes.append(f"{models.name} has no unit test: {error}")
    texts = {f"{file.name}.sql": file.sql for file in files}
    return texts | {f"{models.name}.yml": f"# {models.header}\n\n{to_yaml(properties)}"}
