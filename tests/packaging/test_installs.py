"""Installs as users make them, in new environments outside the checkout. `make test-packaging` runs these."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.manual import blocks, tutorial_parts
from tests.support import ROOT, unavailable

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "PYTHON"))}


def install(folder, *requirements, python=sys.executable, pinned=True):
    subprocess.run([python, "-m", "venv", folder / "venv"], check=True)
    pins = ["-c", ROOT / "constraints.txt"] if pinned else []
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", *pins, *requirements], check=True)
    return folder / "venv/bin"


def install_as_the_tutorial_does(clone):
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    script = "\n".join(command.line for command in tutorial_parts()[0])
    environment = {**ENVIRONMENT, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", script], cwd=clone, env=environment, check=True)
    return clone / ".venv-tutorial/bin"


def left_behind(folder):
    return [p.info for p in psutil.process_iter(["cwd", "cmdline"]) if str(p.info["cwd"]).startswith(str(folder))]


def has_the_weeks_rows(printed):
    return len(re.findall(r"^\d{4}-\d\d-\d\d +(north|south) +\d+ +\d+", printed, re.M)) == 14


def walk_through(programs, home):
    """The manual's own commands, but for the first, which says where `make demo` keeps things."""
    _, edit, try_it, deploy, repair = blocks((ROOT / "docs/change-a-column.md").read_text("utf-8"), "sh")
    environment = {**ENVIRONMENT, "AIRFLOW_HOME": str(home), "PATH": f"{programs}:{os.environ['PATH']}"}

    def run(script):
        return subprocess.check_output(["bash", "-ec", script], env=environment, text=True, timeout=600)

    assert "0 errors" in run(edit)
    tried = run(try_it)
    assert re.findall(r"^(\w+) +[1-9]\d*$", tried, re.M) == ["amount", "pay_7d", "pay_app_7d"]
    first, last = re.search(r"--from (\S+) --to (\S+)", tried).groups()
    assert re.findall(r"^(\w+) +\d{4}", run(deploy), re.M) == ["pay_7d", "pay_app_7d"]
    assert "Nothing is stale" in run(repair.replace("FIRST_DATE", first).replace("LAST_DATE", last))


def test_the_demo_from_a_wheel_and_from_git(tmp_path):
    """The first start is interrupted while it serves, and the second takes over its folder."""
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, ROOT], check=True)
    from_wheel = install(tmp_path / "wheel", *tmp_path.glob("*.whl"))
    options = {"cwd": tmp_path, "env": ENVIRONMENT, "text": True, "stdout": subprocess.PIPE}
    with subprocess.Popen([from_wheel / "airflow-jm", "demo"], **options) as demo:
        try:
            printed = "".join(iter(lambda: demo.stdout.readline().replace("Ctrl-C stops it.\n", ""), ""))
            family = psutil.Process(demo.pid).children(recursive=True)
            listening = {
                c.laddr.ip for p in family if p.is_running() for c in p.net_connections() if c.status == "LISTEN"
            }
            walk_through(from_wheel, tmp_path / "jm-demo")
        finally:
            demo.send_signal(signal.SIGINT)
    assert (demo.returncode, has_the_weeks_rows(printed), listening, left_behind(tmp_path)) == (
        0,
        True,
        {"127.0.0.1"},
        [],
    )

    from_git = install_as_the_tutorial_does(tmp_path / "clone")
    second = subprocess.run([from_git / "airflow-jm", "demo", "--exit"], timeout=900, **options)
    assert (second.returncode, has_the_weeks_rows(second.stdout), left_behind(tmp_path)) == (0, True, [])


def pythons():
    """The interpreters from 3.10 on that this machine has, the oldest first."""
    on_path = filter(None, (shutil.which(f"python3.{minor}") for minor in range(10, 20)))
    found = {}
    for python in (*Path.home().glob(".pyenv/versions/3.*/bin/python"), *on_path):
        result = subprocess.run(
            [python, "-c", "import sys, ensurepip; print(sys.version_info.minor)"], capture_output=True, text=True
        )
        if result.returncode == 0 and int(result.stdout) >= 10:
            found.setdefault(int(result.stdout), python)
    return [found[minor] for minor in sorted(found)]


@pytest.mark.parametrize("which", [0, -1], ids=["oldest", "newest"])
def test_the_unit_tests_on_another_python(tmp_path, which):
    if len(available := pythons()) < 2:
        unavailable("this machine has only one Python")
    # Unpinned: the pins are those of one Python, and users install against their own Airflow.
    programs = install(tmp_path, ROOT, "pytest", "pytest-mock", "hypothesis", python=available[which], pinned=False)
    # Only the package is installed there, so a test that needs another provider may skip.
    environment = {name: value for name, value in os.environ.items() if name != "JM_TEST_EVERYTHING"}
    command = [programs / "pytest", "-q", "-p", "no:cacheprovider", "tests/unit", "tests/in_airflow"]
    assert subprocess.run(command, cwd=ROOT, env=environment).returncode == 0
