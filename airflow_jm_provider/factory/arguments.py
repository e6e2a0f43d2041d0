"""Turns a document's `airflow` and `retryPolicy` into the arguments of Airflow's DAG and operators."""

from __future__ import annotations

from collections.abc import Callable
from datetime import timedelta, tzinfo
from typing import Any

from airflow.sdk import Asset
from airflow.sdk.exceptions import AirflowTaskTimeout

from airflow_jm_provider.core.cycles.times import zone
from airflow_jm_provider.core.cycles.variables import VARIABLE, is_date_variable
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.common import DagSpec, RetryPolicy
from airflow_jm_provider.core.spec.settings import DURATIONS, SHARED, Notifier, TaskSettings
from airflow_jm_provider.factory.conversion import converted_arguments, import_callable


def dag_arguments(spec: DagSpec) -> dict[str, Any]:
    """The arguments of the DAG. Settings that belong to tasks go into its `default_args`."""
    settings = _as_arguments(spec.airflow, spec)
    of_tasks = {key: settings.pop(key) for key in settings.keys() & TaskSettings.model_fields.keys() - SHARED}
    defaults = {
        **({"owner": spec.owner} if spec.owner else {}),
        **_retry_arguments(spec.retry_policy, None),
        **of_tasks,
    }
    return {
        **settings,
        "default_args": defaults | _as_arguments(spec.airflow.default_args if spec.airflow else None, spec),
    }


def task_arguments(settings: TaskSettings | None, policy: RetryPolicy | None, spec: DagSpec) -> dict[str, Any]:
    """The arguments of one task, from its activity's own settings and retry policy."""
    return _retry_arguments(policy, spec.retry_policy) | _as_arguments(settings, spec)


def _as_arguments(settings: TaskSettings | None, spec: DagSpec) -> dict[str, Any]:
    values = settings.model_dump(exclude_none=True, exclude={"default_args"}) if settings else {}
    for key, value in values.items():
        if key in DURATIONS:
            values[key] = timedelta(seconds=value)
        elif key.endswith("_callback"):
            values[key] = [build_callback(callback, zone(spec.trigger.timezone)) for callback in getattr(settings, key)]
        elif key in ("inlets", "outlets"):
            values[key] = [Asset(uri) for uri in value]
    return values


def build_callback(callback: str | Notifier, timezone: tzinfo) -> Callable[..., Any]:
    """Import a function, or build a notifier from its `args`. A time among those is in `timezone`."""
    path, args = (callback, None) if isinstance(callback, str) else (callback.class_, callback.args)
    found = import_callable(path)
    if args is None and not (isinstance(found, type) and hasattr(found, "notify")):
        return found
    if isinstance(found, type):
        args = _as_jinja(converted_arguments(found, args or {}, timezone))
    if not callable(made := found(**args or {})):
        raise JmError(f"`{path}` makes no callback; name a notifier, or write a function's path without `class`")
    return made  # type: ignore[no-any-return]


def _as_jinja(data: Any) -> Any:
    """Airflow renders a notifier's fields, so date variables become calls of our macro."""
    if isinstance(data, dict):
        return {key: _as_jinja(value) for key, value in data.items()}
    if type(data) is list:
        return list(map(_as_jinja, data))
    if type(data) is not str:
        return data
    return VARIABLE.sub(lambda m: f'{{{{ macros.jm.date("{m[1]}") }}}}' if is_date_variable(m[1]) else m[0], data)


def _retry_arguments(policy: RetryPolicy | None, inherited: RetryPolicy | None) -> dict[str, Any]:
    if not policy:
        return {}
    values: dict[str, Any] = {}
    if policy.max_retries is not None:
        values["retries"] = policy.max_retries
    if policy.min_retry_interval_millis is not None:
        values["retry_delay"] = timedelta(milliseconds=policy.min_retry_interval_millis)
    if policy.timeout_seconds is not None:
        values["execution_timeout"] = timedelta(seconds=policy.timeout_seconds) or None
    retries_on_timeout = (
        inherited and inherited.retry_on_timeout if policy.retry_on_timeout is None else policy.retry_on_timeout
    )
    if policy.timeout_seconds or policy.retry_on_timeout is not None:
        from airflow.sdk import ExceptionRetryPolicy, RetryAction, RetryRule  # noqa: PLC0415 (loading)

        rule = RetryRule(AirflowTaskTimeout, RetryAction.FAIL, reason="it timed out and retryOnTimeout is false")
        values["retry_policy"] = None if retries_on_timeout else ExceptionRetryPolicy([rule])
    return values
