"""The API server's watch over deadlines. It queues the messages that are due, and reports metrics.

It runs none of the authors' code: a task of a sender DAG calls the notifier. Each API server has a watcher of its own,
and the unique id of a message's run keeps two of them from queuing the same message.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from threading import Thread

from airflow.utils.session import create_session
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from airflow_jm_provider.core.cycles.times import MINUTE, to_utc, utcnow
from airflow_jm_provider.core.errors import JmError, cause_in_one_line
from airflow_jm_provider.core.notifications.decision import Decider, Delays
from airflow_jm_provider.core.notifications.incidents import Knowledge
from airflow_jm_provider.core.notifications.message import DeadlineRow, Envelope, read_deadline_rows
from airflow_jm_provider.core.notifications.routing import Route
from airflow_jm_provider.core.status.records import Cycle
from airflow_jm_provider.hooks.settings import DEFAULT_CHECK_INTERVAL, deadline_check_interval
from airflow_jm_provider.web.deadline_metrics import are_metrics_on, report_metrics
from airflow_jm_provider.web.deadline_service import all_deadlines
from airflow_jm_provider.web.store.broken import last_loaded
from airflow_jm_provider.web.store.catalog import load_definitions
from airflow_jm_provider.web.store.messages import MessageRun, is_obsolete, queue_message, read_messages
from airflow_jm_provider.web.store.senders import read_document_changes, read_routing, read_senders

#: It rests at least this many times as long as it has worked, so that a large estate leaves time for requests.
_REST = 3
_LONGEST_CHECK = 5 * MINUTE

log = logging.getLogger(__name__)


class DeadlineWatcher:
    """Checks the deadlines at each call of `check`."""

    def __init__(self) -> None:
        #: Why the last check failed, if it did.
        self.error: str | None = None
        self._deciders: dict[str, Decider] = {}
        self._checking_since: datetime | None = None

    @property
    def trouble(self) -> str | None:
        """Why the deadlines are not being checked, if they are not."""
        if (since := self._checking_since) and utcnow() - since > _LONGEST_CHECK:
            return f"its check of {since:%Y-%m-%d %H:%M} UTC has not ended, as when a warehouse does not answer"
        return self.error

    def start(self) -> None:
        """Check in a thread, for as long as the process lives."""
        Thread(target=self._check_forever, name="jm-deadlines", daemon=True).start()

    def _check_forever(self) -> None:
        try:
            interval = deadline_check_interval()
        except JmError as error:  # a typing error must stop neither the server nor the watch
            log.error("%s", error)
            interval = DEFAULT_CHECK_INTERVAL
        worked = 0.0
        while True:
            time.sleep(max(interval.total_seconds(), _REST * worked))
            began, self._checking_since = time.thread_time(), utcnow()
            try:
                self.check(Delays.for_interval(interval))
            except Exception as error:  # the database may be away for a while
                log.exception("Cannot check the deadlines")
                self.error = cause_in_one_line(error)
            worked, self._checking_since = time.thread_time() - began, None

    def check(self, delays: Delays) -> None:
        """Queue what is due. With no `notify` and no metrics, it does not look at the deadlines at all."""
        with create_session(scoped=False) as session:
            if not (read_senders(session) or are_metrics_on()):
                self.error = None
                return
            # The messages are read first. One that another server queues after this makes our own numbers clash.
            stored, last = read_messages(session), last_loaded(session, *load_definitions(session))
            routing = read_routing(session, last)
            routes, changes = routing.routes, read_document_changes(session)
            messages = _drop_obsolete(session, stored, routes)
            report = all_deadlines(session, also=_open_cycles(messages))
        rows = read_deadline_rows(report, {dag_id: fault.file for dag_id, fault in last.faults.items()})
        error = None
        self._deciders = {key: self._deciders.get(key) or Decider(delays) for key in routes}
        for key, route in routes.items():
            own = [each for each in rows if each.dag_id in route.dag_ids]
            try:
                self._queue_due(key, route, messages.get(key, []), own, changes)
            except IntegrityError:
                log.info("Another API server has queued the messages that were due")
            except Exception as fault:  # one destination must not keep the others from their messages
                log.exception("Cannot queue a message in %s", route.senders[0])
                error = cause_in_one_line(fault)
        self.error = error
        report_metrics(rows, len(routing.unreachable), utcnow())

    def _queue_due(
        self,
        key: str,
        route: Route,
        earlier: Sequence[MessageRun],
        rows: Sequence[DeadlineRow],
        changes: Mapping[str, datetime],
    ) -> None:
        deliveries = [stored.delivery for stored in earlier]
        # A sender also changes with the routes of other documents, which must not hide this one's misses.
        since = {row.dag_id: min(route.since, changes.get(row.dag_id, route.since)) for row in rows}
        if due := self._deciders[key].due_messages(deliveries, rows, since, utcnow()):
            with create_session(scoped=False) as session:
                for number, message in enumerate(due, earlier[-1].envelope.number + 1 if earlier else 1):
                    queue_message(session, route.senders[0], Envelope(destination=key, number=number, message=message))


def _drop_obsolete(
    session: Session, messages: dict[str, list[MessageRun]], routes: dict[str, Route]
) -> dict[str, list[MessageRun]]:
    kept: dict[str, list[MessageRun]] = {}
    for key, own in messages.items():
        for stored in own:
            if is_obsolete(stored, routes[key].senders if key in routes else (), utcnow()):
                session.delete(stored.run)
            else:
                kept.setdefault(key, []).append(stored)
    session.commit()  # so that no write lock is held while the deadlines are worked out
    return kept


def _open_cycles(messages: dict[str, list[MessageRun]]) -> set[Cycle]:
    """The cycles that some destination is waiting to hear the end of."""
    known = (Knowledge(stored.delivery for stored in own) for own in messages.values())
    return {(dag_id, to_utc(fire)) for each in known for dag_id, fire in each.open_cycles}


watcher = DeadlineWatcher()
