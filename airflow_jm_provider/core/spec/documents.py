"""Loads the documents of one file, and validates each with its project's settings applied."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, Generic, TypeVar

from airflow_jm_provider.core.errors import JmError, nearest, suggest
from airflow_jm_provider.core.spec.batch_rules import check_batched
from airflow_jm_provider.core.spec.code_rules import check_code
from airflow_jm_provider.core.spec.common import Head
from airflow_jm_provider.core.spec.expansion import expand
from airflow_jm_provider.core.spec.items import fill_items
from airflow_jm_provider.core.spec.pipeline import PipelineDoc, Sql
from airflow_jm_provider.core.spec.pipeline_rules import check_pipeline, check_self_waits
from airflow_jm_provider.core.spec.problems import (
    Finding,
    Findings,
    Location,
    Problem,
    SourceFile,
    find_words,
    has_no_errors,
)
from airflow_jm_provider.core.spec.reader import MAX_BYTES, Unreadable, read_documents
from airflow_jm_provider.core.spec.table import MetricsDoc, TableDoc
from airflow_jm_provider.core.spec.table_code import inline_code
from airflow_jm_provider.core.spec.validation import validate

KINDS: dict[str, type[PipelineDoc | TableDoc | MetricsDoc]] = {
    "Pipeline": PipelineDoc,
    "LogicalTable": TableDoc,
    "Metrics": MetricsDoc,
}
KIND_OF_SUFFIX = {"pipeline": "Pipeline", "table": "LogicalTable", "metrics": "Metrics"}

D_co = TypeVar("D_co", bound=Head, covariant=True)


@dataclass(frozen=True)
class Document(Generic[D_co]):
    """A valid document: its model, its file, and its index among that file's documents."""

    model: D_co
    source: SourceFile
    index: int = 0
    #: The text of each SQL file that it names.
    scripts: dict[str, str] = field(default_factory=dict)
    #: Its own YAML, without the file's other documents. Show it only to users who may read its DAG's code.
    text: str = ""

    @property
    def dag_id(self) -> str:
        return self.model.dag_id

    def problem(self, location: Location, message: str) -> Problem:
        """Make a problem that points at the line of this location in the document."""
        return self.source.locate(self.index, location, message)

    def sql_of(self, activity: Sql) -> str:
        """Return an activity's SQL, whether it is written in the document or in a file."""
        return activity.sql or fill_items(self.scripts[str(activity.path)], activity.items)

    def dump(self) -> dict[str, Any]:
        """Return it as JSON, for a process that cannot read the file."""
        model = self.model.model_dump(mode="json", by_alias=True, exclude_unset=True)
        return {"file": self.source.name, "model": model, "scripts": self.scripts, "text": self.text}

    @staticmethod
    def restore(data: dict[str, Any]) -> Document[Any]:
        """Rebuild a document from the result of `dump`."""
        model = KINDS[data["model"]["kind"]].model_validate(data["model"])
        return Document(model, SourceFile(data["file"]), scripts=data["scripts"], text=data.get("text", ""))


@dataclass
class Loaded:
    """The result of loading some files: the valid documents, and the errors and warnings."""

    documents: list[Document[Any]] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    #: Whether every file of the folder was read.
    complete: bool = False
    #: Tables and metrics that a broken file may be meant to define or write, each with that file.
    claims: dict[str, str] = field(default_factory=dict)

    def add(self, other: Loaded) -> None:
        """Append another result's documents, errors and warnings."""
        self.documents += other.documents
        self.errors += other.errors
        self.warnings += other.warnings

    def report(self, source: SourceFile, index: int, findings: list[Finding]) -> bool:
        """Record findings on document number `index` of a file. Returns True if none of them is an error."""
        for finding in findings:
            problem = source.locate(index, finding.location, finding.message, finding.near)
            (self.warnings if finding.warning else self.errors).append(problem)
        return has_no_errors(findings)


def read_source(root: Path, name: str) -> SourceFile:
    """Read a UTF-8 file below the root. Raises `Unreadable` if it is missing, too large or not UTF-8."""
    try:
        with (root / name).open("rb") as file:
            if (size := os.fstat(file.fileno()).st_size) > MAX_BYTES:
                raise Unreadable(Problem(name, 1, 1, f"the file is larger than {MAX_BYTES >> 20} MB; split it"))
            return SourceFile(name, file.read(size).decode("utf-8-sig"), path=file.name)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise Unreadable(Problem(name, line, 1, "the file is not UTF-8; save it as UTF-8")) from None
    except (OSError, ValueError) as error:
        raise Unreadable(Problem(name, 1, 1, f"cannot read it: {getattr(error, 'strerror', error)}")) from None


