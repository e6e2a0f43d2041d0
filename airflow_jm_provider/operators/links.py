"""The buttons on a checker's and a backfill's task."""

from __future__ import annotations

from typing import Any

from airflow.sdk import BaseOperatorLink


class _TaskLink(BaseOperatorLink):
    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        """Airflow asks the operator that has just run, and keeps the answer."""
        return getattr(operator, "link", None) or ""


class UpstreamRunLink(_TaskLink):
    """The button on a checker that opens the run which it waits for."""

    name = "Upstream run"


class BackfillLink(_TaskLink):
    """The button on a backfill's task that opens its progress on our page."""

    name = "Progress"
