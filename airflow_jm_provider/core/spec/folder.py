"""Finds and loads the documents in a folder: all of them, or just those that one task needs."""

from __future__ import annotations

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, filterfalse
from pathlib import Path
from posixpath import basename, dirname, join
from typing import Any

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID
from airflow_jm_provider.core.spec.claims import defined_names, guess_defined_names
from airflow_jm_provider.core.spec.common import Defaults
from airflow_jm_provider.core.spec.documents import KIND_OF_SUFFIX, Document, Loaded, load_file
from airflow_jm_provider.core.spec.hints import Hints
from airflow_jm_provider.core.spec.ignoring import IgnoreRules
from airflow_jm_provider.core.spec.problems import Problem
from airflow_jm_provider.core.spec.projects import Projects, is_project_of
from airflow_jm_provider.core.spec.reader import MAX_BYTES
from airflow_jm_provider.core.spec.renames import drop_contested, present_ids
from airflow_jm_provider.core.spec.salvage import Salvaged, salvage_notify
from airflow_jm_provider.core.spec.settings import Notifier
from airflow_jm_provider.core.spec.table import MetricsDoc

SUFFIXES = tuple(f".{kind}.{ending}" for kind in KIND_OF_SUFFIX for ending in ("yml", "yaml"))


class Folder:
    """A folder of documents. Each file is read at most once, so make a new `Folder` to see later edits."""

    def __init__(
        self,
        root: Path,
        timezone: str = "UTC",
        hints: Path | None = None,
        ignore_syntax: str = "glob",
        top: Path | None = None,
    ) -> None:
        """`timezone` is for documents and projects that state none.

        `hints` is a directory in which to remember where documents were found. `ignore_syntax` and `top` say how
        `.airflowignore` files are read.
        """
        if not root.is_dir():
            raise JmError(f"`{root}` is not a folder; name the folder that holds the documents")
        self.root = root.absolute()  # symlinks are not resolved: a synced folder's target changes with each commit
        self.hints = Hints(hints)
        self._ignoring = IgnoreRules(Path(os.path.normpath(self.root)), ignore_syntax, top)
        self._projects = Projects(self.root, timezone)
        self._files: dict[str, Loaded] = {}
        #: A chain of tables takes one search for each link, so the text of each file that has the pattern is kept.
        self._searched: dict[tuple[str, str], str] = {}

    @cached_property
    def names(self) -> list[str]:
        """The path of every document file, relative to the root. Hidden and ignored files and folders are left out."""
        found, seen = [], set()
        for directory, folders, files in os.walk(self.root, followlinks=True):
            if (real := os.path.realpath(directory)) in seen:
                folders.clear()
                continue
            seen.add(real)
            prefix = Path(directory).relative_to(self.root).as_posix().removeprefix(".")
            visible = (folder for folder in folders if not folder.startswith((".", "__")))
            folders[:] = sorted(folder for folder in visible if not self._ignoring.ignores(join(prefix, folder), True))
            found += [join(prefix, file) for file in files if file.lower().endswith(SUFFIXES) and file[0] != "."]
        return sorted(filterfalse(self._ignoring.ignores, found))

    def load(self, names: Iterable[str] | None = None) -> Loaded:
        """Load these files, by default all. Documents whose names or former names clash become errors."""
        names = self.names if names is None else list(names)
        loaded = Loaded(complete=len(names) == len(self.names))
        for name in names:
            loaded.add(self.file(name))
        loaded.errors = list(dict.fromkeys(loaded.errors))  # files under one broken project.yml repeat its errors
        _drop_clashes(loaded)
        drop_contested(loaded)
        kept = set(map(id, loaded.documents))
        for name in names:
            file = self.file(name)
            sound = [document for document in file.documents if id(document) in kept]
            if file.errors or len(sound) < len(file.documents):
                loaded.claims |= dict.fromkeys(
                    guess_defined_names(name, self._text(name)).difference(*map(defined_names, sound)), name
                )
        return loaded

    def find(self, dag_id: str, search: bool = True) -> Document[Any] | None:
        """Return a DAG's document, reading as few files as possible.

        Without `search`, it looks only where the document was found before, and in the root's file of that name.
        """
        known = [name for name in self.hints.read(dag_id) if name.lower().endswith(SUFFIXES) and name[0] != "/"]
        for name in chain(filterfalse(self._ignoring.ignores, known), self._candidates(dag_id, search)):
            if document := self._in(name, dag_id):
                if name not in known:  # seen from another root, the same file has another name
                    self.hints.write(dag_id, [name, *known[:3]])
                return document
        return None

    @cached_property
    def heirs(self) -> dict[str, str]:
        """Maps each DAG id that a document is renamed from to its present id."""
        return present_ids(self.load(self.mentioning(["renamedFrom"], self.names)).documents)

    def errors_near(self, dag_id: str) -> list[Problem]:
        """Return the errors of the files that may be meant to define the DAG."""
        return [error for name in self._candidates(dag_id) for error in self.file(name).errors]

    def signature(self) -> str:
        """Return a hash that changes whenever a document file does. It opens no file."""
        marks = []
        for name in self.names:
            with suppress(OSError):
                stat = os.stat(f"{self.root}/{name}")  # noqa: PTH116
                marks.append((name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        return hashlib.sha256(repr(marks).encode()).hexdigest()

    def mentioning(self, words: Collection[str], among: Iterable[str], beside: str = "") -> Iterator[str]:
        """Yield the files that may hold one of these names and also match `beside`, without parsing them."""
        patterns = [re.escape(word.lower()) + "(?![a-z0-9_])" for word in words]
        escaped = [] if all(map(str.isascii, words)) else [r"\\[ux]"]  # programs write other letters as escapes
        repeated = ["foreach"] if beside else []  # `forEach` can build a table's name from pieces
        pattern = re.compile("|".join(patterns + escaped + repeated))
        for name in among:
            if (name, beside) not in self._searched:
                text = f"{basename(name)} {self._text(name)}".lower()
                self._searched[name, beside] = text if re.search(beside, text) else ""
            if pattern.search(self._searched[name, beside]):
                yield name

    def file(self, name: str) -> Loaded:
        """Load one file, without checking it against the others."""
        if name not in self._files:
            project, errors = self._projects.of(dirname(name))
            self._files[name] = Loaded(errors=errors) if errors else load_file(self.root, name, project)
        return self._files[name]

    def notify_of_broken(self, name: str) -> list[str | Notifier]:
        """Return whom the sound projects above a broken file name, and whom the file itself names for certain."""
        own = self._salvage(name)
        defaults = self._projects.of(dirname(name))[0].get("defaults") or {}
        inherited = Defaults.model_validate({"notify": defaults.get("notify")}).notify or []
        return [*(own.entries if own.is_certain else ()), *inherited]

    def notify_near_broken(self, names: Collection[str]) -> list[str | Notifier]:
        """Return every entry of `notify` that can still be read for the documents which these broken files stop."""
        projects = [name for name in self._projects.names if name in names]
        stopped = [name for name in self.names if name in names or any(is_project_of(p, name) for p in projects)]
        above = [project for project in self._projects.names if any(is_project_of(project, name) for name in stopped)]
        return [entry for name in (*stopped, *above) for entry in self._salvage(name).entries]

    def _salvage(self, name: str) -> Salvaged:
        section = "spec" if name.lower().endswith(SUFFIXES) else "defaults"
        return salvage_notify(self._text(name).removeprefix("\ufeff"), section)

    def _text(self, name: str) -> str:
        """Return a file's text for searching, even if it cannot be loaded."""
        with suppress(OSError), open(f"{self.root}/{name}", "rb") as file:  # noqa: PTH123
            return file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES)).decode(errors="replace")
        return ""

    def _in(self, name: str, dag_id: str) -> Document[Any] | None:
        documents = self.file(name).documents
        return next((d for d in documents if d.dag_id == dag_id and not isinstance(d.model, MetricsDoc)), None)

    def _candidates(self, dag_id: str, search: bool = True) -> Iterator[str]:
        name = re.sub(r"^[0-9]+\.", "", dag_id)
        likely = (name + suffix for suffix in SUFFIXES if (self.root / (name + suffix)).is_file())
        yield from filterfalse(self._ignoring.ignores, likely)
        if search:
            yield from (file for file in self.names if basename(file).startswith(f"{name}."))
            yield from self.mentioning([name], self.names)


def _drop_clashes(loaded: Loaded) -> None:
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
