"""Whether messages about deadlines can go out, for `doctor`."""

from __future__ import annotations

from typing import Any

from airflow_jm_provider.web.access import Visitor
from airflow_jm_provider.web.deadline_watcher import watcher
from airflow_jm_provider.web.store.broken import last_loaded
from airflow_jm_provider.web.store.messages import read_messages
from airflow_jm_provider.web.store.senders import read_routing, read_senders


def describe_watch(visitor: Visitor) -> dict[str, Any]:
    """Among the DAGs that the visitor may read: those with a deadline, and whatever keeps their messages back."""
    session, readable = visitor.session, visitor.readable
    last = last_loaded(session, visitor.definitions, visitor.dags)
    routing, messages = read_routing(session, last), read_messages(session)
    routes, pipelines = routing.routes, last.definitions.catalog(session).pipelines.values()
    routed = {dag_id for route in routes.values() for dag_id in route.dag_ids}
    with_deadline = [p.dag_id for p in pipelines if p.deadline and p.dag_id in readable]
    latest = [messages[key][-1] for key in routes if key in messages]
    return {
        "watched": [dag_id for dag_id in with_deadline if dag_id in routed],
        "unwatched": [dag_id for dag_id in with_deadline if dag_id not in routed and dag_id not in routing.unreachable],
        "unreachable": [dag_id for dag_id in with_deadline if dag_id in routing.unreachable],
        "paused": sorted(dag_id for dag_id, paused in read_senders(session).items() if paused and dag_id in readable),
        "failing": sorted({stored.run.dag_id for stored in latest if stored.is_failing} & readable),
        "error": (trouble := watcher.trouble) and visitor.redact(trouble),
    }
