"""Reads the warehouses' records in the API server, through the tables' own connections."""

from __future__ import annotations

import logging
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

from airflow_jm_provider.core.errors import JmError, short_list
from airflow_jm_provider.core.tables.records.store import records_reader
from airflow_jm_provider.hooks.warehouse import connect

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.model.table import Table
    from airflow_jm_provider.core.tables.records.entries import TableRecords

#: How long a request waits for a database file that a node has open. It holds a thread, so it waits less than a task.
_PATIENCE_SECONDS = 300

log = logging.getLogger(__name__)


def read_table_records(tables: list[Table], first: date, last: date) -> TableRecords:
    """The records of these tables for a range of dates. A driver's error is logged, and reported without its text."""
    try:
        return records_reader(partial(connect, patience=_PATIENCE_SECONDS))(tables, first, last)
    except JmError:
        raise
    except Exception as error:  # each driver has its own errors, whose text may hold the connection's secrets
        log.exception("Cannot read a warehouse's records")
        connections = short_list(sorted({f"`{table.connection}`" for table in tables}))
        raise JmError(
            f"the API server cannot read the warehouse at {connections} ({type(error).__name__}); "
            "check that the connection exists and that the API server can reach it"
        ) from None
