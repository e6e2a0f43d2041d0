"""The command `doctor --connection`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from airflow_jm_provider.cli.warehouses import connected
from airflow_jm_provider.core.conformance.cases import SHORT, run_case
from airflow_jm_provider.core.errors import JmError, cause_in_one_line


def examine_warehouse(conn_id: str) -> Iterator[tuple[str, str | None]]:
    """Run the short conformance suite. Yields the name of each case, and what went wrong or None."""
    connect = partial(connected, conn_id)

    def check_connection() -> None:
        with connect() as db:
            db.prepare_to_write()
            schema = db.home
        try:
            run_case(lambda trial: trial.create("raw", {"id": "BIGINT"}, (1,)), connect)
        except Exception as error:  # each driver has its own
            advice = f"let its user create tables and views in the schema `{schema}`"
            raise JmError(f"it cannot write a table ({cause_in_one_line(error)}); {advice}") from None

    checks: dict[str, Callable[[], None]] = {f"the connection {conn_id} leads to a warehouse": check_connection}
    checks |= {case.__name__.replace("_", " "): partial(run_case, case, connect) for case in SHORT}
    for name, check in checks.items():
        try:
            check()
        except Exception as error:  # each driver has its own
            yield name, " ".join(str(error).split())[:500] or type(error).__name__
            if check is check_connection:
                return
        else:
            yield name, None
