"""`BackfillOperator`: the task that controls a backfill."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from airflow.sdk.exceptions import AirflowFailException
from pydantic_core import to_jsonable_python

from airflow_jm_provider.core.backfill.progress import describe_counts
from airflow_jm_provider.core.backfill.record import TROUBLE, Task
from airflow_jm_provider.core.errors import JmError, Unavailable, plural
from airflow_jm_provider.core.names import LINEAGE_CONF_KEY
from airflow_jm_provider.hooks.settings import ui_prefix
from airflow_jm_provider.operators.backfill_arguments import BackfillArguments
from airflow_jm_provider.operators.links import BackfillLink
from airflow_jm_provider.runtime import rerun

if TYPE_CHECKING:
    from airflow.sdk import Context


class BackfillOperator(BackfillArguments):
    """Backfills business dates in concurrency groups, and succeeds when every step has.

    It defers once, and holds no worker while the steps run. Clearing it resumes the backfill.
    With no `targets`, the request is read from the run's parameters, as in `jm_backfill`.

    Each key of the request is an argument, and may be a template. The constructor's docstring describes them.
    """

    template_fields = ("request",)
    template_fields_renderers = {"request": "json"}
    operator_extra_links = (BackfillLink(),)
    ui_color = "#fdf0d5"
    #: The address of the backfill's page, for `BackfillLink`.
    link: str | None = None

    def execute(self, context: Context) -> None:
        """Have the API server plan and store the backfill, or find it again. Then defer to the trigger."""
        from airflow_jm_provider.core.backfill.controller import Interrupted, Superseded  # noqa: PLC0415 (loading)
        from airflow_jm_provider.hooks.airflow_api import JmHook  # noqa: PLC0415 (loading)
        from airflow_jm_provider.triggers.backfill import BackfillTrigger  # noqa: PLC0415 (loading)

        ti = context["ti"]
        task = Task(ti.dag_id, ti.run_id, ti.task_id, -1 if ti.map_index is None else ti.map_index)
        asked = {key: value for key, value in context["params"].items() if key not in (rerun.KEY, LINEAGE_CONF_KEY)}
        request = self.request or asked
        body = {"task": task, "attempt": ti.max_tries, "request": to_jsonable_python(request, fallback=str)}
        try:
            status = JmHook(self.jm_conn_id).plugin("POST", "backfills/admit", json=body)
        except JmError as error:
            status = {"id": task.backfill_id, "trouble": str(error)}
        if status.get("trouble") or status["refusal"] or status["outcome"]:
            self.conclude(context, status)
            return
        self.log.info("Backfill %s: %d steps", status["id"], sum(status["counts"].values()))
        for note in status["notes"]:
            self.log.info("%s", note)
        self._set_link(status)
        trigger = BackfillTrigger(self.jm_conn_id, task)
        # Start the first steps now, without waiting for a triggerer. If that fails, the trigger meets the same fault.
        with suppress(Unavailable, JmError, Interrupted, Superseded):
            trigger.controller(self.log.info).poll()
        self.defer(trigger=trigger, method_name="conclude")

    def conclude(self, context: Context, event: dict[str, Any]) -> None:
        """End the task with the backfill's outcome, which `event` holds."""
        self._set_link(event)
        if trouble := event.get("trouble"):
            context["task_state_store"].set(TROUBLE, trouble)  # the status shows it, and this needs no login
            raise AirflowFailException(f"The backfill cannot go on: {trouble}. Mend that, and clear this task.")
        if refusal := event.get("refusal"):
            raise AirflowFailException(f"The backfill is refused, and nothing has changed: {refusal}")
        counts = describe_counts(event["counts"])
        if event["outcome"] != "success":
            ending, failures = "was stopped" if event["outcome"] == "stopped" else "failed", event.get("failures", ())
            raise AirflowFailException(
                f"The backfill {ending}: {counts}. Clear this task to resume it.{_indented_lines(failures)}"
            )
        if left_out := event.get("leftOut"):
            raise AirflowFailException(
                f"The backfill left out {plural(left_out, 'cycle')} ({counts}):{_indented_lines(event['notes'])}"
            )
        self.log.info("The backfill succeeded: %s", counts)

    def _set_link(self, status: dict[str, Any]) -> None:
        self.link = f"{ui_prefix()}/jm/#/backfills/{status['id']}"


def _indented_lines(texts: Sequence[str]) -> str:
    return "".join(f"\n  {text}" for text in texts)
