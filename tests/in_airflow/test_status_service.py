"""The status protocol and the REST hook's bad days, against real local HTTP servers."""

import json
import shutil
import ssl
import subprocess
import time

import pytest

from airflow_jm_provider.core.catalog.waits import Wait
from airflow_jm_provider.core.checks.check import check
from airflow_jm_provider.core.cycles.schedule import cron_schedule
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.hooks.sources import open_source
from tests.support import http_service, utc

TEMPLATE = "/status/{projectId}/{name}?activity={activity}&date=${date}&key=s3cret"


@pytest.fixture
def ask(monkeypatch):
    def make(url, conn_type="jm_status", **extra):
        extra = (
            {"url_template": TEMPLATE, "status_field": "data.0.StatusAlias", **extra}
            if conn_type == "jm_status"
            else extra
        )
        connection = {"conn_type": conn_type, "host": url, "password": "t0ken", "extra": {"timeout": 0.3, **extra}}
        monkeypatch.setenv("AIRFLOW_CONN_OTHER", json.dumps(connection))
        wait = Wait("wait", "456.流量", "a&b", project_id=456)
        verdict = check(
            cron_schedule("0 8 * * *", "UTC"), utc("2026-03-10T08:00"), [wait], lambda _: open_source("other")
        )
        assert "s3cret" not in verdict.explanation and "t0ken" not in verdict.explanation
        return verdict.outcome.value, verdict.observations[0].status

    return make


def reply(alias):
    return 200, json.dumps({"data": [{"StatusAlias": alias}]})


@pytest.mark.parametrize(
    ("aliases", "outcome"),
    [
        (
            "succeeded force_succeed succeeded_downstream succeed_dual_run succeed_dual_run_downstream SUCCEEDED",
            "ready",
        ),
        ("failed failed_retry canceled aborted deleted", "failed"),
        ("running waiting success unheard_of", "waiting"),
    ],
)
def test_status_aliases(ask, aliases, outcome):
    for alias in aliases.split():
        with http_service(lambda request, alias=alias: reply(alias)) as (url, seen):
            assert ask(url) == (outcome, alias.lower())
    assert seen == [("/status/456/%E6%B5%81%E9%87%8F?activity=a%26b&date=20260309&key=s3cret", "Bearer t0ken")]


@pytest.mark.parametrize(
    ("answer", "cause", "calls"),
    [
        ((404, ""), "no run yet", 1),
        ((403, ""), "HTTP 403", 1),
        ((302, ""), "HTTP 302", 1),
        ((503, reply("succeeded")[1]), "HTTP 503", 3),
        ((200, "<html>succeeded</html>"), "not JSON with text at `data.0.StatusAlias`", 1),
        ((200, '{"data": []}'), "not JSON with text", 1),
        (reply(None), "not JSON with text", 1),
        ((200, "[" * 100_000), "not JSON with text", 1),
        ((200, " " * (2 << 20)), "larger than 1 MB", 1),
    ],
    ids=range(9),
)
def test_a_bad_answer_waits(ask, answer, cause, calls):
    with http_service(lambda request: answer) as (url, seen):
        outcome, status = ask(url)
    assert (outcome, cause in status, len(seen)) == ("waiting", True, calls)


def test_a_slow_or_absent_service_waits(ask):
    with http_service(lambda request: time.sleep(0.6) or reply("succeeded")) as (url, seen):
        assert ask(url) == ("waiting", "cannot reach `other`: the connection failed or timed out")
    assert len(seen) == 3
    assert ask(url)[0] == "waiting"


def test_a_passing_fault_is_retried_within_the_check(ask):
    answers = [reply("succeeded"), (502, "")]
    with http_service(lambda request: answers.pop()) as (url, _):
        assert ask(url)[0] == "ready"


@pytest.mark.parametrize(
    "template", ["/status/{name}?date=${date}", "/status/{name}/{activity}", "/{nmae}/{activity}/${date}"]
)
def test_a_template_that_would_ask_about_something_else_is_refused(ask, template):
    with http_service(lambda request: reply("succeeded")) as (url, _), pytest.raises(JmError, match="url_template"):
        ask(url, url_template=template)


@pytest.mark.skipif(not shutil.which("openssl"), reason="making a certificate needs openssl")
def test_tls_is_verified(ask, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with http_service(lambda request: reply("succeeded"), context) as (url, _):
        assert ask(url) == ("waiting", "cannot reach `other`: its TLS certificate is not trusted")
        assert ask(url, verify=str(certificate))[0] == "ready"


@pytest.mark.parametrize(
    "answer", [(200, "<html>"), (200, "{}"), (200, "[]"), (404, '{"detail": "Not Found"}'), (403, "{}"), (500, "")]
)
def test_something_that_is_not_airflow_waits(ask, answer):
    with http_service(lambda request: answer) as (url, _):
        assert ask(url, "jm")[0] == "waiting"


@pytest.mark.parametrize("conn_type", ["jm", "jm_status"])
def test_a_rejected_token_fails_the_check(ask, conn_type):
    with http_service(lambda request: (401, "{}")) as (url, _), pytest.raises(JmError, match=r"`other`.*rejected"):
        ask(url, conn_type)
