"""`jm_backfill`: the ready-made DAG whose runs are backfills."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from airflow.sdk import DAG, Param

from airflow_jm_provider.core.backfill.request import MAX_GROUPS
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID, CONTROLLER_TASK_ID
from airflow_jm_provider.operators.backfill import BackfillOperator


def _names(title: str, description: str, **rest: Any) -> Param:
    kind = ["array", "string", "null"]
    return Param(None, type=kind, items={"type": "string"}, title=title, description=description, **rest)


def _day(title: str) -> Param:
    description = "Included. Write 2026-03-10, or with an hour 2026-03-10T05:00. Default: yesterday."
    return Param(None, type=["string", "null"], title=title, description=description)


def _flag(title: str, description: str) -> Param:
    return Param(False, type="boolean", title=title, description=description, section="More")


def controller_dag() -> DAG:
    form = {
        "targets": _names("Targets", "DAG ids, one on each line."),
        "from": _day("First business date"),
        "to": _day("Last business date"),
        "groups": Param(
            1,
            type="integer",
            minimum=1,
            maximum=MAX_GROUPS,
            title="Concurrency groups",
            description="The dates of a group run in order, and groups run side by side.",
        ),
        "downstream": _names("Downstream", "`all`, or DAG ids. Default: none."),
        "upstream": Param(
            "none",
            enum=["none", "needed", "all"],
            title="Upstream",
            description="`needed` first runs the awaited cycles that are missing, failed or stale.",
        ),
        "datesIn": _names("Listed dates", "Dates, or ranges such as 2026-03-05..2026-03-07.", section="More"),
        "activities": _names("Activities", "Only these, and those between them.", section="More"),
        "fields": _names("Fields", "Of a logical table: only these, with their companions.", section="More"),
        "stale": _flag("Stale fields", "Of a logical table: exactly the stale fields, on their stale dates."),
        "dates": Param(
            "all",
            enum=["all", "missing", "failed", "incomplete", "stale", "wrong"],
            title="Which dates",
            section="More",
        ),
        "parameters": Param(
            {},
            type=["object", "null"],
            title="Parameters",
            description="For the targets, in this rerun only.",
            section="More",
        ),
        "allowLoss": _flag("Allow loss", "Let a logical table lose stored rows whose source rows are gone."),
        "order": Param("ascending", enum=["ascending", "descending"], title="Order", section="More"),
        "continueOnFailure": _flag("Continue on failure", "Let a group go on after a date fails."),
        "onlyFailedTasks": _flag("Only failed tasks", "Keep the tasks of a run that succeeded."),
        "batch": Param(None, type=["integer", "null"], minimum=1, title="Most cycles in a batch", section="More"),
        "maxActiveRuns": Param(None, type=["integer", "null"], minimum=1, title="Most runs in flight", section="More"),
        "name": Param(None, type=["string", "null"], title="Name", section="More"),
    }
    dag = DAG(
        CONTROLLER_DAG_ID,
        description="Backfills business dates in concurrency groups. Each run is one backfill.",
        schedule=None,
        params=form,
        is_paused_upon_creation=False,
        max_active_runs=256,
        auto_register=False,
    )
    # The retries are for a worker that dies: the task then takes its stored plan up again.
    BackfillOperator(task_id=CONTROLLER_TASK_ID, dag=dag, retries=5, retry_delay=timedelta(seconds=15))
    return dag
