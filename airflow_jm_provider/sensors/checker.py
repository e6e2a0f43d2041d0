"""CheckerSensor, the task that waits for upstream cycles."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseSensorOperator, conf
from airflow.sdk.exceptions import AirflowFailException, AirflowRescheduleException, AirflowSkipException

from airflow_jm_provider.core.catalog.waits import Wait, waits_from_arguments
from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.depends import CHECK_INTERVAL, MAX_CHECK_TIMES, OnSkipped
from airflow_jm_provider.operators.links import UpstreamRunLink

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_jm_provider.core.checks.verdict import Verdict
    from airflow_jm_provider.sensors.session import Session

#: The attribute under which a Python DAG's checker appears in the serialised DAG.
WAITS_FIELD = "jm_waits"


class UpstreamFailed(AirflowFailException):
    """An awaited upstream failed, or cannot exist."""


class ChecksExhausted(AirflowFailException):
    """The last check found an upstream still not ready."""


class CheckerSensor(BaseSensorOperator):
    """Waits for other pipelines or their activities, by business-date offset.

    :param pipelines: Names, or mappings as under `dependsOn.pipelines` in a document.
    :param external_activities: Mappings as under `dependsOn.externalActivities`.
    :param activities: Tasks of this DAG, or their ids, which become its upstream tasks.
    :param project_id: The project of the dependencies that name none.
    :param max_check_times: It fails after exactly this many checks, however long they take.
    :param poke_interval: Another name for `check_interval_in_seconds`.
    :param timeout: Another way to give `max_check_times`: it checks until at least this much time has passed.
    :param soft_fail: Skip when the checks run out. A failed upstream still fails it.
    :param deferrable: Wait in a triggerer. Default: `[operators] default_deferrable`.
    :param on_skipped: What a skipped activity does to this task: "fail", "succeed" or "skip".
    """

    operator_extra_links = (UpstreamRunLink(),)
    ui_color = "#d8f0ea"

    def __init__(
        self,
        *,
        pipelines: Sequence[str | Mapping[str, Any]] = (),
        external_activities: Sequence[Mapping[str, Any]] = (),
        activities: Sequence[Any] = (),
        project_id: int | None = None,
        check_interval_in_seconds: int | None = None,
        max_check_times: int | None = None,
        deferrable: bool | None = None,
        on_skipped: OnSkipped = "fail",
        waits: Sequence[Wait] | None = None,
        mode: str = "reschedule",
        **kwargs: Any,
    ) -> None:
        if (
            every := _in_seconds("poke_interval", "check_interval_in_seconds", check_interval_in_seconds, kwargs)
        ) is not None:
            check_interval_in_seconds = max(1, math.ceil(every))
        elif check_interval_in_seconds is None:
            check_interval_in_seconds = CHECK_INTERVAL
        if (timeout := _in_seconds("timeout", "max_check_times", max_check_times, kwargs)) is not None:
            max_check_times = math.ceil(timeout / max(1, check_interval_in_seconds)) + 1
        elif max_check_times is None:
            max_check_times = MAX_CHECK_TIMES
        if min(check_interval_in_seconds, max_check_times) < 1:
            raise JmError("`check_interval_in_seconds` and `max_check_times` must be at least 1")
        # `execution_timeout` limits one check in reschedule mode, but the whole wait in the others. So it is switched
        # off, and only the number of checks limits the wait.
        kwargs.update(poke_interval=check_interval_in_seconds, execution_timeout=None)
        kwargs.update(timeout=check_interval_in_seconds * max_check_times if timeout is None else timeout)
        super().__init__(mode=mode, **kwargs)
        self.check_interval_in_seconds, self.max_check_times = check_interval_in_seconds, max_check_times
        self.deferrable = deferrable
        self.link: str | None = None
        self.jm_waits: str | None = None
        if waits is None:
            if not (pipelines or external_activities or activities):
                raise JmError("a checker needs `pipelines`, `external_activities` or `activities`")
            depends_on = {"pipelines": pipelines, "externalActivities": external_activities}
            self.jm_waits = json.dumps({"dependsOn": depends_on, "projectId": project_id, "onSkipped": on_skipped})
            waits = waits_from_arguments(self.dag_id, self.task_id, json.loads(self.jm_waits))
        for task in activities:
            self.set_upstream(self.dag.get_task(task) if isinstance(task, str) else task)
        self.waits = waits

    @classmethod
    def get_serialized_fields(cls) -> frozenset[str]:
        """Add the waits to the serialised DAG, where the API server reads them."""
        return frozenset({*super().get_serialized_fields(), WAITS_FIELD})  # type: ignore[no-untyped-call]

    def execute(self, context: Context, event: Mapping[str, int] | None = None) -> None:
        """Check until the upstreams are ready. `event` comes from the trigger, when a deferred task resumes."""
        from airflow_jm_provider.sensors.session import Session  # noqa: PLC0415 (loading)

        deferrable = self.deferrable
        if deferrable is None:
            deferrable = conf.getboolean("operators", "default_deferrable", fallback=False)
        session = Session(context, self.waits, self.check_interval_in_seconds, self.max_check_times, self.log)
        if event:
            session.checks = event["checks"]
        while not self._check_once(session, deferrable):
            if deferrable:
                self.defer(trigger=session.trigger(), method_name="execute")
            if self.reschedule and session.may_reschedule:
                raise AirflowRescheduleException(utcnow() + timedelta(seconds=self.check_interval_in_seconds))
            time.sleep(self.check_interval_in_seconds)

    def _check_once(self, session: Session, deferrable: bool) -> bool:
        """Make one check. Returns True if it passed and False if another is due. Any other outcome raises."""
        from airflow_jm_provider.core.checks.verdict import Outcome  # noqa: PLC0415 (loading)

        try:
            verdict = session.check(deferring=deferrable)
        except JmError as error:
            raise self._failure(AirflowFailException, str(error)) from None
        self.link = _link(verdict)
        if verdict.outcome is Outcome.FAILED:
            raise self._failure(UpstreamFailed, f"Upstream failed: {verdict.explanation}")
        if verdict.outcome is Outcome.SKIPPED and len(session.cycles) > 1:
            raise UpstreamFailed(f"Upstream skipped for a part of the batch, which is now split: {verdict.explanation}")
        if verdict.outcome is Outcome.SKIPPED:
            raise AirflowSkipException(f"Upstream skipped: {verdict.explanation}")
        if verdict.outcome is Outcome.WAITING and session.checks >= self.max_check_times:
            raise self._failure(ChecksExhausted, f"Not ready after {session.checks} checks: {verdict.explanation}")
        return verdict.outcome is Outcome.READY

    def _failure(self, kind: type[AirflowFailException], message: str) -> Exception:
        skips = self.never_fail or (self.soft_fail and kind is ChecksExhausted)
        return AirflowSkipException(message) if skips else kind(message)


def _in_seconds(name: str, our_name: str, our_value: int | None, kwargs: Mapping[str, Any]) -> float | None:
    """Read `poke_interval` or `timeout` in seconds. None if it is not given, or if our name for it is to be used.

    An argument of the task takes precedence over one from `default_args`, whichever name each has.
    """
    defaults = kwargs.get("default_args", {})
    value = kwargs.get(name, defaults.get(name))
    if (
        our_value is not None
        and value != defaults.get(name)
        and our_value != defaults.get(our_name)
        and value is not None
    ):
        raise JmError(f"`{name}` and `{our_name}` say the same thing; keep one")
    if value is None or (our_value is not None and value == defaults.get(name)):
        return None
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
        raise JmError(f"`{name}` must be a timedelta, or a number of seconds from 0 up, not {value!r}")
    return seconds


def _link(verdict: Verdict) -> str | None:
    return next((observation.url for observation in verdict.observations if observation.url), None)
