"""The deferred checker's trigger, polling real local HTTP servers that stand for other Airflows."""

import asyncio
import json
import time
from threading import Event
from urllib.parse import parse_qs, urlsplit

import pytest

from airflow_jm_provider.triggers import checker
from airflow_jm_provider.triggers.checker import CheckerTrigger
from tests.support import http_service


@pytest.fixture
def connect(monkeypatch):
    monkeypatch.setattr(checker, "_sources", {})

    def define(conn_id, url):
        connection = {"conn_type": "jm", "host": url, "password": "t0ken"}
        monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps(connection))

    return define


def runs(active, total):
    """An Airflow whose DAGs all have so many runs, of which these are active."""

    def answer(path):
        ids = active if "state" in parse_qs(urlsplit(path).query) else []
        return 200, json.dumps({"dag_runs": [{"dag_run_id": i} for i in ids], "total_entries": len(ids) or total})

    return answer


async def woken(probes, watches=(), files=(), times=3):
    """How many checks had been made when the task was woken. With no change, that is all but the last."""
    trigger = CheckerTrigger(probes, 1, times, 1, time.time() - 1, 0, watches, files)
    return (await anext(CheckerTrigger(**trigger.serialize()[1]).run())).payload["checks"]


def together(*waits):
    async def run():
        return await asyncio.gather(*waits)

    return asyncio.run(run())


def test_only_the_checker_whose_run_ended_is_woken_and_all_share_their_polls(connect):
    with http_service(runs([f"r{n}" for n in range(1, 40)], 50)) as (url, seen):
        connect("far", url)
        checks = together(*(woken([["far", "up", 50]], [["far", "up", None, False, [f"r{n}"]]]) for n in range(40)))
    assert checks == [1] + [2] * 39
    assert len(seen) <= 4


def test_a_new_run_a_rejected_token_and_a_deleted_file_each_wake_it(connect, tmp_path):
    own, gone = str(tmp_path), str(tmp_path / "gone.py")
    with http_service(runs([], 51)) as (url, _), http_service(lambda path: (401, "{}")) as (locked, _):
        connect("far", url)
        connect("locked", locked)
        assert together(
            woken([["far", "up", 50]]),
            woken([["locked", "up", 50]]),
            woken([], files=[own, gone]),
            woken([], files=[gone, gone]),  # this triggerer has no DAG folder
        ) == [1, 1, 1, 2]


def test_sixty_checkers_on_a_server_that_hangs_hold_up_nothing_else(connect):
    released = Event()

    async def others():
        await asyncio.sleep(1.5)
        mixed = woken([["hung", "own", 1], ["far", "up", 50]], times=99)
        try:
            # asyncio's common pool is where a backfill's trigger works.
            return await asyncio.wait_for(asyncio.gather(mixed, asyncio.to_thread(lambda: "ran")), 10)
        finally:
            released.set()

    with (
        http_service(lambda path: released.wait(30) and runs([], 1)(path)) as (hung, _),
        http_service(runs([], 51)) as (url, _),
    ):
        connect("hung", hung)
        connect("far", url)
        *hanging, rest = together(*(woken([["hung", f"up{n}", 1]]) for n in range(60)), others())
    assert (hanging, rest[1]) == ([2] * 60, "ran") and rest[0] < 5
