"""`dependsOn`, and the settings of a checker."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from airflow_jm_provider.core.cycles.offsets import Offsets
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.base import (
    CronText,
    Lower,
    Model,
    Name,
    OneOrMany,
    ProjectId,
    Upper,
    ZoneName,
    name_as_mapping,
)

CHECK_INTERVAL = 60
MAX_CHECK_TIMES = 3000
PROJECT_NAME = {"projectName": "write `projectId` (a number)"}

OnSkipped = Literal["fail", "succeed", "skip"]
CheckInterval = Annotated[int, Field(ge=1, le=7 * 86400)]
CheckTimes = Annotated[int, Field(ge=1, le=10_000_000)]


def dag_id_of(name: str, project_id: int | None) -> str:
    """Return the DAG id of a document: `<projectId>.<name>`, or just the name if it has no project."""
    return name if project_id is None else f"{project_id}.{name}"


class Upstream(Model):
    """The keys that every dependency on another pipeline has."""

    project_id: ProjectId | None = Field(None, description="Default: this pipeline's project.")
    dag_id: Name | None = Field(None, description="Any DAG, instead of a pipeline's name and project.")
    offsets_type: Annotated[Literal["NEAREST", "SET", "INTERVAL", "ALL", "LAST_WEEK", "LAST_MONTH"], Upper] | None = (
        None
    )
    offsets: Annotated[list[int], OneOrMany] | None = None
    cron_expression: CronText | None = Field(
        None, description="The schedule of an upstream whose own cannot be read, such as one behind a status service."
    )
    timezone: ZoneName | None = None

    @property
    def pipeline(self) -> str | None:
        """The upstream pipeline's name, or None if it is given by `dagId`."""
        raise NotImplementedError

    @property
    def activity(self) -> str | None:
        return None

    @property
    def task_group(self) -> str | None:
        return None

    @property
    def awaited(self) -> Offsets:
        """Which of the upstream's cycles are waited for."""
        return Offsets.of(self.offsets_type, self.offsets)

    def target(self, own_project: int | None) -> tuple[str, int | None]:
        """Return the upstream's DAG id and project. A bare `dagId` has no project, so it is in this Airflow."""
        project = own_project if self.project_id is None and not self.dag_id else self.project_id
        return self.dag_id or dag_id_of(str(self.pipeline), project), project

    @model_validator(mode="after")
    def _check(self) -> Upstream:
        if bool(self.pipeline) == bool(self.dag_id):
            raise JmError(
                f"write either `{'pipelineName' if isinstance(self, ActivityDependency) else 'name'}` or `dagId`"
            )
        Offsets.of(self.offsets_type, self.offsets)
        return self


class PipelineDependency(Upstream):
    """A wait for whole runs of another pipeline or DAG."""

    name: Name | None = None

    instead = {**PROJECT_NAME, "pipelineName": "write `name` here (`pipelineName` belongs to `externalActivities`)"}

    @property
    def pipeline(self) -> str | None:
        return self.name


class ActivityDependency(Upstream):
    """A wait for one activity or task group of another pipeline or DAG."""

    pipeline_name: Name | None = None
    name: Name | None = None
    group: Name | None = Field(None, description="A task group, instead of one activity's `name`.")

    instead = {**PROJECT_NAME, "activityName": "write `name`", "taskGroup": "write `group`"}

    @property
    def pipeline(self) -> str | None:
        return self.pipeline_name

    @property
    def activity(self) -> str | None:
        return self.name

    @property
    def task_group(self) -> str | None:
        return self.group

    @model_validator(mode="after")
    def _check_part(self) -> ActivityDependency:
        if bool(self.name) == bool(self.group):
            raise JmError("write either an activity's `name` or a task `group`")
        return self


class Sibling(Model):
    """An activity or group of the same pipeline that must finish first."""

    name: Name

    instead = {"activityName": "write `name`", "pipelineName": "list it under `externalActivities`"}


class ExternalDependsOn(Model):
    """The other pipelines, and activities of other pipelines, to wait for."""

    pipelines: Annotated[
        tuple[
            Annotated[
                PipelineDependency, BeforeValidator(name_as_mapping, json_schema_input_type=PipelineDependency | str)
            ],
            ...,
        ],
        OneOrMany,
    ] = ()
    external_activities: tuple[ActivityDependency, ...] = ()

    @property
    def upstreams(self) -> tuple[Upstream, ...]:
        return (*self.pipelines, *self.external_activities)

    def located(self) -> list[tuple[tuple[str, int], Upstream]]:
        """Return each dependency with the key and index at which it is written."""
        lists = {"pipelines": self.pipelines, "externalActivities": self.external_activities}
        return [((key, n), upstream) for key, upstreams in lists.items() for n, upstream in enumerate(upstreams)]


def _siblings(value: Any) -> Any:
    return (
        [name_as_mapping(item) for item in value]
        if isinstance(value, list)
        else [name_as_mapping(value)]
        if value
        else []
    )


class DependsOn(ExternalDependsOn):
    """What an activity waits for, in its own pipeline and in others."""

    activities: Annotated[
        tuple[Sibling, ...], BeforeValidator(_siblings, json_schema_input_type=list[Sibling | str])
    ] = ()


class CheckSettings(Model):
    """How checkers wait. An activity's settings override its pipeline's, which override the project's."""

    check_interval_in_seconds: CheckInterval | None = Field(None, description=f"Default: {CHECK_INTERVAL}.")
    max_check_times: CheckTimes | None = Field(None, description=f"Default: {MAX_CHECK_TIMES}.")
    deferrable: bool | None = Field(None, description="Default: Airflow's [operators] default_deferrable.")
    on_skipped: Annotated[OnSkipped, Lower] | None = Field(None, description="Default: fail.")
