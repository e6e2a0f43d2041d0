"""BackfillOperator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowFailException

from airflow_jm_provider.core.backfill.progress import counted
from airflow_jm_provider.core.backfill.record import Task
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.errors import JmError, Unavailable
from airflow_jm_provider.core.names import DEFAULT_CONN_ID
from airflow_jm_provider.operators.links import BackfillLink
from airflow_jm_provider.settings import ui_prefix

if TYPE_CHECKING:
    from airflow.sdk import Context


class BackfillOperator(BaseOperator):
    """Backfills business dates in concurrency groups, and succeeds when every step has.

    It defers once, and holds no worker while the steps run. Clearing it resumes the backfill.
    With no `targets`, the request is read from the run's parameters, as in `jm_backfill`.

    :param targets: DAG ids, or "*" for all.
    :param from_date: The first business date, included. Default: yesterday.
    :param to_date: The last business date, included. Default: yesterday.
    :param dates_in: Dates and ranges such as "2026-03-05..2026-03-07", in place of those two.
    :param groups: 1 to 12.
    :param downstream: "none", "all", or DAG ids.
    :param upstream: "none", "needed" or "all".
    :param dates: "all", "missing", "failed", "incomplete", "stale" or "wrong".
    :param parameters: Values for the targets' parameters, in this rerun only.
    :param allow_loss: Let a logical table lose stored rows whose source rows are gone.
    :param max_active_runs: The most runs in flight across the plan.
    :param jm_conn_id: Not `conn_id`, which a DAG's `default_args` often set to its database.
    """

    template_fields = ("request",)
    template_fields_renderers = {"request": "json"}
    operator_extra_links = (BackfillLink(),)
    ui_color = "#fdf0d5"

    def __init__(
        self,
        *,
        targets: str | Sequence[str] | None = None,
        from_date: str | date | None = None,
        to_date: str | date | None = None,
        dates_in: str | Sequence[str | date] = (),
        groups: int | str = 1,
        activities: Sequence[str] = (),
        fields: Sequence[str] = (),
        stale: bool = False,
        downstream: str | Sequence[str] = "none",
        upstream: str = "none",
        order: str = "ascending",
        dates: str = "all",
        parameters: Mapping[str, Any] | None = None,
        allow_loss: bool = False,
        only_failed_tasks: bool = False,
        continue_on_failure: bool = False,
        max_active_runs: int | None = None,
        name: str | None = None,
        jm_conn_id: str = DEFAULT_CONN_ID,
        **kwargs: Any,
    ) -> None:
        given = {**locals(), "first": from_date, "last": to_date}
        super().__init__(**kwargs)
        self.request = Request.keyed(given) if targets is not None else {}
        self.jm_conn_id = jm_conn_id
        self.link: str | None = None
        if isinstance(groups, int):
            Request.parse({"targets": "any", "groups": groups})

    def execute(self, context: Context) -> None:
        from airflow_jm_provider.hooks.airflow_api import JmHook
        from airflow_jm_provider.triggers.backfill import BackfillTrigger

        ti, params = context["ti"], context["params"]
        task = Task(ti.dag_id, ti.run_id, ti.task_id, -1 if ti.map_index is None else ti.map_index)
        try:
            request = Request.parse(self.request or dict(params))
            body = {"task": task, "attempt": ti.max_tries, "request": request.dump()}
            status = JmHook(self.jm_conn_id).plugin("POST", "backfills/admit", json=body)
        except JmError as error:
            raise AirflowFailException(f"The backfill is refused, and nothing has changed: {error}") from None
        self.log.info("Backfill %s: %d steps", status["name"], sum(status["counts"].values()))
        for note in status["notes"]:
            self.log.info("%s", note)
        if status["outcome"]:
            self.conclude(context, status)
            return
        self._set_link(status)
        trigger = BackfillTrigger(self.jm_conn_id, task)
        with suppress(Unavailable):  # the first steps need not wait for a triggerer to take this up
            trigger.controller(self.log.info).poll()
        self.defer(trigger=trigger, method_name="conclude")

    def conclude(self, context: Context, event: dict[str, Any]) -> None:
        self._set_link(event)
        counts = counted(event["counts"])
        if event["outcome"] != "success":
            failures = "".join(f"\n  {failure}" for failure in event.get("failures", ()))
            ending = "was stopped" if event["outcome"] == "stopped" else "failed"
            raise AirflowFailException(f"The backfill {ending}: {counts}. Clear this task to resume it.{failures}")
        self.log.info("The backfill succeeded: %s", counts)

    def _set_link(self, status: dict[str, Any]) -> None:
        self.link = f"{ui_prefix()}/jm/#/backfills/{status['id']}"
