"""A table as it was before its renames and those of what it reads, for the fingerprints that it had then."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import astuple, replace
from typing import Any
from weakref import WeakKeyDictionary

from airflow_jm_provider.core.spec.documents import Document, Loaded
from airflow_jm_provider.core.spec.renames import former_ids, former_names, split_id
from airflow_jm_provider.core.tables.model import Stamp, Table
from airflow_jm_provider.core.tables.resolver import Resolver

#: By field: each part of its fingerprint under the first names, with that part under today's.
Parts = dict[str, dict[str, str]]

_NAME = r'\w+|"[^"]+"|`[^`]+`'
#: What holds no name, or else a name that is not a function's, with its qualifier.
_WORDS = re.compile(
    rf"'[^']*'|--[^\n]*|/\*.*?\*/|\$\{{.*?\}}|\w+\s*\(|(?:(?P<of>{_NAME})\s*\.\s*)?(?P<name>{_NAME})", re.DOTALL
)
_SQL_KEYS = ("expression", "where", "join", "condition", "primaryKey")
_known: WeakKeyDictionary[Table, Parts] = WeakKeyDictionary()


def is_touched(table: Table) -> bool:
    """Whether it, or a table that it is built from, says `renamedFrom`."""
    return any(each.renamed or former_ids(each.document) for each in table.ancestry())


def former_parts(table: Table) -> Parts:
    if table not in _known:
        before, first = _former(table), _first_names(table)
        fields = {name: before.fields.get(first.get(name.lower(), name)) for name in table.owned} if before else {}
        _known[table] = {
            name: parts
            for name, old in fields.items()
            if old and (parts := _differences(old.stamp, table.fields[name].stamp))
        }
    return _known[table]


def restamped(stamp: Stamp, parts: Mapping[str, str]) -> Stamp:
    """Part by part, so that an edit which comes with a rename is judged as it would be alone."""

    def now(part: Any) -> Any:
        return {now(k): now(v) for k, v in part.items()} if isinstance(part, dict) else parts.get(part, part)

    return Stamp(*map(now, astuple(stamp))) if parts else stamp


def _differences(old: Stamp, new: Stamp) -> dict[str, str]:
    def flat(stamp: Stamp) -> list[str]:
        return [text for p in astuple(stamp) for text in ([*p, *p.values()] if isinstance(p, dict) else [p])]

    return {before: now for before, now in zip(flat(old), flat(new), strict=False) if before != now}


def _former(table: Table) -> Table | None:
    """None if the documents make no sense under the old names. Its fields then count as changed."""
    tables = table.ancestry()
    own = {each: _reverted_table(each) for each in tables}
    metrics = {home.dag_id: _reverted_metrics(home, each) for each in tables for home in each.metrics.values()}
    return Resolver(Loaded([*own.values(), *metrics.values()])).build(own[table])


def _first_names(table: Table) -> dict[str, str]:
    """Every name that a renamed field has had, in lower case, with its first."""
    first = {new: old for old, new in table.renamed.items()}
    return {name.lower(): first[new] for old, new in table.renamed.items() for name in (old, new)}


def _first_table_names(tables: Mapping[str, Table]) -> dict[str, str]:
    """The same for tables, both as bare names and as DAG ids."""
    found = {}
    for table in tables.values():
        if ids := former_ids(table.document):
            found |= {name.lower(): ids[-1] for name in (table.dag_id, *ids)}
            found |= {name.lower(): split_id(ids[-1])[1] for name in (table.name, *former_names(table.document))}
    return found


def _reverted_table(table: Table) -> Document[Any]:
    model, own, tables = _data(table.document), _first_names(table), _first_table_names(table.upstreams)
    spec, read = model["spec"], _read_names(table)
    by_alias = {source.name.lower(): {} for source in table.spec.sources if source.name not in table.upstreams}
    model["spec"] = spec = _reverted(spec, read, by_alias | _by_alias(table))
    spec["primaryKey"] = [own.get(key.lower(), key) for key in table.spec.primary_key]
    for source in spec.get("sources", ()):
        source["table"] = tables.get(source["table"].lower(), source["table"])
    for field in spec["fields"]:
        field["name"] = own.get(field["name"].lower(), field["name"])
    for dag_id in former_ids(table.document)[-1:]:
        model["metadata"] = dict(zip(("projectId", "name"), split_id(dag_id), strict=True))
    return _with_model(table.document, model)


def _reverted_metrics(document: Document[Any], summary: Table) -> Document[Any]:
    model, tables = _data(document), _first_table_names(summary.upstreams)
    written = model["spec"]["table"].lower()
    for fact in summary.upstreams.values():
        if written in map(
            str.lower, (fact.name, fact.dag_id, *former_names(fact.document), *former_ids(fact.document))
        ):
            model["spec"] = _reverted(model["spec"], _first_names(fact), {})
    model["spec"]["table"] = tables.get(written, written)
    return _with_model(document, model)


def _read_names(table: Table) -> dict[str, str]:
    return {name: first for upstream in table.upstreams.values() for name, first in _first_names(upstream).items()}


def _by_alias(table: Table) -> dict[str, dict[str, str]]:
    return {alias.lower(): _first_names(upstream) for alias, upstream in table.upstreams.items()}


def _reverted(data: Any, names: Mapping[str, str], by_alias: Mapping[str, Mapping[str, str]], key: str = "") -> Any:
    """With the first names in its SQL, and without the keys that no fingerprint rests on and that name fields."""
    if isinstance(data, dict):
        kept = {k: v for k, v in data.items() if k not in ("renamedFrom", "indexes", "tests")}
        return {k: _reverted(v, names, by_alias, k) for k, v in kept.items()}
    if isinstance(data, list):
        return [_reverted(item, names, by_alias, key) for item in data]

    def first(word: re.Match[str]) -> str:
        name, visible = (word["name"] or "").strip('"`'), by_alias.get((word["of"] or "").strip('"`').lower(), names)
        return visible.get(name.lower(), name).join(word[0].rsplit(name, 1)) if name else word[0]

    return _WORDS.sub(first, data) if isinstance(data, str) and key in _SQL_KEYS else data


def _data(document: Document[Any]) -> dict[str, Any]:
    model: dict[str, Any] = document.dump()["model"]
    return model


def _with_model(document: Document[Any], model: dict[str, Any]) -> Document[Any]:
    return replace(document, model=type(document.model).model_validate(model))
