"""Who hears about which DAG, also while the file that names them is broken."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from airflow_jm_provider.core.spec.reader import convert_scalars
from airflow_jm_provider.core.spec.settings import Notifier

#: No DAG's id can start with this.
ENTRY_PREFIX = "entry:"


class Sender(NamedTuple):
    """A sender DAG as Airflow last stored it."""

    dag_id: str
    is_paused: bool
    #: False once Airflow has dropped it, as when its file no longer imports.
    is_loaded: bool
    changed: datetime
    #: By the key of each destination: the ids of its DAGs, of the placeholders of its broken files, and its `entry_id`.
    routes: Mapping[str, Collection[str]]

    def keys_for(self, *ids: str) -> set[str]:
        """The keys of the destinations that are routed under one of these ids."""
        return {key for key, own in self.routes.items() if any(each in own for each in ids)}


class BrokenDag(NamedTuple):
    """A DAG with a deadline whose file does not load."""

    dag_id: str
    #: The sender of its loader or Python file.
    sender: Sender | None
    placeholder: str | None
    #: The `notify` of its document when that last loaded.
    notify: Sequence[str | Notifier] | None


@dataclass
class Route:
    """The DAGs that one destination hears about, and the sender DAGs that can reach it and are not paused."""

    #: When the first of its senders last changed.
    since: datetime
    dag_ids: set[str] = field(default_factory=set)
    senders: list[str] = field(default_factory=list)


class Routing:
    """The route of each destination. A paused sender adds none, so pausing it mutes its file."""

    def __init__(self, senders: Iterable[Sender], broken: Iterable[BrokenDag]) -> None:
        #: By the key of each destination.
        self.routes: dict[str, Route] = {}
        #: The broken DAGs that asked for messages, and none of whose destinations can be reached.
        self.unreachable: list[str] = []
        for sender in (each for each in senders if each.is_loaded and not each.is_paused):
            for key, dag_ids in sender.routes.items():
                route = self.routes.setdefault(key, Route(sender.changed))
                route.since = min(route.since, sender.changed)
                route.dag_ids.update(dag_ids)
                route.senders.append(sender.dag_id)
        for dag in (each for each in broken if not (each.sender and each.sender.is_paused)):
            wanted = _keys_of(dag)
            for key in wanted & self.routes.keys():
                self.routes[key].dag_ids.add(dag.dag_id)
            if (wanted or dag.notify) and wanted.isdisjoint(self.routes):
                self.unreachable.append(dag.dag_id)


def entry_id(written: str | Notifier) -> str:
    """Names an entry of `notify` by its text. The API server can work it out without building the notifier."""
    # A stored document no longer knows which of its numbers were quoted.
    data = written if isinstance(written, str) else [written.class_, json.loads(json.dumps(written.args))]
    return ENTRY_PREFIX + hashlib.sha256(json.dumps(convert_scalars(data), sort_keys=True).encode()).hexdigest()[:12]


def send_task_id(key: str) -> str:
    """The id of the task that sends to the destination with this key."""
    return f"send_{key}"


def _keys_of(dag: BrokenDag) -> set[str]:
    """Those that it had when it last loaded. If its sender has none of them left, those of the broken file."""
    if not dag.sender or dag.notify == []:
        return set()
    last_good = dag.sender.keys_for(dag.dag_id, *map(entry_id, dag.notify or ()))
    return last_good or dag.sender.keys_for(dag.placeholder or "")
