"""The models of a Pipeline document."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag
from pydantic.json_schema import SkipJsonSchema

from airflow_jm_provider.core.spec.base import (
    Code,
    Data,
    ImportPath,
    Lower,
    Model,
    Name,
    OneOrMany,
    Text,
    name_as_mapping,
)
from airflow_jm_provider.core.spec.common import DagSpec, Head, Identifier, RetryPolicy
from airflow_jm_provider.core.spec.depends import PROJECT_NAME, CheckSettings, DependsOn
from airflow_jm_provider.core.spec.settings import TaskSettings

MAX_ACTIVITIES = 5000
#: Under these keys, which no author writes, an expanded pipeline keeps its groups and each activity's `forEach` items.
GROUPS_KEY, ITEMS_KEY = "expanded groups", "expanded items"
NO_SENSORS = "write `type: checker` to wait for pipelines, or `type: operator` with one of Airflow's sensors"

VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Ignored(Model):
    """Keys of DataLeap that are accepted with a warning, and have no effect."""

    run_as: Any = Field(None, exclude=True)
    scheduling_resource_group_name: Any = Field(None, exclude=True)
    source: Any = Field(None, exclude=True)
    engine_type: Any = Field(None, exclude=True)
    engine_queue: Any = Field(None, exclude=True)


class Position(Model):
    """Where the activity is drawn in the pipeline's graph."""

    x: Annotated[float, Field(allow_inf_nan=False)]
    y: Annotated[float, Field(allow_inf_nan=False)]


class Parameter(Model):
    """A value that each run may set, and that templates use by its name."""

    name: Identifier
    default: Text = ""
    description: Text | None = None


class Dataset(Model):
    """A table that is read or written, and optionally which of its fields."""

    name: Text = Field(description="A table, or in `dataInputs` also `table.field`.")
    fields: Annotated[tuple[Text, ...], OneOrMany] = ()

    instead = {"table": "write `name`"}


Datasets = Annotated[
    tuple[Annotated[Dataset, BeforeValidator(name_as_mapping, json_schema_input_type=Dataset | str)], ...], OneOrMany
]


class Repeated(Model):
    """The keys that repeat an activity or a group for each entry of a list."""

    for_each: Annotated[list[Any], Field(min_length=1, max_length=MAX_ACTIVITIES)] | None = Field(
        None, description="Makes a copy for each entry, which the copy knows as `{{item}}`."
    )
    as_: Identifier = Field("item", alias="as", description="Another name for `item`.")


class Group(Repeated):
    """A task group: activities that are shown together, and that others can wait for as one."""

    name: Annotated[Text, Field(pattern=r"^[\w-]+$", max_length=200)]
    type: Annotated[Literal["group"], Lower]
    description: Text | None = None
    depends_on: DependsOn | None = None
    activities: list[Any] = Field(min_length=1)


class BaseActivity(Ignored, Repeated):
    """The keys that every type of activity has."""

    name: Name
    items: SkipJsonSchema[dict[str, Any]] = Field(default_factory=dict, alias=ITEMS_KEY)
    description: Text | None = None
    depends_on: DependsOn | None = None
    retry_policy: RetryPolicy | None = None
    position: Position | None = None
    data_inputs: Datasets = ()
    data_outputs: Datasets = ()
    airflow: TaskSettings | None = None

    instead = {
        **PROJECT_NAME,
        "checkerConfig": "list the upstreams under `dependsOn`",
        "sensorType": NO_SENSORS,
        "timeout": "write `retryPolicy: {timeoutSeconds: ...}`",
        **dict.fromkeys(("retries", "retrys", "retry"), "write `retryPolicy: {maxRetries: ...}`"),
    }


class Checker(BaseActivity, CheckSettings):
    """An activity that waits until its upstreams have succeeded."""

    type: Annotated[Literal["checker"], Lower]

    instead = {
        **BaseActivity.instead,
        "timeout": "a checker waits for `checkIntervalInSeconds` x `maxCheckTimes`, so write those",
    }


class Shell(BaseActivity):
    """An activity that runs a bash command."""

    type: Annotated[Literal["shell"], Lower]
    command: Code = Field(description="Run by bash in the document's folder.")
    env: dict[VariableName, Text] = Field(default_factory=dict, description="Added to the worker's environment.")


class Python(BaseActivity):
    """An activity that calls a Python function."""

    type: Annotated[Literal["python"], Lower]
    callable: ImportPath
    args: Data = {}


class Sql(BaseActivity):
    """An activity that runs SQL on an Airflow connection."""

    type: Annotated[Literal["sql"], Lower]
    connection: str | None = None
    sql: Code | None = None
    path: str | None = Field(None, description="A file of SQL, relative to the document.")


class Empty(BaseActivity):
    """An activity that does nothing, for joining dependencies."""

    type: Annotated[Literal["empty"], Lower]


class Operator(BaseActivity):
    """An activity that runs any Airflow operator."""

    type: Annotated[Literal["operator"], Lower]
    class_: ImportPath = Field(alias="class")
    args: Data = {}


ACTIVITY_TYPES: dict[str, type[Model]] = {
    model.__name__.lower(): model for model in (Checker, Shell, Python, Sql, Empty, Operator)
}


def type_of(value: Any) -> str | None:
    """Return the `type` of an activity, given as data or as a model, in lower case."""
    kind = value.get("type") if isinstance(value, dict) else getattr(value, "type", None)
    return kind.lower() if isinstance(kind, str) else None


Activity = Annotated[
    Annotated[Checker, Tag("checker")]
    | Annotated[Shell, Tag("shell")]
    | Annotated[Python, Tag("python")]
    | Annotated[Sql, Tag("sql")]
    | Annotated[Empty, Tag("empty")]
    | Annotated[Operator, Tag("operator")],
    Discriminator(type_of),
]


class PipelineSpec(DagSpec, Ignored):
    """A pipeline's schedule, settings and activities."""

    parameters: tuple[Parameter, ...] = ()
    variables: dict[Identifier, Text] = {}
    data_inputs: Datasets = ()
    data_outputs: Datasets = ()
    activities: list[Activity] = Field(min_length=1, max_length=MAX_ACTIVITIES)
    #: Each task group's full name, with its description.
    groups: SkipJsonSchema[dict[str, str | None]] = Field(default_factory=dict, alias=GROUPS_KEY)

    @property
    def defaults(self) -> dict[str, str]:
        """The default value of each parameter."""
        return {parameter.name: parameter.default for parameter in self.parameters}

    @property
    def is_batched(self) -> bool:
        return (self.batch or 1) > 1

    @property
    def outputs(self) -> list[tuple[str, str | None]]:
        """Each table that it writes, with the activity that lists it, or None if the pipeline itself does."""
        of_activities = [(output.name, a.name) for a in self.activities for output in a.data_outputs]
        return [*((output.name, None) for output in self.data_outputs), *of_activities]

    def connection_of(self, activity: Sql) -> str | None:
        """Return the activity's own connection, or else the pipeline's."""
        return activity.connection or self.connection


class PipelineDoc(Head):
    """A pipeline: activities that run on a schedule, as one Airflow DAG."""

    kind: Literal["Pipeline"] = "Pipeline"
    spec: PipelineSpec
