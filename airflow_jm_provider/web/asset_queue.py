"""Keeps the asset events of a backfill's runs from queueing a DAG that has a step in that backfill.

Airflow would start that DAG at once, for several dates together or twice for one date. Its step runs it once, in
order, with those events. The events are still recorded, and still start every other DAG.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import Any

from airflow.assets.manager import AssetManager
from sqlalchemy.orm import Session

from airflow_jm_provider.core.backfill import record
from airflow_jm_provider.core.backfill.plan import Step
from airflow_jm_provider.core.backfill.progress import BLOCKED, PENDING, RUNNING
from airflow_jm_provider.core.cycles.times import to_utc
from airflow_jm_provider.web.store.backfills import Backfills
from airflow_jm_provider.web.store.catalog import load_definitions
from airflow_jm_provider.web.store.runs import deciding_runs


def leave_steps_unqueued() -> None:
    """Wrap Airflow's queueing of DAGs for asset events. Call it in the API server, where that queueing happens."""
    queue = AssetManager._queue_dagruns.__func__  # type: ignore[attr-defined]

    def without_steps(cls: Any, /, dags_to_queue: set[Any], task_instance: Any, session: Session, **rest: Any) -> Any:
        try:
            if dags_to_queue and task_instance:
                planned = set(_dags_with_steps(session, task_instance.dag_id, task_instance.run_id))
                dags_to_queue = {dag for dag in dags_to_queue if dag.dag_id not in planned}
        except Exception:  # the task's success must be recorded whatever happens here
            logging.getLogger(__name__).exception("Cannot tell whether a backfill runs the DAGs of an asset")
        return queue(cls, dags_to_queue=dags_to_queue, task_instance=task_instance, session=session, **rest)

    AssetManager._queue_dagruns = classmethod(without_steps)  # type: ignore[assignment,method-assign]


def _dags_with_steps(session: Session, dag_id: str, run_id: str) -> Iterator[str]:
    """The DAGs that this run sets off, and whose step in the same backfill has yet to run."""
    store = Backfills(session)
    for backfill in store.active():
        if dag_id not in backfill.header["dags"] or backfill.control.stop:
            continue
        plan, progress = store.plan(backfill), record.read_progress(backfill.progress)
        claimed = {claim.run_id: i for i, claim in progress.claims.items() if plan.steps[i].dag_id == dag_id}
        # A triggered run starts before its step claims it, and a batch claims only its first run.
        unclaimed = [index for index in progress.first_unfinished_steps(plan, {}) if plan.steps[index].set_off_by]
        unclaimed += [index for claim in progress.claims.values() for index in claim.others]
        unclaimed = [i for i in unclaimed if i in plan.sets_off and progress.states[i] in (PENDING, RUNNING)]
        own = [claimed[run_id]] if run_id in claimed else _steps_of_run(session, dag_id, run_id, unclaimed, plan.steps)
        later = (other for index in own for other in plan.sets_off.get(index, ()))
        yield from (plan.steps[other].dag_id for other in later if progress.states[other] in (PENDING, BLOCKED))


def _steps_of_run(session: Session, dag_id: str, run_id: str, indexes: list[int], steps: list[Step]) -> list[int]:
    fires = {index: to_utc(steps[index].fire) for index in indexes if steps[index].dag_id == dag_id}
    if not fires:
        return []
    pipeline = load_definitions(session)[0].catalog(session)[dag_id]
    runs = deciding_runs(session, [(pipeline, min(fires.values()), max(fires.values()))])[dag_id]
    return [index for index, fire in fires.items() if (run := runs.get(fire)) and run.run_id == run_id]
