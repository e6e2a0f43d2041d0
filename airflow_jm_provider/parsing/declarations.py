"""Stores on each task what it says about other DAGs, since the serialised DAG would lack most of that."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import partial
from itertools import islice, product
from typing import Any

from airflow.sdk import BaseSensorOperator, conf

from airflow_jm_provider.core.catalog.declared import FIELD, Declared, dump
from airflow_jm_provider.core.cycles.pairing import Pairing

Settings = Mapping[str, Any]

_OWN_DATE = re.compile(r"\{\{\s*(ts|(dag_run\.)?logical_date(\.isoformat\(\))?)\s*\}\}")
_MAX_MAPPED = 1000
#: An argument that comes from another task.
_UNKNOWN = object()
_AT_RUN_TIME = "its DAG is only known at run time"
_KINDS = {"ExternalTaskSensor": "sensor", "ExternalTaskMarker": "marker", "TriggerDagRunOperator": "trigger"}


def declare(task: Any) -> None:
    """Store a task's settings with it, if it links to another DAG, is a checker, or holds a slot while it waits."""
    operator = task.operator_class if task.is_mapped else type(task)
    kind = next((_KINDS[base.__name__] for base in operator.__mro__ if base.__name__ in _KINDS), None)
    if kind:
        read = {"sensor": _sensor, "marker": _marker, "trigger": _trigger}[kind]
        found = [read(task, settings) for settings in _instances(task)]
    elif getattr(task, "jm_waits", None):
        lasts = task.check_interval_in_seconds * (task.max_check_times - 1)
        interval, pokes = task.check_interval_in_seconds, _pokes(vars(task))
        found = [Declared("wait", task.task_id, timeout=lasts, interval=interval, pokes=pokes)]
    elif issubclass(operator, BaseSensorOperator):
        found = [Declared("wait", task.task_id, pokes=True) for settings in _instances(task) if _pokes(settings)]
    else:
        return
    if found:
        # A template field would not do, because Airflow renders those and cuts them short.
        object.__setattr__(task, FIELD, dump(found))
        object.__setattr__(task, "get_serialized_fields", partial(frozenset, {*task.get_serialized_fields(), FIELD}))


def _instances(task: Any) -> Iterator[Settings]:
    """The arguments of each instance. If a mapped task gets them at run time, only those that all share."""
    if not task.is_mapped:
        yield vars(task)
        return
    given = getattr(task.expand_input, "value", None)
    if isinstance(given, dict):
        lists = [values if isinstance(values, list | tuple) else [_UNKNOWN] for values in given.values()]
        given = [dict(zip(given, values, strict=True)) for values in islice(product(*lists), _MAX_MAPPED)]
    for own in given if isinstance(given, list) else [None]:
        yield {**task.partial_kwargs, **(own if isinstance(own, dict) else {"execution_delta": _UNKNOWN})}


def _sensor(task: Any, settings: Settings) -> Declared:
    names = settings.get("external_task_ids") or [settings.get("external_task_id")]
    tasks = [_literal(name) for name in names] if isinstance(names, list | tuple | set) else [None]
    states: dict[str, Any] = {
        key: sorted(getattr(state, "value", state) for state in settings.get(f"{key}_states") or ())
        for key in ("allowed", "skipped", "failed")
    }
    timeout = _seconds(settings.get("timeout")) or conf.getfloat("sensors", "default_timeout")
    if (limit := _seconds(settings.get("execution_timeout"))) and _pokes(settings):
        timeout = min(timeout, (limit + _seconds(task.retry_delay)) * (task.retries or 0) + limit)
    dag_id = _literal(settings.get("external_dag_id"))
    return Declared(
        "sensor",
        task.task_id,
        dag_id,
        sorted(filter(None, tasks)) if all(tasks) else (),  # an unknown task id counts as a wait for the whole run
        _literal(settings.get("external_task_group_id")),
        **(_sensor_dates(task, settings) if dag_id else {"why": _AT_RUN_TIME}),
        **states,
        timeout=min(timeout, _seconds(task.dag.dagrun_timeout) or timeout),
        interval=_seconds(settings.get("poke_interval")) or 60,
        pokes=_pokes(settings),
        deferrable=bool(settings.get("deferrable")),
        soft_fail=bool(settings.get("soft_fail")),
    )


def _sensor_dates(task: Any, settings: Settings) -> dict[str, Any]:
    function, delta = settings.get("execution_date_fn"), settings.get("execution_delta") or timedelta()
    method = getattr(task, "_get_dttm_filter", None)
    overridden = method and not method.__module__.startswith("airflow.providers.")
    if not (overridden or function) and isinstance(delta, timedelta):
        return {"dates": Pairing.fixed(-delta.total_seconds()).text}
    if delta is _UNKNOWN or function is _UNKNOWN:
        return {"why": "its dates are only known at run time"}
    from airflow_jm_provider.parsing import date_functions  # noqa: PLC0415 (loading)

    if method and overridden:
        return date_functions.of_method(task, method)
    return date_functions.of_function(task, function or (lambda logical: logical - delta))


def _marker(task: Any, settings: Settings) -> Declared:
    dag_id, other = _literal(settings.get("external_dag_id")), _literal(settings.get("external_task_id"))
    dates = _given_dates(task, settings.get("logical_date") or "{{ ts }}") if dag_id else {"why": _AT_RUN_TIME}
    return Declared("marker", task.task_id, dag_id, [other] if other else (), **dates)


def _trigger(task: Any, settings: Settings) -> Declared:
    dag_id, date = _literal(settings.get("trigger_dag_id")), settings.get("logical_date")
    dated = isinstance(date, str) or hasattr(date, "tzinfo")
    tolerant = settings.get("reset_dag_run") or settings.get("skip_when_already_exists")
    return Declared(
        "trigger",
        task.task_id,
        dag_id,
        **({"why": _AT_RUN_TIME} if not dag_id else _given_dates(task, date) if dated else {}),
        waits=bool(settings.get("wait_for_completion")),
        conf=settings.get("conf") not in (None, {}),
        once=(dated or bool(settings.get("trigger_run_id"))) and not tolerant,
        many=task.is_mapped,
    )


def _given_dates(task: Any, date: Any) -> dict[str, Any]:
    if not (isinstance(date, str) and "{" in date):
        return {"why": "its `logical_date` is not made from the run's own"}
    if _OWN_DATE.fullmatch(date.strip()):
        return {"dates": Pairing.fixed().text}
    from airflow_jm_provider.parsing import date_functions  # noqa: PLC0415 (loading)

    return date_functions.of_template(task, date)


def _pokes(settings: Settings) -> bool:
    return settings.get("mode", "poke") == "poke" and not settings.get("deferrable")


def _literal(value: Any) -> str | None:
    return value if isinstance(value, str) and "{{" not in value and "{%" not in value else None


def _seconds(value: Any) -> float:
    return value.total_seconds() if isinstance(value, timedelta) else value if isinstance(value, int | float) else 0
