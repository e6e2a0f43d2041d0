"""Replacing a logical table's view, while keeping what users have granted and built on it."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_jm_provider.core.errors import JmError, some
from airflow_jm_provider.core.tables import records
from airflow_jm_provider.core.tables.database import Database
from airflow_jm_provider.core.tables.expressions import digest
from airflow_jm_provider.core.tables.model import DS, Table
from airflow_jm_provider.core.tables.relations import Branch, column_types, relation

_DEPENDENTS = """
SELECT DISTINCT ev_class::regclass::text FROM pg_depend JOIN pg_rewrite ON pg_rewrite.oid = objid
WHERE classid = 'pg_rewrite'::regclass AND refobjid = {view}::regclass AND ev_class <> refobjid"""
_GRANTS = """
SELECT attname, privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, is_grantable
FROM (
  SELECT NULL AS attname, COALESCE(relacl, acldefault('r', relowner)) AS acl
  FROM pg_class WHERE oid = {view}::regclass
  UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = {view}::regclass
) AS held, aclexplode(acl)"""


def update_view(
    db: Database, table: Table, branches: Sequence[Branch], registration: records.Registration, exists: bool
) -> None:
    query = relation(table, table.fields, branches, len(branches) > 1, db.dialect).sql(db.dialect)
    if exists and digest(query) == registration.view:
        return
    types, view = column_types(table, table.fields, branches), db.quote(table.name)
    order = dict.fromkeys([*(key.name for key in table.keys), *table.owned])
    columns = [f"{len(table.keys)} keys", *(f"{name} {types[name].sql()}" for name in order)]
    if db.dialect == "postgres" and exists:
        columns = _replace_in_postgres(db, table, query, registration.columns, columns)
    elif db.dialect == "mysql":
        db.run(f"CREATE OR REPLACE VIEW {view} AS {query}", logged=True)
    else:
        db.run(f"DROP VIEW IF EXISTS {view}")
        db.run(f"CREATE VIEW {view} AS {query}", logged=True)
    records.write_registration(db, table, records.Registration(registration.layouts, digest(query), columns))


def _replace_in_postgres(db: Database, table: Table, query: str, old: list[str], new: list[str]) -> list[str]:
    """It replaces a view in place only if columns are added at the end. Returns the columns in their order."""
    view, width = db.quote(table.name), 1 + len(table.keys)
    dependents = [f"`{name}`" for (name,) in db.run(_DEPENDENTS.format(view=db.literals(view)))]
    if dependents and old[:width] == new[:width] and set(old) <= set(new):
        new = list(dict.fromkeys(old + new))
        names = [db.quote(column.partition(" ")[0]) for column in new]
        query = f"SELECT {', '.join([*names[1:width], DS, *names[width:]])} FROM ({query}) AS whole"
    if new[: len(old)] == old:
        db.run(f"CREATE OR REPLACE VIEW {view} AS {query}", logged=True)
        return new
    if dependents:
        raise JmError(
            f"PostgreSQL cannot remove or retype a column of the view `{table.name}` while {some(dependents)} stands "
            "on it; drop that, run this again, and create it again"
        )
    grants = db.run(_GRANTS.format(view=db.literals(view)))
    db.run(f"DROP VIEW {view}")
    db.run(f"CREATE VIEW {view} AS {query}", logged=True)
    for _, privilege, role, _ in set(db.run(_GRANTS.format(view=db.literals(view)))) - set(grants):
        db.run(f"REVOKE {privilege} ON {view} FROM {role}")  # a default privilege that had been taken away
    for name, privilege, role, passes_on in grants:
        if name is None or name in (*table.fields, DS):
            on = f"{privilege} ({db.quote(name)})" if name else privilege
            db.run(f"GRANT {on} ON {view} TO {role}{' WITH GRANT OPTION' if passes_on else ''}")
    return new
