"""Builds the catalogue soon after the DAGs have changed, so that whoever opens the page next does not wait for that."""

from __future__ import annotations

import logging
import time
from threading import Thread

from airflow.models.serialized_dag import SerializedDagModel
from airflow.utils.session import create_session
from sqlalchemy import func, select

from airflow_jm_provider.web.store.catalog import load_definitions

_EVERY_SECONDS = 3
#: The thread sleeps this many times as long as it has worked, since some DAGs change at every parse.
_REST = 3

log = logging.getLogger(__name__)


def read_ahead() -> None:
    """Start the thread that builds the catalogue. It runs until the process ends."""
    Thread(target=_watch, name="jm-read-ahead", daemon=True).start()


def _watch() -> None:
    seen, worked, changes = None, 0.0, select(func.count(), func.max(SerializedDagModel.last_updated))
    while True:
        time.sleep(max(_EVERY_SECONDS, _REST * worked))
        began = time.thread_time()
        try:
            with create_session(scoped=False) as session:
                if seen != (seen := session.execute(changes).one()):
                    _ = load_definitions(session)[0].catalog(session).dependencies
        except Exception:  # the database may be down for a while, and a request can build the catalogue itself
            log.exception("Cannot build the catalogue in advance; the next request will build it")
        worked = time.thread_time() - began
