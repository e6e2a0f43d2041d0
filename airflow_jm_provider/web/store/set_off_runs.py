"""Finds the runs that triggers and assets have started, and the cycle that each belongs to.

Their own dates do not tell that. But a trigger names its run in an XCom, and an asset's events name the runs that
made them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from airflow.models.asset import AssetEvent, association_table
from airflow.models.dagrun import DagRun
from airflow.models.xcom import XComModel
from sqlalchemy import and_, bindparam, or_, select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.catalog.matching import awaited
from airflow_jm_provider.core.catalog.pipeline import Pipeline, SetOffLink
from airflow_jm_provider.core.checks.runs import Run
from airflow_jm_provider.core.status.records import Stretch

#: The types of the runs that triggers and assets start.
TRIGGERED, BY_ASSETS = "operator_triggered", "asset_triggered"

Deciding = Callable[[Iterable[Stretch]], dict[str, dict[datetime, Run | None]]]
Runs = dict[str, list[Run]]
Read = Callable[[Any], Runs]


class _Cause(NamedTuple):
    """A cycle, and a cycle of an upstream that may have set it off."""

    pipeline: Pipeline
    fire: datetime
    setter: SetOffLink
    source_fire: datetime


def in_literals(column: Any, values: Iterable[Any]) -> Any:
    """An SQL `IN` whose values are written into the statement, since databases limit the number of parameters."""
    return column.in_(bindparam(None, list(set(values)), type_=column.type, expanding=True, literal_execute=True))


def set_off_runs(
    session: Session, stretches: Sequence[Stretch], deciding: Deciding, read: Read
) -> dict[str, list[Run]]:
    """The runs that were set off for the cycles in these stretches, each with its cycle as its fire time.

    A run that took the events of several cycles is listed once for each.
    """
    causes = list(_causes(stretches))
    fires: defaultdict[str, list[datetime]] = defaultdict(list)
    for cause in causes:
        fires[cause.setter.source.dag_id].append(cause.source_fire)
    pipelines = {cause.setter.source.dag_id: cause.setter.source for cause in causes}
    sources = deciding((pipelines[dag_id], min(own), max(own)) for dag_id, own in fires.items())
    ran = [(cause, run) for cause in causes if (run := sources[cause.setter.source.dag_id].get(cause.source_fire))]
    named = {*_by_triggers(session, ran), *_by_events(session, ran)}
    # A trigger whose run already existed leaves no XCom, so that run is found by its logical date.
    dated = {
        (cause.pipeline.dag_id, logical): cause.fire
        for cause in causes
        if (pairing := cause.setter.declared.pairing) and (timing := cause.setter.source.timing)
        for logical in pairing.targets(timing.logical_date(cause.source_fire))
    }
    if not (named or dated):
        return {}
    conditions = [in_literals(DagRun.run_id, (run_id for _, run_id, _ in named))] if named else []
    if dated:
        dates = [logical for _, logical in dated]
        conditions.append(and_(DagRun.run_type == TRIGGERED, DagRun.logical_date.between(min(dates), max(dates))))
    runs = read(and_(in_literals(DagRun.dag_id, (p.dag_id for p, _, _ in stretches)), or_(*conditions)))
    by_id = {(dag_id, run.run_id): run for dag_id, own in runs.items() for run in own}
    named |= {(*key, fire) for key, run in by_id.items() if (fire := dated.get((key[0], run.logical_date)))}
    found: defaultdict[str, list[Run]] = defaultdict(list)
    for dag_id, run_id, fire in named:
        if run := by_id.get((dag_id, run_id)):  # a conf from a trigger does not count as changed parameters
            found[dag_id].append(replace(run, fire_time=fire, conf=None))
    return found


def _causes(stretches: Sequence[Stretch]) -> Iterator[_Cause]:
    for pipeline, first, last in stretches:
        fires = list(pipeline.schedule.firings(first, last))
        for setter in pipeline.set_off_links:
            assert pipeline.timing and setter.source.timing
            for fire in fires:
                others = awaited(pipeline.timing, setter.source.timing, setter.wait, fire)
                yield from (_Cause(pipeline, fire, setter, other) for other in others)


def _by_triggers(session: Session, ran: list[tuple[_Cause, Run]]) -> Iterator[tuple[str, str, datetime]]:
    if own := {(run.row_id, c.setter.declared.task): c for c, run in ran if c.setter.wait.kind == "trigger"}:
        query = select(XComModel.dag_run_id, XComModel.task_id, XComModel.value)
        query = query.where(
            XComModel.key == "trigger_run_id", in_literals(XComModel.dag_run_id, (key[0] for key in own))
        )
        for row_id, task, value in session.execute(query):
            if cause := own.get((row_id, task)):
                yield cause.pipeline.dag_id, str(value).strip('"'), cause.fire


def _by_events(session: Session, ran: list[tuple[_Cause, Run]]) -> Iterator[tuple[str, str, datetime]]:
    own = {
        (cause.pipeline.dag_id, cause.setter.source.dag_id, run.run_id): cause.fire
        for cause, run in ran
        if cause.setter.wait.kind == "asset"
    }
    if not own:
        return
    columns = DagRun.dag_id, AssetEvent.source_dag_id, AssetEvent.source_run_id
    query = select(DagRun.run_id, *columns).select_from(DagRun).distinct()
    query = query.join(association_table, association_table.c.dag_run_id == DagRun.id)
    query = query.join(AssetEvent, AssetEvent.id == association_table.c.event_id)
    query = query.where(
        *(in_literals(column, values) for column, values in zip(columns, zip(*own, strict=True), strict=True))
    )
    rows: Any = session.execute(query)
    for run_id, dag_id, source, source_run in rows:
        if fire := own.get((dag_id, source, source_run)):
            yield dag_id, run_id, fire
