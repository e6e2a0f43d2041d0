"""`--dir`: a catalogue from a folder, with no Airflow running or imported."""

from __future__ import annotations

import gc
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_jm_provider.cli.output import printable
from airflow_jm_provider.core.catalog.catalog import Catalog, build_pipelines
from airflow_jm_provider.core.catalog.pipeline import pipeline_of
from airflow_jm_provider.core.catalog.remote_projects import parse_project_connections
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.spec.pipeline import PipelineDoc

if TYPE_CHECKING:
    from datetime import date

    from airflow_jm_provider.core.tables.ledger import Ledger, LedgerReader
    from airflow_jm_provider.core.tables.model import Table

_SHOWN_ERRORS = 10


def _open(directory: str) -> Folder:
    gc.disable()  # the command ends soon, and collections would take a third of its time
    zone = os.environ.get("AIRFLOW__CORE__DEFAULT_TIMEZONE", "UTC")
    return Folder(Path(directory), "UTC" if zone.lower() in ("utc", "system") else zone)


def _catalog_of(loaded: Loaded) -> Catalog:
    remote = parse_project_connections(os.environ.get("AIRFLOW__JM__PROJECT_CONNECTIONS", ""))
    pipelines = build_pipelines(loaded)
    return Catalog(pipelines, remote, len({error.file for error in loaded.errors}))


def read(directory: str) -> tuple[Catalog, Loaded]:
    loaded = _open(directory).load()
    return _catalog_of(loaded), loaded


def around(directory: str, dag_id: str) -> Catalog:
    """Just a pipeline and its upstreams, if all of them are sound pipeline documents; otherwise everything."""
    folder = _open(directory)
    if (own := folder.find(dag_id)) and isinstance(own.model, PipelineDoc):
        found = [folder.find(name) for name in {dag_id, *(wait.dag_id for wait in pipeline_of(own).waits)}]
        if len(documents := [d for d in found if d and isinstance(d.model, PipelineDoc)]) == len(found):
            return _catalog_of(Loaded(documents))
    return catalog(directory)


def catalog(directory: str, strict: bool = False) -> Catalog:
    """Of the sound documents. The errors of the others are shown, since they may be why something is missing."""
    found, loaded = read(directory)
    errors = "\n".join(map(str, sorted(set(loaded.errors))[:_SHOWN_ERRORS]))
    if errors and strict:
        raise JmError(f"mend the documents in {directory} first:\n{errors}")
    if errors:
        print(f"warning: {found.broken_files} broken file(s) are left out:\n{printable(errors)}", file=sys.stderr)
    return found


def baseline(arguments: Namespace, present: Catalog) -> LedgerReader:
    """Without --baseline, nothing has changed."""
    older = catalog(arguments.baseline, strict=True) if arguments.baseline else present

    def read_ledger(tables: list[Table], first: date, last: date) -> Ledger:
        from airflow_jm_provider.core.tables.ledger import baseline_ledger

        return baseline_ledger(older.tables)

    return read_ledger


def refuse_lone_baseline(arguments: Namespace) -> None:
    if arguments.baseline:
        raise JmError("--baseline compares two folders; add --dir with the present one")
