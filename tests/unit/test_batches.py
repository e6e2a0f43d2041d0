"""Which steps form batches, and what a batched pipeline may say."""

from datetime import date

import pytest

from airflow_jm_provider.core.backfill.planner import make_plan
from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.cycles.schedule import cron_schedule
from airflow_jm_provider.core.cycles.variables import Clock
from airflow_jm_provider.core.spec.folder import Folder
from airflow_jm_provider.core.status.world import World
from tests.retail import field, table
from tests.support import catalog_of, files, pipeline, utc

FACT = table("f", "fact", ["id"], [field("id", "s.id")], [{"name": "s", "table": "raw", "where": "s.d = '${DATE}'"}])


def batches(folder, document, **request):
    name = document["metadata"]["name"]
    request = Request.parse({"targets": name, "from": "2026-03-01", "to": "2026-03-10", **request})
    described = make_plan(
        catalog_of(folder(files(document))), request, World(utc("2026-03-12T12:00"), lambda *_: lambda *_: {})
    ).describe()
    for batch in described["batches"]:
        assert sum(step["batch"] == batch["id"] for step in described["steps"]) == batch["stepCount"]
    return [(date.fromisoformat(b["from"]).day, date.fromisoformat(b["to"]).day) for b in described["batches"]]


@pytest.mark.parametrize(
    ("document", "request_", "expected"),
    [
        (pipeline("a"), {}, []),
        (pipeline("a"), {"batch": 5}, []),
        (pipeline("a", batch=4), {}, [(1, 4), (5, 8), (9, 10)]),
        (pipeline("a", batch=4), {"batch": 3}, [(1, 3), (4, 6), (7, 9)]),
        (pipeline("a", batch=4), {"batch": 9, "groups": 2}, [(1, 4), (6, 9)]),
        (pipeline("a", batch=4), {"order": "descending"}, [(10, 7), (6, 3), (2, 1)]),
        (
            pipeline("a", batch=31),
            {"datesIn": "2026-03-01..2026-03-03,2026-03-05,2026-03-07..2026-03-08"},
            [(1, 3), (7, 8)],
        ),
        (pipeline("a", batch=31), {"onlyFailedTasks": True}, []),
        (pipeline("a", batch=31, airflow={"depends_on_past": True}), {}, []),
        (FACT, {}, [(1, 10)]),
        (FACT, {"batch": 1}, []),
    ],
)
def test_the_batches_of_a_plan(folder, document, request_, expected):
    assert batches(folder, document, **request_) == expected


def test_from_and_to_are_the_ends_of_the_batch_or_the_own_cycle():
    first, last = (Clock.of(cron_schedule("0 2 * * *", "UTC"), utc(f"2026-03-{day}T02:00")) for day in (11, 21))
    text = "${from.DATE} ${to.DATE+1} ${to.yyyyMM} ${from.bizdate} ${DATE}"
    assert first.expand(text) == "2026-03-10 2026-03-11 202603 20260310 2026-03-10"
    batched = Clock(last.business_time, last.fire_time, (first, last))
    assert batched.expand(text) == "2026-03-10 2026-03-21 202603 20260310 2026-03-20"


def errors(folder, activity, scripts=None, **spec):
    document = pipeline("a", activities=[{"name": "x", **activity}], connection="w", **{"batch": 31, **spec})
    loaded = Folder(folder({**files(document), **(scripts or {})}), "UTC").load()
    return [error.message for error in loaded.errors]


@pytest.mark.parametrize(
    ("command", "named", "advice"),
    [
        ("load ${DATE-1}", "${DATE-1}", "${from.DATE-1}"),
        ("load {{ ds }}", "ds", "${from.DATE}"),
        ("load {{ business_date | string }}", "business_date", "${to.DATE}"),
        ("load {{ dag_run.logical_date }}", "logical_date", "${to.DATE}"),
        ("load {{ day }}", "day", "${from.date}"),
        ("load {{ params['day'] }}", "day", "${from.date}"),
        ("load {{ macros.jm.date('DATE') }}", "jm.date", "${from.DATE}"),
        ("load ${from.DAT}", "${from.DAT}", "${DATE-1}"),
    ],
)
def test_a_batched_pipeline_may_not_name_one_cycle(folder, command, named, advice):
    (message,) = errors(folder, {"type": "shell", "command": command}, variables={"day": "${date}"})
    assert f"`{named}`" in message and advice in message


def test_nor_in_a_script_or_an_argument(folder):
    assert "a single cycle" in errors(folder, {"type": "sql", "path": "q.sql"}, {"q.sql": "SELECT '${DATE}'"})[0]
    assert "a single cycle" in errors(folder, {"type": "python", "callable": "m.f", "args": {"a": ["${DATE}"]}})[0]


def test_what_a_batched_pipeline_may_say(folder):
    command = (
        "ds=1; load ${from.DATE} {{ last }} {{ macros.jm.date('to.DATE') }} {{ 'ds' }} {{ business_dates | length }}"
    )
    variables = {"last": "${to.date}", "unused": "${DATE}"}
    assert errors(folder, {"type": "shell", "command": command}, variables=variables) == []
    assert errors(folder, {"type": "shell", "command": "load ${DATE} ${from.DATE}"}, batch=1) == []
