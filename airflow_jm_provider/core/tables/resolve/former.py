"""Works out the fingerprints that a table's fields had before a rename, so that stored dates stay fresh after it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import astuple
from itertools import product
from typing import Any
from weakref import WeakKeyDictionary

from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.core.spec.renames import former_ids
from airflow_jm_provider.core.tables.model.fingerprints import Fingerprint
from airflow_jm_provider.core.tables.model.table import Field, Table
from airflow_jm_provider.core.tables.resolve.build import TableBuilder
from airflow_jm_provider.core.tables.resolve.reverting import Reverter
from airflow_jm_provider.core.tables.resolve.reverting_queries import Style

#: For each field, maps each part of its fingerprint under the original names to that part under the present names.
Parts = dict[str, dict[str, str]]

_known: WeakKeyDictionary[Table, Parts] = WeakKeyDictionary()


def has_renames(table: Table) -> bool:
    """Return whether the table, or any table that it is built from, has a `renamedFrom`."""
    return any(each.renamed or former_ids(each.document) for each in table.ancestry())


def former_parts(table: Table) -> Parts:
    """Return the parts of each field's fingerprint that renames alone have changed, with their present values."""
    if table not in _known:
        found: Parts = {}
        for before, first in _former_tables(table) if has_renames(table) else ():
            for name, field in table.owned.items():
                old = before.fields.get(first.get(name.lower(), name))
                if old and _inputs(table, old) == _inputs(table, field):
                    found[name] = _differences(old.fingerprint, field.fingerprint) | found.get(name, {})
        _known[table] = {name: parts for name, parts in found.items() if parts}
    return _known[table]


def renamed_fingerprint(fingerprint: Fingerprint, parts: Mapping[str, str]) -> Fingerprint:
    """Translate a stored fingerprint to the present names, using one field's `former_parts`.

    Each part is translated alone, so an edit that comes with a rename is judged as it would be without the rename.
    """

    def now(part: Any) -> Any:
        return {now(k): now(v) for k, v in part.items()} if isinstance(part, dict) else parts.get(part, part)

    return Fingerprint(*map(now, astuple(fingerprint))) if parts else fingerprint


def _differences(old: Fingerprint, new: Fingerprint) -> dict[str, str]:
    def flat(fingerprint: Fingerprint) -> list[str]:
        return [text for p in astuple(fingerprint) for text in ([*p, *p.values()] if isinstance(p, dict) else [p])]

    return {before: now for before, now in zip(flat(old), flat(new), strict=False) if before != now}


def _former_tables(table: Table) -> Iterator[tuple[Table, Mapping[str, str]]]:
    """Yield the table in each way that it may have been written before the renames, with its fields' first names."""
    above = [Reverter(each).table() for each in table.ancestry() - {table}]
    metrics = {d.dag_id: Reverter(each).metrics(d) for each in table.ancestry() for d in each.metrics.values()}
    tried = []
    for follows, *style in product((True, False), repeat=3):
        reverter = Reverter(table, follows, Style(*style))
        if (document := reverter.table()).model not in tried:
            tried.append(document.model)
            if before := TableBuilder(Loaded([document, *above, *metrics.values()])).build(document):
                yield before, reverter.own


def _inputs(table: Table, field: Field) -> set[tuple[str, str]]:
    """Return a field's inputs under their present names. They differ if restoring old names changed the meaning."""
    tables = {dag_id: each for each in table.ancestry() for dag_id in (each.dag_id, *former_ids(each.document))}
    return {
        (tables[ref.table].dag_id, tables[ref.table].renamed.get(ref.field, ref.field))
        if ref.logical
        else (ref.table, ref.field)
        for ref in field.inputs
    }
