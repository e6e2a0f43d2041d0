"""The entry point of `airflow-jm`, and the frame in which every command runs."""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from io import TextIOWrapper

from airflow_jm_provider import __version__
from airflow_jm_provider.cli.tree import COMMANDS, Command


def main(argv: Sequence[str] | None = None) -> None:
    """Parse the arguments of `airflow-jm`, and run the command."""
    parser = argparse.ArgumentParser("airflow-jm", description="Run a warehouse by business date.")
    parser.add_argument("--version", action="version", version=__version__)
    _add_commands(parser, COMMANDS)
    arguments = parser.parse_args(argv)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # the search for them reads every installed package
    atexit.register(gc.freeze)  # or Python would walk every object once more on its way out
    arguments.func(arguments)


def run(target: str, arguments: argparse.Namespace) -> None:
    """Import and call the function of a command. Exit with 1 if it is refused or fails."""
    from airflow_jm_provider.cli.output import Output  # noqa: PLC0415 (commands)
    from airflow_jm_provider.core.errors import JmError, Unavailable  # noqa: PLC0415 (commands)
    from airflow_jm_provider.core.memory import gc_paused  # noqa: PLC0415 (commands)

    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Chinese name must not end the command in an ASCII locale
    os.environ.setdefault("AIRFLOW__LOGGING__LOGGING_LEVEL", "WARNING")  # some hooks log each connection
    module, _, function = target.partition(".")
    output = Output(sys.stdout, as_json=getattr(arguments, "output", None) == "json")
    try:
        with redirect_stdout(sys.stderr):  # Airflow logs to standard output, which is kept for the result
            with gc_paused():
                command = getattr(import_module(f"{__package__}.{module}"), function)
            succeeded = command(arguments, output)
    except (JmError, Unavailable) as error:
        if output.as_json:
            output.document({"error": str(error)})
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        sys.exit(141)
    if succeeded is False:
        sys.exit(1)


def _add_commands(parser: argparse.ArgumentParser, commands: Iterable[Command]) -> None:
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in commands:
        subparser = subparsers.add_parser(command.name, help=command.help, description=command.help)
        for flags, settings in command.options:
            subparser.add_argument(*flags, **settings)
        if isinstance(command.target, str):
            subparser.set_defaults(func=partial(run, command.target))
        else:
            _add_commands(subparser, command.target)
