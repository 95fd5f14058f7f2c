"""dbt: a project's connection as a source of data, and encodings as its models."""

from sqlcat.dbt.encodings import Synced, sync
from sqlcat.dbt.folder import Changes
from sqlcat.dbt.project import Project
from sqlcat.dbt.write import write_models

__all__ = ["Changes", "Project", "Synced", "sync", "write_models"]
