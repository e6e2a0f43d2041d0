"""Applies a deployed rename to the warehouse at once, from the API server. If that fails, the next node does it."""

from __future__ import annotations

import logging
from weakref import WeakSet

from airflow.models.taskinstance import TaskInstance
from airflow.utils.session import create_session
from sqlalchemy import select

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.resolve.former import has_renames
from airflow_jm_provider.core.tables.storage.adoption import adopt_renames
from airflow_jm_provider.hooks.warehouse import connect
from airflow_jm_provider.web.store import catalog
from airflow_jm_provider.web.store.moves import AT_WORK

_PATIENCE_SECONDS = 20
#: The tables whose renames have been applied. An edit builds new `Table` objects, so those drop out of this set.
_followed: WeakSet[Table] = WeakSet()

log = logging.getLogger(__name__)


def follow_renames() -> bool:
    """Apply the renames of all tables. Returns False, having done nothing, while a task may still use the old names."""
    with create_session(scoped=False) as session:
        tables = catalog.load_definitions(session)[0].catalog(session).tables.values()
        touched = {table.dag_id: table for table in tables if table not in _followed and has_renames(table)}
        at_work = TaskInstance.dag_id.in_(touched), TaskInstance.state.in_(AT_WORK)
        if touched and session.scalar(select(TaskInstance.dag_id).where(*at_work).limit(1)):
            return False
    for table in touched.values():
        try:
            with connect(table.connection, log.info, _PATIENCE_SECONDS) as db:
                adopt_renames(db, table)
            _followed.add(table)
        except Exception as error:  # each driver has its own errors, whose text may hold the connection's secrets
            cause = error if isinstance(error, JmError) else type(error).__name__
            log.warning("Cannot follow the renames of %s in its warehouse (%s); its next run will", table.dag_id, cause)
    return True
