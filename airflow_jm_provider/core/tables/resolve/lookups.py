"""The dimensions that a fact table refers to, whose fields a summary may use as if they were the fact's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from airflow_jm_provider.core.errors import JmError, short_list
from airflow_jm_provider.core.tables.model.table import DimensionField, Lookup, Table
from airflow_jm_provider.core.tables.resolve.resolver import Resolver


def find_dimension_fields(fact: Table, spellings: Iterable[str], resolver: Resolver) -> dict[str, DimensionField]:
    """Find the dimension's field behind each name that is not a field of the fact table itself.

    Names are written as `field` or `dimension.field`. Raises `JmError` for one that is unknown or ambiguous.
    """
    found = {}
    for spelling in sorted(spellings):
        alias, _, name = spelling.lower().rpartition(".")
        own_aliases = ["", fact.name.lower(), *(source.name.lower() for source in fact.spec.sources)]
        if alias in own_aliases and fact.has(name):
            continue
        lookups = list(dict.fromkeys(_lookups(fact, alias, resolver)))
        having = [lookup for lookup in lookups if lookup.dimension.has(name)]
        if len(having) > 1:
            choices = short_list(f"`{lookup.by[0]}.{name}`" for lookup in having)
            raise JmError(f"`{fact.name}` refers to more than one `{spelling}`; say by which field: {choices}")
        if having or (alias and lookups):
            lookup = (having or lookups)[0]
            found[spelling.lower()] = DimensionField(lookup, lookup.dimension.column(name))
        elif alias not in own_aliases and (resolver.tables.get(alias) or not fact.has(name)):
            raise JmError(
                f"`{fact.name}` refers to no dimension `{alias}`; write `references` and the dimension's name on the "
                "field that holds its key"
            )
        else:
            fact.column(name)
    return found


def _lookups(fact: Table, alias: str, resolver: Resolver) -> Iterator[Lookup]:
    """Yield the fact's lookups that the alias names, by dimension or by the field with its key. Empty names all."""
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
    """Return the logical table that `table` or `table.key` names, or None."""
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
