"""The warehouses' ledgers, read by the API server through the tables' own connections."""

from __future__ import annotations

import logging
from datetime import date
from typing import TYPE_CHECKING

from airflow_jm_provider.core.errors import JmError, some
from airflow_jm_provider.hooks.warehouse import connect

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.ledger import Ledger
    from airflow_jm_provider.core.tables.model import Table

log = logging.getLogger(__name__)


def read_ledger(tables: list[Table], first: date, last: date) -> Ledger:
    from airflow_jm_provider.core.tables.records import ledger_reader

    try:
        return ledger_reader(connect)(tables, first, last)
    except JmError:
        raise
    except Exception as error:  # each driver has its own, and its text may hold the connection's secrets
        log.exception("Cannot read a warehouse's ledger")
        connections = some(sorted({f"`{table.connection}`" for table in tables}))
        raise JmError(
            f"the API server cannot read the warehouse at {connections} ({type(error).__name__}); "
            "check that the connection exists and that the API server can reach it"
        ) from None
