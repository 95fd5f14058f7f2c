"""A throwaway dbt project on a real engine, with dbt run in this process.

project = DbtProject(tmp_path, "postgres", postgres_server)
project.load(train=TRAIN)                   # a table, a source raw.train and a model `train`
project.write("models/m.sql", "select * from {{ ref('train') }}")
project.dbt("build")
project.table("m", order_by="id")           # a pandas frame of plain Python values
"""

import json
import os
import uuid
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import pandas as pd
import pytest

from tests.conftest import connect_duckdb
from tests.servers import postgres, spark, trino

ROOT = Path(__file__).resolve().parents[2]
ADAPTERS = [
    pytest.param("duckdb", marks=pytest.mark.xdist_group("dbt-duckdb")),
    pytest.param("postgres", marks=pytest.mark.xdist_group("dbt-postgres")),
    pytest.param("spark", marks=pytest.mark.xdist_group("spark")),
]


def project_on(adapter, folder, request, **settings):
    """A project on one of ADAPTERS, whose server is started only now."""
    pytest.importorskip(f"dbt.adapters.{adapter}")
    server = None if adapter == "duckdb" else request.getfixturevalue(f"{adapter}_server")
    return DbtProject(folder, adapter, server, **settings)


def invoke(folder, *arguments, logged=None):
    """Run dbt in a project's folder. Returns dbt's result and the errors that it logged."""
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager
    from dbt.cli.main import dbtRunner

    errors = []

    def listen(event):
        if logged is not None and event.info.name == "JinjaLogInfo":
            logged.append(event.info.msg)
        if event.info.level == "error":
            errors.append(event.info.msg)

    quiet = ["--no-version-check", "--log-level", "none", "--log-level-file", "none"]
    with chdir(folder), patch.dict(os.environ, DO_NOT_TRACK="1"):
        outcome = dbtRunner(callbacks=[listen]).invoke([*arguments, *quiet])
    # dbt-duckdb would keep the file locked for as long as this process lives.
    DuckDBConnectionManager.close_all_connections()
    return outcome, "\n".join([*errors, str(outcome.exception or "")]).strip()


class DbtProject:
    """`settings` are added to dbt_project.yml. Each project has a schema of its own."""

    def __init__(self, folder, adapter="duckdb", server=None, **settings):
        self.folder, self.adapter, self.server = Path(folder), adapter, server
        self.schema = f"dbt_{uuid.uuid4().hex[:8]}"
        self.database = self.folder / "warehouse.duckdb"
        self._sources = {}
        project = {"name": "shop", "profile": "shop", "config-version": 2, **settings}
        self.write("dbt_project.yml", project)
        output = {"type": adapter, "schema": self.schema, "threads": 1, **self._credentials()}
        self.write("profiles.yml", {"shop": {"target": "test", "outputs": {"test": output}}})

    def _credentials(self):
        if self.adapter == "duckdb":
            offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
            return {"path": str(self.database), "config_options": offline}
        if self.adapter == "spark":
            return {"method": "session", "host": "localhost"}
        if self.adapter == "trino":
            url = urlsplit(self.server)
            return {
                "host": url.hostname,
                "port": url.port,
                "user": url.username,
                "database": "memory",
            }
        fields = ("host", "port", "user", "password", "dbname")
        return {field: getattr(self.server, field) for field in fields}

    def write(self, path, content):
        """Write text as it is, and anything else as JSON, which is also YAML."""
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        file.write_text(text, encoding="utf-8", newline="")
        return file

    def load(self, materialized="view", **tables):
        """Store Arrow tables, each as `source('raw', NAME)` with a model NAME over it."""
        for name, rows in tables.items():
            stored = self._sources[name] = f"{self.schema}_{name}"
            if self.adapter == "duckdb":
                with connect_duckdb() as duck:
                    duck.execute(f"ATTACH '{self.database}' AS warehouse")
                    duck.register("arrow_rows", rows)
                    duck.execute(f"CREATE OR REPLACE TABLE warehouse.{stored} AS FROM arrow_rows")
            else:
                engines = {"postgres": postgres, "spark": spark, "trino": trino}
                engines[self.adapter].load(self.server, stored, rows)
            config = f"{{{{ config(materialized='{materialized}') }}}}"
            self.write(
                f"models/{name}.sql", f"{config}\nselect * from {{{{ source('raw', '{name}') }}}}"
            )
        schema = {"duckdb": "main", "postgres": "public"}.get(self.adapter, "default")
        listed = [{"name": name, "identifier": stored} for name, stored in self._sources.items()]
        self.write(
            "models/raw.yml", {"sources": [{"name": "raw", "schema": schema, "tables": listed}]}
        )

    def install_macros(self):
        self.write("packages.yml", {"packages": [{"local": str(ROOT)}]})
        self.dbt("deps")

    def dbt(self, *arguments, check=True):
        """Run dbt. Returns each node's result by name; `errors` then holds what dbt logged."""
        logged = []
        outcome, self.errors = invoke(self.folder, *arguments, logged=logged)
        self.logged = "\n".join(logged)
        self.succeeded = outcome.success
        assert outcome.success or not check, self.errors
        return {each.node.name: each for each in getattr(outcome.result, "results", ())}

    def query(self, sql):
        """A query's rows, not read through dbt or sqlcat."""
        if self.adapter == "trino":
            return trino.query(self.server, sql)
        if self.adapter == "spark":
            found = self.server.sql(sql)
            return pd.DataFrame(map(tuple, found.collect()), columns=found.columns, dtype=object)
        if self.adapter == "duckdb":
            import duckdb

            connection = duckdb.connect(self.database)
        else:
            connection = self.server.connect()
        with connection:
            cursor = connection.execute(sql)
            names = [column[0] for column in cursor.description]
            return pd.DataFrame(cursor.fetchall(), columns=names, dtype=object)

    def table(self, model, order_by=None):
        order = f" order by {order_by}" if order_by else ""
        return self.query(f"select * from {self.schema}.{model}{order}")
