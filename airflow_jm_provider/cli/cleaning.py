"""The command `table clean`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from airflow_jm_provider.cli import deployment, folder
from airflow_jm_provider.cli.output import Output, table
from airflow_jm_provider.cli.warehouses import connected
from airflow_jm_provider.core.cleaning.in_use import InUse
from airflow_jm_provider.core.cleaning.unused import Cleaner, Leftover
from airflow_jm_provider.core.errors import JmError, cause_in_one_line


def clean(arguments: Namespace, output: Output) -> None:
    """List the physical tables and views that nothing uses, and drop them once the user confirms."""
    use, found = _in_use(arguments), list[Leftover]()
    if not (connections := sorted(set(arguments.connection or (each["connection"] for each in use.tables)))):
        raise JmError("no logical table names a warehouse; give its connection with --connection")
    for connection in connections:
        with _cleaner(connection, use, arguments) as cleaner:
            found += cleaner.survey()
    unused, kept = [each for each in found if not each.kept], [each for each in found if each.kept]
    output.say(*_lines({"These stay, although no table's document needs them:": kept, "Nothing uses these:": unused}))
    dropped = list[Leftover]()
    if not unused:
        output.say("There is nothing to drop.")
    elif not arguments.dry_run and (arguments.yes or output.confirm(f"Drop these {len(unused)}, with their rows?")):
        # Things may have come into use while the question was open, so the documents and warehouses are read again.
        use = use if arguments.yes else _in_use(arguments)
        for connection in sorted({each.connection for each in unused}):
            with _cleaner(connection, use, arguments) as cleaner:
                dropped += cleaner.drop([each for each in unused if each.connection == connection])
        left = len(unused) - len(dropped)
        output.say(f"Dropped {len(dropped)}." + (f" The other {left} came into use meanwhile." if left else ""))
    if output.as_json:
        lists = {"unused": unused, "kept": kept, "dropped": dropped}
        output.document({name: list(map(_as_json, leftovers)) for name, leftovers in lists.items()})


def _in_use(arguments: Namespace) -> InUse:
    if arguments.dir:
        return InUse.of(folder.catalog(arguments.dir, strict=True), Path(arguments.dir))
    return InUse(**deployment.get("tables-in-use"))


@contextmanager
def _cleaner(connection: str, use: InUse, arguments: Namespace) -> Iterator[Cleaner]:
    with connected(connection) as db:
        try:
            yield Cleaner(db, connection, use, arguments.names)
        except JmError:
            raise
        except Exception as error:  # each driver has its own
            raise JmError(f"the warehouse of `{connection}` refuses: {cause_in_one_line(error)}") from None


def _lines(groups: Mapping[str, list[Leftover]]) -> Iterator[str]:
    for heading, leftovers in groups.items():
        rows = [(each.connection, each.kind, f"{each.schema}.{each.name}", each.reason) for each in leftovers]
        yield from (heading, *table(("connection", "kind", "name", "because"), rows), "") if rows else ()


def _as_json(leftover: Leftover) -> dict[str, Any]:
    return {key: getattr(leftover, key) for key in ("connection", "kind", "schema", "name", "table", "reason")}
