"""Documents to DAGs, with Airflow's own DagBag and serialiser but no server."""

import inspect
import json
import os
import re
import subprocess
import sys
from datetime import timedelta

import pendulum
import pytest
from airflow.dag_processing.dagbag import DagBag
from airflow.sdk import DAG, BaseOperator, Context
from airflow.sdk.exceptions import AirflowTaskTimeout
from airflow.serialization.serialized_objects import DagSerialization
from airflow.timetables.base import DataInterval, TimeRestriction
from airflow.timetables.trigger import CronTriggerTimetable
from hypothesis import given
from hypothesis import strategies as st

from airflow_jm_provider import CheckerSensor, load_airflow_dags
from airflow_jm_provider.core.cycles.schedule import cron_schedule
from airflow_jm_provider.core.cycles.times import EPOCH
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.code_rules import TEMPLATE_NAMES
from airflow_jm_provider.core.spec.settings import DagSettings, TaskSettings
from airflow_jm_provider.timetable.timing import timing_of_dag
from tests.retail import Retail
from tests.support import EXAMPLES, LOADER, chain, checker, files, pipeline, utc
from tests.unit.test_cycles import moments


@pytest.fixture
def load(folder):
    def make(content, **options):
        return load_airflow_dags({}, folder(content), backfill_dag=False, **options)

    return make


def test_the_examples_load_and_survive_serialisation():
    bag = DagBag(EXAMPLES)
    assert (bag.import_errors, len(bag.dags)) == ({}, 9)
    for dag in bag.dags.values():
        restored = DagSerialization.from_dict(json.loads(json.dumps(DagSerialization.to_dict(dag))))
        assert {t.task_id: t.upstream_task_ids for t in restored.tasks} == {
            t.task_id: t.upstream_task_ids for t in dag.tasks
        }


def test_a_broken_file_takes_down_no_other(load):
    missing_class = [{"name": "a", "type": "operator", "class": "nowhere.Operator"}]
    dags = load(
        {
            **files(pipeline("a"), pipeline("b"), pipeline("c", activities=missing_class)),
            "坏.pipeline.yml": "a: 1\n b: ```",
        }
    )
    assert sorted(dag.dag_display_name for dag in dags.values()) == [
        "Broken: c.pipeline.yml",
        "Broken: 坏.pipeline.yml",
        "a",
        "b",
    ]
    descriptions = sorted(dag.description for dag in dags.values() if dag.description)
    assert descriptions[0] == "c.pipeline.yml:8:5: cannot build `a`: No module named 'nowhere'"
    assert descriptions[1].startswith("坏.pipeline.yml:2:3: not valid YAML")


def test_settings_reach_airflow(load):
    activities = [
        {
            "name": "a",
            "type": "shell",
            "command": "./a.sh",
            "retryPolicy": {"maxRetries": 2, "minRetryIntervalMillis": 1500},
        },
        {
            "name": "b",
            "type": "shell",
            "command": "b",
            "retryPolicy": {"retryOnTimeout": True},
            "airflow": {"pool": "own"},
        },
        {
            "name": "c",
            "type": "empty",
            "dependsOn": {"activities": "a", "pipelines": "x"},
            "airflow": {"trigger_rule": "all_done"},
        },
        checker("wait", "up", checkIntervalInSeconds=30, maxCheckTimes=4),
    ]
    settings = {"max_active_runs": 3, "pool": "shared", "dagrun_timeout": 60, "on_failure_callback": "json.dumps"}
    spec = {
        "owner": "me",
        "tags": ["t"],
        "displayName": "报表",
        "airflow": settings,
        "retryPolicy": {"timeoutSeconds": 9},
    }
    dag = load(files(pipeline("p", activities=activities, trigger={"timezone": "Asia/Shanghai"}, **spec)))["p"]
    a, b, c, guard, wait = (dag.get_task(name) for name in ("a", "b", "c", "c__wait", "wait"))
    assert (dag.max_active_runs, dag.dagrun_timeout, dag.on_failure_callback) == (3, timedelta(minutes=1), [json.dumps])
    assert (dag.dag_display_name, dag.tags, dag.timezone.name, dag.catchup) == (
        "报表",
        {"jm", "t"},
        "Asia/Shanghai",
        False,
    )
    assert (a.owner, a.pool, b.pool, a.retries, a.retry_delay.total_seconds(), b.retries) == (
        "me",
        "shared",
        "own",
        2,
        1.5,
        0,
    )
    assert a.execution_timeout == b.execution_timeout == timedelta(seconds=9)
    assert a.retry_policy.evaluate(AirflowTaskTimeout(), 1, 2).action.value == "fail" and b.retry_policy is None
    assert (guard.trigger_rule, c.trigger_rule, guard.upstream_task_ids, c.upstream_task_ids) == (
        "all_done",
        "all_success",
        {"a"},
        {"c__wait"},
    )
    assert (wait.mode, wait.poke_interval, wait.timeout, wait.execution_timeout) == ("reschedule", 30, 120, None)


