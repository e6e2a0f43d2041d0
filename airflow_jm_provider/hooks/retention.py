"""A table's task asks the API server which of its old dates may go."""

from __future__ import annotations

import logging
from collections import defaultdict
from datetime import date
from urllib.parse import quote

from airflow_jm_provider.core.cycles.times import date_spans
from airflow_jm_provider.core.errors import JmError, Unavailable, short_list
from airflow_jm_provider.hooks.airflow_api import JmHook

log = logging.getLogger(__name__)


def release(dag_id: str, days: list[date]) -> list[date]:
    """Ask which of these dates may be removed, and return them. The API server deletes their runs.

    If it does not answer, every date stays, and the next run asks again.
    """
    try:
        answer = JmHook().plugin(
            "POST", f"tables/{quote(dag_id, safe='')}/release", json={"dates": list(map(str, days))}
        )
    except (JmError, Unavailable) as error:
        log.warning("No old date is removed, since Airflow's API did not say which are still needed: %s", error)
        return []
    by_reader = defaultdict(list)
    for day, reader in sorted(answer["kept"].items()):
        by_reader[reader].append(date.fromisoformat(day))
    for reader, kept in by_reader.items():
        log.info("Keeping %s past the retention, for %s.", short_list(date_spans(kept)), reader)
    return list(map(date.fromisoformat, answer["released"]))
