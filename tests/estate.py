"""An estate of 200 plain Python DAGs, with every kind of link and of mistake.

Only the DAGs of `LINKED` ever run: they cover March 2026, and each writes down the day that it works on.
"""

from tests.support import write

SIZE = 200
POOL = {"name": "es_small", "slots": 2}

#: For Airflow's plugins folder. It fires at 07:00 on Monday to Friday for the time since midnight, but not on the 4th.
PLUGIN = """
from datetime import timedelta

from airflow.plugins_manager import AirflowPlugin
from airflow.timetables.base import DagRunInfo, DataInterval, Timetable


class Workdays(Timetable):
    def infer_manual_data_interval(self, *, run_after):
        return DataInterval.exact(run_after)

    def next_dagrun_info(self, *, last_automated_data_interval, restriction):
        import pendulum

        earliest = restriction.earliest if restriction.catchup else max(restriction.earliest, pendulum.now("UTC"))
        if last_automated_data_interval:
            earliest = max(earliest, last_automated_data_interval.end)
        day = earliest.in_timezone("UTC").start_of("day")
        while day < earliest or day.weekday() > 4 or day.day == 4:
            day += timedelta(days=1)
        if restriction.latest and day > restriction.latest:
            return None
        return DagRunInfo.interval(day, day + timedelta(hours=7))


class WorkdaysPlugin(AirflowPlugin):
    name = "workdays"
    timetables = [Workdays]
"""

HEAD = """
import os
from datetime import timedelta
from functools import partial

import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator, ShortCircuitOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskMarker, ExternalTaskSensor
from airflow.sdk import (
    DAG as PlainDAG, Asset, AssetOrTimeSchedule, CronDataIntervalTimetable, CronTriggerTimetable,
    MultipleCronTriggerTimetable, TaskGroup, Variable,
)

DAG = partial(PlainDAG, tags=["estate"])
HOUR = timedelta(hours=1)
MARCH = {"start_date": pendulum.datetime(2026, 3, 1), "end_date": pendulum.datetime(2026, 4, 1)}
LATER = {"start_date": pendulum.datetime(2090, 1, 1)}


def sensor(upstream, task_id="wait", **given):
    of_tasks = given.keys() & {"external_task_id", "external_task_ids", "external_task_group_id"}
    usual = {"failed_states": ["failed", "upstream_failed"] if of_tasks else ["failed"], "mode": "reschedule"}
    return ExternalTaskSensor(task_id=task_id, external_dag_id=upstream, **{**usual, "poke_interval": 6, **given})


def idle(name="work", **given):
    return EmptyOperator(task_id=name, **given)
"""

LINKED = """
from airflow.timetables.events import EventsTimetable
from workdays import Workdays

from airflow_jm_provider import CheckerSensor

FIRST, SECOND = Asset("es_first"), Asset("es_second")


def write(dag_run, triggering_asset_events, outlet_events, task):
    days = {event.extra["day"] for events in triggering_asset_events.values() for event in events}
    day = dag_run.conf.get("day") or "+".join(sorted(days)) or f"{dag_run.logical_date:%d}"
    for asset in task.outlets:
        outlet_events[asset].extra = {"day": day}
    with open(os.path.join(os.environ["AIRFLOW_HOME"], "work/rows"), "a") as rows:
        rows.write(f"{dag_run.dag_id}.work.{day} done\\n")


def work(**given):
    return PythonOperator(task_id="work", python_callable=write, **given)


with DAG("es_source", schedule="0 2 * * *", **MARCH):
    with TaskGroup("load", prefix_group_id=False) as load:
        idle("extract") >> work(outlets=[FIRST])
    day = {"day": "{{ ds[-2:] }}"}
    load >> [
        ExternalTaskMarker(task_id="mark", external_dag_id="es_marked", external_task_id="work",
                           logical_date="{{ logical_date + macros.timedelta(hours=3) }}"),
        TriggerDagRunOperator(task_id="dated", trigger_dag_id="es_dated", logical_date="{{ ds }}", conf=day),
        TriggerDagRunOperator(task_id="undated", trigger_dag_id="es_undated", conf=day),
    ]

with DAG("es_delta", schedule="0 4 * * *", **MARCH):
    sensor("es_source", execution_delta=2 * HOUR, external_task_ids=["extract", "work"]) >> work()
with DAG("es_function", schedule=CronTriggerTimetable("0 9 * * *", timezone="Europe/Berlin"), **MARCH):
    sensor("es_source", execution_date_fn=lambda date: date.set(hour=2), external_task_group_id="load") >> work()
with DAG("es_marked", schedule="0 5 * * *", **MARCH):
    work()
with DAG("es_dated"):
    work(outlets=[SECOND])
with DAG("es_undated"):
    work()
with DAG("es_both", schedule=[FIRST, SECOND]):
    work()
with DAG("es_either", schedule=FIRST | SECOND):
    work()
with DAG("es_or_time", schedule=AssetOrTimeSchedule(timetable=CronTriggerTimetable("0 1 * * *", timezone="UTC"), assets=[FIRST]), **MARCH):
    work()
with DAG("es_events", schedule=EventsTimetable([pendulum.datetime(2026, 3, day, 6) for day in (2, 3, 4, 20)]), **MARCH):
    sensor("es_source", execution_delta=4 * HOUR, external_task_id="work") >> work()
with DAG("es_workdays", schedule=Workdays(), **MARCH):
    sensor("es_source", execution_delta=-2 * HOUR, external_task_id="work") >> work()
with DAG("es_crons", schedule=MultipleCronTriggerTimetable("0 8 * * 1,2", "0 9 * * 3,4,5", timezone="UTC"),
         start_date=pendulum.datetime(2026, 3, 3), end_date=pendulum.datetime(2026, 3, 5)):
    CheckerSensor(task_id="wait", pipelines=[{"dagId": "es_events"}, {"dagId": "es_workdays"}], poke_interval=6) >> work()
"""

