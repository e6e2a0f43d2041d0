"""What a destination knows, worked out from the messages that it has been sent. Nothing else is stored."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from airflow_jm_provider.core.notifications.message import DeadlineRow, Message, RootCause
from airflow_jm_provider.core.status.records import Cycle


class Delivery(NamedTuple):
    """A message, how far it has got, and since when."""

    message: Message
    state: Literal["pending", "sent", "failed"]
    time: datetime


@dataclass
class Incident:
    """The warning and the updates about one DAG that is at fault, as long as no message has closed them."""

    deliveries: list[Delivery] = field(default_factory=list)
    deadlines: dict[Cycle, DeadlineRow] = field(default_factory=dict)
    #: For a threatened DAG and the id of a cause, the kinds that the cause was said to have.
    _told: dict[tuple[str, str], set[str]] = field(default_factory=dict)

    def add(self, delivery: Delivery) -> None:
        """Take in a warning or an update."""
        self.deliveries.append(delivery)
        for row in delivery.message.deadlines:
            self.deadlines[row.cycle] = row
            for cause in delivery.message.causes:
                self._told.setdefault((row.dag_id, cause.id), set()).add(cause.kind)

    def has_told(self, dag_id: str, cause: RootCause) -> bool:
        """Whether a message has said that this cause threatens that DAG. A failure after a delay has not been told."""
        kinds = self._told.get((dag_id, cause.id), set())
        return cause.kind in kinds if cause.needs_action else bool(kinds)

    def has_told_kind(self, kind: str) -> bool:
        return any(kind in kinds for kinds in self._told.values())

    def has_dag(self, dag_id: str) -> bool:
        return any(cycle[0] == dag_id for cycle in self.deadlines)


class Knowledge:
    """Takes a destination's deliveries, the oldest first. One that failed has told it nothing."""

    def __init__(self, deliveries: Iterable[Delivery]) -> None:
        #: By the DAG at fault.
        self.incidents: dict[str, Incident] = {}
        #: Nothing more is said of these. A cycle that was done in time can still turn stale, or fail in a rerun.
        self.told_late: set[Cycle] = set()
        #: The cycles that were at risk again after an estimate had cleared them.
        self.relapsed: set[Cycle] = set()
        cleared: set[Cycle] = set()
        for delivery in (each for each in deliveries if each.state != "failed"):
            message = delivery.message
            if message.reports_risk:
                self.incidents.setdefault(message.at_fault, Incident()).add(delivery)
                self.relapsed.update(row.cycle for row in message.deadlines if row.cycle in cleared)
            else:
                self.incidents.pop(message.at_fault, None)
                self.told_late.update(row.cycle for row in message.deadlines if row.has_finished_late)
                cleared.update(row.cycle for row in message.deadlines if row.state == "onTime")
        self.open_cycles = {cycle for incident in self.incidents.values() for cycle in incident.deadlines}

    def incident_with(self, dag_id: str) -> str | None:
        """The DAG at fault in an incident that lists a deadline of this one."""
        return next((at_fault for at_fault, incident in self.incidents.items() if incident.has_dag(dag_id)), None)
