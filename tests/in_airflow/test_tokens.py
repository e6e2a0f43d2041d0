"""Each way to a token, against a server that refuses an expired one with a plain 403."""

import json

import pytest
from airflow.sdk import Connection

from airflow_jm_provider.core.errors import Conflict, JmError, NotFound, Refused, Unavailable
from airflow_jm_provider.hooks.airflow_api import JmHook
from airflow_jm_provider.hooks.rest_client import LoginRefused
from tests.keycloak import CLIENT, SECRET, keycloak
from tests.support import cli_json, http_service


@pytest.fixture
def servers():
    def answer(path):
        allowed = seen[-1][1].removeprefix("Bearer ") in provider.tokens and "secret" not in path
        return (200, '"ok"') if allowed else (403, '{"detail": "Forbidden"}')

    with keycloak() as provider, http_service(answer) as (url, seen):
        yield provider, url


def hook(url, conn_id="jm_default", **values):
    return JmHook(conn_id, connection=Connection(conn_id=conn_id, conn_type="jm", host=url, **values))


def by_client(provider, url, secret=SECRET):
    return hook(url, login=CLIENT, password=secret, extra=json.dumps({"token_url": provider.url, "scope": "api"}))


def test_client_credentials_renew_a_token_and_tell_that_from_a_missing_right(servers):
    provider, client = servers[0], by_client(*servers)
    assert (client.api("GET", "dags"), client.api("GET", "dags")) == ("ok", "ok")
    assert (len(provider.tokens), provider.scope) == (1, "api")
    provider.tokens.clear()
    assert client.api("GET", "dags") == "ok"
    with pytest.raises(Refused, match=r"may not GET /api/v2/secret; give it that permission$"):
        client.api("GET", "secret")
    with pytest.raises(LoginRefused, match="its client is rejected"):
        by_client(*servers, secret="wrong").api("GET", "dags")


def test_a_callable_is_asked_again_when_its_token_has_expired(servers, monkeypatch, tmp_path):
    provider, url = servers
    (tmp_path / "tokens_for_test.py").write_text("given = []\ndef next_one(): return given.pop(0)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("AIRFLOW__JM__TOKEN_CALLABLE", "tokens_for_test.next_one")
    __import__("tokens_for_test").given += ["one\n", "Bearer two", None, "se\ncret"]
    client = hook(url)
    for token in ("one", "two"):
        provider.tokens = {token: "service"}
        assert client.api("GET", "dags") == "ok"
    for kind, message in [(JmError, "returned no token"), (JmError, "holds a space"), (Unavailable, "IndexError")]:
        with pytest.raises(kind, match=message):
            hook(url).api("GET", "dags")
    monkeypatch.setenv("AIRFLOW__JM__TOKEN_CALLABLE", "nowhere.token")
    with pytest.raises(JmError, match="cannot be imported"):
        hook(url).api("GET", "dags")
    assert hook(url, "other_airflow").way.name == "PASSWORD"  # our token goes to no other server


def test_a_fixed_token_may_have_expired(servers):
    with pytest.raises(Refused, match="unless its fixed token has expired"):
        hook(servers[1], password="old").api("GET", "dags")


@pytest.mark.parametrize(("status", "kind"), [(404, NotFound), (409, Conflict)])
def test_a_refusal_keeps_its_kind(status, kind):
    with http_service(lambda path: (status, '{"detail": "why"}')) as (url, _), pytest.raises(kind, match=r"^why$"):
        hook(url, password="fixed").api("GET", "dags")


def test_doctor_names_the_way_in_and_a_state_store_that_it_cannot_read(monkeypatch):
    monkeypatch.setenv("_AIRFLOW_PROCESS_CONTEXT", "server")
    monkeypatch.setenv("AIRFLOW__CORE__AUTH_MANAGER", "company.auth.AwsAuthManager")
    monkeypatch.setenv("AIRFLOW__STATE_STORE__BACKEND", "company.state.RedisBackend")
    fixes = {check["check"]: check["fix"] for check in cli_json("doctor")["checks"]}
    assert "under AwsAuthManager, set `[jm] token_callable`" in fixes["backfills need the connection jm_default"]
    assert "`[state_store] backend = company.state.RedisBackend`" in fixes["the API server reads the task state store"]
