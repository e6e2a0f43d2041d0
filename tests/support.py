"""Documents for tests, and the services that some need."""

import contextlib
import io
import json
import os
import socket
import textwrap
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from threading import Thread
from uuid import uuid4

import pytest
import yaml

from airflow_jm_provider.cli.main import main
from airflow_jm_provider.core.catalog.catalog import Catalog, build_pipelines
from airflow_jm_provider.core.cycles.times import UTC
from airflow_jm_provider.core.spec.folder import Folder

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
EXAMPLES = ROOT / "example_dags"
LOADER = "from airflow_jm_provider import load_airflow_dags\nload_airflow_dags(globals())\n"
PORTS = {"PostgreSQL": 5432, "MariaDB": 3306, "Redis": 6379}


def unavailable(reason):
    """Skips, except where everything is meant to be there."""
    (pytest.fail if os.environ.get("JM_TEST_EVERYTHING") else pytest.skip)(reason)


def need_service(name):
    try:
        socket.create_connection(("127.0.0.1", PORTS[name]), timeout=2).close()
    except OSError:
        unavailable(f"{name} is not running on 127.0.0.1:{PORTS[name]}")


def write(root, files):
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            documents = content if isinstance(content, list) else [content]
            content = yaml.safe_dump_all(documents, allow_unicode=True, sort_keys=False)
        (root / name).write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return root


def files(*documents):
    suffixes = {"Pipeline": "pipeline", "LogicalTable": "table", "Metrics": "metrics"}
    return {f"{d['metadata']['name']}.{suffixes[d['kind']]}.yml": d for d in documents}


def pipeline(name, cron="0 2 * * *", activities=None, waits=(), trigger=None, **spec):
    """`waits` are pipeline dependencies, for a checker `wait` that stands before the activities."""
    activities = activities or [{"name": "work", "type": "empty"}]
    if waits:
        first = {**activities[0], "dependsOn": {"activities": ["wait"]}}
        activities = [checker("wait", *waits), first, *activities[1:]]
    spec = {"trigger": {"cronExpression": cron, **(trigger or {})}, "activities": activities, **spec}
    return {"kind": "Pipeline", "metadata": {"name": name}, "spec": spec}


def checker(name, *waits, **settings):
    of_activities = [
        wait for wait in waits if isinstance(wait, dict) and "name" in wait and wait.keys() & {"pipelineName", "dagId"}
    ]
    depends_on = {"pipelines": [w for w in waits if w not in of_activities], "externalActivities": of_activities}
    return {"name": name, "type": "checker", "dependsOn": depends_on, **settings}


def chain(*names, **shared):
    """Activities that run one after another."""
    return [
        {"name": name, "type": "empty", **shared, **({"dependsOn": {"activities": [names[n - 1]]}} if n else {})}
        for n, name in enumerate(names)
    ]


def catalog_of(root):
    loaded = Folder(root).load()
    pipelines = build_pipelines(loaded)
    assert not loaded.errors, "\n".join(map(str, loaded.errors))
    return Catalog(pipelines)


def utc(text):
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def cli(*arguments):
    """Runs `airflow-jm` in this process. Returns its exit code, or its refusal, and what it printed."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            return stop.code, printed.getvalue()
    return 0, printed.getvalue()


def cli_json(*arguments):
    return json.loads(cli(*arguments, "-o", "json")[1])


@contextlib.contextmanager
def scratch_database(kind, directory):
    """Yields an Airflow connection to a new database, and drops that afterwards."""
    name = f"jm_test_{uuid4().hex[:10]}"
    if kind == "sqlite":
        yield {"conn_type": kind, "host": str(directory / f"{name}.db")}
        return
    service, driver = {"postgres": ("PostgreSQL", "psycopg"), "mysql": ("MariaDB", "MySQLdb")}[kind]
    need_service(service)
    if not find_spec(driver):
        unavailable(f"{driver} is not installed")
    if kind == "postgres":
        import psycopg

        login, server = "postgres", psycopg.connect(host="127.0.0.1", user="postgres", autocommit=True)
    else:
        import MySQLdb

        login, server = "root", MySQLdb.connect(host="127.0.0.1", user="root")
    with contextlib.closing(server):
        server.cursor().execute(f"CREATE DATABASE {name}" + (" CHARACTER SET utf8mb4" if kind == "mysql" else ""))
        try:
            yield {"conn_type": kind, "host": "127.0.0.1", "login": login, "schema": name}
        finally:
            server.cursor().execute(f"DROP DATABASE {name}" + (" WITH (FORCE)" if kind == "postgres" else ""))


class JsonHandler(BaseHTTPRequestHandler):
    """Answers in JSON, and logs nothing."""

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def http_service(answer, tls=None):
    """A server on 127.0.0.1 that replies with `answer(path)`. Yields its URL, and the requests that it saw."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.headers["Authorization"]))
            status, body = answer(self.path)
            with contextlib.suppress(OSError):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()
