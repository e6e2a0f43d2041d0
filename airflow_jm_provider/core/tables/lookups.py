"""The dimensions that a fact table refers to, whose fields a summary may use as if they were the fact's."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from airflow_jm_provider.core.engines.base import Engine
from airflow_jm_provider.core.errors import JmError, some
from airflow_jm_provider.core.tables.expressions import digest
from airflow_jm_provider.core.tables.model import Borrowed, Lookup, Read, Table
from airflow_jm_provider.core.tables.relations import nested

if TYPE_CHECKING:
    from airflow_jm_provider.core.tables.resolver import Resolver


def borrowed(fact: Table, spellings: Iterable[str], resolver: Resolver) -> dict[str, Borrowed]:
    """Of these names, each written as `field` or `dimension.field`, those that are not the fact's own."""
    found = {}
    for spelling in sorted(spellings):
        alias, _, name = spelling.lower().rpartition(".")
        own_aliases = ["", fact.name.lower(), *(source.name.lower() for source in fact.spec.sources)]
        if alias in own_aliases and fact.has(name):
            continue
        lookups = list(dict.fromkeys(_lookups(fact, alias, resolver)))
        having = [lookup for lookup in lookups if lookup.dimension.has(name)]
        if len(having) > 1:
            choices = some(f"`{lookup.by[0]}.{name}`" for lookup in having)
            raise JmError(f"`{fact.name}` refers to more than one `{spelling}`; say by which field: {choices}")
        if having or (alias and lookups):
            lookup = (having or lookups)[0]
            found[spelling.lower()] = Borrowed(lookup, lookup.dimension.column(name))
        elif alias not in own_aliases and (resolver.tables.get(alias) or not fact.has(name)):
            raise JmError(
                f"`{fact.name}` refers to no dimension `{alias}`; write `references` and the dimension's name on the "
                "field that holds its key"
            )
        else:
            fact.column(name)
    return found


def _lookups(fact: Table, alias: str, resolver: Resolver) -> Iterator[Lookup]:
    """All of them, or those that the alias names: by their dimension, or by the field that holds its key."""
    stated = [
        (spec.name, target)
        for spec in fact.spec.fields
        for name in (spec.references, *(test.references for test in spec.tests))
        if name and (target := _logical_name(name, resolver))
    ]
    named = [(field, name) for field, name in stated if alias in ("", field.lower(), name.rpartition(".")[2])]
    for field, name in named:
        if len((dimension := _dimension(fact, name, resolver)).keys) != 1:
            raise JmError(f"`{fact.name}.{field}` cannot refer to `{dimension.name}`, whose key is not one field")
        yield Lookup(dimension, (field,))
    # Unless it says otherwise, a fact refers to a dimension if it has fields with the names of that one's key.
    read = [up.dag_id.lower() for up in fact.upstreams.values() if up.spec.table_type == "dimension"]
    for name in ([] if named else [alias]) if alias else read:
        if resolver.tables.get(name) and all(name.rpartition(".")[2] != n.rpartition(".")[2] for _, n in stated):
            keys = (dimension := _dimension(fact, name, resolver)).keys
            if keys and all(fact.has(key.name) for key in keys):
                yield Lookup(dimension, tuple(fact.column(key.name) for key in keys))


def _logical_name(written: str, resolver: Resolver) -> str | None:
    """Of `table`, or of `table.key`."""
    table, _, column = written.lower().rpartition(".")
    if resolver.tables.get(written.lower()):
        return written.lower()
    keys = [list(map(str.lower, document.model.spec.key_names)) for document, _ in resolver.tables.get(table, [])]
    return table if [column] in keys else None


def _dimension(fact: Table, name: str, resolver: Resolver) -> Table:
    dimension = resolver.table(resolver.pick("logical table", resolver.tables, name, fact.document)[1])
    if dimension.connection != fact.connection:
        raise JmError(f"`{dimension.dag_id}` is on the connection `{dimension.connection}`, and `{fact.name}` is not")
    return dimension


def column_for(fact: Table, lent: Mapping[str, Borrowed], spelling: str) -> str:
    """The column of `with_lookups` that a name in a metric, a filter or the grain stands for."""
    each = lent.get(spelling.lower())
    return _name_of(each) if each else fact.column(spelling.rpartition(".")[2])


def with_lookups(db: Engine, rows: str, lent: Collection[Borrowed], read: Callable[[Read], str]) -> str:
    """A query for a fact's rows and these fields. A row whose key the dimension lacks stays, with NULL in them."""
    aliases = {lookup: f"d{n}" for n, lookup in enumerate(dict.fromkeys(each.lookup for each in lent))}
    values = {f"{aliases[each.lookup]}.{db.quote(each.field)} AS {db.quote(_name_of(each))}" for each in lent}
    joins = ""
    for lookup, alias in aliases.items():
        pairs = zip(lookup.dimension.keys, lookup.by, strict=True)
        on = " AND ".join(f"{alias}.{db.quote(key.name)} = f.{db.quote(by)}" for key, by in pairs)
        joins += f"\nLEFT JOIN {nested(read(lookup.read))} AS {alias} ON {on}"
    return f"SELECT f.*, {', '.join(sorted(values))}\nFROM {nested(rows)} AS f{joins}" if joins else rows


def _name_of(each: Borrowed) -> str:
    return f"jm_{digest(each.lookup.dimension.name, each.lookup.by, each.field)[:8]}"
