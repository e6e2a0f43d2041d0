"""The DAG that sends a file's messages about deadlines. The API server makes a run of it for each message.

It lies in the same file as the DAGs that it reports on, so its task can import whatever they can.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Mapping, MutableMapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from airflow.sdk import DAG
from airflow.sdk.definitions._internal.contextmanager import DagContext
from pydantic import TypeAdapter, ValidationError

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.names import SENDER_PREFIX
from airflow_jm_provider.core.notifications.routing import entry_id, send_task_id
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.spec.problems import Problem
from airflow_jm_provider.core.spec.settings import Callbacks, Notifier
from airflow_jm_provider.factory.admission import importing_bag
from airflow_jm_provider.factory.broken import make_rejectable, placeholder_id
from airflow_jm_provider.factory.notifiers import build_destination, check_signature
from airflow_jm_provider.operators.send_message import SendMessageOperator
from airflow_jm_provider.runtime.destinations import Destination

#: Where a DAG file's globals hold its sender, and the destinations that `notify` has made of its objects.
_SENDER, _OBJECTS = "jm:sender", "jm:notifiers"
#: How long one try may take.
_TIME_LIMIT = timedelta(minutes=1)


class _Named(NamedTuple):
    """An object that a Python file has passed to `notify`. Holding it keeps its `id` from being used again."""

    notifier: object
    first_dag_id: str
    destination: Destination


def notify(dag: DAG, *notifiers: Any) -> None:
    """Tell these notifiers when the deadline of a Python DAG is at risk, as `notify` in a document does.

    :param notifiers: Airflow notifiers, functions that take the context, what a document may write, or lists of those.
    """
    # Outside Airflow's own import of a DAG file, as in a unit test, the arguments are only checked.
    module = DagContext.current_autoregister_module_name
    namespace = vars(sys.modules[module]) if module else {}
    known: dict[int, _Named] = namespace.setdefault(_OBJECTS, {})
    for notifier in (each for given in notifiers for each in (given if isinstance(given, list | tuple) else [given])):
        if id(notifier) not in known:
            place = sum(each.first_dag_id == dag.dag_id for each in known.values())
            known[id(notifier)] = _Named(notifier, dag.dag_id, _destination(notifier, [dag.dag_id, place]))
        _add_route(namespace, dag.dag_id, known[id(notifier)].destination)


def route_documents(
    namespace: MutableMapping[str, Any],
    notify_by_dag: Mapping[str, Sequence[str | Notifier]],
    folder: Folder,
    broken: Collection[str],
) -> None:
    """Add the routes of a loader's documents, and of its `broken` files."""
    routes = [(dag_id, written) for dag_id, entries in notify_by_dag.items() for written in entries]
    if broken:
        # The API server knows what each broken document last named, and looks among these for the same entries.
        readable = [*(written for _, written in routes), *folder.notify_near_broken(broken)]
        routes += {entry_id(written): written for written in readable}.items()
        routes += [(placeholder_id(file), written) for file in broken for written in folder.notify_of_broken(file)]
    for route_id, written in routes:
        with suppress(JmError):  # it has been reported with its document
            _add_route(namespace, route_id, build_destination(written))


def _add_route(namespace: MutableMapping[str, Any], route_id: str, destination: Destination) -> None:
    """The first route of a file makes its sender, and puts that into the file's globals."""
    if _SENDER not in namespace:
        namespace[_SENDER] = _sender_dag(Path(namespace.get("__file__", "dags.py")))
    sender = namespace[_SENDER]
    task = sender.task_dict.get(send_task_id(destination.key)) or _send_task(sender, destination)
    task.route_ids.add(route_id)


def _destination(notifier: Any, place: object) -> Destination:
    if isinstance(notifier, str | dict):
        try:
            return build_destination(TypeAdapter(Callbacks).validate_python(notifier)[0])
        except ValidationError:
            raise JmError("`notify` takes text only as an import path, and a mapping as `{class, args}`") from None
    try:
        check_signature(notifier)
        return Destination.of(notifier, place)
    except JmError as error:
        name = getattr(notifier, "__name__", type(notifier).__name__)
        raise JmError(f"`notify` cannot use `{name}`: {error}") from None


def _sender_dag(file: Path) -> DAG:
    bag = importing_bag()
    bundle, root = (bag.bundle_name, bag.bundle_path) if bag else (None, None)
    name = file.relative_to(root).as_posix() if root and file.is_relative_to(root) else file.name
    stem, checksum = re.sub(r"\W+", "_", file.stem)[:100], crc32(f"{bundle}/{name}".encode(errors="replace"))
    dag = DAG(
        f"{SENDER_PREFIX}{stem}_{checksum:08x}",
        description=f"Sends the messages about deadlines for {name}. Trigger it to send a test message.",
        schedule=None,
        is_paused_upon_creation=False,
        # A message that is tried again must not keep the others waiting.
        max_active_runs=1024,
        # A retry then uses a notifier that has been mended since.
        disable_bundle_versioning=True,
        tags={"jm-notify"},
        auto_register=False,
    )
    make_rejectable(dag, lambda cause: Problem(name, 1, 1, f"the DAG that sends its messages: {cause}"))
    return dag


def _send_task(sender: DAG, destination: Destination) -> SendMessageOperator:
    """Each destination has a task of its own, so one that hangs holds up only its own messages."""
    return SendMessageOperator(
        destination=destination,
        task_id=send_task_id(destination.key),
        task_display_name=destination.name,
        dag=sender,
        task_group=sender.task_group,  # the caller may be inside a task group of its own
        retries=8,
        retry_delay=timedelta(seconds=10),
        retry_exponential_backoff=2,
        max_retry_delay=timedelta(minutes=5),
        execution_timeout=_TIME_LIMIT,
        # A bad night has a long queue, and a destination that hangs must not take every worker.
        priority_weight=1_000_000,
        max_active_tis_per_dag=2,
    )