MISTAKES = """
def berlin(cron):
    return CronTriggerTimetable(cron, timezone="Europe/Berlin")


with DAG("es_daily", schedule="0 2 * * *", **LATER):
    idle("extract") >> idle("load")
with DAG("es_weekdays", schedule="0 2 * * 1-5", **LATER):
    idle()
with DAG("es_berlin", schedule=berlin("0 4 * * *"), **LATER):
    idle()
with DAG("es_asleep", schedule="0 2 * * *", is_paused_upon_creation=True, **LATER):
    idle()
with DAG("es_pooled", schedule="0 2 * * *", **LATER):
    idle(pool="es_small")
with DAG("es_on_asset", schedule=[Asset("es_outside")]):
    idle()

for name, schedule, upstream, given in [
    ("never", "30 5 * * *", "es_daily", {"execution_delta": 3 * HOUR}),
    ("never_interval", CronDataIntervalTimetable("0 5 * * *", "UTC"), "es_daily", {}),
    ("never_function", "0 5 * * *", "es_daily", {"execution_date_fn": lambda date: date.start_of("day")}),
    ("never_asset", "0 5 * * *", "es_on_asset", {}),
    ("zones", "0 6 * * *", "es_berlin", {"execution_delta": 3 * HOUR}),
    ("weekends", "0 5 * * *", "es_weekdays", {"execution_delta": 3 * HOUR}),
    ("no_dag", "0 2 * * *", "es_dayly", {}),
    ("no_task", "0 2 * * *", "es_daily", {"external_task_id": "laod"}),
    ("no_group", "0 2 * * *", "es_daily", {"external_task_group_id": "loads"}),
    ("paused", "0 2 * * *", "es_asleep", {}),
    ("timeout", "0 0 * * *", "es_daily", {"execution_delta": -2 * HOUR, "timeout": 3600}),
    ("failure", "0 2 * * *", "es_daily", {"failed_states": None}),
    ("earlier_failure", "0 2 * * *", "es_daily", {"external_task_id": "load", "failed_states": ["failed"]}),
    ("pool_a", "0 2 * * *", "es_pooled", {"mode": "poke", "pool": "es_small"}),
    ("pool_b", "0 2 * * *", "es_pooled", {"mode": "poke", "pool": "es_small"}),
    ("loop_a", "0 2 * * *", "es_loop_b", {"execution_delta": -HOUR}),
    ("loop_b", "0 3 * * *", "es_loop_a", {"execution_delta": HOUR}),
    # None of these is a mistake.
    ("turns_a", "0 2 * * *", "es_turns_b", {"execution_delta": 24 * HOUR}),
    ("turns_b", "0 2 * * *", "es_turns_a", {}),
    ("own_past", "0 2 * * *", "es_own_past", {"execution_delta": 24 * HOUR}),
    ("variable", "0 2 * * *", "es_daily", {"execution_date_fn": lambda date: date - HOUR * int(Variable.get("lag"))}),
    ("template", "0 2 * * *", "{{ params.upstream }}", {}),
]:
    with DAG(f"es_{name}", schedule=schedule, **LATER):
        sensor(upstream, **given) >> idle()

with DAG("es_no_target", schedule="0 2 * * *", **LATER):
    TriggerDagRunOperator(task_id="go", trigger_dag_id="es_gone")
with DAG("es_branch", schedule="0 2 * * *", **LATER):
    ShortCircuitOperator(task_id="on_weekdays", python_callable=bool) >> sensor("es_weekdays") >> idle()
"""
FINDINGS = {
    *((f"es_never{name}", "wait", "never-meets") for name in ("", "_interval", "_function", "_asset")),
    ("es_zones", "wait", "zones-differ"),
    ("es_weekends", "wait", "sometimes-misses"),
    ("es_no_dag", "wait", "missing-dag"),
    ("es_no_target", "go", "missing-dag"),
    ("es_no_task", "wait", "missing-task"),
    ("es_no_group", "wait", "missing-task"),
    ("es_paused", "wait", "paused-upstream"),
    ("es_timeout", "wait", "short-timeout"),
    ("es_failure", "wait", "waits-after-failure"),
    ("es_earlier_failure", "wait", "waits-after-failure"),
    ("es_pool_a", "wait", "pool-full"),
    ("es_pool_b", "wait", "pool-full"),
    ("es_loop_a", "wait", "loop"),
    ("es_loop_b", "wait", "loop"),
}
#: With those links, which are no mistakes or are reported as such too.
UNRESOLVED = {"es_variable", "es_template", "es_on_asset", "es_never_asset", "es_no_dag", "es_no_target"}

