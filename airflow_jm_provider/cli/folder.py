"""`--dir`: a catalogue from a folder, with no Airflow running or imported."""

from __future__ import annotations

import gc
import os
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_jm_provider.core.catalog.catalog import Catalog, build_pipelines
from airflow_jm_provider.core.catalog.waits import parse_project_connections
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.core.spec.folder import Folder

if TYPE_CHECKING:
    from datetime import date

    from airflow_jm_provider.core.tables.ledger import Ledger, LedgerReader
    from airflow_jm_provider.core.tables.model import Table


def read(directory: str) -> tuple[Catalog, Loaded]:
    gc.disable()  # the command ends soon, and collections would take a third of its time
    zone = os.environ.get("AIRFLOW__CORE__DEFAULT_TIMEZONE", "UTC")
    loaded = Folder(Path(directory), "UTC" if zone.lower() in ("utc", "system") else zone).load()
    remote = parse_project_connections(os.environ.get("AIRFLOW__JM__PROJECT_CONNECTIONS", ""))
    return Catalog(build_pipelines(loaded.documents, loaded), remote), loaded


def sound_catalog(directory: str) -> Catalog:
    """An answer that left out a broken document could miss an upstream or a downstream without saying so."""
    catalog, loaded = read(directory)
    if loaded.errors:
        raise JmError("\n".join([f"mend the documents in {directory} first:", *map(str, sorted(loaded.errors)[:20])]))
    return catalog


def baseline(arguments: Namespace, catalog: Catalog) -> LedgerReader:
    """Without --baseline, nothing has changed."""
    older = sound_catalog(arguments.baseline) if arguments.baseline else catalog

    def read_ledger(tables: list[Table], first: date, last: date) -> Ledger:
        from airflow_jm_provider.core.tables.ledger import baseline_ledger

        return baseline_ledger(older.tables)

    return read_ledger


def refuse_lone_baseline(arguments: Namespace) -> None:
    if arguments.baseline:
        raise JmError("--baseline compares two folders; add --dir with the present one")
