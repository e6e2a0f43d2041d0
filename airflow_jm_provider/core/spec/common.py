"""The parts that pipelines, logical tables and `project.yml` share."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from airflow_jm_provider.core.cycles.deadline import Deadline
from airflow_jm_provider.core.cycles.schedule import MANUAL_CRON, Schedule, cron_schedule
from airflow_jm_provider.core.cycles.times import DAY, SECOND, in_zone, zone
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.base import (
    CronText,
    Lower,
    Model,
    Moment,
    Name,
    OneOrMany,
    ProjectId,
    Tags,
    Text,
    ZoneName,
)
from airflow_jm_provider.core.spec.depends import PROJECT_NAME, CheckSettings, ExternalDependsOn, dag_id_of
from airflow_jm_provider.core.spec.schemas import Schemas
from airflow_jm_provider.core.spec.settings import Callbacks, DagSettings, Owner

MAX_BATCH = 1000
MAX_LAG = 366

Identifier = Annotated[str, Field(pattern=r"^[^\W\d]\w*$")]
RenamedFrom = Annotated[
    tuple[Name, ...], OneOrMany, Field(max_length=20, description="Its earlier names, whose history it takes over.")
]


class Metadata(Model):
    """The name and project of a document, which together make its DAG id."""

    name: Name
    project_id: ProjectId | None = Field(None, description="Default: that of project.yml.")
    renamed_from: RenamedFrom = ()

    instead = PROJECT_NAME


class Head(Model):
    """The keys that every kind of document has."""

    api_version: Literal["jm/v1", "newide.studio.dataleap.volc/v1"] | None = None
    metadata: Metadata

    @property
    def dag_id(self) -> str:
        return dag_id_of(self.metadata.name, self.metadata.project_id)


class Calendar(Model):
    """The dates between which a schedule fires."""

    start_date: Moment | None = Field(None, description="No scheduled firing is earlier. A backfill may be.")
    end_date: Moment | None = Field(None, description="No scheduled firing is later. A plain date is included.")
    catchup: bool = False


class Asset(Model):
    """An Airflow asset whose updates start runs."""

    uri: Annotated[str, Field(pattern=r"\S", max_length=1500)]
    name: Annotated[str, Field(pattern=r"\S", max_length=1500)] | None = Field(None, description="Default: the URI.")


def _asset(value: object) -> object:
    return {"uri": value} if isinstance(value, str) else value


class Trigger(Calendar):
    """What starts a run: a cron, assets, or only a person."""

    type: Annotated[Literal["scheduled", "manual"], Lower] = "scheduled"
    cron_expression: CronText | None = None
    frequency: Annotated[Literal["minutely", "hourly", "daily", "weekly", "monthly"], Lower] | None = None
    timezone: ZoneName = Field("UTC", description="Default: that of project.yml, or else Airflow's.")
    lag_days: Annotated[int, Field(ge=0, le=MAX_LAG)] = Field(
        0, description="Sets the business date back: with 2, a run on the 10th is for the 7th instead of the 9th."
    )

    assets: Annotated[
        tuple[Annotated[Asset, BeforeValidator(_asset, json_schema_input_type=Asset | str)], ...], OneOrMany
    ] = Field((), description="Their updates start a run, with or without a cron.")
    assets_needed: Annotated[Literal["all", "any"], Lower] = "all"

    instead = {**dict.fromkeys(("cron", "schedule"), "write `cronExpression`"), "deadline": "write it under `spec`"}

    @property
    def manual(self) -> bool:
        """Whether it has no time schedule."""
        return self.type == "manual" or bool(self.assets and not self.cron_expression)

    @property
    def triggering_assets(self) -> tuple[Asset, ...]:
        """The assets that start runs. A manual trigger has none."""
        return () if self.type == "manual" else self.assets

    @property
    def schedule(self) -> Schedule:
        """The schedule that gives runs their cycles. Without a cron, each day is one cycle."""
        if self.manual or not self.cron_expression:
            return cron_schedule(MANUAL_CRON, self.timezone, None, self.lag_days)
        return cron_schedule(self.cron_expression, self.timezone, self.frequency, self.lag_days)

    @property
    def start(self) -> datetime | None:
        """`startDate` in UTC."""
        return self.start_date and in_zone(self.start_date, zone(self.timezone))

    @property
    def end(self) -> datetime | None:
        """`endDate` in UTC. A date with no time of day means the end of that day."""
        if (end := self.end_date) and not end.tzinfo and not (end.hour or end.minute):
            end += DAY - SECOND
        return end and in_zone(end, zone(self.timezone))

    @model_validator(mode="after")
    def _check(self) -> Trigger:
        if self.manual:
            return self
        if not self.cron_expression:
            raise JmError('`cronExpression` is missing; write one such as "30 5 * * *", `assets`, or `type: manual`')
        cron_schedule(self.cron_expression, self.timezone, self.frequency)
        if self.start and self.end and self.end < self.start:
            raise JmError("`endDate` is before `startDate`; swap them")
        if self.catchup and not self.start:
            raise JmError("`catchup` needs a `startDate` to catch up from")
        return self


class RetryPolicy(Model):
    """How often a failed task is tried again, and how long each try may take."""

    max_retries: Annotated[int, Field(ge=0, le=10_000)] | None = None
    min_retry_interval_millis: Annotated[int, Field(ge=0, le=10**12)] | None = None
    timeout_seconds: Annotated[int, Field(ge=0, le=10**9)] | None = Field(None, description="0 is no limit.")
    retry_on_timeout: bool | None = Field(None, description="Default: false.")


class Inherited(CheckSettings):
    """The settings that a document takes from its project's `defaults` unless it sets them itself."""

    owner: Owner | None = None
    tags: Tags = []
    connection: str | None = None
    retry_policy: RetryPolicy | None = None
    airflow: DagSettings | None = None
    notify: Callbacks | None = Field(None, description="Who is told when the deadline is at risk.")


class DagSpec(Inherited):
    """The `spec` of a document that becomes a DAG."""

    display_name: Text | None = None
    description: Text | None = None
    renamed_from: RenamedFrom = ()
    trigger: Trigger
    depends_on: ExternalDependsOn | None = Field(None, description="What the whole run waits for.")
    batch: Annotated[int, Field(ge=1, le=MAX_BATCH)] | None = Field(
        None, description="The most cycles that one run of a backfill does. Default: 1, and 92 for a logical table."
    )
    deadline: str | None = Field(
        None,
        description="When each cycle must have ended: a clock time on the day that it fires, or a duration after that.",
        examples=["08:00", "2h"],
    )

    instead = {
        **dict.fromkeys(("schedule", "cron", "cronExpression"), "write `trigger: {cronExpression: ...}`"),
        "sla": "write `deadline`",
    }

    @field_validator("deadline")
    @classmethod
    def _check_deadline(cls, text: str | None, info: ValidationInfo) -> str | None:
        deadline, trigger = None if text is None else Deadline.parse(text), info.data.get("trigger")
        if deadline and trigger and not trigger.manual:
            deadline.check_against(trigger.schedule)
        return text


class Defaults(Inherited, Schemas):
    """The settings that every document in the project's folder starts from."""

    variables: dict[Identifier, Text] = {}
    trigger: Calendar | None = None


class Project(Model):
    """A project.yml, which applies to the documents in its folder and the folders below it."""

    project_id: ProjectId | None = None
    timezone: ZoneName | None = None
    defaults: Defaults | None = None

    instead = PROJECT_NAME
