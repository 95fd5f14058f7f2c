PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

export PATH := $(BIN):$(PATH)
export DO_NOT_TRACK := 1
# dbt and the command line start many times, and would compile their imports at each.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test lint bench macros

demo: $(VENV)/.demo
	cd example_project && sqlcat profile seeds/customers.csv --target churned
	cd example_project && sqlcat fit spec.yml seeds/customers.csv -o churn.fit.json
	cd example_project && sqlcat sql churn.fit.json new_customers
	cd example_project && sqlcat run churn.fit.json seeds/new_customers.csv -n 5
	cd example_project && sqlcat sync
	cd example_project && dbt --no-version-check deps && dbt --no-version-check build

# Two workers fill the cores, and a model's threads would spin while they wait for each other.
quick test: export OMP_NUM_THREADS := 1

# The core on DuckDB alone, less its slowest tests.
quick: $(VENV)/.test
	$(BIN)/pytest -q -n 2 -m "not slow and not xdist_group" tests/spec tests/encoders tests/plan tests/fit $(ARGS)

# Engines that cannot be set up here are skipped, and the summary says why.
test: $(VENV)/.test
	-@$(MAKE) --no-print-directory $(VENV)/.engines
	-@$(MAKE) --no-print-directory --keep-going .cache/trino .cache/dbt-oldest .cache/dbt-2
	$(BIN)/pytest -q -n 2 --dist loadgroup $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

macros: $(VENV)/.test
	$(BIN)/python -m sqlcat.dbt.macros

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

EXTRAS_test := [postgres,sklearn,xlsx]
EXTRAS_engines := [spark,trino,clickhouse]
EXTRAS_bench := [postgres,sklearn]
EXTRAS_lint := [postgres,sklearn,xlsx,spark,trino,clickhouse]

# One stamp for each dependency group of pyproject.toml.
$(VENV)/.%: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable ".$(EXTRAS_$*)" --group $*
	@touch $@

.cache/trino:
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge --no-deps trino-server=434

# Other versions of dbt, each in an environment of its own. The oldest is dbt_project.yml's.
DBT_oldest := 'dbt-core==1.8.*' 'dbt-duckdb==1.8.*'
DBT_2 := dbt-core==2.0.0a4

.cache/dbt-%: | $(BIN)/uv
	$(BIN)/uv venv --quiet --python $(BIN)/python $@
	$(BIN)/uv pip install --quiet --python $@/bin/python $(DBT_$*) $(AND_$*) || { rm -rf $@; false; }

# dbt 2 loads DuckDB as a shared library.
AND_2 = && micromamba create --quiet --yes --prefix $(abspath $@)/duckdb --channel conda-forge libduckdb
