"""Reads the catalogue from a folder, for `--dir`. Airflow is neither running nor imported."""

from __future__ import annotations

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_jm_provider.cli.output import printable
from airflow_jm_provider.core.catalog.catalog import Catalog, build_pipelines
from airflow_jm_provider.core.catalog.pipeline import pipeline_of, start_pipeline
from airflow_jm_provider.core.catalog.remote_projects import parse_project_connections
from airflow_jm_provider.core.errors import JmError, plural
from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.spec.inputs import with_inputs
from airflow_jm_provider.core.spec.pipeline import PipelineDoc
from airflow_jm_provider.core.spec.related import related_to

if TYPE_CHECKING:
    from datetime import date

    from airflow_jm_provider.core.tables.model.table import Table
    from airflow_jm_provider.core.tables.records.entries import RecordsReader, TableRecords

_SHOWN_ERRORS = 10


def _open(directory: str) -> Folder:
    gc.disable()  # the command ends soon, and collections would take a third of its time
    zone = os.environ.get("AIRFLOW__CORE__DEFAULT_TIMEZONE", "UTC")
    syntax = os.environ.get("AIRFLOW__CORE__DAG_IGNORE_FILE_SYNTAX", "glob")
    return Folder(Path(directory), "UTC" if zone.lower() in ("utc", "system") else zone, ignore_syntax=syntax)


def _catalog_of(loaded: Loaded) -> Catalog:
    remote = parse_project_connections(os.environ.get("AIRFLOW__JM__PROJECT_CONNECTIONS", ""))
    pipelines = build_pipelines(loaded)
    return Catalog(pipelines, remote, len({error.file for error in loaded.errors}))


def read(directory: str) -> tuple[Catalog, Loaded]:
    """The catalogue of the whole folder, and its documents with their problems. Nothing is printed."""
    loaded = _open(directory).load()
    return _catalog_of(loaded), loaded


def around(directory: str, dag_id: str) -> Catalog:
    """A catalogue of just one DAG, its upstreams and the inputs of their tables, which is quicker to read.

    If one of those has an error, the whole folder is read.
    """
    folder = _open(directory)
    if own := folder.find(dag_id):
        stated = pipeline_of(own) if isinstance(own.model, PipelineDoc) else start_pipeline(own)
        if not isinstance(own.model, PipelineDoc):
            stated.add_gate(own.model.spec, own.model.metadata.project_id)
        found = [folder.find(name) for name in {dag_id, *(wait.dag_id for wait in stated.waits)}]
        if all(found):
            near = _catalog_of(loaded := with_inputs(folder, Loaded(list(filter(None, found)))))
            if not (loaded.errors or loaded.claims):
                return near
    return catalog(directory)


def catalog(directory: str, strict: bool = False, about: Collection[str] = ()) -> Catalog:
    """The catalogue of the sound documents. The others' errors are printed, since they may explain a gap.

    :param strict: Raise `JmError` if any document has an error.
    :param about: The DAGs that the question is about. Tables that have nothing to do with them are left out.
    """
    whole = _open(directory).load()
    found = _catalog_of(loaded := related_to(whole, about))
    if loaded.errors != whole.errors:  # a message may suggest any other table's name
        found = _catalog_of(loaded := whole)
    errors = "\n".join(map(str, sorted(set(loaded.errors))[:_SHOWN_ERRORS]))
    if errors and strict:
        raise JmError(f"mend the documents in {directory} first:\n{errors}")
    if errors:
        print(f"warning: left out {plural(found.broken_files, 'broken file')}:\n{printable(errors)}", file=sys.stderr)
    return found


def baseline(arguments: Namespace, present: Catalog) -> RecordsReader:
    """Table records as if every date had been computed by the documents in `--baseline`, or else by today's."""
    older = catalog(arguments.baseline, strict=True) if arguments.baseline else present

    def read_table_records(tables: list[Table], first: date, last: date) -> TableRecords:
        from airflow_jm_provider.core.tables.records.renames import renamed_baseline  # noqa: PLC0415 (commands)

        return renamed_baseline(older.tables)

    return read_table_records


def refuse_lone_baseline(arguments: Namespace) -> None:
    """Raise `JmError` if `--baseline` is given. Call it when `--dir` is not."""
    if arguments.baseline:
        raise JmError("--baseline compares two folders; add --dir with the present one")