def test_source_text_travels_only_in_the_timetable(load):
    def document(name, extra=""):
        activity = f"{{name: a, type: empty{extra}}} # {name}-secret"
        return f"metadata: {{name: {name}}}\nspec:\n  trigger: {{type: manual}}\n  activities:\n  - {activity}\n"

    text = "---\n".join([document("one"), document("two"), document("bad", ", retrys: 1, position: a secret")])
    dags = {
        dag.dag_display_name: DagSerialization.to_dict(dag)["dag"] for dag in load({"a.pipeline.yml": text}).values()
    }
    carried = {name: re.findall(r"\w+-secret", str(data.pop("timetable"))) for name, data in dags.items()}
    assert carried == {"one": ["one-secret"], "two": ["two-secret"], "Broken: a.pipeline.yml": ["bad-secret"] * 2}
    assert "secret" not in str(dags)
    assert "a.pipeline.yml:17:28: `retrys` is not supported" in dags["Broken: a.pipeline.yml"]["doc_md"]


def test_each_task_is_what_its_constructor_would_make(load):
    """Tasks with the same settings are copied from the first, so none may share state with another."""
    activities = [
        *chain("a", "b", "c", type="shell", command="x"),
        *chain("d", "e"),
        checker("f", "x"),
        checker("g", "y"),
    ]
    activities += chain("h", "i", type="sql", sql="SELECT 1", connection="w") + chain(
        "j", "k", type="python", callable="m.f"
    )
    activities[1]["command"] = "other"
    shared = {"parameters": [{"name": "p", "default": "1"}], "airflow": {"executor_config": {"k": "v"}}}
    together = load(files(pipeline("p", activities=activities, **shared)))["p"]
    serialised = {
        task["__var"]["task_id"]: task["__var"] for task in DagSerialization.to_dict(together)["dag"]["tasks"]
    }
    for activity in activities:
        name = activity["name"]
        alone = load(
            files(
                pipeline(
                    "p",
                    activities=[activity if activity["type"] == "checker" else {**activity, "dependsOn": None}],
                    **shared,
                )
            )
        )["p"]
        (expected,) = DagSerialization.to_dict(alone)["dag"]["tasks"]
        assert {**serialised[name], "downstream_task_ids": None} == {**expected["__var"], "downstream_task_ids": None}
        assert vars(together.get_task(name)).keys() == vars(alone.get_task(name)).keys()
    first, second = together.get_task("a"), together.get_task("b")
    for attribute in ("params", "inlets", "outlets", "on_failure_callback", "upstream_task_ids", "downstream_task_ids"):
        assert getattr(first, attribute) is not getattr(second, attribute)
    assert list(together.task_group.children) == list(together.task_dict)


def test_priority_reaches_airflows(load):
    dag = load(Retail().files)["dws_user"]
    weights = {
        name: dag.get_task(name).priority_weight
        for name in ("node-fct_order-1d", "node-fct_order-3d", "wait-fct_order-3d")
    }
    assert list(weights.values()) == [2, 5, 5]


def test_shards_share_a_folder(load):
    content = {**Retail().files, **files(*(pipeline(f"p{n}") for n in range(20)))}
    parts = [load(content, shard=(n, 3)) for n in (1, 2, 3)]
    whole = load(content)
    assert sorted(dag_id for part in parts for dag_id in part) == sorted(whole) and all(parts)
    assert all(dag.task_ids == whole[dag_id].task_ids for part in parts for dag_id, dag in part.items())


@pytest.mark.parametrize(("dag_id", "heavy"), [("p", False), ("dws_user", True)])
def test_a_tasks_start_builds_one_dag_and_only_a_table_imports_sqlglot(folder, dag_id, heavy):
    query = [{"name": "q", "type": "sql", "connection": "w", "sql": "SELECT 1"}]
    report = "import sys; print([d.dag_id for d in list(globals().values()) if hasattr(d, 'task_dict')], 'sqlglot' in sys.modules)"
    root = folder(
        {**Retail().files, **files(pipeline("p", activities=query, waits=["dim_user"])), "load.py": LOADER + report}
    )
    environment = {**os.environ, "_AIRFLOW_PARSING_CONTEXT_DAG_ID": dag_id}
    printed = subprocess.check_output([sys.executable, root / "load.py"], env=environment, text=True)
    assert printed.splitlines()[-1] == f"['{dag_id}'] {heavy}"


