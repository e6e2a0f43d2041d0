"""Reads the notice of any DAG from its timetable. The DAG may be one of the SDK or a serialised one."""

from __future__ import annotations

import json
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from pathlib import Path
from typing import Any

from dateutil.relativedelta import relativedelta

from airflow_jm_provider.core.catalog.notice import Notice, pack_defaults
from airflow_jm_provider.core.cycles.times import EPOCH, to_utc, zone_name
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.timetable import PipelineTimetable

_UNTIMED = {"NullTimetable", "OnceTimetable", "ContinuousTimetable", "AssetTriggeredTimetable"}
#: A subclass that overrides one of these methods may not fire as its cron or delta says.
_STEPPING = {"next_dagrun_info", "next_dagrun_info_v2", "_get_next", "_get_prev", "_align_to_next", "_align_to_prev"}


def notice_of(dag: Any) -> Notice:
    """What a checker needs to know of a DAG's schedule, in the form that fits into its tags."""
    with_assets = any(kind.__name__ == "AssetOrTimeSchedule" for kind in type(dag.timetable).__mro__)
    timetable = dag.timetable.timetable if with_assets else dag.timetable
    notice = _of_document(dag) if isinstance(timetable, PipelineTimetable) else _of_python(dag, timetable)
    return replace(notice, catchup="yes" if dag.catchup else "", params=pack_defaults(parameter_defaults(dag)))


def delta_text(delta: timedelta | relativedelta) -> str:
    """A delta as the arguments of a `relativedelta`, such as `days=+1`."""
    return repr((relativedelta() + delta).normalized()).removeprefix("relativedelta(")[:-1]


def time_text(moment: datetime | None) -> str:
    """A time in UTC, without seconds where they are zero. None gives an empty text."""
    return to_utc(moment).isoformat().replace(":00+", "+") if moment else ""


def _of_document(dag: Any) -> Notice:
    data, origin = dag.timetable.data, dag.timetable.origin
    inside = origin and _is_in_bundle(origin.root, dag.fileloc, dag.relative_fileloc or "")
    start, end = (time_text(data.get(key) and datetime.fromisoformat(data[key])) for key in ("start", "end"))
    return Notice(
        cron=data.get("cron") or "",
        tz=data.get("timezone", "UTC"),
        frequency=data.get("frequency") or "",
        lag=str(data.get("lag", "")),
        start=start,
        end=end,
        document="inside" if inside else "outside",
    )


@lru_cache(maxsize=64)
def _is_in_bundle(folder: Path, loader: str, loader_in_bundle: str) -> bool:
    """A loader can name a folder that is outside its bundle, or that a search of the bundle passes over."""
    bundle = Path(loader.removesuffix(loader_in_bundle))
    return folder.is_relative_to(bundle) and not any(
        part.startswith((".", "__")) for part in folder.relative_to(bundle).parts
    )


def _of_python(dag: Any, timetable: Any) -> Notice:
    kinds = [kind.__name__ for kind in type(timetable).__mro__]
    parts = _setting(timetable, "timetables") or [timetable]
    crons, delta = [_setting(part, "expression") for part in parts], _setting(timetable, "delta")
    own = {
        name for kind in type(timetable).__mro__ if not kind.__module__.startswith("airflow.") for name in vars(kind)
    }
    ruled = (all(crons) or isinstance(delta, timedelta | relativedelta)) and own.isdisjoint(_STEPPING)
    if "Partition" in str(kinds):
        return Notice(custom=kinds[0])
    if not ruled and _UNTIMED.intersection(kinds) and own.isdisjoint(_STEPPING):
        return Notice()
    tz = _setting(parts[0], "timezone")
    starts, ends = ([getattr(task, edge) for task in dag.tasks] for edge in ("start_date", "end_date"))
    start = dag.start_date or min(filter(None, starts), default=None)
    dates = Notice(
        tz=tz if isinstance(tz, str) else zone_name(tz if isinstance(tz, tzinfo) else dag.timezone),
        start=time_text(start),
        end=time_text(dag.end_date or (max(ends) if ends and all(ends) else None)),
    )
    if not ruled:
        return _listed(replace(dates, custom=kinds[0]), dag, timetable, start, own.isdisjoint(_STEPPING))
    interval = _setting(parts[0], "interval")
    seconds = f"{(EPOCH + interval - EPOCH).total_seconds():.0f}" if interval and not _by_month(interval) else ""
    return replace(
        dates,
        cron=" and ".join(" ".join(cron.split()) for cron in crons) if all(crons) else "",
        every="" if all(crons) else delta_text(delta),
        interval="cycle" if "DataInterval" in str(kinds) else seconds,
    )


def _listed(notice: Notice, dag: Any, timetable: Any, start: datetime | None, is_airflows: bool) -> Notice:
    from airflow_jm_provider.core.cycles import listed  # noqa: PLC0415 (loading)
    from airflow_jm_provider.parsing.timetables import events_of, firings_of  # noqa: PLC0415 (loading)

    try:
        if is_airflows and hasattr(timetable, "event_dates"):
            firings, delay = events_of(timetable), timedelta()
        else:
            firings, delay = firings_of(timetable, start, dag.fileloc)
    except JmError:
        return notice
    seconds = f"{delay.total_seconds():.0f}" if delay else ""
    return replace(notice, firings=listed.pack_firings(firings), delay=seconds) if firings else notice


def parameter_defaults(dag: Any) -> dict[str, Any]:
    """The default of each of the DAG's params, as JSON values. One that has no default gives None."""
    values = {name: dag.params.get_param(name).value for name in dag.params}
    return dict(json.loads(json.dumps(values, skipkeys=True, default=lambda _: None)))


def _setting(timetable: Any, name: str) -> Any:
    """The SDK's timetables and the scheduler's hold the same settings, the latter behind an underscore."""
    return getattr(timetable, name, None) or getattr(timetable, f"_{name}", None)


def _by_month(delta: Any) -> bool:
    return bool(getattr(delta, "months", None) or getattr(delta, "years", None))
