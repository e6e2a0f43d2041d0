"""The figures that go into Airflow's metrics."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from airflow_jm_provider.core.notifications.message import DeadlineRow


def count_by_state(rows: Sequence[DeadlineRow]) -> dict[str, int]:
    """How many cycles are in each state. `overdue` counts those of `missed` that are still unfinished."""
    names = {"on_time": "onTime", "at_risk": "atRisk", "missed": "missed"}
    counts = {name: sum(row.state == state for row in rows) for name, state in names.items()}
    return {
        **counts,
        "overdue": sum(row.state == "missed" and not row.done for row in rows),
    }


def slack_by_dag(rows: Sequence[DeadlineRow], now: datetime) -> dict[str, int]:
    """The least slack, in seconds, among each DAG's unfinished cycles, or else that of its latest finished one.

    A gauge keeps its last value, so a threatened cycle with no estimate must not leave a healthy one standing. It
    counts as 0 until its deadline, and as late as it already is after that.
    """
    finished: dict[str, int] = {}
    unfinished: dict[str, int] = {}
    for row in sorted(rows, key=lambda row: row.deadline):
        if end := row.estimate or (max(now, row.deadline) if row.is_threatened else None):
            slack = round((row.deadline - end).total_seconds())
            if row.done:
                finished[row.dag_id] = slack
            else:
                unfinished[row.dag_id] = min(slack, unfinished.get(row.dag_id, slack))
    return finished | unfinished
