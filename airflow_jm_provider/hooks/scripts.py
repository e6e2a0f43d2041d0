"""The scripts of `sql` activities, through Airflow's common-sql hooks."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

from airflow.sdk import BaseHook

from airflow_jm_provider.core.engines.registry import engine_class, has_engine
from airflow_jm_provider.core.templates.statements import Syntax
from airflow_jm_provider.hooks.warehouse import sql_hook


def syntax_of(conn_id: str | None, sql: str) -> Syntax:
    """Find out how the connection's database reads SQL text.

    What a backslash means depends on the server's settings, so the server is asked if the script contains one.
    """
    syntax = Syntax.of(BaseHook.get_connection(conn_id).conn_type if conn_id else None)
    if conn_id and "\\" in sql and (query := syntax.lexicon.backslash_query):
        return replace(syntax, backslash=bool(sql_hook(conn_id).get_first(query)[0]))
    return syntax


def run_script(conn_id: str, statements: list[str], business_time: datetime) -> None:
    """Run the statements in a session set to the business time's zone, so that a date means the pipeline's day."""
    hook = sql_hook(conn_id)
    if statements and has_engine(hook.conn_type):
        syntax = Syntax.of(hook.conn_type)
        verbs = {next((t.text.upper() for t in syntax.tokens(s) if t.kind != "comment"), "") for s in statements}
        engine_class(hook.conn_type).run_script(hook, statements, verbs, business_time)
    elif statements:
        hook.run(statements)
