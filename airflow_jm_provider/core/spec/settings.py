"""Airflow's own DAG and task settings, as a document's `airflow:` key takes them. Durations are in seconds."""

from __future__ import annotations

from functools import cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, TypeAdapter, WithJsonSchema

from airflow_jm_provider.core.spec.base import Data, ImportPath, Lower, Model, OneOrMany


class Notifier(Model):
    """An Airflow notifier: its class, and the arguments to create it with."""

    class_: ImportPath = Field(alias="class")
    args: Data = {}


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


def _callback(value: Any) -> str | Notifier:
    return Notifier.model_validate(value) if isinstance(value, dict) else _import_path().validate_python(value)


@cache
def _import_path() -> TypeAdapter[str]:
    return TypeAdapter(ImportPath)


# This is not a union type, because building one for each callback of each model would slow every task's start.
Callbacks = Annotated[
    list[Annotated[Any, AfterValidator(_callback)]],
    BeforeValidator(_one_or_many),
    WithJsonSchema({"type": ["string", "object", "array"], "description": "An import path, or `{class, args}`."}),
]
Seconds = Annotated[float, Field(ge=0, le=10**9)]
# The limits below are those of Airflow's database. A value beyond them would fail the transaction that stores all of a
# loader's DAGs.
_LARGEST = 2**31 - 1
PositiveInt = Annotated[int, Field(ge=1, le=_LARGEST)]
NonNegativeInt = Annotated[int, Field(ge=0, le=_LARGEST)]
Label = Annotated[str, Field(max_length=256)]
Owner = Annotated[str, Field(max_length=500)]
Uris = Annotated[list[Annotated[str, Field(max_length=1500)]], OneOrMany]
TriggerRule = Literal[
    "all_success",
    "all_failed",
    "all_done",
    "all_done_min_one_success",
    "all_done_setup_success",
    "all_skipped",
    "one_success",
    "one_failed",
    "one_done",
    "none_failed",
    "none_failed_min_one_success",
    "none_skipped",
    "always",
]

DURATIONS = frozenset(("retry_delay", "max_retry_delay", "execution_timeout", "dagrun_timeout"))
#: Settings that a DAG and a task both have. On a pipeline they are the DAG's.
SHARED = frozenset(("on_success_callback", "on_failure_callback"))


class TaskSettings(Model):
    """Arguments of Airflow's operators, under Airflow's own names."""

    model_config = ConfigDict(alias_generator=None)

    owner: Owner | None = None
    pool: Label | None = None
    pool_slots: PositiveInt | None = None
    queue: Label | None = None
    executor: str | None = None
    executor_config: Data | None = None
    priority_weight: int | None = None
    weight_rule: str | None = None
    trigger_rule: Annotated[TriggerRule, Lower] | None = None
    depends_on_past: bool | None = None
    wait_for_downstream: bool | None = None
    retries: NonNegativeInt | None = None
    retry_delay: Seconds | None = None
    retry_exponential_backoff: Annotated[float, Field(ge=0, allow_inf_nan=False)] | bool | None = None
    max_retry_delay: Seconds | None = None
    execution_timeout: Seconds | None = None
    max_active_tis_per_dag: PositiveInt | None = None
    max_active_tis_per_dagrun: PositiveInt | None = None
    run_as_user: str | None = None
    do_xcom_push: bool | None = None
    email: Annotated[list[str], OneOrMany] | None = None
    email_on_failure: bool | None = None
    email_on_retry: bool | None = None
    inlets: Uris | None = None
    outlets: Uris | None = None
    on_execute_callback: Callbacks | None = None
    on_success_callback: Callbacks | None = None
    on_failure_callback: Callbacks | None = None
    on_retry_callback: Callbacks | None = None
    on_skipped_callback: Callbacks | None = None


class DagSettings(TaskSettings):
    """Arguments of Airflow's DAG. A task's setting that is given here is the default of every activity."""

    max_active_runs: PositiveInt | None = None
    max_active_tasks: PositiveInt | None = None
    max_consecutive_failed_dag_runs: NonNegativeInt | None = None
    dagrun_timeout: Seconds | None = None
    is_paused_upon_creation: bool | None = None
    fail_fast: bool | None = None
    disable_bundle_versioning: bool | None = None
    rerun_with_latest_version: bool | None = None
    owner_links: dict[Owner, Owner] | None = None
    access_control: Data | None = None
    default_args: TaskSettings | None = None

    instead = {
        "schedule": "write `cronExpression` under `trigger`",
        "start_date": "write `startDate` under `trigger`",
        "end_date": "write `endDate` under `trigger`",
        "catchup": "write it under `trigger`",
        "tags": "write it under `spec`",
        "params": "write `parameters` under `spec`",
    }
