"""The pipelines that a visitor sees on the page, broken ones included, and the search through them."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import quote

from airflow.sdk import conf
from fastapi import Depends, Query

from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.overview import Filter, Overview, overview_of
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.errors import NotFound
from airflow_jm_provider.core.spec.problems import without_refused_value
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.store.broken import Fault, LastLoaded, last_loaded
from airflow_jm_provider.web.store.catalog import Definitions
from airflow_jm_provider.web.store.labels import read_labels

Row = dict[str, Any]


def _filter(q: str = "", kind: Annotated[str, Query(alias="type")] = "", project: str = "", owner: str = "") -> Filter:
    return Filter(q, kind, project, owner)


FilterDep = Annotated[Filter, Depends(_filter)]
Limit = Annotated[int, Query(ge=1, le=200)]
Offset = Annotated[int, Query(ge=0)]


class Listing:
    """The pipelines and broken files that one visitor may see.

    :param broken: Whether to include the pipelines whose file is broken, each as it last loaded.
    """

    def __init__(self, visitor: Visitor, broken: bool = True) -> None:
        self.visitor, self._broken = visitor, broken

    @cached_property
    def _last(self) -> LastLoaded:
        return last_loaded(self.visitor.session, self.visitor.definitions, self.visitor.dags)

    @property
    def definitions(self) -> Definitions:
        """The visitor's definitions, with those of broken pipelines if they are included."""
        return self._last.definitions if self._broken else self.visitor.definitions

    @property
    def catalog(self) -> Catalog:
        """The catalogue of those definitions."""
        return self.definitions.catalog(self.visitor.session)

    def pipeline(self, dag_id: str) -> Pipeline:
        """The pipeline with this id, if the visitor may read it."""
        self.visitor.must_read([dag_id])
        if dag_id not in self.catalog.pipelines:
            self.must_not_be_broken(dag_id)
        return self.catalog[dag_id]

    def must_not_be_broken(self, dag_id: str) -> None:
        """Raise `NotFound`, with the file's first error, if this pipeline's file is broken."""
        if fault := self.fault(dag_id):
            error = fault["errors"][0]
            where = f"{fault['file']}:{error['line']}" if error["line"] else fault["file"]
            raise NotFound(f"`{dag_id}` is not loaded, since its file is broken; mend {where}: {error['message']}")

    def overviews(self, dag_ids: Collection[str]) -> list[Overview]:
        """What the list shows and the search looks through, for each of these pipelines."""
        cache, cards, dags = self.definitions.overviews, self.definitions.cards, self.visitor.dags
        new = [dag_id for dag_id in dag_ids if dag_id not in cache]
        cache.update({d: cards[d].overview(dags[d].owners or "") for d in new if d in cards and d in dags})
        if others := [dag_id for dag_id in new if dag_id not in cache]:
            labels = read_labels(self.visitor.session, others)
            for d in others:
                python = None if d in cards else self.definitions.python_pipeline(d, self.visitor.session)
                cache[d] = overview_of(python, labels[d]) if python else cards[d].overview(labels[d].owners)
        return [cache[dag_id] for dag_id in dag_ids]

    @cached_property
    def visible(self) -> list[Overview]:
        """The overviews of all pipelines that the visitor may read."""
        return self.overviews([dag_id for dag_id in self.definitions.dag_ids if dag_id in self.visitor.readable])

    def matching(self, wanted: Filter) -> list[str]:
        """The ids of the visible pipelines that pass the search and the filters."""
        return [overview.row["dagId"] for overview in self.visible if wanted.matches(overview)]

    def rows(self, dag_ids: Collection[str]) -> list[Row]:
        """These pipelines as JSON, each with its pause, its broken file and its edit link."""
        dags = self.visitor.dags
        return [
            {
                **overview.row,
                "paused": dag_id in dags and dags[dag_id].is_paused,
                "broken": None if dag_id in dags else self.fault(dag_id),
                "editUrl": _edit_url(overview.row["file"]),
            }
            for dag_id, overview in zip(dag_ids, self.overviews(dag_ids), strict=True)
        ]

    def choices(self) -> Row:
        """The projects and owners that the filters offer."""
        return {
            "projects": sorted({overview.row["projectId"] for overview in self.visible} - {None}),
            "owners": sorted({owner for overview in self.visible for owner in overview.row["owners"]}),
        }

    def broken_files(self) -> list[Row]:
        """Each broken file that the visitor may know of, as `fault` describes it."""
        readable = self.visitor.readable
        documents = [dag_id for dag_id in self.visitor.definitions.broken if dag_id in readable]
        faults = self._last.faults if self._broken else {}
        python = {fault: dag_id for dag_id, fault in faults.items() if fault.error and dag_id in readable}
        return [file for dag_id in (*documents, *python.values()) if (file := self.fault(dag_id))]

    def fault(self, dag_id: str) -> Row | None:
        """Describe the broken file behind a pipeline or a placeholder DAG, as far as the visitor may see it."""
        visitor, placeholders = self.visitor, self.visitor.definitions.broken
        fault = Fault(placeholders[dag_id][0]["file"], dag_id) if dag_id in placeholders else None
        if not (fault := fault or self._last.faults.get(dag_id)):
            return None
        errors: list[Row] = [{"line": 0, "column": 0, "message": "you may not read its errors", "source": ""}]
        if fault.placeholder in visitor.readable:
            errors = placeholders[fault.placeholder]
            if not visitor.may_read_code(fault.placeholder):  # `source` is a line of the file
                errors = [{**each, "source": "", "message": without_refused_value(each["message"])} for each in errors]
        elif fault.placeholder and dag_id not in visitor.readable:
            return None
        elif fault.error and visitor.may_read_code(dag_id):
            errors[0]["message"] = fault.error.strip().rpartition("\n")[2]
        errors = [{**error, "message": visitor.redact(error["message"])} for error in errors]
        return {"dagId": fault.placeholder, "file": fault.file, "errors": errors, "editUrl": _edit_url(fault.file)}


def page_of(dag_ids: list[str], offset: int, limit: int) -> tuple[list[str], Row]:
    """One page of ids, and its `total` and `offset`. An offset past the end gives the last page."""
    if offset >= len(dag_ids):
        offset = max(0, len(dag_ids) - 1) // limit * limit
    return dag_ids[offset:][:limit], {"total": len(dag_ids), "offset": offset}


def _edit_url(file: str | None) -> str | None:
    template = conf.get("jm", "edit_url", fallback="") or ""
    return template.replace("{path}", quote(file)) if file and template.startswith(("https://", "http://")) else None
