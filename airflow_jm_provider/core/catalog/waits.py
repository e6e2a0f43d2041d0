"""A wait: one checker's dependency on one upstream, or any other link to one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from airflow_jm_provider.core.cycles.offsets import Offsets, awaited_cycles, awaiting_cycles
from airflow_jm_provider.core.cycles.pairing import Pairing
from airflow_jm_provider.core.cycles.schedule import Schedule, cron_schedule
from airflow_jm_provider.core.cycles.times import DAY, zone, zone_name
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.base import Model, ProjectId
from airflow_jm_provider.core.spec.depends import ExternalDependsOn, OnSkipped
from airflow_jm_provider.core.spec.pipeline_rules import check_self_waits
from airflow_jm_provider.core.spec.problems import Location
from airflow_jm_provider.core.spec.validation import validate


@dataclass(frozen=True)
class Wait:
    """One dependency of a pipeline on the upstream `dag_id`.

    `checker` is the task that waits, and `activity` the upstream's task that it waits for, if not the whole run.
    """

    checker: str
    dag_id: str
    activity: str | None = None
    offsets: Offsets = field(default_factory=Offsets)
    project_id: int | None = None
    cron: str | None = None
    timezone: str | None = None
    on_skipped: OnSkipped = "fail"
    #: Between logical tables: how many of the latest business dates are awaited, in place of offsets.
    days: int | None = None
    #: For a wait on a logical table: each field that is read, with the fields or activities that read it. None means
    #: all.
    reads: Mapping[str, frozenset[str]] | None = None
    #: A broken file that seems to define or write the source named in `dag_id`. The wait lasts until the file is fixed.
    broken: str | None = None
    location: Location = ("spec",)
    #: The task group that is awaited, in place of an activity.
    group: str | None = None
    #: A marker, trigger or asset has no `checker`. Its `activity` is the upstream's task that marks, triggers or
    #: updates.
    kind: Literal["checker", "sensor", "marker", "trigger", "asset"] = "checker"
    #: Takes the place of offsets. It maps a sensor's logical date to the upstream's, and a marker's or a trigger's to
    #: the downstream's.
    pairing: Pairing | None = None
    #: The downstream takes its schedule from its upstreams, and a firing of this one belongs to its next cycle.
    paces: bool = False
    #: The downstream's task that a marker names.
    reader: str | None = None

    @property
    def sets_off(self) -> bool:
        """Whether Airflow starts the downstream's run when the upstream's task runs."""
        return self.kind in ("trigger", "asset")

    @property
    def part(self) -> str | None:
        """The awaited activity, or `group.*` for a task group, which cannot be a task's name.

        None for the whole run.
        """
        return self.activity or (self.group and f"{self.group}.*")

    @property
    def label(self) -> str:
        """What is awaited, as logs and messages show it."""
        return f"{self.dag_id} / {self.part}" if self.part else self.dag_id

    @property
    def span(self) -> str:
        """Which cycles are awaited, in a few words."""
        if self.days:
            return "same date" if self.days == 1 else f"last {self.days} days"
        return {"checker": str(self.offsets), "sensor": str(self.pairing)}.get(self.kind, self.kind)

    def stated_schedule(self, down: Schedule) -> Schedule | None:
        """Return the upstream's schedule as the dependency's `cronExpression` states it, or None."""
        return cron_schedule(self.cron, self.timezone or zone_name(down.tz)) if self.cron else None

    def assumed_schedule(self, down: Schedule) -> Schedule:
        """Return the schedule to assume for an upstream that has none: the downstream's own, without its lag."""
        tz = zone(self.timezone) if self.timezone else down.tz
        return Schedule(down.rules, tz, down.frequency) if self.timezone or down.lag else down

    def awaited(self, down: Schedule, up: Schedule, fire: datetime) -> list[datetime]:
        """Return the upstream cycles that a checker waits for in the downstream cycle `fire`, in order."""
        if self.days:
            day = down.business_date(fire)
            return list(up.cycles_of_dates(day - DAY * (self.days - 1), day))
        return awaited_cycles(down, up, self.offsets, fire)

    def awaiting(self, down: Schedule, up: Schedule, fire: datetime) -> list[datetime]:
        """Return the downstream cycles in which a checker waits for the upstream cycle `fire`, in order."""
        if self.days:
            day = up.business_date(fire)
            return list(down.cycles_of_dates(day, day + DAY * (self.days - 1)))
        return awaiting_cycles(down, up, self.offsets, fire)


def group_in(part: str) -> str | None:
    """Return the task group that a wait's `part` names, or None if it names an activity."""
    return part[:-2] if part.endswith(".*") else None


def waits_of(
    checker: str, depends_on: ExternalDependsOn, own_project: int | None, on_skipped: OnSkipped, at: Location = ()
) -> tuple[Wait, ...]:
    """Make a checker's waits from a `dependsOn`, which is written at the location `at`."""
    waits = []
    for place, up in depends_on.located():
        (dag_id, project), here = up.target(own_project), (*at, *place)
        stated = up.cron_expression, up.timezone
        waits.append(
            Wait(
                checker,
                dag_id,
                up.activity,
                up.awaited,
                project,
                *stated,
                on_skipped,
                location=here,
                group=up.task_group,
            )
        )
    return tuple(waits)


class _Arguments(Model):
    depends_on: ExternalDependsOn
    project_id: ProjectId | None
    on_skipped: OnSkipped


def waits_from_arguments(dag_id: str, checker: str, data: dict[str, Any]) -> tuple[Wait, ...]:
    """Make the waits of a CheckerSensor, under the same rules as a document's. Raises `JmError` if they break one."""
    arguments, findings = validate(_Arguments, data)
    if arguments:
        findings += check_self_waits(dag_id, arguments.project_id, arguments.depends_on, ())
    if findings or not arguments:
        raise JmError(f"checker `{checker}`: {'; '.join(finding.message for finding in findings)}")
    return waits_of(checker, arguments.depends_on, arguments.project_id, arguments.on_skipped)
