"""The cluster policy that writes each DAG's timing into its tags, for the checkers that wait for it."""

from __future__ import annotations

import logging
from typing import Any

from pluggy import HookimplMarker

from airflow_jm_provider.core.names import CONTROLLER_DAG_ID


@HookimplMarker("airflow.policy")(trylast=True)  # after the deployment's own, which may change a DAG or judge its tags
def dag_policy(dag: Any) -> None:
    """Replace the DAG's notice tags with those of its present schedule."""
    from airflow.sdk import get_parsing_context  # noqa: PLC0415 (commands)

    if get_parsing_context().task_id:  # a running task parses its DAG too, but Airflow stores nothing of that
        return
    from airflow_jm_provider.core.catalog.notice import is_notice  # noqa: PLC0415 (loading)
    from airflow_jm_provider.timetable.notices import notice_of  # noqa: PLC0415 (loading)

    if dag.dag_id == CONTROLLER_DAG_ID or "jm-broken" in dag.tags:  # nothing waits for these
        return
    try:
        dag.tags = {*(tag for tag in dag.tags if not is_notice(tag)), *notice_of(dag).tags()}
    except Exception:  # raising would break a DAG that may have nothing to do with us
        logging.getLogger(__name__).exception("Cannot read the schedule of %s", dag.dag_id)
