"""A node's work in any run but a backfill's: recent dates again, its own date, and then the removal of old ones."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from datetime import date, datetime

from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.compute.lookback import look_back
from airflow_jm_provider.core.tables.compute.materialise import materialise
from airflow_jm_provider.core.tables.compute.retention import old_dates, remove_dates
from airflow_jm_provider.core.tables.model.table import Node


def keep_up(
    connect: Callable[[], AbstractContextManager[Engine]],
    node: Node,
    clock: Clock,
    release: Callable[[list[date]], Collection[date]],
    dag_version: str = "",
    now: datetime | None = None,
) -> None:
    """Looks back, writes the cycle's date, and removes old dates. A long period may build on the day before.

    :param release: Says which of some old dates no reader needs.
    """
    table, day = node.table, clock.business_time.date()
    with connect() as db:
        refusals = look_back(db, node, day, dag_version, now)
        materialise(db, node, [clock], dag_version=dag_version, now=now)
        old = old_dates(db, table, day) if node is table.nodes[0] else []
    # With the warehouse closed: whoever answers may be waiting for its file.
    if old and (released := set(release(old))):
        with connect() as db:
            db.prepare_to_write()
            remove_dates(db, table, sorted(released), set(old) - released)
    if refusals:
        advice = f"The run's own date, {day}, is written. Mend the cause and clear this task, or shorten `lookback`."
        raise JmError("\n".join([*refusals, advice]))
