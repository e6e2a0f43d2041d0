"""`project.yml` files, and the settings that they give each folder."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path, PurePosixPath
from posixpath import dirname, join
from typing import Any

from airflow_jm_provider.core.spec.common import Project
from airflow_jm_provider.core.spec.documents import Loaded, merge, read_source
from airflow_jm_provider.core.spec.problems import Problem
from airflow_jm_provider.core.spec.reader import Unreadable, read_documents
from airflow_jm_provider.core.spec.validation import validate


class Projects:
    """Reads each `project.yml` once, and merges those that apply to a folder."""

    def __init__(self, root: Path, timezone: str) -> None:
        self.root, self.timezone = root, timezone
        #: Every project.yml that has been read.
        self.names: list[str] = []
        self._read: dict[str, tuple[dict[str, Any], list[Problem]]] = {}

    def of(self, directory: str) -> tuple[dict[str, Any], list[Problem]]:
        """Return a folder's settings, and the errors of the files that they come from.

        A nearer project.yml overrides those above it. Files above the root count too, so the choice of root changes
        nothing.
        """
        if directory not in self._read:
            above = not directory or directory.startswith("..")
            at_top = above and directory.count("..") == len(self.root.parents)
            parent = join(directory, "..") if above else dirname(directory)
            settings, errors = ({"timezone": self.timezone}, []) if at_top else self.of(parent)
            names = [join(directory, file) for file in ("project.yml", "project.yaml")]
            names = [name for name in names if (self.root / name).is_file()]
            if directory.startswith(".."):  # other tools use this file name too
                names = [name for name in names if _is_ours(self.root, name)]
            self.names += names
            if len(names) > 1:
                errors = [*errors, Problem(names[1], 1, 1, "this folder has a project.yml too; keep one")]
            elif names:
                own, own_errors = _read_project(self.root, names[0])
                settings, errors = merge(settings, own), errors + own_errors
            self._read[directory] = settings, errors
        return self._read[directory]


def is_project_of(name: str, document: str) -> bool:
    """Return whether the file is a project.yml that applies to the document. Both paths are relative to the root."""
    path = PurePosixPath(name)
    return path.stem == "project" and (path.parts[0] == ".." or PurePosixPath(document).is_relative_to(path.parent))


def _is_ours(root: Path, name: str) -> bool:
    with suppress(Unreadable):
        return bool(re.search(r"^\W{0,2}(projectId|timezone|defaults)\W?:", read_source(root, name).text, re.MULTILINE))
    return False


def _read_project(root: Path, name: str) -> tuple[dict[str, Any], list[Problem]]:
    try:
        source = read_source(root, name)
        data, duplicates = read_documents(source)
    except Unreadable as error:
        return {}, [error.problem]
    loaded = Loaded(errors=duplicates)
    if any(data[1:]):
        loaded.errors.append(source.locate(1, (), "project.yml holds one document; remove the `---`"))
    raw = (data[0] if data else None) or {}
    loaded.report(source, 0, validate(Project, raw)[1])
    return {} if loaded.errors else raw, loaded.errors
