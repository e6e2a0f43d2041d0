"""`doctor --connection`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from airflow_jm_provider.cli import deployment


def examine_warehouse(conn_id: str) -> Iterator[tuple[str, str | None]]:
    """Each case of the short conformance suite, with what went wrong if it failed."""
    deployment.enter_airflow()
    from airflow_jm_provider.core.conformance.cases import SHORT, run_case
    from airflow_jm_provider.hooks.warehouse import connect

    def reach() -> None:
        with connect(conn_id) as db:
            db.prepare_to_write()
            db.relations([db.records])

    checks: dict[str, Callable[[], None]] = {f"the connection {conn_id} leads to a warehouse": reach}
    checks |= {case.__name__.replace("_", " "): partial(run_case, case, partial(connect, conn_id)) for case in SHORT}
    for name, check in checks.items():
        try:
            check()
        except Exception as error:  # each driver has its own
            yield name, " ".join(str(error).split())[:500] or type(error).__name__
            if check is reach:
                return
        else:
            yield name, None
