"""Joins a fact's rows to the dimensions whose fields a summary uses."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.tables.model.fingerprints import digest
from airflow_jm_provider.core.tables.model.table import DimensionField, Read, Table
from airflow_jm_provider.core.tables.sql.relations import nested


def column_for(fact: Table, lent: Mapping[str, DimensionField], spelling: str) -> str:
    """The column of `with_lookups` that a name in a metric, a filter or the grain stands for."""
    each = lent.get(spelling.lower())
    return _name_of(each) if each else fact.column(spelling.rpartition(".")[2])


def with_lookups(db: Engine, rows: str, lent: Collection[DimensionField], read: Callable[[Read], str]) -> str:
    """A query for a fact's rows and these fields. A row whose key the dimension lacks stays, with NULL in them."""
    aliases = {lookup: f"d{n}" for n, lookup in enumerate(dict.fromkeys(each.lookup for each in lent))}
    values = {f"{aliases[each.lookup]}.{db.quote(each.field)} AS {db.quote(_name_of(each))}" for each in lent}
    joins = ""
    for lookup, alias in aliases.items():
        pairs = zip(lookup.dimension.keys, lookup.by, strict=True)
        on = " AND ".join(f"{alias}.{db.quote(key.name)} = f.{db.quote(by)}" for key, by in pairs)
        joins += f"\nLEFT JOIN {nested(read(lookup.read))} AS {alias} ON {on}"
    return f"SELECT f.*, {', '.join(sorted(values))}\nFROM {nested(rows)} AS f{joins}" if joins else rows


def _name_of(each: DimensionField) -> str:
    return f"jm_{digest(each.lookup.dimension.name, each.lookup.by, each.field)[:8]}"
