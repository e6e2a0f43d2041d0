"""A folder of documents: all of them, or just those that one task needs."""

from __future__ import annotations

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from posixpath import basename, dirname, join
from typing import Any

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.common import Project
from airflow_jm_provider.core.spec.documents import KIND_OF_SUFFIX, Document, Loaded, load_file, merge, read_source
from airflow_jm_provider.core.spec.problems import Problem
from airflow_jm_provider.core.spec.reader import MAX_BYTES, Unreadable, read_documents
from airflow_jm_provider.core.spec.table import MetricsDoc, TableDoc
from airflow_jm_provider.core.spec.validation import validate

SUFFIXES = tuple(f".{kind}.{ending}" for kind in KIND_OF_SUFFIX for ending in ("yml", "yaml"))
CONTROLLER_DAG_ID = "jm_backfill"
CONTROLLER_TASK_ID = "backfill"


class Folder:
    def __init__(self, root: Path, timezone: str = "UTC", hints: Path | None = None) -> None:
        """`hints` is a directory in which to remember the file of each DAG; it is only ever a shortcut."""
        if not root.is_dir():
            raise JmError(f"`{root}` is not a folder; name the folder that holds the documents")
        self.root = root.absolute()  # links stay: a synced folder is one that moves with each commit
        self.timezone = timezone
        self._hints = hints
        self._files: dict[str, Loaded] = {}
        self._projects: dict[str, tuple[dict[str, Any], list[Problem]]] = {}

    @cached_property
    def names(self) -> list[str]:
        """Every document file, relative to the root. Hidden files and folders are passed over."""
        found, seen = [], set()
        for directory, folders, files in os.walk(self.root, followlinks=True):
            if (real := os.path.realpath(directory)) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(folder for folder in folders if not folder.startswith((".", "__")))
            prefix = Path(directory).relative_to(self.root).as_posix().removeprefix(".")
            found += [join(prefix, file) for file in files if file.lower().endswith(SUFFIXES) and file[0] != "."]
        return sorted(found)

    def load(self, names: Iterable[str] | None = None) -> Loaded:
        names = self.names if names is None else list(names)
        loaded = Loaded(complete=len(names) == len(self.names))
        for name in names:
            loaded.add(self._file(name))
        loaded.errors = list(dict.fromkeys(loaded.errors))  # files under one broken project.yml repeat its errors
        return _without_clashes(loaded)

    def find(self, dag_id: str, search: bool = True) -> Document[Any] | None:
        """A DAG's document, reading as few files as possible. Without `search`, only where it is known or likely."""
        hint = self._hints and self._hints / hashlib.sha256(dag_id.encode()).hexdigest()[:32]
        known: list[str] = []
        with suppress(OSError, ValueError):
            known = hint.read_text("utf-8").splitlines() if hint else []
        known = [name for name in known if name.lower().endswith(SUFFIXES) and not name.startswith("/")]
        for name in chain(known, self._candidates(dag_id, search)):
            if document := self._in(name, dag_id):
                with suppress(OSError):
                    if hint and name not in known:  # seen from another root, the same file has another name
                        hint.parent.mkdir(parents=True, exist_ok=True)
                        hint.write_text("\n".join([name, *known[:3]]), "utf-8")
                return document
        return None

    def errors_near(self, dag_id: str) -> list[Problem]:
        """The errors of files that may be meant to define the DAG."""
        return [error for name in self._candidates(dag_id) for error in self._file(name).errors]

    def with_inputs(self, loaded: Loaded) -> list[Document[Any]]:
        """The loaded documents, and any others that their logical tables are built from."""
        if loaded.complete:
            return loaded.documents
        found = {id(document): document for document in loaded.documents}
        asked: set[str] = set()
        while wanted := {word for document in found.values() for word in _inputs(document)} - asked:
            asked |= wanted
            for document in self.load(self._mentioning(wanted)).documents:
                if not isinstance(document.model, TableDoc) or document.model.metadata.name.lower() in asked:
                    found[id(document)] = document
        return list(found.values())

    def _in(self, name: str, dag_id: str) -> Document[Any] | None:
        documents = self._file(name).documents
        return next((d for d in documents if d.dag_id == dag_id and not isinstance(d.model, MetricsDoc)), None)

    def _candidates(self, dag_id: str, search: bool = True) -> Iterator[str]:
        name = re.sub(r"^[0-9]+\.", "", dag_id)
        yield from (name + suffix for suffix in SUFFIXES if (self.root / (name + suffix)).is_file())
        if search:
            yield from (file for file in self.names if basename(file).startswith(f"{name}."))
            yield from self._mentioning([name])

    def _mentioning(self, words: Collection[str]) -> Iterator[str]:
        pattern = re.compile(rb"(?:%b)(?![a-z0-9_])" % b"|".join(re.escape(w.encode().lower()) for w in words))
        for name in self.names:
            with suppress(OSError), open(f"{self.root}/{name}", "rb") as file:  # noqa: PTH123
                size = min(os.fstat(file.fileno()).st_size, MAX_BYTES)
                if pattern.search(file.read(size).lower()):
                    yield name

    def _file(self, name: str) -> Loaded:
        if name not in self._files:
            project, errors = self._project(dirname(name))
            self._files[name] = Loaded(errors=errors) if errors else load_file(self.root, name, project)
        return self._files[name]

    def _project(self, directory: str) -> tuple[dict[str, Any], list[Problem]]:
        """The settings of the nearest project.yml over those above it, so the same from whichever root it is seen."""
        if directory not in self._projects:
            above = not directory or directory.startswith("..")
            at_top = above and directory.count("..") == len(self.root.parents)
            parent = join(directory, "..") if above else dirname(directory)
            settings, errors = ({"timezone": self.timezone}, []) if at_top else self._project(parent)
            names = [join(directory, file) for file in ("project.yml", "project.yaml")]
            names = [name for name in names if (self.root / name).is_file()]
            if directory.startswith(".."):  # other tools use this file name too
                names = [name for name in names if _is_ours(self.root, name)]
            if len(names) > 1:
                errors = [*errors, Problem(names[1], 1, 1, "this folder has a project.yml too; keep one")]
            elif names:
                own, own_errors = _read_project(self.root, names[0])
                settings, errors = merge(settings, own), errors + own_errors
            self._projects[directory] = settings, errors
        return self._projects[directory]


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


def _inputs(document: Document[Any]) -> list[str]:
    model = document.model
    if isinstance(model, TableDoc):
        words = [source.table for source in model.spec.sources]
        words += [word for f in model.spec.fields for word in (f.atomic_metric, f.business_filter) if word]
    else:
        words = [model.spec.table] if isinstance(model, MetricsDoc) else []
    return [word.lower().rpartition(".")[2].strip('"` ') for word in words]


def _without_clashes(loaded: Loaded) -> Loaded:
    by_id: defaultdict[tuple[bool, str], list[Document[Any]]] = defaultdict(list)
    for document in loaded.documents:
        by_id[isinstance(document.model, MetricsDoc), document.dag_id].append(document)
    loaded.documents = []
    for (_, dag_id), documents in by_id.items():
        if len(documents) == 1 and dag_id != CONTROLLER_DAG_ID:
            loaded.documents += documents
            continue
        for document in documents:
            other = next((d.source.name for d in documents if d is not document), "the backfill DAG")
            message = f"`{dag_id}` is also the name in {other}; rename one, or give them different projects"
            loaded.errors.append(document.problem(("metadata", "name"), message))
    return loaded