def next_run(dag, last=None, earliest=EPOCH, latest=None, catchup=True):
    last = last and DataInterval.exact(pendulum.instance(utc(last)))
    info = dag.timetable.next_dagrun_info(
        last_automated_data_interval=last, restriction=TimeRestriction(earliest, latest, catchup)
    )
    return info and f"{info.logical_date:%Y-%m-%d %H:%M}"


def test_the_timetable_holds_the_start_and_the_end(load):
    dag = load(files(pipeline("p", trigger={"startDate": "2026-03-05", "endDate": "2026-03-07", "catchup": True})))["p"]
    assert dag.start_date == EPOCH
    assert [next_run(dag), next_run(dag, "2026-01-01T02:00"), next_run(dag, "2026-03-06T02:00")] == [
        "2026-03-05 02:00",
        "2026-03-05 02:00",  # a backfill of earlier history does not drag the schedule back
        "2026-03-07 02:00",
    ]
    assert next_run(dag, "2026-03-07T02:00") is None
    assert next_run(dag, "2026-03-05T01:00") == "2026-03-06 02:00"  # a moved cron does not run its cycle twice
    assert next_run(dag, earliest=utc("2026-01-01"), latest=utc("2026-01-09")) == "2026-01-01 02:00"


@given(
    st.sampled_from(
        [
            "*/20 * * * *",
            "10 * * * *",
            "30 */6 * * *",
            "0 0 * * *",
            "30 2 * * *",
            "30 1 * * *",
            "0 14 * * 2",
            "0 3 1,15 * 1",
        ]
    ),
    st.sampled_from(["UTC", "Asia/Shanghai", "America/New_York", "Europe/London"]),
    moments,
)
def test_our_firings_are_airflows(cron, zone, moment):
    ours, theirs = cron_schedule(cron, zone), CronTriggerTimetable(cron, timezone=zone)
    fire = ours.after(moment)
    for _ in range(8):
        info = theirs.next_dagrun_info(
            last_automated_data_interval=DataInterval.exact(pendulum.instance(fire)),
            restriction=TimeRestriction(None, None, True),
        )
        fire = ours.after(fire)
        assert fire == info.run_after


def test_the_timing_of_python_dags():
    from airflow.sdk import Asset, AssetOrTimeSchedule, CronDataIntervalTimetable, MultipleCronTriggerTimetable

    start, moment = pendulum.datetime(2026, 1, 1, 6, tz="Asia/Shanghai"), utc("2026-03-10T12:00")
    cases = [
        ("@daily", "daily 03-10 00:00 03-10 00:00"),
        (timedelta(hours=8), "hourly 03-10 14:00 03-10 14:00"),
        (timedelta(days=7), "weekly 03-05 06:00 03-05 06:00"),
        (CronDataIntervalTimetable("0 2 * * *", "Asia/Tokyo"), "daily 03-10 02:00 03-09 02:00"),
        (MultipleCronTriggerTimetable("0 1 * * *", "30 9 * * *", timezone="UTC"), "hourly 03-10 09:30 03-10 09:30"),
        (
            AssetOrTimeSchedule(timetable=CronDataIntervalTimetable("0 2 * * *", "UTC"), assets=[Asset("a")]),
            "daily 03-10 02:00 03-09 02:00",
        ),
        (None, None),
        ([Asset("a")], None),
    ]
    for schedule, expected in cases:
        dag = DAG("d", schedule=schedule, start_date=start)
        for form in (dag, DagSerialization.from_dict(DagSerialization.to_dict(dag))):
            if timing := timing_of_dag(form):
                fire = timing.schedule.at_or_before(moment)
                times = (f"{timing.schedule.local(time):%m-%d %H:%M}" for time in (fire, timing.logical_date(fire)))
                timing = " ".join((timing.schedule.frequency.label, *times))
            assert timing == expected


@pytest.mark.parametrize(
    ("arguments", "refusal"),
    [
        ({}, "needs `pipelines`"),
        ({"pipelines": [{"name": "a", "projectName": "x"}]}, "write `projectId`"),
        ({"pipelines": [{"dagId": "own"}]}, "its own past"),
        ({"pipelines": ["a"], "on_skipped": "ignore"}, "`onSkipped` must be"),
    ],
)
def test_a_checker_in_python_is_held_to_the_same_rules(arguments, refusal):
    with DAG("own"), pytest.raises(JmError, match=refusal):
        CheckerSensor(task_id="wait", **arguments)


def test_our_lists_of_airflows_names_are_true():
    assert TaskSettings.model_fields.keys() <= inspect.signature(BaseOperator.__init__).parameters.keys()
    assert (
        DagSettings.model_fields.keys() - TaskSettings.model_fields.keys() <= inspect.signature(DAG).parameters.keys()
    )
    assert Context.__annotations__.keys() <= TEMPLATE_NAMES
