"""Moves runs to another DAG id, and task instances to another task id, with all that Airflow keeps about them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from airflow.models import import_all_models
from airflow.models.asset import AssetEvent
from airflow.models.dag_version import DagVersion
from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from airflow.models.task_state_store import TaskStateStoreModel
from airflow.models.taskinstance import TaskInstance
from airflow.models.tasklog import LogTemplate
from sqlalchemy import Table, and_, delete, exists, func, insert, literal, select, update
from sqlalchemy.orm import Session, aliased

from airflow_jm_provider.core.cycles.times import utcnow

_RUNS_PER_CHUNK = 200
#: No DAG can have this id. Task instances are kept under it while their run's DAG id is changed.
_PARKED = "jm/moving"
#: In these states a worker has the task, and will report on it under its old name, so it cannot be moved yet.
AT_WORK = ("queued", "running", "restarting")
#: The template of a log's path may be a format string. This gives the Jinja expression for each of its fields.
_AS_JINJA = {"dag_id": "ti.dag_id", "task_id": "ti.task_id", "run_id": "ti.run_id", "logical_date": "ts"}


def move_runs(session: Session, old: str, new: str) -> bool:
    """Move the old DAG's runs to the new DAG, except for dates that the new one has run itself.

    Returns False if some could not be moved yet, because a task is still at work.
    """
    same = aliased(DagRun)
    taken = [
        exists().where(same.dag_id == new, getattr(same, key) == getattr(DagRun, key))
        for key in ("run_id", "logical_date")
    ]
    free, busy = _lock_idle_runs(session, old, ~taken[0], ~taken[1])
    for run_ids in _chunks(free):
        version = DagVersion.get_latest_version(new, session=session)
        assert version
        runs, table = and_(DagRun.dag_id == old, DagRun.run_id.in_(run_ids)), _table(DagRun)
        _keep_logs(session, runs, "ti.dag_id", json.dumps(old, ensure_ascii=False))
        # Task instances refer to their run by its DAG id, so neither can change first.
        kept = [column for column in table.c if column.name not in ("id", "dag_id")]
        copies = select(literal(_PARKED), *kept).where(runs)
        session.execute(insert(table).from_select(["dag_id", *kept], copies))
        with _renaming_dependents(session, {"dag_id": old}, run_ids, {"dag_id": new}):
            for own in _referring_tables(DagRun):
                _update_rows(session, own, {"dag_id": old}, run_ids, {"dag_id": _PARKED})
            pinned = {"created_dag_version_id": version.id, "bundle_version": version.bundle_version}
            _update_rows(session, table, {"dag_id": old}, run_ids, {"dag_id": new, **pinned})
            for own in _referring_tables(DagRun):
                _update_rows(session, own, {"dag_id": _PARKED}, run_ids, {"dag_id": new})
            for own in (_table(TaskInstance), *_referring_tables(TaskInstance)):
                if "dag_version_id" in own.c:
                    _update_rows(session, own, {"dag_id": new}, run_ids, {"dag_version_id": version.id})
        session.execute(delete(table).where(DagRun.dag_id == _PARKED))
    return not busy


def move_tasks(session: Session, dag_id: str, renames: Mapping[str, str]) -> bool:
    """Rename task instances in every run that has the old task and not the new one.

    Returns False if some could not be renamed yet, because a task is still at work.
    """
    done = True
    for old, new in renames.items():
        free, busy = _lock_idle_runs(
            session, dag_id, _has_task(TaskInstance.task_id == old), ~_has_task(TaskInstance.task_id == new)
        )
        done &= not busy
        for run_ids in _chunks(free):
            version, own = DagVersion.get_latest_version(dag_id, session=session), {"dag_id": dag_id, "task_id": old}
            assert version
            before = f"{json.dumps({new: old}, ensure_ascii=False)}.get(ti.task_id, ti.task_id)"
            _keep_logs(session, and_(DagRun.dag_id == dag_id, DagRun.run_id.in_(run_ids)), "ti.task_id", before)
            with _renaming_dependents(session, own, run_ids, {"task_id": new}):
                values = {"task_id": new, "task_display_name": new, "dag_version_id": version.id}
                _update_rows(session, _table(TaskInstance), own, run_ids, values)
    return done


def _has_task(condition: Any) -> Any:
    own = TaskInstance.dag_id == DagRun.dag_id, TaskInstance.run_id == DagRun.run_id
    return select(TaskInstance.id).where(*own, condition).exists()


def _lock_idle_runs(session: Session, dag_id: str, *conditions: Any) -> tuple[list[str], bool]:
    """The ids of the matching runs in which no task is at work, and whether any other run matches."""
    query = select(DagRun.run_id, _has_task(TaskInstance.state.in_(AT_WORK))).where(
        DagRun.dag_id == dag_id, *conditions
    )
    rows = session.execute(query.with_for_update(of=DagRun)).all()
    return [run_id for run_id, busy in rows if not busy], any(busy for _, busy in rows)


def _chunks(run_ids: list[str]) -> Iterator[list[str]]:
    return (run_ids[start : start + _RUNS_PER_CHUNK] for start in range(0, len(run_ids), _RUNS_PER_CHUNK))


def _table(model: Any) -> Table:
    table: Table = model.__table__
    return table


def _referring_tables(model: Any, following: bool = True) -> list[Table]:
    """The tables that refer to a model by DAG id and run id. Which they are differs between versions of Airflow.

    With `following=False`, only those whose foreign key does not cascade an update.
    """
    import_all_models()
    keys = (key for table in _table(model).metadata.tables.values() for key in table.foreign_key_constraints)
    named = (key for key in keys if key.referred_table is _table(model) and "run_id" in key.columns)
    return [key.table for key in named if following or not key.onupdate]


def _where(table: Table, names: Mapping[str, str], run_ids: Sequence[str], prefix: str = "") -> Any:
    return and_(table.c[f"{prefix}run_id"].in_(run_ids), *(table.c[prefix + k] == v for k, v in names.items()))


def _update_rows(
    session: Session,
    table: Table,
    names: Mapping[str, str],
    run_ids: Sequence[str],
    values: Mapping[str, Any],
    prefix: str = "",
) -> None:
    untouched = {column.name: column for column in table.c if column.onupdate}  # `status` reads these times
    changes = untouched | {prefix + key: value for key, value in values.items()}
    session.execute(update(table).where(_where(table, names, run_ids, prefix)).values(changes))


@contextmanager
def _renaming_dependents(
    session: Session, names: Mapping[str, str], run_ids: Sequence[str], values: Mapping[str, str]
) -> Iterator[None]:
    """Wrap a rename of task instances: take out the rows that would forbid it, and put them back renamed."""
    held = {}
    for table in _referring_tables(TaskInstance, following=False):
        held[table] = session.execute(select(table).where(_where(table, names, run_ids))).mappings().all()
        session.execute(delete(table).where(_where(table, names, run_ids)))
    yield
    for table, rows in held.items():
        if rows:
            session.execute(insert(table), [{**row, **values} for row in rows])
    for model, prefix in ((Log, ""), (TaskStateStoreModel, ""), (AssetEvent, "source_")):
        _update_rows(session, _table(model), names, run_ids, values, prefix)


def _keep_logs(session: Session, runs: Any, name: str, before: str) -> None:
    """Keep the logs of earlier tries readable without moving a file.

    The runs get a new template for their logs' paths. For the tries so far, it has `before` in place of `name`.
    """
    for template in session.scalars(
        select(LogTemplate).where(LogTemplate.id.in_(select(DagRun.log_template_id).where(runs)))
    ).all():
        path = template.filename
        if "{{" not in path:
            path = re.sub(r"\{(\w+)\}", lambda field: f"{{{{ {_AS_JINJA.get(field[1], field[1])} }}}}", path)
        earlier = f"ti.start_date and ti.start_date.timestamp() < {utcnow().timestamp()}"
        # Its id is lower than all others, since new runs take the template with the highest id.
        number = min(session.scalar(select(func.min(LogTemplate.id))) or 0, 0) - 1
        path = f"{{% if {earlier} %}}{path.replace(name, before)}{{% else %}}{path}{{% endif %}}"
        session.execute(
            insert(LogTemplate).values(id=number, filename=path, elasticsearch_id=template.elasticsearch_id)
        )
        own = update(_table(DagRun)).where(runs, DagRun.log_template_id == template.id)
        session.execute(own.values(log_template_id=number))
