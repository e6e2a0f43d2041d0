"""Airflow's own settings, as `airflow:` takes them. Durations are seconds and callbacks are import paths."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from airflow_jm_provider.core.spec.base import Data, ImportPath, Lower, Model, OneOrMany

Seconds = Annotated[float, Field(ge=0, le=10**9)]
Callbacks = Annotated[list[ImportPath], OneOrMany]
Uris = Annotated[list[str], OneOrMany]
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
    model_config = ConfigDict(alias_generator=None)

    owner: str | None = None
    pool: str | None = None
    pool_slots: PositiveInt | None = None
    queue: str | None = None
    executor: str | None = None
    executor_config: Data | None = None
    priority_weight: int | None = None
    weight_rule: str | None = None
    trigger_rule: Annotated[TriggerRule, Lower] | None = None
    depends_on_past: bool | None = None
    wait_for_downstream: bool | None = None
    retries: NonNegativeInt | None = None
    retry_delay: Seconds | None = None
    retry_exponential_backoff: NonNegativeFloat | bool | None = None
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
    """A task's settings here are the defaults of every activity."""

    max_active_runs: PositiveInt | None = None
    max_active_tasks: PositiveInt | None = None
    max_consecutive_failed_dag_runs: NonNegativeInt | None = None
    dagrun_timeout: Seconds | None = None
    is_paused_upon_creation: bool | None = None
    fail_fast: bool | None = None
    disable_bundle_versioning: bool | None = None
    rerun_with_latest_version: bool | None = None
    owner_links: dict[str, str] | None = None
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
