"""Messages about deadlines. Each is one run of a sender DAG, whose conf holds it and whose state says if it arrived."""

from __future__ import annotations

import json
import logging
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.utils.state import DagRunState
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.checks.states import FINISHED_RUN
from airflow_jm_provider.core.cycles.times import DAY, MINUTE, to_utc, utcnow
from airflow_jm_provider.core.names import ROUTES_FIELD, SENDER_PREFIX
from airflow_jm_provider.core.notifications.incidents import Delivery
from airflow_jm_provider.core.notifications.message import Envelope
from airflow_jm_provider.web.store.cycle_runs import latest_dag

_KEPT_FOR = 7 * DAY
_TIME_TO_SEND = 10 * MINUTE
_IS_SENDER = DagModel.dag_id.startswith(SENDER_PREFIX, autoescape=True)
#: Airflow's UI and REST API cannot make a run of this type, nor change its conf.
_RUN_TYPE = DagRunType.OPERATOR_TRIGGERED

log = logging.getLogger(__name__)


@dataclass
class Route:
    """The DAGs that one destination hears about, and the sender DAGs that can reach it and are not paused."""

    #: When the first of its senders last changed.
    since: datetime
    dag_ids: set[str] = field(default_factory=set)
    senders: list[str] = field(default_factory=list)


class MessageRun(NamedTuple):
    """A stored message with its run."""

    run: DagRun
    envelope: Envelope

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
        return Delivery(message, "sent" if run.state == DagRunState.SUCCESS else "failed", ended)


def read_senders(session: Session) -> dict[str, bool]:
    """The sender DAGs that exist now, each with whether it is paused."""
    query = select(DagModel.dag_id, DagModel.is_paused).where(_IS_SENDER, ~DagModel.is_stale)
    return {row.dag_id: row.is_paused for row in session.execute(query)}


def read_routes(session: Session) -> dict[str, Route]:
    """By the key of each destination. A paused sender adds none, so pausing it mutes its file."""
    routes: dict[str, Route] = {}
    active = [dag_id for dag_id, paused in read_senders(session).items() if not paused]
    models = SerializedDagModel.get_latest_serialized_dags(dag_ids=active, session=session) if active else []
    for model in sorted(models, key=lambda model: model.dag_id):
        changed = to_utc(model.last_updated)
        for task in (model.data or {})["dag"]["tasks"]:
            for key, dag_ids in json.loads(task["__var"].get(ROUTES_FIELD, "{}")).items():
                route = routes.setdefault(key, Route(changed))
                route.since = min(route.since, changed)
                route.dag_ids.update(dag_ids)
                route.senders.append(model.dag_id)
    return routes


def read_messages(session: Session) -> dict[str, list[MessageRun]]:
    """By the key of each destination, the oldest first. Those of a sender that is gone count too."""
    found = defaultdict(list)
    for stored in sorted(_message_runs(session), key=lambda stored: stored.envelope.number):
        found[stored.envelope.destination].append(stored)
    return dict(found)


def _message_runs(session: Session) -> Iterator[MessageRun]:
    senders = list(session.scalars(select(DagModel.dag_id).where(_IS_SENDER)))
    for run in session.scalars(select(DagRun).where(DagRun.dag_id.in_(senders), DagRun.run_type == _RUN_TYPE)):
        try:
            yield MessageRun(run, Envelope.model_validate(run.conf))
        except ValidationError:
            log.debug("The run %s of %s holds no message", run.run_id, run.dag_id)


def queue_message(session: Session, sender: str, envelope: Envelope) -> None:
    """Raises `IntegrityError` if another API server has just given that destination a message of the same number."""
    latest_dag(session, sender).create_dagrun(
        run_id=f"jm__{envelope.destination}__{envelope.number}",
        run_after=utcnow(),
        conf=envelope.model_dump(mode="json", by_alias=True),
        run_type=_RUN_TYPE,
        triggered_by=DagRunTriggeredByType.OPERATOR,
        triggering_user_name="jm",
        state=DagRunState.QUEUED,
        session=session,
    )


def is_obsolete(stored: MessageRun, senders: Collection[str], now: datetime) -> bool:
    """Whether the run is old, or waits in a DAG that will not run it while another of these `senders` can."""
    run, age = stored.run, now - to_utc(stored.run.run_after)
    is_waiting = run.state == DagRunState.QUEUED or (run.state == DagRunState.RUNNING and age > _TIME_TO_SEND)
    return age > _KEPT_FOR or (is_waiting and bool(senders) and run.dag_id not in senders)
