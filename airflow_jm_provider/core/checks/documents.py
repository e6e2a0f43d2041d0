"""What a running task can learn about its upstreams from the DAG files on its worker."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from airflow_jm_provider.core.catalog.pipeline import Timing, pipeline_of, timing_of
from airflow_jm_provider.core.checks.check import Upstream
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.spec.pipeline import PipelineDoc


class Bundle(NamedTuple):
    """The DAG bundle that the task runs from, and its folder on this worker."""

    name: str
    version: str | None
    path: Path

    def has(self, file: str) -> bool:
        """Return whether the bundle has the file, or a zip file that would hold it."""
        return any((self.path / part).is_file() for part in (Path(file), *Path(file).parents))

    def may_define(self, dag_id: str, old_file: str, unparsed_since: datetime) -> bool:
        """Return whether a Python DAG whose file is gone may only have moved within the bundle.

        It may if another file names it as its DAG, or changed so recently that Airflow has not parsed it.
        """
        name = re.escape(dag_id)
        defines = re.compile(rf"""(\bdag_id\s*=|\bdag\()\s*["']{name}["']|\bdef {name}\(""".encode(), re.I)
        for path in (*self.path.rglob("*.py"), *self.path.rglob("*.zip")):
            # Moving a folder marks the folder as changed, and not the files in it.
            folders = path.relative_to(self.path).parents[:-1] if path.name == Path(old_file).name else ()
            with suppress(OSError):
                changed = max(each.stat().st_ctime for each in (path, *map(self.path.joinpath, folders)))
                if changed > unparsed_since.timestamp() or defines.search(path.read_bytes()):
                    return True
        return False


@dataclass(frozen=True)
class Documents:
    """Finds a checker's upstreams among the documents in some folders. `own` is the timing of the checker's DAG."""

    folders: list[Folder]
    own_dag_id: str
    own: Timing
    bundle: Bundle | None = None

    def upstream(self, dag_id: str, search: bool) -> Upstream | None:
        """Describe the DAG from its document, or return None. `search` allows reading every file to find it."""
        if dag_id == self.own_dag_id:
            return Upstream(self.own, is_self=True, definition_read=True)
        for folder in self.folders:
            if document := folder.find(dag_id, search):
                tasks = pipeline_of(document).tasks if isinstance(document.model, PipelineDoc) else None
                file, spec = folder.root / document.source.name, document.model.spec
                assets = tuple(asset.name or asset.uri for asset in spec.trigger.triggering_assets)
                return Upstream(
                    timing_of(spec), is_document=True, tasks=tasks, definition_read=True, file=file, assets=assets
                )
        return None

    def present_id(self, dag_id: str) -> str:
        """Return the DAG's id after a rename, or the same id if no document is renamed from it."""
        if dag_id == self.own_dag_id or any(folder.find(dag_id, search=False) for folder in self.folders):
            return dag_id
        return next((folder.heirs[dag_id] for folder in self.folders if dag_id in folder.heirs), dag_id)

    def broken(self, dag_id: str) -> str | None:
        """Say where the error is, if a broken file seems meant to define the DAG."""
        errors = (error for folder in self.folders for error in folder.errors_near(dag_id))
        return next((f"its document is broken, at {error.file}:{error.line}" for error in errors), None)
