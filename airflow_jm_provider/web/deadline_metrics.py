"""Gauges about deadlines, through whichever backend Airflow's own metrics use."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from airflow.configuration import conf
from airflow.observability import stats

from airflow_jm_provider.core.notifications.gauges import count_by_state, slack_by_dag
from airflow_jm_provider.core.notifications.message import DeadlineRow


def are_metrics_on() -> bool:
    """Whether Airflow sends its metrics anywhere."""
    return any(
        conf.getboolean("metrics", key, fallback=False) for key in ("statsd_on", "statsd_datadog_enabled", "otel_on")
    )


def report_metrics(rows: Sequence[DeadlineRow], unreachable: int, now: datetime) -> None:
    """Send the counts, and each DAG's slack. Plain StatsD drops tags, so the DAG's id is in the name too."""
    stats.gauge("jm.notify.unreachable", unreachable)
    for state, count in count_by_state(rows).items():
        stats.gauge(f"jm.deadlines.{state}", count)
    for dag_id, seconds in slack_by_dag(rows, now).items():
        name = stats.normalize_name_for_stats(dag_id.replace(".", "__"), log_warning=False)
        stats.gauge(f"jm.deadline_slack.{name}", seconds, tags={"dag_id": dag_id})
