"""Airflow's run and task states, grouped by what they mean for a wait."""

from __future__ import annotations

ACTIVE_RUN = ["queued", "running"]
FINISHED_RUN = ["success", "failed"]
FINISHED_TASK = ["success", "failed", "upstream_failed", "skipped", "removed"]
PASSED_TASK = frozenset(("success", "skipped", "removed"))
FAILED_TASK = ("failed", "upstream_failed")
