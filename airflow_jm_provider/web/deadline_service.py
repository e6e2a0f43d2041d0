"""Deadlines for one request, or for the watcher."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from datetime import date
from typing import Any

from sqlalchemy.orm import Session

from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.overview import owners_of
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.deadlines.outlook import Outlook
from airflow_jm_provider.core.deadlines.report import DeadlineReport
from airflow_jm_provider.core.deadlines.selection import Window, unusable_deadlines
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.graph import reachable, reverse
from airflow_jm_provider.core.status.records import Cycle
from airflow_jm_provider.core.status.verdicts import Verdicts
from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.listing import Listing
from airflow_jm_provider.web.store.backfills import Backfills
from airflow_jm_provider.web.store.batch_runs import end_batches
from airflow_jm_provider.web.store.broken import last_loaded
from airflow_jm_provider.web.store.catalog import Definitions, load_definitions
from airflow_jm_provider.web.store.timings import DatabaseTimings
from airflow_jm_provider.web.store.world import DatabaseWorld


class DeadlineService:
    """Assesses deadlines on behalf of one visitor."""

    def __init__(self, visitor: Visitor) -> None:
        # A pipeline whose file is broken keeps its deadline, and still holds up those behind it.
        self.visitor, self.listing = visitor, Listing(visitor)

    def deadlines(self, names: Collection[str] = (), day: date | None = None, paths: bool = False) -> dict[str, Any]:
        """Of the pipelines with these names or, with no names, of all that the user may read."""
        visitor = self.visitor
        pipelines = [self.listing.pipeline(name) for name in dict.fromkeys(names)]
        for pipeline in pipelines:
            if not (pipeline.deadline or pipeline.deadline_error):
                how = "`deadline` to its `spec`" if pipeline.document else "a tag such as `jm-deadline:08:00`"
                raise JmError(f"`{pipeline.dag_id}` has no deadline; add {how}")
        catalog = _catalog_if_needed(visitor.session, self.listing.definitions)
        pipelines = pipelines or [each for each in catalog.pipelines.values() if each.dag_id in visitor.readable]
        assessor = _Assessor(visitor.session, catalog, visitor.dags, visitor.hides)
        answer = assessor.describe(pipelines, Window(assessor.world.now, day), paths)
        return {**answer, "errors": visitor.redact_json(answer["errors"])}


def all_deadlines(session: Session, also: Collection[Cycle] = ()) -> dict[str, Any]:
    """Every deadline from a day ago to a day ahead, and those of the cycles in `also`, with nothing hidden.

    The answer also has the key `unverified`: the DAGs that are, or lie behind, a table whose records could not be read.
    """
    definitions, dags = load_definitions(session)
    catalog = _catalog_if_needed(session, last_loaded(session, definitions, dags).definitions)
    assessor = _Assessor(session, catalog, dags, lambda dag_id: False)
    answer = assessor.describe(catalog.pipelines.values(), Window(assessor.world.now, around=DAY, also=also))
    return {**answer, "unverified": assessor.unverified_dags()}


def _catalog_if_needed(session: Session, definitions: Definitions) -> Catalog:
    """An empty one if no DAG states a deadline, so that no document is read for nothing."""
    in_documents = any(card.row.get("deadline") for card in definitions.cards.values())
    in_tags = any(pipeline.deadline or pipeline.deadline_error for pipeline in definitions.python.values())
    return definitions.catalog(session) if in_documents or in_tags else Catalog([])


class _Assessor:
    def __init__(
        self, session: Session, catalog: Catalog, dags: Mapping[str, Any], is_hidden: Callable[[str], bool]
    ) -> None:
        self.session, self.catalog, self.dags, self.is_hidden = session, catalog, dags, is_hidden
        self.world = DatabaseWorld(session, dags, promised=Backfills(session).pending_cycles)
        self.verdicts = Verdicts(catalog, self.world)

    def describe(self, pipelines: Collection[Pipeline], window: Window, paths: bool = False) -> dict[str, Any]:
        if dues := window.dues(pipelines):
            end_batches(self.session)  # those whose controller is gone
        outlook = Outlook(self.verdicts, self.world, DatabaseTimings(self.session, self.catalog), dues)
        answer = DeadlineReport(outlook, self._owners, self.is_hidden).describe(paths)
        errors = [*unusable_deadlines(pipelines), *self.verdicts.stale.errors]
        return {**answer, "ok": answer["ok"] and not errors, "errors": errors}

    def unverified_dags(self) -> set[str]:
        unread, history = self.verdicts.stale.unread, self.verdicts.history
        loaded = {dag_id for dag_id, _ in history.runs} if unread else set()
        awaited = {dag_id: [feed.wait.dag_id for feed in history.feeds(dag_id)] for dag_id in loaded}
        return unread | reachable(reverse(awaited), unread)

    def _owners(self, dag_id: str) -> list[str]:
        if dag_id in self.dags:
            return owners_of(self.dags[dag_id].owners or "")
        document = (pipeline := self.catalog.pipelines.get(dag_id)) and pipeline.document
        return owners_of(document.model.spec.owner or "") if document else []
