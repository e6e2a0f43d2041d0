"""Which messages one destination is due, given what it has been sent and how its deadlines stand."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from airflow_jm_provider.core.cycles.times import DAY
from airflow_jm_provider.core.notifications.incidents import Delivery, Incident, Knowledge
from airflow_jm_provider.core.notifications.message import DeadlineRow, Kind, Message, RootCause
from airflow_jm_provider.core.status.records import Cycle

#: A message, and for how long it must have been called for before it is sent.
_Candidate = tuple[Message, timedelta]


@dataclass(frozen=True)
class Delays:
    """How long each kind of message is held back."""

    warning: timedelta
    #: For a closing message that rests on an estimate. A finished cycle is reported at once.
    closing: timedelta
    between_updates: timedelta
    after_failure: timedelta

    @classmethod
    def for_interval(cls, interval: timedelta) -> Delays:
        """For a watcher that checks this often. A warning goes out at the second check that sees the risk."""
        return cls(interval / 2, 10 * interval, 30 * interval, 10 * interval)


class Decider:
    """Decides for one destination. It keeps only timers, so a restart may delay a message, and does nothing worse."""

    def __init__(self, delays: Delays) -> None:
        self.delays = delays
        self._first_seen: dict[tuple[str, Kind], datetime] = {}

    def due_messages(
        self,
        deliveries: Sequence[Delivery],
        rows: Sequence[DeadlineRow],
        watched_since: Mapping[str, datetime],
        now: datetime,
    ) -> list[Message]:
        """The messages to send now. Until they are among the deliveries, each call returns them again.

        :param deliveries: The oldest first.
        :param watched_since: For each DAG, since when the destination is known to watch it. Of the misses before that,
            it only hears of the last one, and only if that is still unfinished.
        """
        # A cycle that nobody mends must not keep its incident open for good.
        watched = [each for each in rows if (each.done and not each.is_unverified) or now - each.deadline <= DAY]
        situation = _Situation(Knowledge(deliveries), watched, watched_since)
        candidates = [*self._warnings(situation, now), *self._closings(situation), *_late_without_warning(situation)]
        timers = [(message.at_fault, message.kind) for message, _ in candidates]
        self._first_seen = {timer: self._first_seen.get(timer, now) for timer in timers}
        undelivered = [
            message
            for message, state, time in deliveries
            if state == "pending" or (state == "failed" and now - time < self.delays.after_failure)
        ]
        return [
            message
            for timer, (message, delay) in zip(timers, candidates, strict=True)
            if now - self._first_seen[timer] >= delay and not any(_must_follow(message, each) for each in undelivered)
        ]

    def _warnings(self, situation: _Situation, now: datetime) -> Iterator[_Candidate]:
        for at_fault, threat in situation.threats.items():
            incident = situation.known.incidents.get(at_fault)
            if threat.news and (not incident or self._is_update_due(incident, threat.news, now)):
                causes = [*threat.news, *threat.causes]
                yield _message("update" if incident else "warning", causes, threat.rows), self.delays.warning

    def _is_update_due(self, incident: Incident, news: Sequence[RootCause], now: datetime) -> bool:
        """A new kind of fault cannot wait, since it changes what there is to do."""
        is_urgent = any(cause.needs_action and not incident.has_told_kind(cause.kind) for cause in news)
        return is_urgent or now - incident.deliveries[-1].time >= self.delays.between_updates

    def _closings(self, situation: _Situation) -> Iterator[_Candidate]:
        for at_fault in situation.known.incidents:
            if message := situation.closing_message(at_fault):
                yield message, timedelta() if all(each.done for each in message.deadlines) else self.delays.closing


@dataclass
class _Threat:
    """What one DAG is at fault for at present."""

    rows: list[DeadlineRow] = field(default_factory=list)
    causes: list[RootCause] = field(default_factory=list)
    #: The causes that call for a message.
    news: list[RootCause] = field(default_factory=list)


class _Situation:
    """The deadlines as they stand now, sorted by what they mean to a destination."""

    def __init__(self, known: Knowledge, rows: Sequence[DeadlineRow], watched_since: Mapping[str, datetime]) -> None:
        self.known = known
        self.current: dict[Cycle, DeadlineRow] = {row.cycle: row for row in rows}
        #: Both are by the DAG at fault. The second holds the cycles that finished late before a message listed them.
        self.threats: defaultdict[str, _Threat] = defaultdict(_Threat)
        self.untold_late: defaultdict[str, list[DeadlineRow]] = defaultdict(list)
        #: The incidents whose late DAGs are working off later cycles.
        self._catching_up: set[str] = set()
        in_order = sorted(rows, key=lambda row: row.deadline)
        last_old = {row.dag_id: row for row in in_order if row.deadline < watched_since[row.dag_id]}
        for row in (each for each in in_order if each.cycle not in known.told_late):
            is_open, is_old = row.cycle in known.open_cycles, row.deadline < watched_since[row.dag_id]
            if row.is_threatened and (is_open or not is_old or row is last_old[row.dag_id]):
                self._add_threat(row, is_open)
            elif row.has_finished_late and not (is_open or is_old):
                self.untold_late[known.incident_with(row.dag_id) or _causes_of(row)[0].at_fault].append(row)

    def _add_threat(self, row: DeadlineRow, is_open: bool) -> None:
        causes = _causes_of(row)
        # A delay moves down the chain as each cycle ends late. It is news only for a deadline that nothing else is.
        is_delay_news = not (is_open or any(cause.needs_action for cause in causes))
        if is_delay_news and row.state == "missed" and (at_fault := self.known.incident_with(row.dag_id)):
            self._catching_up.add(at_fault)
            return
        for cause in causes:
            threat, incident = self.threats[cause.at_fault], self.known.incidents.get(cause.at_fault)
            threat.rows.append(row)
            threat.causes.append(cause)
            is_told = incident and incident.has_told(row.dag_id, cause)
            if not is_told and (cause.needs_action or (is_delay_news and cause is causes[0])):
                threat.news.append(cause)

    def closing_message(self, at_fault: str) -> Message | None:
        """The last message of an incident, unless that DAG still threatens a deadline or a listed one is in doubt."""
        incident = self.known.incidents[at_fault]
        listed = [self.current[cycle] for cycle in incident.deadlines if cycle in self.current]
        if at_fault in self.threats or at_fault in self._catching_up or not all(map(self._is_settled, listed)):
            return None
        listed += self.untold_late.get(at_fault, ())
        gone = [
            told.model_copy(update={"state": "unwatched", "estimate": None})
            for cycle, told in incident.deadlines.items()
            if cycle not in self.current
        ]
        kind: Kind = "unwatched" if gone else "late" if any(each.has_finished_late for each in listed) else "clear"
        return _message(kind, incident.deliveries[-1].message.causes, [*listed, *gone])

    def _is_settled(self, row: DeadlineRow) -> bool:
        """An estimate clears a cycle only once, so that one which hovers around the deadline cannot go on sending."""
        is_expected_in_time = row.state == "onTime" and row.estimate is not None
        return not row.is_unverified and (row.done or (is_expected_in_time and row.cycle not in self.known.relapsed))


def _late_without_warning(situation: _Situation) -> Iterator[_Candidate]:
    """For a miss that came too suddenly for a warning, or while nothing was watching."""
    for at_fault, rows in situation.untold_late.items():
        threat = situation.threats.get(at_fault)
        if at_fault not in situation.known.incidents and not (threat and threat.news):
            yield _message("late", [_causes_of(row)[0] for row in rows], rows), timedelta()


def _causes_of(row: DeadlineRow) -> Sequence[RootCause]:
    """A cycle for which the estimate blames nothing is its own cause."""
    if row.causes:
        return row.causes
    dag_id, reason = row.dag_id, f"`{row.dag_id}` did not finish in time on {row.business_date}."
    own_id = f"{dag_id}@{row.fire_time.isoformat()}"
    return [RootCause(id=own_id, kind="late", dag_id=dag_id, reason=reason, owners=row.owners)]


def _message(kind: Kind, causes: Iterable[RootCause], rows: Iterable[DeadlineRow]) -> Message:
    """With each cause and each cycle once, the faults before the delays, and the earliest deadline first."""
    faults_first = sorted({cause.id: cause for cause in causes}.values(), key=lambda cause: not cause.needs_action)
    deadlines = sorted({each.cycle: each for each in rows}.values(), key=lambda each: (each.deadline, each.dag_id))
    return Message(kind=kind, causes=tuple(faults_first), deadlines=tuple(deadlines))


def _must_follow(message: Message, earlier: Message) -> bool:
    """Whether the message would mislead if it overtook the earlier one."""
    if message.at_fault == earlier.at_fault:
        return True
    cycles = {row.cycle for row in earlier.deadlines}
    return message.reports_risk != earlier.reports_risk and any(each.cycle in cycles for each in message.deadlines)
