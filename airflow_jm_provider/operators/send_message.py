"""The task that hands one message about deadlines to one destination."""

from __future__ import annotations

import json
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowFailException

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.errors import cause_in_one_line
from airflow_jm_provider.core.names import ROUTES_FIELD
from airflow_jm_provider.core.notifications.message import Envelope, sample_message
from airflow_jm_provider.core.notifications.wording import word_message
from airflow_jm_provider.hooks.settings import deadlines_url
from airflow_jm_provider.runtime.destinations import Destination

if TYPE_CHECKING:
    from airflow.sdk import Context

_KEPT_FOR = timedelta(days=7)


class SendMessageOperator(BaseOperator):
    """Sends the message in its run's conf. A run that someone triggers sends a test message to each destination.

    The conf names a destination only by its key, so the right to trigger a run is no right to run other code.
    """

    ui_color = "#fde2e2"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._destinations: dict[str, Destination] = {}
        self._routes: dict[str, set[str]] = {}

    def add_route(self, dag_id: str, destination: Destination) -> None:
        """Have the messages about this DAG's deadlines sent to the destination."""
        self._destinations[destination.key] = destination
        self._routes.setdefault(destination.key, set()).add(dag_id)

    @property
    def jm_routes(self) -> str:
        """The DAG ids of each destination's key. The API server reads them from the serialised DAG."""
        return json.dumps({key: sorted(dag_ids) for key, dag_ids in self._routes.items()}, sort_keys=True)

    @classmethod
    def get_serialized_fields(cls) -> frozenset[str]:
        """Add the routes to the serialised DAG."""
        return frozenset({*super().get_serialized_fields(), ROUTES_FIELD})  # type: ignore[no-untyped-call]

    def execute(self, context: Context) -> None:
        """Call the notifier. Whatever it raises fails this try, and Airflow makes the next."""
        run = context["dag_run"]
        if run.run_type == "manual":
            self._send_tests(context)
            return
        envelope, store = Envelope.model_validate(run.conf), context["task_state_store"]
        if not (destination := self._destinations.get(envelope.destination)):
            raise AirflowFailException("The message is not sent, since its notifier has been changed or removed.")
        # A worker that is lost after the sending leaves a task that Airflow tries again.
        if store.get("sent"):
            self.log.info("An earlier try has sent this message.")
            return
        wording = word_message(envelope.message, deadlines_url())
        self.log.info("Sending through %s:\n%s", destination.name, wording.text)
        destination.send(wording, context)
        store.set("sent", True, retention=_KEPT_FOR)

    def _send_tests(self, context: Context) -> None:
        failures = []
        for key, destination in self._destinations.items():
            try:
                destination.send(
                    word_message(sample_message(min(self._routes[key]), utcnow()), deadlines_url()), context
                )
            except Exception as error:  # the other destinations are still worth a test
                self.log.exception("%s failed", destination.name)
                failures.append(f"{destination.name}: {cause_in_one_line(error)}")
        if failures:
            raise AirflowFailException(f"The test message was not sent through {'; '.join(failures)}")
