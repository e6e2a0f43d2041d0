"""Turns an `execution_date_fn`, or the template of a `logical_date`, into data that the API server can follow."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import datetime
from types import SimpleNamespace
from typing import Any

import pendulum
from airflow.sdk import timezone
from airflow.sdk.bases.decorator import determine_kwargs
from airflow.sdk.execution_time import macros

from airflow_jm_provider.core.catalog.fitting import fit_pairing
from airflow_jm_provider.core.catalog.notice import Notice
from airflow_jm_provider.core.catalog.notice_timing import timing_of_notice
from airflow_jm_provider.core.cycles.listed import Firing
from airflow_jm_provider.core.cycles.times import to_utc, utcnow
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.parsing.guard import guarded

Context = dict[str, Any]


def of_function(task: Any, function: Callable[..., Any]) -> dict[str, str]:
    """The `dates` that an `execution_date_fn` chooses, and `why` where they cannot be worked out."""
    names: list[str] = []

    def dates(context: Context) -> Any:
        if not names:  # reading a signature costs more than most functions
            offered = {name: None for name in (*context, "context") if name != "logical_date"}
            names.extend(["logical_date", *determine_kwargs(function, [None], offered)])
        return function(context["logical_date"], **{name: context.get(name, context) for name in names[1:]})

    return _declared(task, "its `execution_date_fn`", dates)


def of_method(task: Any, method: Callable[[Context], Any]) -> dict[str, str]:
    """Like `of_function`, for a sensor's subclass that chooses its dates in a method."""
    return _declared(task, "its choice of dates", method)


def of_template(task: Any, text: str) -> dict[str, str]:
    """Like `of_function`, for the template of a `logical_date`."""
    template = task.dag.get_template_env(force_sandboxed=True).from_string(text)
    return _declared(task, "its `logical_date`", lambda context: timezone.parse(template.render(context)))


def _declared(task: Any, subject: str, function: Callable[[Context], Any]) -> dict[str, str]:
    dag, notice = task.dag, Notice.of_tags(task.dag.tags)
    params = {name: dag.params.get_param(name).value for name in dag.params}
    shared = {"dag": dag, "task": task, "params": params, "macros": macros}

    def dates(firing: Firing) -> Iterable[datetime]:
        found = call(function, {**shared, **_times(firing)})
        return map(to_utc, found if isinstance(found, list) else [found])

    timing, now = timing_of_notice(notice) if notice else None, utcnow()
    try:
        with guarded(dag.fileloc) as call:
            pairing, since = fit_pairing(dates, timing, now)
    except JmError as error:
        return {"why": f"{subject} {error}"}
    cut = since and f"{subject} is only worked out from {since:%Y-%m-%d} on"
    return {"dates": pairing.text, "why": cut or ""}


def _times(firing: Firing) -> Context:
    """The part of a run's context that can be known from its cycle alone."""
    start, end = (pendulum.DateTime(*at.timetuple()[:6], tzinfo=pendulum.UTC) for at in (firing.logical, firing.fire))
    run = {"logical_date": start, "data_interval_start": start, "data_interval_end": end}
    ts = firing.logical.isoformat()
    texts = {"ds": ts[:10], "ds_nodash": ts[:10].replace("-", ""), "ts": ts}
    texts["ts_nodash"] = texts["ds_nodash"] + ts[10:19].replace(":", "")
    return {**run, **texts, "dag_run": SimpleNamespace(**run, run_after=end)}