#: Ten sound DAGs, on minutes of their own.
TEAM = """
def hours_before(date):
    return [date.subtract(hours=6 + n) for n in range(24)]


def last_workday(date):
    return date.subtract(days={{0: 3, 6: 2}}.get(date.weekday(), 1))


with DAG("es_{n}_hourly", schedule="{n} * * * *", **LATER):
    idle(outlets=[Asset("es_{n}")])
with DAG("es_{n}_hourly_too", schedule="{later} * * * *", **LATER):
    sensor("es_{n}_hourly", execution_delta=timedelta(minutes=30)) >> idle()
with DAG("es_{n}_daily", schedule="{n} 6 * * *", **LATER):
    with TaskGroup("load") as load:
        idle("a") >> idle("b")
    sensor("es_{n}_hourly", execution_date_fn=hours_before) >> load
    load >> TriggerDagRunOperator(task_id="go", trigger_dag_id="es_{n}_triggered", logical_date="{{{{ logical_date }}}}")
    load >> ExternalTaskMarker(task_id="mark", external_dag_id="es_{n}_report", external_task_id="group")
with DAG("es_{n}_triggered"):
    idle()
with DAG("es_{n}_consumer", schedule=[Asset("es_{n}")]):
    idle()
with DAG("es_{n}_report", schedule="{n} 6 * * *", **LATER):
    group = sensor("es_{n}_daily", "group", external_task_group_id="load")
    tasks = sensor("es_{n}_weekdays", "tasks", external_task_ids=["work"], execution_date_fn=last_workday, mode="poke")
    idle("start") >> [group, tasks] >> idle()
with DAG("es_{n}_weekdays", schedule="{n} 6 * * 1-5", **LATER):
    sensor("es_{n}_triggered") >> idle()
with DAG("es_{n}_weekly", schedule="{n} 7 * * 1", **LATER):
    sensor("es_{n}_daily", execution_date_fn=lambda date: [date.subtract(days=d, hours=1) for d in range(7)]) >> idle()
with DAG("es_{n}_york", schedule=CronTriggerTimetable("{n} 8 * * *", timezone="America/New_York"), **LATER):
    sensor("es_{n}_daily", execution_date_fn=lambda date: date.set(hour=6), deferrable=True) >> idle()
with DAG("es_{n}_often", schedule="{often}-59/10 * * * *", **LATER):
    sensor("es_{n}_hourly", execution_date_fn=lambda date: date.subtract(hours=1).set(minute={n})) >> idle()
"""
_TEAMS, _OTHERS = 15, 12 + 30


def deploy(airflow):
    """Into a real Airflow that has the plugin."""
    airflow.api("POST", "pools", json=POOL)
    write(airflow.stack.dags / "estate", estate())
    airflow.until(lambda: count(airflow) == SIZE, "the estate to be parsed", 200, 1)


def count(airflow):
    assert not (errors := airflow.api("GET", "importErrors")["import_errors"]), errors
    return airflow.api("GET", "dags", params={"limit": 1, "tags": "estate"})["total_entries"]


def estate():
    """Its files, by name."""
    teams = {f"team_{n}.py": HEAD + TEAM.format(n=n, later=n + 30, often=n % 10) for n in range(_TEAMS)}
    rest = SIZE - _OTHERS - 10 * _TEAMS
    alone = f'for n in range({rest}):\n    with DAG(f"es_alone_{{n}}", schedule=timedelta(days=1), **LATER):\n        idle()\n'
    return {"linked.py": HEAD + LINKED, "mistakes.py": HEAD + MISTAKES + alone, **teams}
