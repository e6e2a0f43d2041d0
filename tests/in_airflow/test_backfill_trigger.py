"""The trigger's loop, and what a task makes of a rerun's conf."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import pytest

from airflow_jm_provider.core.errors import redact_names
from airflow_jm_provider.runtime import rerun
from airflow_jm_provider.triggers import backfill


def test_it_goes_on_while_other_triggers_fill_the_shared_threads(monkeypatch):
    trigger, release = backfill.BackfillTrigger("any", ["dag", "run", "task"]), Event()
    monkeypatch.setattr(backfill, "shortest_pause", lambda: 0)
    monkeypatch.setattr(trigger, "controller", lambda log: SimpleNamespace(poll=lambda: "success"))
    monkeypatch.setattr(trigger, "_ending", lambda controller: {"outcome": controller.poll()})

    async def beside_a_hung_trigger():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        asyncio.get_running_loop().run_in_executor(None, release.wait)
        try:
            return await asyncio.wait_for(anext(trigger.run()), 20)
        finally:
            release.set()

    assert asyncio.run(beside_a_hung_trigger()).payload["outcome"] == "success"


@pytest.mark.parametrize(
    ("run_type", "clears", "allowed"), [("backfill", 2, True), ("backfill", 3, False), ("manual", 2, False)]
)
def test_loss_is_allowed_until_the_next_clear(run_type, clears, allowed):
    conf = rerun.rerun_conf(rerun.rerun_conf({"own": 1}, 1, {"old": 1}, False), 2, {"own": 2}, True)
    run = SimpleNamespace(run_type=run_type, clear_number=clears, conf=conf)
    assert (rerun.allows_loss({"dag_run": run}), conf["own"], "old" in conf) == (allowed, 2, False)
    rerun.restore_conf(run)
    assert run.conf == {"own": 1}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("no pipeline is named `secrt`; did you mean `7.secret`?", "no pipeline is named `secrt`"),
        ("`7.secret` waits for `7.secrets`.", "a hidden DAG waits for `7.secrets`."),
        ("run `airflow dags unpause 7.secret`", "run `airflow dags unpause <a hidden DAG>`"),
        ("it reads `7.secret.pay`, after 7.secret.", "it reads a hidden DAG, after <a hidden DAG>."),
    ],
)
def test_a_log_line_loses_hidden_names_wherever_they_stand(text, shown):
    assert redact_names(text, {"7.secret"}) == shown
