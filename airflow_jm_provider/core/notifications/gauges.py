"""The figures that go into Airflow's metrics."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from airflow_jm_provider.core.notifications.message import Outlook


def count_by_state(outlooks: Sequence[Outlook]) -> dict[str, int]:
    """How many cycles are in each state. `overdue` counts those of `missed` that are still unfinished."""
    names = {"on_time": "onTime", "at_risk": "atRisk", "missed": "missed"}
    counts = {name: sum(outlook.state == state for outlook in outlooks) for name, state in names.items()}
    return {**counts, "overdue": sum(outlook.state == "missed" and not outlook.done for outlook in outlooks)}


def slack_by_dag(outlooks: Sequence[Outlook], now: datetime) -> dict[str, int]:
    """The least slack, in seconds, among each DAG's unfinished cycles, or else that of its latest finished one.

    A gauge keeps its last value, so a threatened cycle with no estimate must not leave a healthy one standing. It
    counts as 0 until its deadline, and as late as it already is after that.
    """
    finished: dict[str, int] = {}
    unfinished: dict[str, int] = {}
    for outlook in sorted(outlooks, key=lambda outlook: outlook.deadline):
        if end := outlook.estimate or (max(now, outlook.deadline) if outlook.is_threatened else None):
            slack = round((outlook.deadline - end).total_seconds())
            if outlook.done:
                finished[outlook.dag_id] = slack
            else:
                unfinished[outlook.dag_id] = min(slack, unfinished.get(outlook.dag_id, slack))
    return finished | unfinished
