"""Trino, through its DB-API client."""

import json
from contextlib import ExitStack
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from sqlcat.engines.dbapi import DbApi
from sqlcat.engines.urls import Url, driver
from sqlcat.engines.warehouse import as_text
from sqlcat.errors import SqlcatError, listing
from sqlcat.sql.dialects import DIALECTS
from sqlcat.sql.trees import Node

_TYPES = {pa.string(): "VARCHAR", pa.float64(): "DOUBLE"}
_OPTIONS = ("http_scheme", "timezone", "verify", "access_token")


class Trino(DbApi):
    most_inline_rows = 100

    def __init__(self, connection: Any, cleanup: ExitStack) -> None:
        super().__init__(connection, DIALECTS["trino"], cleanup)

    @classmethod
    def open(cls, url: Url, cleanup: ExitStack) -> "Trino":
        dbapi, auth = driver("trino.dbapi", extra="trino"), driver("trino.auth", extra="trino")
        if unknown := [name for name in url.options if name not in _OPTIONS]:
            raise SqlcatError(f"a Trino URL takes {listing(_OPTIONS)}, not {listing(unknown)}.")
        options: dict[str, Any] = {"timezone": "UTC", **url.options}
        if token := options.pop("access_token", None):
            options["auth"] = auth.JWTAuthentication(token)
        elif url.password:
            options["auth"] = auth.BasicAuthentication(url.user, url.password)
        if "auth" in options:
            options.setdefault("http_scheme", "https")
        if options.get("verify") in ("true", "false"):  # anything else is a certificate's path
            options["verify"] = options["verify"] == "true"
        catalog, _, schema = map(unquote, url.path.partition("/"))
        with url.connecting():
            connection = dbapi.connect(
                host=url.host,
                port=url.port,
                user=url.user or "sqlcat",
                catalog=catalog or None,
                schema=schema or None,
                **options,
            )
            cleanup.callback(connection.close)
            connection.cursor().execute("SELECT 1").fetchall()  # the client connects lazily
        return cls(connection, cleanup)

    def execute(self, statement: str) -> None:
        with self.cursor(statement) as cursor:
            cursor.fetchall()  # a statement is not done until its result has been read

    def reason(self, error: BaseException) -> str:
        return str(getattr(error, "message", None) or super().reason(error))[:600]

    def stage(self, rows: pa.Table) -> Node:
        return self.carried(rows)

    def literal(self, rows: pa.Table) -> str:
        """One JSON text, since Trino takes a millisecond to plan each row of VALUES."""
        cells = list(zip(*map(as_text, rows.columns), strict=True))
        text = self.dialect.string(json.dumps(cells, ensure_ascii=False, separators=(",", ":")))
        columns = ", ".join(
            f"CAST(cells[{index}] AS {_TYPES.get(field.type, 'BIGINT')}) "
            f"AS {self.dialect.quote(field.name)}"
            for index, field in enumerate(rows.schema, 1)
        )
        unnested = f"UNNEST(CAST(JSON_PARSE({text}) AS ARRAY(ARRAY(VARCHAR)))) AS t(cells)"
        return f"SELECT {columns} FROM {unnested}"
