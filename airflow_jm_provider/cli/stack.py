"""Runs the processes of an embedded Airflow, in a folder of its own, on 127.0.0.1 only.

`airflow standalone` cannot do this: it opens log servers on every interface, and keeps going when a component has
died. tests/in_airflow/test_stand_ins.py compares the two.
"""

from __future__ import annotations

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil
import requests

from airflow_jm_provider.cli.stack_home import configure_home, sqlite_url, write_private
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.names import DEFAULT_CONN_ID

T = TypeVar("T")

HOST = "127.0.0.1"
COMPONENTS = {
    "api-server": ["api-server"],
    "scheduler": ["scheduler", "--skip-serve-logs"],
    "dag-processor": ["dag-processor"],
    "triggerer": ["triggerer", "--skip-serve-logs"],
}
#: An environment variable that every process of a stack inherits, by which we find those that lost their parent.
_MARKER = "JM_STACK"


def free_port(preferred: int = 0) -> int:
    """The preferred port if it is free, or else any."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, preferred))
        except (OSError, OverflowError):
            probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


class Stack:
    """An embedded Airflow. Call `prepare`, then `start`, and at the end `stop`.

    :param settings: Airflow's options by `section.key`. They override ours.
    :param prefix: A path to serve it under, such as `/airflow`.
    """

    def __init__(self, home: Path, port: int, settings: Mapping[str, str] | None = None, prefix: str = "") -> None:
        self.home, self.dags, self.port = home.absolute(), home.absolute() / "dags", port
        self.url = f"http://{HOST}:{port}{prefix}"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._settings, self._id = dict(settings or {}), secrets.token_hex(8)
        self.passwords: dict[str, str] = {}

    @property
    def environment(self) -> dict[str, str]:
        """Its processes' environment, without the caller's Airflow settings, which could name a real deployment."""
        inherited = {name: value for name, value in os.environ.items() if not name.lstrip("_").startswith("AIRFLOW")}
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
        return {**inherited, "AIRFLOW_HOME": str(self.home), "PATH": path, "no_proxy": HOST, _MARKER: self._id}

    def configure(self, users: Collection[str] = ("admin",)) -> None:
        """Write its settings and passwords. Each user gets the role of the same name."""
        self.dags.mkdir(parents=True, exist_ok=True)
        self.passwords = configure_home(self.home, self.url, users, self._settings)

    def prepare(self, connections: Mapping[str, Mapping[str, Any]], users: Collection[str] = ("admin",)) -> None:
        """Configure it, create its database, and add `jm_default` and these connections."""
        self.configure(users)
        own = {"conn_type": "jm", "host": self.url, "login": "admin", "password": self.passwords["admin"]}
        file = write_private(self.home / "connections.json", json.dumps({DEFAULT_CONN_ID: own, **connections}))
        self.airflow("db", "migrate")
        self.airflow("connections", "import", "--overwrite", str(file))
        file.unlink()

    def airflow(self, *arguments: str) -> None:
        """Run an `airflow` command to its end. Raise `JmError` with its output if it fails."""
        result = subprocess.run(_command(arguments), env=self.environment, capture_output=True, text=True, check=False)
        if result.returncode:
            raise JmError(f"`airflow {' '.join(arguments)}` failed:\n{(result.stdout + result.stderr)[-3000:]}")

    def launch(
        self, name: str, arguments: list[str] | None = None, environment: Mapping[str, str] | None = None
    ) -> None:
        """Start one component in the background. Its output goes to `<name>.log`."""
        own = {_MARKER: f"{self._id}:{name}"}
        if name == "api-server" and "database.sql_alchemy_conn" not in self._settings:
            # On SQLite, two of its requests can block each other. A short timeout ends that before the others give up.
            own["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"] = sqlite_url(self.home, timeout_seconds=3)
        with (self.home / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                _command(arguments or COMPONENTS[name]),
                env={**self.environment, **own, **(environment or {})},
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # so that Ctrl-C reaches only us, and we stop the components
            )

    def start(self) -> None:
        """Start every component, and return once all are healthy."""
        for name in COMPONENTS:
            self.launch(name)
        self.wait_until(self.is_healthy, "Airflow to start")

    def is_healthy(self) -> bool:
        """Whether the API server answers, and reports every component as healthy."""
        with suppress(requests.RequestException), requests.Session() as session:
            session.trust_env = False
            return all(
                part["status"] == "healthy"
                for part in session.get(f"{self.url}/api/v2/monitor/health", timeout=5).json().values()
            )
        return False

    def _raise_if_stopped(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise JmError(f"Airflow's {name} has stopped; see {self.home / name}.log")

    def wait_until(self, condition: Callable[[], T], what: str, seconds: float = 240, pause: float = 0.5) -> T:
        """Return the condition's first true result. Raise `JmError` if time runs out or a component stops."""
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            self._raise_if_stopped()
            if time.monotonic() > deadline:
                raise JmError(f"waited {seconds:.0f} s for {what}; see the logs in {self.home}")
            time.sleep(pause)
        return result

    def family(self, name: str = "") -> list[psutil.Process]:
        """The processes of one component or of all, including those that have lost their parent."""
        found = set()
        for process in psutil.process_iter(["environ"]):
            if (process.info["environ"] or {}).get(_MARKER, "").startswith(f"{self._id}:{name}"):
                found.add(process)
        for own in (process for key, process in self.processes.items() if name in ("", key)):
            with suppress(psutil.Error):
                if own.poll() is None:
                    found.update((psutil.Process(own.pid), *psutil.Process(own.pid).children(recursive=True)))
        return list(found)

    def stop(self, name: str = "", grace: float = 8) -> None:
        """End one component, or all. Whatever still runs after `grace` seconds is killed."""
        family = self.family(name)
        names = [key for key in self.processes if name in ("", key)]
        for key in names if grace else ():
            self.processes[key].terminate()
        for process in {*psutil.wait_procs(family, timeout=grace)[1], *self.family(name)}:
            with suppress(psutil.Error):
                process.kill()
        for key in names:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.processes[key].pid, signal.SIGKILL)
            self.processes.pop(key).wait()


def _command(arguments: Iterable[str]) -> list[str]:
    return [sys.executable, "-m", "airflow", *arguments]
