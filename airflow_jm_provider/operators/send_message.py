"""The task that hands one message about deadlines to one destination."""

from __future__ import annotations

import json
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException, AirflowTaskTimeout

from airflow_jm_provider.core.cycles.times import utcnow
from airflow_jm_provider.core.names import ROUTES_FIELD
from airflow_jm_provider.core.notifications.message import Envelope, sample_message
from airflow_jm_provider.core.notifications.routing import ENTRY_PREFIX
from airflow_jm_provider.core.notifications.wording import word_message
from airflow_jm_provider.hooks.settings import deadlines_url
from airflow_jm_provider.runtime.destinations import Destination

if TYPE_CHECKING:
    from airflow.sdk import Context

_KEPT_FOR = timedelta(days=7)


class SendMessageOperator(BaseOperator):
    """Sends the message in its run's conf to one destination. A run that someone triggers sends a test message.

    The conf names a destination only by its key, so the right to trigger a run is no right to run other code.
    """

    ui_color = "#fde2e2"

    def __init__(self, *, destination: Destination, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._destination = destination
        #: What the destination hears about: see `Sender.routes`.
        self.route_ids: set[str] = set()

    @property
    def jm_routes(self) -> str:
        """The destination's key with its route ids. The API server reads them from the serialised DAG."""
        return json.dumps({self._destination.key: sorted(self.route_ids)})

    @classmethod
    def get_serialized_fields(cls) -> frozenset[str]:
        """Add the routes to the serialised DAG."""
        return frozenset({*super().get_serialized_fields(), ROUTES_FIELD})  # type: ignore[no-untyped-call]

    def execute(self, context: Context) -> None:
        """Call the notifier. Whatever it raises fails this try, and Airflow makes the next."""
        run, destination = context["dag_run"], self._destination
        if run.run_type == "manual":
            self._send_test(context)
            return
        envelope, store = Envelope.model_validate(run.conf), context["task_state_store"]
        if envelope.destination != destination.key:
            raise AirflowSkipException("This message is for another destination.")
        # A worker that is lost after the sending leaves a task that Airflow tries again.
        if store.get("sent"):
            self.log.info("An earlier try has sent this message.")
            return
        wording = word_message(envelope.message, deadlines_url())
        self.log.info("Sending through %s:\n%s", destination.name, wording.text)
        destination.send(wording, context)
        store.set("sent", True, retention=_KEPT_FOR)

    def _send_test(self, context: Context) -> None:
        """A test is tried only once, since someone is waiting for its result."""
        dag_id = min((each for each in self.route_ids if not each.startswith(ENTRY_PREFIX)), default=self.dag_id)
        try:
            self._destination.send(word_message(sample_message(dag_id, utcnow()), deadlines_url()), context)
        except (Exception, AirflowTaskTimeout) as error:
            raise AirflowFailException(f"The test message was not sent through {self._destination.name}.") from error
