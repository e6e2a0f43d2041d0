"""Commands as processes, with Airflow's real settings and database, and a server that only tells who asked."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from http.server import HTTPServer
from threading import Thread

import pytest
from airflow.models.connection import Connection
from sqlalchemy import create_engine

from tests.support import JsonHandler, write

COMMAND = """
import sys
from airflow_jm_provider.cli import deployment
print(deployment.get("session"), "airflow" in sys.modules)
"""


class Server(JsonHandler):
    def do_POST(self):
        self.server.logins += 1
        user = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["username"]
        self.answer(200, {"access_token": f"{user}-{self.server.logins}"})

    def do_GET(self):
        token = self.headers["Authorization"].split()[1]
        self.answer(self.server.refused.get(token, 200), token)


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Server) as server:
        server.logins, server.refused = 0, {}
        Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_a_command_imports_airflow_only_when_the_connection_may_have_changed(server, tmp_path):
    url, home = f"http://127.0.0.1:{server.server_port}", tmp_path / "home"
    write(home, {"airflow.cfg": f"[database]\nsql_alchemy_conn = sqlite:///{home}/$DATABASE.db\n"})
    cache = home / f"jm_login.{os.getuid()}"

    def store(login, name="one"):
        Connection.__table__.create(create_engine(f"sqlite:///{home}/{name}.db"), checkfirst=True)
        with closing(sqlite3.connect(home / f"{name}.db")) as database, database:
            columns = "id, conn_id, conn_type, host, login, password, is_encrypted, is_extra_encrypted"
            database.execute(
                f"REPLACE INTO connection ({columns}) VALUES (1, 'jm_default', 'jm', ?, ?, 'hunter2', 0, 0)",
                (url, login),
            )

    def value(login):
        return {"conn_type": "jm", "host": url, "login": login, "password": "hunter2"}

    def command(**own):
        environment = {**os.environ, "AIRFLOW_HOME": str(home), "DATABASE": "one", "no_proxy": "127.0.0.1", **own}
        return subprocess.check_output([sys.executable, "-c", COMMAND], env=environment, text=True).splitlines()[-1]

    store("ann")
    assert [command(), command()] == ["ann-1 True", "ann-1 False"]
    assert cache.stat().st_mode & 0o777 == 0o600
    assert not any(secret in cache.read_text() for secret in ("hunter2", "ann-1"))

    server.refused["ann-1"] = 401  # it has expired
    assert command() == "ann-2 False"
    server.refused["ann-2"] = 403  # it carries a role that was too low
    assert [command(), command()] == ["ann-3 False", "ann-3 False"]

    store("bob")
    assert command() == "bob-4 True"
    store("cat", "two")
    assert command(DATABASE="two") == "cat-5 True"

    variable = {"AIRFLOW_CONN_JM_DEFAULT": json.dumps(value("dan"))}
    assert [command(**variable), command(**variable)] == ["dan-6 True", "dan-6 False"]

    backend = {
        "AIRFLOW__SECRETS__BACKEND": "airflow.secrets.local_filesystem.LocalFilesystemBackend",
        "AIRFLOW__SECRETS__BACKEND_KWARGS": json.dumps({"connections_file_path": str(home / "vault.json")}),
    }
    write(home, {"vault.json": json.dumps({"jm_default": value("eve")})})
    assert command(**variable, **backend) == "eve-7 True"
    assert not cache.exists()
