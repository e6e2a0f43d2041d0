"""The command `lineage`, and the commands under `table` that need no warehouse of their own."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from datetime import date
from typing import Any

from airflow_jm_provider.cli import deployment, folder
from airflow_jm_provider.cli.output import Output, table
from airflow_jm_provider.core.cycles.times import date_spans, utcnow
from airflow_jm_provider.core.lineage.chains import Lineage, find_table
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.preview import describe

_CAUSES = {
    "missing": "never computed",
    "changed": "its definition changed",
    "inputStale": "an input is stale",
    "inputRewritten": "an input was rewritten later",
    "keysMoved": "its nodes hold different keys",
}


def lineage(arguments: Namespace, output: Output) -> None:
    """Print the fields that a field is made from, and those that are made from it."""

    def lines(data: dict[str, Any]) -> Iterator[str]:
        yield data["field"]
        for direction in ("upstream", "downstream"):
            yield from (f"{direction}:", *(f"  {name}" for name in data[direction] or ["(none)"]))
        yield from data["notes"]

    if arguments.dir:
        catalog = folder.catalog(arguments.dir, about=[arguments.field.rpartition(".")[0]])
        output.result(Lineage(catalog).of(arguments.field), lines)
    else:
        output.result(deployment.get("lineage", field=arguments.field), lines)


def list_all(arguments: Namespace, output: Output) -> None:
    """Print one line for each logical table."""
    if arguments.dir:
        data = {"tables": [describe.table_overview(each) for each in folder.catalog(arguments.dir).tables.values()]}
    else:
        data = deployment.get("tables")
    keys = ("dagId", "tableType", "fieldCount", "nodeCount", "owners", "priorities")
    header = ("table", "type", "fields", "nodes", "owners", "priorities")
    output.result(data, lambda _: table(header, ([row[key] for key in keys] for row in data["tables"])))


def show(arguments: Namespace, output: Output) -> None:
    """Print a table's fields and nodes."""

    def lines(data: dict[str, Any]) -> Iterator[str]:
        yield f"{data['dagId']}: a {data['tableType']} table on {data['connection']}\n"
        rows = (
            (f["name"], f["type"], "(key)" if f["key"] else f["nodes"], f["owner"], f["definition"])
            for f in data["fields"]
        )
        yield from table(("field", "type", "node", "owner", "definition"), rows)
        yield ""
        yield from table(("node", "physical table"), ((node["task"], node["physical"]) for node in data["nodes"]))

    if arguments.dir:
        output.result(describe.table_details(_table_in_folder(arguments)), lines)
    else:
        output.result(deployment.get("tables", arguments.name), lines)


def sql(arguments: Namespace, output: Output) -> None:
    """Print the SQL that a table's nodes run for one date."""
    if arguments.dir:
        found = _table_in_folder(arguments)
        data = describe.table_code(found, arguments.date, arguments.dialect, arguments.node, utcnow())
    else:
        options = {key: getattr(arguments, key) for key in ("date", "node", "dialect")}
        data = deployment.get("tables", arguments.name, "sql", **options)
    heading = f"{data['businessDate']}, {data['dialect']}"
    output.result(data, lambda _: (f"-- {node['task']}, {heading}\n{node['sql']}\n" for node in data["nodes"]))


def stale(arguments: Namespace, output: Output) -> None:
    """Print which fields of a table are stale on which dates, and why."""

    def lines(data: dict[str, Any]) -> list[str]:
        rows = [
            (name, date_spans([date.fromisoformat(day) for day in dates if dates[day] == cause]), text)
            for name, dates in data["stale"].items()
            for cause, text in _CAUSES.items()
            if cause in dates.values()
        ]
        span = f" from {data['dates'][0]} to {data['dates'][-1]}" if data["dates"] else ""
        return table(("field", "stale on", "because"), rows) if rows else [f"Nothing is stale{span}."]

    if arguments.dir:
        catalog = folder.catalog(arguments.dir)
        found, table_records = find_table(catalog, arguments.name), folder.baseline(arguments, catalog)
        output.result(describe.stale_report(found, arguments.first, arguments.last, table_records, utcnow()), lines)
    else:
        folder.refuse_lone_baseline(arguments)
        span = {"from": arguments.first, "to": arguments.last}
        output.result(deployment.get("tables", arguments.name, "stale", **span), lines)


def _table_in_folder(arguments: Namespace) -> Table:
    return find_table(folder.catalog(arguments.dir, about=[arguments.name]), arguments.name)
