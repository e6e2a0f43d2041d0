"""Messages about deadlines. Each is one run of a sender DAG, whose conf holds it and whose state says if it arrived."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import NamedTuple

from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.utils.state import DagRunState, TaskInstanceState
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from pydantic import ValidationError
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from airflow_jm_provider.core.checks.states import FINISHED_RUN
from airflow_jm_provider.core.cycles.times import DAY, MINUTE, to_utc, utcnow
from airflow_jm_provider.core.notifications.incidents import Delivery
from airflow_jm_provider.core.notifications.message import Envelope
from airflow_jm_provider.core.notifications.routing import send_task_id
from airflow_jm_provider.web.store.cycle_runs import latest_dag
from airflow_jm_provider.web.store.senders import IS_SENDER

_KEPT_FOR = 7 * DAY
_TIME_TO_SEND = 10 * MINUTE
#: Airflow's UI and REST API cannot make a run of this type, nor change its conf.
_RUN_TYPE = DagRunType.OPERATOR_TRIGGERED

log = logging.getLogger(__name__)


class MessageRun(NamedTuple):
    """A stored message with its run."""

    run: DagRun
    envelope: Envelope
    #: A run also ends green if its destination's task was removed before it could send.
    is_sent: bool

    @property
    def is_failing(self) -> bool:
        """Whether it has failed, or has been on its way for much longer than sending takes."""
        _, state, since = self.delivery
        return state == "failed" or (state == "pending" and utcnow() - since > _TIME_TO_SEND)

    @property
    def delivery(self) -> Delivery:
        run, message = self.run, self.envelope.message
        if run.state not in FINISHED_RUN:
            return Delivery(message, "pending", to_utc(run.run_after))
        ended = to_utc(run.end_date or run.run_after)
        return Delivery(message, "sent" if self.is_sent else "failed", ended)


def read_messages(session: Session) -> dict[str, list[MessageRun]]:
    """By the key of each destination, the oldest first. Those of a sender that is gone count too."""
    found = defaultdict(list)
    for stored in sorted(_message_runs(session), key=lambda stored: stored.envelope.number):
        found[stored.envelope.destination].append(stored)
    return dict(found)


def _message_runs(session: Session) -> Iterator[MessageRun]:
    senders = list(session.scalars(select(DagModel.dag_id).where(IS_SENDER)))
    has_succeeded = DagRun.task_instances.any(TaskInstance.state == TaskInstanceState.SUCCESS)
    query = select(DagRun, has_succeeded).where(DagRun.dag_id.in_(senders), DagRun.run_type == _RUN_TYPE)
    for run, is_sent in session.execute(query):
        try:
            yield MessageRun(run, Envelope.model_validate(run.conf), bool(is_sent))
        except ValidationError:
            log.debug("The run %s of %s holds no message", run.run_id, run.dag_id)


def queue_message(session: Session, sender: str, envelope: Envelope) -> None:
    """Raises `IntegrityError` if another API server has just given that destination a message of the same number."""
    run = latest_dag(session, sender).create_dagrun(
        run_id=f"jm__{envelope.destination}__{envelope.number}",
        run_after=utcnow(),
        conf=envelope.model_dump(mode="json", by_alias=True),
        run_type=_RUN_TYPE,
        triggered_by=DagRunTriggeredByType.OPERATOR,
        triggering_user_name="jm",
        state=DagRunState.QUEUED,
        session=session,
    )
    # The tasks of the other destinations have nothing to do, so they need not take a worker to find that out.
    own_run = TaskInstance.dag_id == sender, TaskInstance.run_id == run.run_id
    others = update(TaskInstance).where(*own_run, TaskInstance.task_id != send_task_id(envelope.destination))
    session.execute(others.values(state=TaskInstanceState.SKIPPED))


def is_obsolete(stored: MessageRun, senders: Collection[str], now: datetime) -> bool:
    """Whether the run is old, or waits in a DAG that will not run it while another of these `senders` can."""
    run, age = stored.run, now - to_utc(stored.run.run_after)
    is_waiting = run.state == DagRunState.QUEUED or (run.state == DagRunState.RUNNING and age > _TIME_TO_SEND)
    return age > _KEPT_FOR or (is_waiting and bool(senders) and run.dag_id not in senders)
