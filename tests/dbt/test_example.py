"""The example project's committed files, and the guide's table of options."""

import re

from sqlcat import Fit, Spec
from sqlcat.cli.dbt import dbt
from sqlcat.dbt import write_models
from tests.dbt.harness import ROOT

EXAMPLE = ROOT / "example_project"


def test_the_committed_fit_and_models_are_current():
    committed = Fit.load(EXAMPLE / "churn.fit.json")
    fresh = Spec.load(EXAMPLE / "spec.yml").fit(EXAMPLE / "seeds/customers.csv")
    assert "02" in set(fresh.mapping("area")["category"])
    for fit in (committed, fresh):
        inputs = {"ref": "new_customers", "learn_from": "customers"}
        changes = write_models(fit, EXAMPLE, name="churn_features", check=True, **inputs)
        assert not changes, f"Run the commands of example_project/README.md.\n{changes}"


def generated_lines():
    files = sorted((EXAMPLE / "models/churn_features").iterdir())
    return [line for file in files for line in file.read_text("utf-8").split("\n")]


def test_only_the_rows_of_a_mapping_are_long():
    long = [line for line in generated_lines() if len(line) > 160]
    assert [line for line in long if not re.fullmatch(r" *\('.*', [-0-9.e, ]+\),?", line)] == []


def test_no_number_is_written_as_text_in_sql():
    areas = set(Fit.load(EXAMPLE / "churn.fit.json").mapping("area")["category"])
    # Less dbt's version, and the words for true and false in a target of unknown type.
    lines = [x for x in generated_lines() if not re.search("dbt_version|WHEN '([01])' THEN \\1", x)]
    quoted = {x for line in lines for x in re.findall(r"'([-+.0-9][-+.0-9e]*)'", line)}
    assert "02" in quoted
    assert quoted - areas == set()


def test_the_guide_has_every_option():
    guide = (ROOT / "docs/dbt.md").read_text()
    options = [(p.secondary_opts or p.opts)[0] for p in dbt.params if p.opts[0].startswith("--")]
    assert [option for option in options if f"`{option}" not in guide] == []
