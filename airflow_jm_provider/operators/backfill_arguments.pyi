# Written by `python -m tests.stubs` from core/backfill/request_keys.py. Do not edit it.
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from airflow.sdk import BaseOperator

class BackfillArguments(BaseOperator):
    request: dict[str, Any]
    jm_conn_id: str
    def __init__(
        self,
        *,
        targets: str | Sequence[str] | None = None,
        from_date: str | date | None = None,
        to_date: str | date | None = None,
        dates_in: str | Sequence[str | date] = (),
        groups: int | str = 1,
        batch: int | str | None = None,
        downstream: str | Sequence[str] = (),
        upstream: str = "none",
        activities: str | Sequence[str] = (),
        fields: str | Sequence[str] = (),
        stale: bool = False,
        dates: str = "all",
        parameters: Mapping[str, Any] | None = None,
        allow_loss: bool = False,
        order: str = "ascending",
        continue_on_failure: bool = False,
        only_failed_tasks: bool = False,
        max_active_runs: int | str | None = None,
        name: str | None = None,
        jm_conn_id: str = "jm_default",
        **kwargs: Any,
    ) -> None:
        """
        :param targets: The DAG ids to backfill, or `*` for all.
        :param from_date: The first business date, as 2026-03-10, or with an hour as 2026-03-10T05:00. Default:
            yesterday.
        :param to_date: The last business date or hour, included. Default: yesterday.
        :param dates_in: Dates, and ranges such as 2026-03-05..2026-03-07, in place of a first and a last date.
        :param groups: How many groups run side by side, 1 to 12; the dates of a group run in order. Default: 1.
        :param batch: The most cycles that one run does; 1 runs each cycle alone. Default: what each document allows.
        :param downstream: Also rerun what waits for the targets: `all`, or DAG ids. Default: none.
        :param upstream: First run what the targets wait for; `needed` runs only the cycles that are missing, failed or
            stale. Default: none. One of `none`, `needed`, `all`.
        :param activities: Run only these activities, and those between them.
        :param fields: Compute only these fields of a logical table, with their companions.
        :param stale: Compute exactly the stale fields of a logical table, on their stale dates.
        :param dates: Run only the dates in this state; `incomplete` is missing or failed, and `wrong` adds stale and
            blocked. Default: all. One of `all`, `missing`, `failed`, `incomplete`, `stale`, `wrong`.
        :param parameters: Values for the targets' parameters, in this backfill only.
        :param allow_loss: Let a logical table lose stored rows whose source rows are gone.
        :param order: Whether the oldest or the newest date runs first. Default: ascending. One of `ascending`,
            `descending`.
        :param continue_on_failure: Let a group go on after a date fails.
        :param only_failed_tasks: In a run that exists, keep the tasks that succeeded.
        :param max_active_runs: The most runs in flight across the plan.
        :param name: A name for the backfill. Default: `<node>_<run date>_<number>`.
        :param jm_conn_id: The connection to Airflow. It is not `conn_id`, which `default_args` often set.
        """
