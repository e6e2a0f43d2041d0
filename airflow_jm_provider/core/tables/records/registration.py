"""What the warehouse has on record about a logical table, apart from its dates."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from airflow_jm_provider.core.tables.model.fingerprints import digest
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records.entries import FORMAT
from airflow_jm_provider.core.tables.sql.relations import Layout


@dataclass
class Registration:
    """A table's row in `jm_tables`. Its attribute names are the stored JSON keys."""

    #: The DAG id and the connection of the table that the view belongs to.
    owner: list[str] = field(default_factory=list)
    #: The path of its document, as the worker saw it.
    file: str = ""
    #: A digest of each definition that has run, in the order in which they came.
    definitions: list[str] = field(default_factory=list)
    #: The latest version of the DAG under which the last of them has run.
    dag_version: str = ""
    #: Every physical table that was ever made for it.
    layouts: dict[str, Layout] = field(default_factory=dict)
    #: The physical table that each node writes, by the node's name.
    current: dict[str, str] = field(default_factory=dict)
    #: The view's key, and its key and fields with their types.
    keys: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    #: The indexes that we made, each with its table and whether it is unique.
    indexes: dict[str, list[Any]] = field(default_factory=dict)
    null_keys: bool = False
    #: The table whose rows the view joins the others to; empty if it groups a union.
    anchor: str = ""
    #: Of the physical tables, the wide copy that the view reads, if it has one.
    copy: str = ""
    #: Where writes list their dates as behind: a digest of the copy that the view reads. It is empty while the view
    #: reads none, and None if it never has.
    copied: str | None = None
    #: The digest of the views' queries.
    view: str = ""
    #: The schema that this was read from, which has the physical tables too.
    storage: str = ""
    #: The own schema of the connection that wrote it; empty if that is `storage`.
    home: str = ""
    #: The schema that its physical tables are on their way to.
    moving_to: str = ""
    #: The schema of its views. Here and in `views`, empty stands for the connection's own.
    view_schema: str = ""
    #: The schema and name of each view that we made and have not dropped.
    views: list[list[str]] = field(default_factory=list)
    #: For a snapshot, the date that `_latest` showed when the fields last changed, if any. None for other tables.
    latest: str | None = None
    #: By column, and the view's own under the empty name. A description that was removed leaves an empty text.
    comments: dict[str, str] = field(default_factory=dict)
    #: The digest of the comments that were last set.
    commented: str = ""
    #: The new name of each physical table, while a rename is under way.
    renaming: dict[str, str] = field(default_factory=dict)
    #: The renames that the records have followed: the old names of fields, and the old parts of their fingerprints.
    renamed: dict[str, str] = field(default_factory=dict)
    former: dict[str, dict[str, str]] = field(default_factory=dict)
    serial: int = 0
    format: int = FORMAT

    def has_unique_key(self, physical: str) -> bool:
        """Whether an index of ours refuses a repeated key in this physical table."""
        return [physical, True] in self.indexes.values()

    @property
    def owned(self) -> set[str]:
        """The view's fields that have entries in the records."""
        return self.columns.keys() - set(self.keys) or set(self.keys)

    @property
    def home_schema(self) -> str:
        return self.home or self.storage

    def views_made(self) -> list[tuple[str, str]]:
        """The schema and the name of each view that we made and have not dropped."""
        return [(schema or self.home_schema, name) for schema, name in self.views]

    def record_views(self, views: Iterable[tuple[str, str]]) -> None:
        """Replaces the list that `views_made` gives."""
        self.views = sorted(["" if schema == self.home_schema else schema, name] for schema, name in views)

    def follow(self, table: Table, dag_version: str) -> None:
        """Makes this definition the latest."""
        definition = definition_of(table)
        self.definitions = [*(each for each in self.definitions if each != definition), definition]
        self.dag_version = max(self.dag_version, dag_version)

    def is_older(self, table: Table, dag_version: str) -> bool:
        """Whether a later definition has run. One that comes back under a later version of the DAG is not older."""
        return definition_of(table) in self.definitions[:-1] and dag_version <= self.dag_version


def definition_of(table: Table) -> str:
    """A digest of the table's document, apart from its connection."""
    return digest(table.spec.model_dump(mode="json", exclude={"connection"}, exclude_defaults=True))
