"""Builds the DAG of one pipeline or logical table."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pendulum
from airflow.sdk import DAG, Param

from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.cycles.times import EPOCH, zone, zone_name
from airflow_jm_provider.core.spec.common import DagSpec
from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.core.spec.pipeline import Operator, PipelineSpec
from airflow_jm_provider.core.spec.problems import Finding
from airflow_jm_provider.factory.arguments import dag_arguments
from airflow_jm_provider.factory.broken import SHOWN_CHARACTERS
from airflow_jm_provider.factory.renames import announce_renames
from airflow_jm_provider.factory.tasks import TaskBuilder
from airflow_jm_provider.parsing.faults import FAULTS, cause_of
from airflow_jm_provider.timetable import TAG, Origin, PipelineTimetable

if TYPE_CHECKING:
    from airflow_jm_provider.factory.admission import StorageCheck


def build_dag(pipeline: Pipeline, root: Path, problems: Loaded, check: StorageCheck | None) -> DAG | None:
    """The DAG, or None if Airflow or the author's own Python refuses a part. The cause is then in `problems`."""
    document = pipeline.document
    assert document
    origin = Origin(root, [document, *(pipeline.table.metrics.values() if pipeline.table else ())], pipeline)
    try:
        dag = _empty_dag(pipeline, origin)
        findings = TaskBuilder(dag, pipeline).add_all()
        announce_renames(dag, pipeline)
    except FAULTS as error:
        findings = [Finding(("spec", "airflow"), f"Airflow refuses these settings: {cause_of(error)}")]
    if check and not findings:
        findings = list(check.findings(dag, document.model.spec))
    return dag if problems.report(document.source, document.index, findings) else None


def _empty_dag(pipeline: Pipeline, origin: Origin) -> DAG:
    document = origin.documents[0]
    spec: DagSpec = document.model.spec
    trigger = spec.trigger
    timetable: dict[str, Any] = {
        "cron": None if trigger.manual else str(trigger.schedule),
        "timezone": trigger.timezone,
        "frequency": trigger.frequency,
        "start": trigger.start and trigger.start.isoformat(),
        "end": trigger.end and trigger.end.isoformat(),
        **({"lag": trigger.lag_days} if trigger.lag_days else {}),
    }
    if assets := trigger.triggering_assets:
        timetable["assets"] = {trigger.assets_needed: [{"name": a.name or a.uri, "uri": a.uri} for a in assets]}
    arguments: dict[str, Any] = dag_arguments(spec)
    if isinstance(spec, PipelineSpec):
        arguments["params"] = {p.name: Param(p.default, description=p.description) for p in spec.parameters}
        if any(isinstance(activity, Operator) for activity in spec.activities):
            arguments["template_searchpath"] = [str(origin.directory)]
    return DAG(
        pipeline.dag_id,
        dag_display_name=(spec.display_name or pipeline.dag_id)[:2000],  # as much as Airflow's database holds
        description=spec.description and spec.description[:SHOWN_CHARACTERS],
        schedule=PipelineTimetable(timetable, origin),
        # Airflow gives no tasks to a run before this date, so the real one is kept in the timetable.
        start_date=pendulum.instance(EPOCH).in_timezone(_airflow_zone(trigger.timezone)),
        catchup=trigger.catchup and not trigger.manual,
        tags={TAG, *spec.tags},
        # Whoever may read the DAG sees this, even without the right to read its code.
        doc_md=f"Defined in `{document.source.name}`.",
        auto_register=False,
        **arguments,
    )


def _airflow_zone(name: str) -> pendulum.Timezone | pendulum.FixedTimezone:
    """Pendulum takes a zone's name, or a fixed offset in seconds."""
    offset = zone(name).utcoffset(None)
    return pendulum.timezone(zone_name(zone(name)) if offset is None else int(offset.total_seconds()) or "UTC")
