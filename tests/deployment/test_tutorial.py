"""The tutorial as a newcomer follows it, in two terminals. tests/packaging runs its first step, the install."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.manual import File, tutorial_parts
from tests.support import write

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
#: These change nothing, so they are repeated while Airflow catches up, as a reader would repeat them.
LOOKS = ("cat ", "airflow-jm status ")
END = "-- exit code "


class Terminal:
    def __init__(self, shell):
        self.shell = shell

    def type(self, line):
        print(line, file=self.shell.stdin, flush=True)

    def read_until(self, start):
        """What was printed before the line that starts so, and that line."""
        printed = ""
        for line in self.shell.stdout:
            if line.startswith(start):
                return printed, line
            printed += line
        raise AssertionError(f"the terminal closed after printing:\n{printed}")

    def run(self, line):
        self.type(f"{line} </dev/null\necho {END}$?")
        printed, end = self.read_until(END)
        return printed, int(end.removeprefix(END))

    def follow(self, command):
        give_up = time.monotonic() + (90 if command.line.startswith(LOOKS) else 0)
        printed, code = self.run(command.line)
        while not command.matches(printed) and time.monotonic() < give_up:
            time.sleep(1)
            printed, code = self.run(command.line)
        print(f"$ {command.line}\n{printed}", end="")
        assert command.matches(printed), f"{command.line} printed:\n{printed}"
        assert code == (1 if " wrong. To mend: " in printed else 0)


@contextlib.contextmanager
def terminal(folder):
    """A shell with the package's environment activated. It ends with Ctrl-C."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    environment = {**ENVIRONMENT, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with subprocess.Popen(["bash"], cwd=folder, env=environment, text=True, start_new_session=True, **pipes) as shell:
        try:
            yield Terminal(shell)
        finally:
            os.killpg(shell.pid, signal.SIGINT)
            shell.communicate(timeout=60)


def test_the_tutorial_does_what_it_shows(tmp_path):
    (tmp_path / ".venv-tutorial").symlink_to(sys.prefix)
    _, (start, *rest) = tutorial_parts()
    with terminal(tmp_path) as first, terminal(tmp_path) as second:
        first.type(f"exec {start.line}")
        assert start.matches("".join(first.read_until("Ctrl-C")))
        for step in rest:
            if isinstance(step, File):
                write(Path(second.run("pwd")[0].strip()), {step.path: step.text})
            else:
                second.follow(step)
    assert first.shell.returncode == 0
