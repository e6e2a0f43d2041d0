"""The command tree as data, for `airflow-jm` and for `airflow jm`. Every `airflow` command imports it."""

from __future__ import annotations

from typing import NamedTuple

from airflow_jm_provider.cli.options import REQUEST_OPTIONS, Option, flag, option


class Command(NamedTuple):
    """A command, or a group of commands."""

    name: str
    help: str
    #: The function that runs it, as `module.function` within this package. For a group, its commands.
    target: str | tuple[Command, ...]
    options: tuple[Option, ...] = ()


OUTPUT = option("-o", "--output", choices=("text", "json"), default="text", help="json prints one document")
DIR = option("--dir", help="work on this folder of documents, with no Airflow")
BASELINE = option("--baseline", metavar="DIR", help="with --dir: an older folder to compare the fields with")
NAME = option("name", metavar="NAME", help="a DAG id")
YES = flag("-y", "--yes", help="do not ask")
NO_WAIT = flag("--no-wait", help="return once it has started")
BACKFILL = option("backfill", metavar="BACKFILL", help="its id or its name")
RECENT = (
    option("targets", nargs="*", metavar="NAME", help="DAG ids (default: all)"),
    option("--from", dest="first", metavar="DATE", help="the first business date (default: the last 7 dates)"),
    option("--to", dest="last", metavar="DATE", help="the last business date, included (default: the latest due)"),
)
REQUEST = (*REQUEST_OPTIONS.values(), OUTPUT)

