"""A wait: one checker's dependency on one upstream."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from airflow_jm_provider.core.cycles.offsets import Offsets, awaited, awaiting
from airflow_jm_provider.core.cycles.schedule import Schedule, cron_schedule
from airflow_jm_provider.core.cycles.times import DAY, zone, zone_name
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.base import Model, ProjectId
from airflow_jm_provider.core.spec.depends import ExternalDependsOn, OnSkipped, dag_id_of
from airflow_jm_provider.core.spec.pipeline_rules import check_self_waits
from airflow_jm_provider.core.spec.problems import Location
from airflow_jm_provider.core.spec.validation import validate

_PROJECT_CONNECTION = re.compile(r'"?([0-9]+)"?\s*[:=]\s*"?([\w.-]+)"?')


@dataclass(frozen=True)
class Wait:
    checker: str
    dag_id: str
    activity: str | None = None
    offsets: Offsets = field(default_factory=Offsets)
    project_id: int | None = None
    cron: str | None = None
    timezone: str | None = None
    on_skipped: OnSkipped = "fail"
    #: Between logical tables, the last so many business dates take the place of offsets.
    days: int | None = None
    #: An ExternalTaskSensor awaits the logical date this many seconds before its own.
    delta: float | None = None
    #: On a logical table: each field that is read, with the fields or activities that read it. None is all.
    reads: Mapping[str, frozenset[str]] | None = None
    location: Location = ("spec",)

    @property
    def label(self) -> str:
        return f"{self.dag_id} / {self.activity}" if self.activity else self.dag_id

    @property
    def span(self) -> str:
        if self.days:
            return "same date" if self.days == 1 else f"last {self.days} days"
        return str(self.offsets) if self.delta is None else f"delta {self.delta:g} s"

    def stated_schedule(self, down: Schedule) -> Schedule | None:
        return cron_schedule(self.cron, self.timezone or zone_name(down.tz)) if self.cron else None

    def assumed_schedule(self, down: Schedule) -> Schedule:
        return Schedule(down.rules, zone(self.timezone), down.frequency) if self.timezone else down

    def awaited(self, down: Schedule, up: Schedule, fire: datetime) -> list[datetime]:
        if self.days:
            day = down.business_date(fire)
            return list(up.cycles_of_dates(day - DAY * (self.days - 1), day))
        return awaited(down, up, self.offsets, fire)

    def awaiting(self, down: Schedule, up: Schedule, fire: datetime) -> list[datetime]:
        if self.days:
            day = up.business_date(fire)
            return list(down.cycles_of_dates(day, day + DAY * (self.days - 1)))
        return awaiting(down, up, self.offsets, fire)


def waits_of(
    checker: str, depends_on: ExternalDependsOn, own_project: int | None, on_skipped: OnSkipped, at: Location = ()
) -> tuple[Wait, ...]:
    waits = []
    for place, upstream in depends_on.located():
        # A bare `dagId` is in this Airflow, whatever the pipeline's own project.
        project = own_project if upstream.project_id is None and not upstream.dag_id else upstream.project_id
        waits.append(
            Wait(
                checker,
                upstream.dag_id or dag_id_of(str(upstream.pipeline), project),
                upstream.activity,
                Offsets.of(upstream.offsets_type, upstream.offsets),
                project,
                upstream.cron_expression,
                upstream.timezone,
                on_skipped,
                location=(*at, *place),
            )
        )
    return tuple(waits)


class _Arguments(Model):
    depends_on: ExternalDependsOn
    project_id: ProjectId | None
    on_skipped: OnSkipped


def waits_from_arguments(dag_id: str, checker: str, data: dict[str, Any]) -> tuple[Wait, ...]:
    """The waits of a checker in a Python DAG, held to the same rules as a document's."""
    arguments, findings = validate(_Arguments, data)
    if arguments:
        findings += check_self_waits(dag_id, arguments.project_id, arguments.depends_on, ())
    if findings or not arguments:
        raise JmError(f"checker `{checker}`: {'; '.join(finding.message for finding in findings)}")
    return waits_of(checker, arguments.depends_on, arguments.project_id, arguments.on_skipped)


def parse_project_connections(text: str) -> dict[int, str]:
    """`[jm] project_connections`: a JSON object, or `456=other, 789=third`."""
    if _PROJECT_CONNECTION.sub("", text).strip("{}, \t\n"):
        raise JmError(f'cannot read [jm] project_connections; write it as {{"456": "a_connection_id"}}, not {text}')
    return {int(project): connection for project, connection in _PROJECT_CONNECTION.findall(text)}
