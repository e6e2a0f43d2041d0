"""`airflow:` and `retryPolicy` as the arguments of Airflow's DAG and operators."""

from __future__ import annotations

from datetime import timedelta
from pkgutil import resolve_name
from typing import Any

from airflow_jm_provider.core.spec.common import DagSpec, RetryPolicy
from airflow_jm_provider.core.spec.settings import DURATIONS, SHARED, TaskSettings


def dag_arguments(spec: DagSpec) -> dict[str, Any]:
    settings = _converted(spec.airflow)
    of_tasks = {key: settings.pop(key) for key in settings.keys() & TaskSettings.model_fields.keys() - SHARED}
    defaults = {**({"owner": spec.owner} if spec.owner else {}), **_retries(spec.retry_policy, None), **of_tasks}
    return {**settings, "default_args": defaults | _converted(spec.airflow.default_args if spec.airflow else None)}


def task_arguments(settings: TaskSettings | None, policy: RetryPolicy | None, spec: DagSpec) -> dict[str, Any]:
    return _retries(policy, spec.retry_policy) | _converted(settings)


def _converted(settings: TaskSettings | None) -> dict[str, Any]:
    values = settings.model_dump(exclude_none=True, exclude={"default_args"}) if settings else {}
    for key, value in values.items():
        if key in DURATIONS:
            values[key] = timedelta(seconds=value)
        elif key.endswith("_callback"):
            values[key] = [resolve_name(path) for path in value]
        elif key in ("inlets", "outlets"):
            from airflow.sdk import Asset

            values[key] = [Asset(uri) for uri in value]
    return values


def _retries(policy: RetryPolicy | None, inherited: RetryPolicy | None) -> dict[str, Any]:
    if not policy:
        return {}
    values: dict[str, Any] = {}
    if policy.max_retries is not None:
        values["retries"] = policy.max_retries
    if policy.min_retry_interval_millis is not None:
        values["retry_delay"] = timedelta(milliseconds=policy.min_retry_interval_millis)
    if policy.timeout_seconds is not None:
        values["execution_timeout"] = timedelta(seconds=policy.timeout_seconds) or None
    again = inherited and inherited.retry_on_timeout if policy.retry_on_timeout is None else policy.retry_on_timeout
    if policy.timeout_seconds or policy.retry_on_timeout is not None:
        from airflow.sdk import ExceptionRetryPolicy, RetryAction, RetryRule
        from airflow.sdk.exceptions import AirflowTaskTimeout

        rule = RetryRule(AirflowTaskTimeout, RetryAction.FAIL, reason="it timed out and retryOnTimeout is false")
        values["retry_policy"] = None if again else ExceptionRetryPolicy([rule])
    return values