COMMANDS = (
    Command(
        "validate",
        "Check a folder of documents",
        "documents.validate",
        (
            option("dir", metavar="DIR", nargs="?", default="."),
            flag("--strict", help="fail on warnings too"),
            flag("--warehouse", help="also check raw tables, columns and types in the real database"),
            OUTPUT,
        ),
    ),
    Command("schema", "Print the JSON Schema of the documents", "documents.schema", (OUTPUT,)),
    Command(
        "explain",
        "Show what a cycle waits for",
        "documents.explain",
        (NAME, option("--at", metavar="TIME", help="any time within the cycle (default: now)"), DIR, OUTPUT),
    ),
    Command(
        "audit",
        "Find mistakes in the links between DAGs, and print a checker for each DAG's sensors",
        "audit.audit",
        (RECENT[0], OUTPUT),
    ),
    Command("status", "Show which dates are wrong, and why", "status.status", (*RECENT, OUTPUT)),
    Command(
        "deadlines",
        "Show whether today's deadlines will be met, and what is at fault if not",
        "deadlines.deadlines",
        (
            option("targets", nargs="*", metavar="NAME", help="DAG ids, to see their critical paths (default: all)"),
            option("--date", metavar="DATE", help="the day on which the deadlines fall (default: today)"),
            OUTPUT,
        ),
    ),
    Command(
        "repair",
        "Run the least that makes those dates right",
        "status.repair",
        (
            *RECENT,
            *(REQUEST_OPTIONS[key] for key in ("dates_in", "groups", "batch", "allow_loss")),
            flag("--dry-run", help="only show the plan"),
            YES,
            NO_WAIT,
            OUTPUT,
        ),
    ),
    Command(
        "mark",
        "Declare cycles done without running them",
        "status.mark",
        (
            NAME,
            option("--from", dest="first", metavar="DATE", help="the first business date"),
            option("--to", dest="last", metavar="DATE", help="the last business date, included (default: the first)"),
            REQUEST_OPTIONS["dates_in"],
            option("--reason", required=True, metavar="TEXT", help="for the audit log"),
            OUTPUT,
        ),
    ),
    Command(
        "backfill",
        "Plan, run and follow backfills",
        (
            Command("plan", "Show a plan and change nothing", "backfill.plan", (*REQUEST, DIR, BASELINE)),
            Command("run", "Show the plan, ask, run it and follow it", "backfill.run", (*REQUEST, YES, NO_WAIT)),
            Command(
                "list",
                "List backfills, the newest first",
                "backfill.list_all",
                (option("--dag", help="only those of this DAG"), option("--limit", type=int, default=20), OUTPUT),
            ),
            Command("status", "Show each step's state and why it waits", "backfill.status", (BACKFILL, OUTPUT)),
            Command(
                "stop",
                "Start nothing more",
                "backfill.stop",
                (BACKFILL, flag("--kill", help="also fail the steps that are running"), OUTPUT),
            ),
            Command(
                "resume", "Rerun the failed steps and run the rest", "backfill.resume", (BACKFILL, NO_WAIT, OUTPUT)
            ),
        ),
    ),
    Command(
        "lineage", "Trace a field up and down", "tables.lineage", (option("field", metavar="TABLE.FIELD"), DIR, OUTPUT)
    ),
    Command(
        "table",
        "Inspect logical tables",
        (
            Command("list", "List the logical tables", "tables.list_all", (DIR, OUTPUT)),
            Command("show", "Show a table's fields and nodes", "tables.show", (NAME, DIR, OUTPUT)),
            Command(
                "sql",
                "Print the materialisation code for a date",
                "tables.sql",
                (
                    NAME,
                    option("--date", help="a business date (default: the latest that is due)"),
                    option("--node", help="a node, or a field of it (default: all)"),
                    option("--dialect", metavar="ENGINE", help="a type of connection (default: the table's)"),
                    DIR,
                    OUTPUT,
                ),
            ),
            Command(
                "try",
                "Build edited definitions in a scratch schema, and compare them with production",
                "warehouses.try_edits",
                (
                    NAME,
                    option("--dir", required=True, help="the folder with the edited documents"),
                    option("--from", dest="first", metavar="DATE", help="the first business date (default: the last)"),
                    option("--to", dest="last", metavar="DATE", help="default: the first, or the latest that is due"),
                    flag("--fail-on-difference", help="exit with 3 if any row differs"),
                    OUTPUT,
                ),
            ),
            Command(
                "clean",
                "List the physical tables and views that nothing uses, and drop them when confirmed",
                "cleaning.clean",
                (
                    option("names", nargs="*", metavar="NAME", help="only what these tables have left (default: all)"),
                    option("--dir", help="the folder with the documents (default: the deployed ones)"),
                    option("--connection", metavar="ID", action="append", help="default: those that tables name"),
                    flag("--dry-run", help="only list them"),
                    YES,
                    OUTPUT,
                ),
            ),
            Command(
                "stale",
                "Show which fields are stale on which dates",
                "tables.stale",
                (
                    NAME,
                    option("--from", dest="first", metavar="DATE", help="default: the last 30 dates"),
                    option("--to", dest="last", metavar="DATE"),
                    DIR,
                    BASELINE,
                    OUTPUT,
                ),
            ),
        ),
    ),
    Command(
        "connect",
        "Check a login and store it as the connection jm_default",
        "connect.connect",
        (
            option("--url", help="Airflow's URL as workers and triggerers reach it (default: [api] base_url)"),
            option("--login", "--username", dest="login", help="a user who may run the DAGs"),
            option("--password", "--client-secret", help="default: ask, or read a line of standard input"),
            option("--client-id", help="instead of a login, get tokens by this client's credentials"),
            option("--token-url", help="where the client gets them (default: from Airflow)"),
            option("--scope", help="what it asks for there"),
            option("--audience", help="whom those tokens are for"),
            option("--token", nargs="?", default=False, help="instead of a login, a fixed token; asks if none follows"),
            OUTPUT,
        ),
    ),
    Command(
        "doctor",
        "Say what the deployment lacks, and how to mend it",
        "doctor.doctor",
        (option("--connection", metavar="ID", help="instead, try logical tables on this warehouse"), OUTPUT),
    ),
    Command(
        "demo",
        "Run the examples on an embedded Airflow",
        "demo.demo",
        (
            option("--port", type=int, help="default: 8080, or a free one if that is taken"),
            option("--home", metavar="DIR", default="jm-demo", help="its folder (default: ./jm-demo)"),
            flag("--exit", help="stop after the backfill instead of serving"),
            flag("--empty", help="leave the examples out, to try documents of your own"),
        ),
    ),
)