def merge(base: dict[str, Any], own: Any) -> Any:
    """Merge `own` over `base`, key by key at every depth. The tags of both are kept."""
    if not isinstance(own, dict):
        return base if own is None else own
    merged = dict(own)
    for key, value in base.items():
        if isinstance(value, dict) and not key.endswith(("_callback", "notify")):  # two notifiers share no arguments
            merged[key] = merge(value, own.get(key))
        elif key == "tags" and isinstance(own.get(key), list | str):
            merged[key] = [tag for tags in (own[key], value) for tag in ([tags] if isinstance(tags, str) else tags)]
        elif own.get(key) is None:
            merged[key] = value
    return merged


def load_file(root: Path, name: str, project: dict[str, Any]) -> Loaded:
    """Load every document of a file with its project's settings. Errors are returned, not raised."""
    try:
        source = read_source(root, name)
        data, duplicates = read_documents(source)
    except Unreadable as error:
        return Loaded(errors=[error.problem])
    loaded = Loaded(errors=list(duplicates))
    if not any(data):
        loaded.warnings.append(source.problem(1, 1, "the file holds no document"))
    for index, raw in enumerate(data):
        raw, source.places[index], findings = expand(raw)
        if raw is None or not loaded.report(source, index, findings):
            continue
        model, findings = _model(raw, KIND_OF_SUFFIX[name.lower().split(".")[-2]], project)
        scripts: dict[str, str] = {}
        if isinstance(model, PipelineDoc):
            later = [*check_pipeline(model), *_read_scripts(root, name, model, scripts)]
            findings += [finding for finding in later if not _follows(finding, findings)]
        elif isinstance(model, TableDoc | MetricsDoc):
            found = Findings()
            model = inline_code(model, partial(_read_script, root, name, scripts), found)
            findings += [finding for finding in found if not _follows(finding, findings)]
        if isinstance(model, TableDoc):
            findings += check_self_waits(
                model.dag_id, model.metadata.project_id, model.spec.depends_on, ("spec", "dependsOn")
            )
        if loaded.report(source, index, findings) and model and not duplicates:
            loaded.documents.append(Document(model, source, index, scripts, source.text_of(index)))
    return loaded


#: The keys of `defaults` that only one kind of document takes.
_DEFAULT_OF = {"schema": "LogicalTable", "storageSchema": "LogicalTable"}


def _model(raw: Any, default_kind: str, project: dict[str, Any]) -> tuple[Head | None, list[Finding]]:
    if not isinstance(raw, dict):
        return None, [Finding((), "a document must be a mapping with `metadata` and `spec`")]
    written = str(raw.get("kind") or default_kind)
    if not (kind := written if written in KINDS else nearest(written, KINDS, cutoff=1)):
        return None, [Finding(("kind",), f"unknown kind `{written}`{suggest(written, KINDS)}")]
    base: dict[str, Any] = {"metadata": {"projectId": project.get("projectId")}}
    if kind != "Metrics":
        defaults = {k: v for k, v in (project.get("defaults") or {}).items() if _DEFAULT_OF.get(k, kind) == kind}
        base["spec"] = merge({"trigger": {"timezone": project["timezone"]}}, defaults)
    elif variables := (project.get("defaults") or {}).get("variables"):
        base["spec"] = {"variables": variables}
    return validate(KINDS[kind], {**merge(base, raw), "kind": kind})


def _follows(finding: Finding, earlier: list[Finding]) -> bool:
    """Return whether a finding on a whole activity may only be there because a faulty part of it was left out."""
    depth = len(finding.location)
    return depth == 3 and any(other.location[:depth] == finding.location for other in earlier)


def _read_script(root: Path, name: str, scripts: dict[str, str], path: str) -> str:
    try:
        scripts[path] = read_source(root, str(PurePosixPath(name).parent / path)).text
    except Unreadable as error:
        raise JmError(f"`{path}`: {error.problem.message}") from None
    return scripts[path]


def _read_scripts(root: Path, name: str, doc: PipelineDoc, scripts: dict[str, str]) -> list[Finding]:
    findings: list[Finding] = []
    for n, activity in enumerate(doc.spec.activities):
        if isinstance(activity, Sql) and activity.path:
            at = ("spec", "activities", n, "path")
            try:
                _read_script(root, name, scripts, activity.path)
            except JmError as error:
                findings.append(Finding(at, str(error)))
                continue
            try:
                script = fill_items(scripts[activity.path], activity.items)
            except JmError as error:
                findings.append(Finding(at, f"`{activity.path}`: {error}"))
                continue
            known = {*doc.spec.variables, *doc.spec.defaults, *activity.items}
            found = (*check_code(script, at, known, strict=True), *check_batched(doc.spec, script, at))
            findings += [in_script(finding, activity.path, script) for finding in found]
    return findings


def in_script(finding: Finding, path: str, text: str) -> Finding:
    """Put the SQL file's name and line in front of the message of a finding on a `path`."""
    found = finding.near and find_words(text.splitlines(), finding.near)
    return replace(finding, message=f"{path}:{found[0]}: {finding.message}") if found else finding
