"""Translates records that were written under old names to today's names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from datetime import date
from operator import itemgetter
from typing import Any, TypeVar

from airflow_jm_provider.core.spec.renames import former_ids, split_id
from airflow_jm_provider.core.tables.model.fingerprints import digest
from airflow_jm_provider.core.tables.model.table import Table
from airflow_jm_provider.core.tables.records.entries import Entries, Entry, TableRecords, baseline_records
from airflow_jm_provider.core.tables.records.registration import Registration
from airflow_jm_provider.core.tables.resolve.former import Parts, former_parts, renamed_fingerprint
from airflow_jm_provider.core.tables.sql.relations import Layout

Value = TypeVar("Value")
#: A table's registration under each name that has one, the latest name first.
Inherited = Mapping[str, Registration]


def selves(table: Table) -> list[Table]:
    """The table under each name that it has had, the latest first."""
    found, model = {table.name: table}, table.document.model
    for project, name in map(split_id, former_ids(table.document)):
        metadata = model.metadata.model_copy(update={"name": name, "project_id": project})
        document = replace(table.document, model=type(model)(kind=model.kind, metadata=metadata, spec=model.spec))
        found.setdefault(name, replace(table, document=document))
    return list(found.values())


def is_heir(table: Table, known: Registration) -> bool:
    """Whether the table is a renamed form of the one that is registered. Format 1 names no owner, so there it is."""
    return not known.owner or known.owner[0] in former_ids(table.document)


def has_old_names(table: Table, found: Inherited) -> bool:
    """Whether the warehouse still has the table or one of its columns under an old name."""
    columns = (name for k in found.values() for name in k.columns or (n for p in k.layouts.values() for n in p.columns))
    return bool(found.keys() - {table.name}) or not table.renamed.keys().isdisjoint(columns)


def is_pending(table: Table, found: Inherited) -> bool:
    """Whether the records have yet to follow a rename, of its own or of what it reads."""
    return has_old_names(table, found) or any(
        known.renaming
        or (known.renamed, known.former) != (table.renamed, former_parts(table))
        or (known.owner and is_heir(table, known))
        for known in found.values()
    )


def merged_registration(table: Table, found: Inherited) -> Registration:
    """Merges a table's registrations under all its names into one. Only the physical tables keep their old names."""
    known, *others = deepcopy(list(found.values()))
    for other in others:
        known.layouts, known.indexes = other.layouts | known.layouts, other.indexes | known.indexes
        known.record_views({*known.views_made(), *other.views_made()})
        known.null_keys |= other.null_keys
        known.anchor, known.format = "", min(known.format, other.format)
    if known.owner and is_heir(table, known):
        known.owner[0] = table.dag_id
    known.keys = [table.renamed.get(key, key) for key in known.keys]
    known.columns, known.comments = _rekeyed(known.columns, table.renamed), _rekeyed(known.comments, table.renamed)
    return known


def _rekeyed(values: Mapping[str, Value], names: Mapping[str, str]) -> dict[str, Value]:
    return {names.get(name, name): value for name, value in values.items()}


def renamed_columns(layout: Layout, names: Mapping[str, str]) -> dict[str, str]:
    """The columns to rename, in order. An old column that has a field's new name is first put aside."""
    heirs = {names[old]: old for old in reversed(list(names)) if old in layout.columns}
    aside = {name: f"jm_was_{digest(name, layout.columns)}" for name in heirs if name in layout.columns}
    return aside | {old: new for new, old in heirs.items()}


def renamed_layout(layout: Layout, names: Mapping[str, str]) -> Layout:
    """The layout as it is once `renamed_columns` have been renamed."""
    columns = renamed_columns(layout, names)
    return replace(layout, keys=_rekeyed(layout.keys, columns), values=_rekeyed(layout.values, columns))


def renamed_entries(table: Table, stored: Entries, found: Inherited) -> Entries:
    """The table's entries under today's names. Where a field has a date under two names, the later write counts."""
    names, ranked = table.renamed, defaultdict[tuple[date, str], list[tuple[Any, Entry]]](list)
    parts = {table.name: former_parts(table)} | {name: _parts(table, known.former) for name, known in found.items()}
    for (name, day), fields in stored.items():
        for field, entry in fields.items() if name in parts else ():
            now = names.get(field, field)
            origin = None if (name, field) == (table.name, now) else (name, field)
            fingerprint = renamed_fingerprint(entry.fingerprint, parts[name].get(now, {}))
            # Under its new name there may be what is left of another field.
            counts = bool(origin) or (now in table.fields and fingerprint == table.fields[now].fingerprint)
            rank = counts, str(entry.written), bool(origin)
            ranked[day, now].append((rank, replace(entry, fingerprint=fingerprint, origin=entry.origin or origin)))
    entries: Entries = {}
    for (day, field), rivals in ranked.items():
        entries.setdefault((table.name, day), {})[field] = max(rivals, key=itemgetter(0))[1]
    return entries


def _parts(table: Table, recorded: Parts) -> Parts:
    """A fingerprint on record may stem from between two renames, and is then known by what it was before both."""
    between, found = _rekeyed(recorded, table.renamed), {}
    for name, parts in former_parts(table).items():
        found[name] = {then: parts[first] for first, then in between.get(name, {}).items() if first in parts} | parts
    return found


def renamed_baseline(baseline: Mapping[str, Table]) -> TableRecords:
    """As `baseline_records`, for tables that may have been renamed since."""
    plain, known = baseline_records(baseline), dict[Table, Mapping[str, Entry]]()

    def records(table: Table, day: date) -> Mapping[str, Entry]:
        if table not in known:
            known[table] = {}
            for old in [baseline[each] for each in (table.dag_id, *former_ids(table.document)) if each in baseline][:1]:
                found = {old.name: Registration(former=former_parts(old))}
                known[table] = renamed_entries(table, {(old.name, day): dict(plain(old, day))}, found)[table.name, day]
        return known[table]

    return records
