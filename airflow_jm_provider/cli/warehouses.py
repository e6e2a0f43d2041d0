"""`table try` and `validate --warehouse`, and how a command opens a warehouse with no Airflow running."""

from __future__ import annotations

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from airflow_jm_provider.cli import deployment, folder
from airflow_jm_provider.cli.output import Output, printable, table
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.cycles.times import date_spans, parse_date, utcnow
from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.errors import JmError, cause_in_one_line, plural, short_list
from airflow_jm_provider.core.lineage.chains import find_table
from airflow_jm_provider.core.spec.claims import bare_name, defined_names
from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.core.spec.pipeline import PipelineDoc
from airflow_jm_provider.core.spec.problems import Finding
from airflow_jm_provider.core.tables.preview.describe import recent_dates
from airflow_jm_provider.core.tables.preview.probe import Probe
from airflow_jm_provider.core.tables.preview.tryout import try_table
from airflow_jm_provider.hooks.warehouse import connect

#: How long to wait for a warehouse's file while a node has it open.
_PATIENCE_SECONDS = 300
#: The exit code for differences, since 1 is a failure and 2 a wrong option.
_DIFFERENT = 3


@contextmanager
def connected(conn_id: str) -> Iterator[Engine]:
    """Open a warehouse. Its connection comes from the environment, or from wherever else Airflow keeps them."""
    deployment.enter_airflow()
    with ExitStack() as stack:
        try:
            db = stack.enter_context(connect(conn_id, _say_waits, _PATIENCE_SECONDS))
        except Exception as error:  # each driver has its own
            variable = f"AIRFLOW_CONN_{conn_id.upper()}"
            advice = "" if variable in os.environ else f"; without an Airflow, set {variable}"
            raise JmError(f"cannot open the connection `{conn_id}`: {cause_in_one_line(error)}{advice}") from None
        yield db


def _say_waits(text: str) -> None:
    """Of the lines that a task would log, print only those that say who holds the warehouse."""
    if text.startswith("Waiting for"):
        print(printable(text), file=sys.stderr, flush=True)


def probe_sources(catalog: Catalog, loaded: Loaded) -> None:
    """Check each table's sources in its warehouse, and add what is wrong to the problems of `loaded`."""
    written = {word for d in loaded.documents if isinstance(d.model, PipelineDoc) for word in defined_names(d)}
    for conn_id in sorted({each.connection for each in catalog.tables.values()}):
        tables = [each for each in catalog.tables.values() if each.connection == conn_id]
        try:
            with connected(conn_id) as db:
                found = {t: Probe(db, t, utcnow()).findings(lambda name: bare_name(name) in written) for t in tables}
        except JmError as error:
            found = {tables[0]: [Finding(("spec", "connection"), str(error))]}
        for each, findings in found.items():
            loaded.report(each.document.source, each.document.index, findings)


def try_edits(arguments: Namespace, output: Output) -> None:
    """Build an edited table in a scratch schema, and print how it differs from production."""
    catalog, now = folder.catalog(arguments.dir, strict=True, about=[arguments.name]), utcnow()
    target = find_table(catalog, arguments.name)
    last = parse_date(arguments.last or arguments.first or recent_dates(target, now)[-1])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a cancelled job drops its scratch schema too
    connect = partial(connected, target.connection)
    report = try_table(connect, target, catalog.tables.values(), parse_date(arguments.first or last), last, now)
    output.result(report, _lines)
    if arguments.fail_on_difference and any(field["different"] for field in report["fields"]):
        sys.exit(_DIFFERENT)


def _lines(report: dict[str, Any]) -> Iterator[str]:
    for tried in report["tables"]:
        fields = [field for field in report["fields"] if field["table"] == tried["table"]]
        counts = f"{plural(tried['rows'], 'row')}, {tried['added']:,} added and {tried['removed']:,} removed"
        yield f"{tried['table']} on {_spans(tried['dates'])}: {counts}"
        if tried["notInProduction"]:
            yield f"Production has not computed {_spans(tried['notInProduction'])}, so those rows count as added."
        if tried["pastSnapshot"]:
            yield "It is a snapshot, so today's source rows are compared with what past dates stored."
            yield "A backfill changes those only with --allow-loss."
        rows = ((f["field"], f"{f['different']:,}", f["change"] and f"the field is {f['change']}") for f in fields)
        yield from ("", *table(("field", "different", ""), rows), "")
        samples = [
            *(
                (f["field"], *_date_and_key(s), _value_text(s["before"]), _value_text(s["after"]))
                for f in fields
                for s in f["samples"]
            ),
            *((f"(row {kind})", *_date_and_key(s), "", "") for kind, lone in tried["samples"].items() for s in lone),
        ]
        yield from (*table(("sample", "date", "key", "before", "after"), samples), "") if samples else ()
    if not (backfill := report["backfill"]):
        yield "Deploying this needs no backfill."
        return
    yield "Deploying this makes these fields stale:"
    yield from (f"  {t['table']} from {t['from']} to {t['to']}: {short_list(t['fields'])}" for t in backfill["tables"])
    yield f"To mend them once it is deployed: {backfill['command']}"


def _spans(dates: list[str]) -> str:
    return short_list(date_spans(list(map(parse_date, dates))))


def _date_and_key(sample: dict[str, Any]) -> tuple[str, str]:
    return sample["date"], ", ".join(f"{name} = {_value_text(value)}" for name, value in sample["key"].items())


def _value_text(value: object) -> str:
    return "NULL" if value is None else repr(value[:60]) if isinstance(value, str) else str(value)
