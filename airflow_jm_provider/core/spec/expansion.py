"""Expands task groups and `forEach` into a flat list of activities, before a pipeline is validated.

An activity in a group is named `group.activity`, as Airflow names it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.spec.items import PLACEHOLDER, fill_items, value_of
from airflow_jm_provider.core.spec.pipeline import GROUPS_KEY, ITEMS_KEY, MAX_ACTIVITIES, Group, Repeated, type_of
from airflow_jm_provider.core.spec.pipeline_rules import GATE
from airflow_jm_provider.core.spec.problems import Finding, Location
from airflow_jm_provider.core.spec.reader import MAX_BYTES
from airflow_jm_provider.core.spec.validation import M, validate

_MAX_SIZE = 4 * MAX_BYTES
#: Each value counts for this many bytes beside its text, so that the limit on size also limits the work.
_VALUE_SIZE = 20


class _ExpansionError(Exception):
    def __init__(self, *findings: Finding) -> None:
        self.findings = list(findings)


@dataclass
class _Written:
    """An activity or a group, with its full name, its place in the file, and the groups that it is written in."""

    data: Any
    at: Location
    name: str
    scopes: tuple[str, ...]
    members: list[_Written] = field(default_factory=list)

    def activities(self) -> Iterator[_Written]:
        if not self.members:
            yield self
        for member in self.members:
            yield from member.activities()

    @property
    def depends_on(self) -> dict[str, Any]:
        found = self.data.get("dependsOn") if isinstance(self.data, dict) else None
        return found if isinstance(found, dict) else {}

    @property
    def siblings(self) -> list[Any]:
        found = self.depends_on.get("activities") or []
        return found if isinstance(found, list) else [found]

    def follow(self, names: list[Any]) -> None:
        """Set the siblings that it waits for."""
        if names and isinstance(self.data, dict) and isinstance(self.data.get("dependsOn") or {}, dict):
            self.data["dependsOn"] = {**self.depends_on, "activities": names}


def expand(raw: Any) -> tuple[Any, list[Location], list[Finding]]:
    """Expand a document's groups and `forEach`.

    Returns the document, the location at which each resulting activity is written (empty if nothing was expanded), and
    the errors that prevented the expansion.
    """
    spec = raw.get("spec") if isinstance(raw, dict) else None
    activities = spec.get("activities") if isinstance(spec, dict) else None
    if not isinstance(activities, list) or not any(map(_expands, activities)):
        return raw, [], []
    expansion = _Expansion()
    try:
        top = expansion.read(activities, ("spec", "activities"), ("",), {})
        flat = [activity for each in top for activity in each.activities()]
        expansion.connect(flat)
    except _ExpansionError as error:
        return raw, [], error.findings
    groups = {name: group.data.get("description") for name, group in expansion.groups.items()}
    spec = {**raw["spec"], "activities": [each.data for each in flat], GROUPS_KEY: groups}
    return {**raw, "spec": spec}, [each.at for each in flat], []


def _expands(activity: Any) -> bool:
    return isinstance(activity, dict) and ("forEach" in activity or type_of(activity) == "group")


class _Expansion:
    def __init__(self) -> None:
        #: The groups by their full names, the inner ones first.
        self.groups: dict[str, _Written] = {}
        self._count = self._size = 0

    def read(
        self, activities: list[Any], at: Location, scopes: tuple[str, ...], items: dict[str, Any]
    ) -> list[_Written]:
        """Expand a list of activities. `scopes` are the prefixes of the groups around it, the innermost first."""
        found = []
        for n, data in enumerate(activities):
            if isinstance(data, dict) and "forEach" in data:
                found += self._repeat(data, (*at, n), scopes, items)
            else:
                found.append(self._read_one(data, (*at, n), scopes, items, scopes[0]))
        return found

    def connect(self, flat: list[_Written]) -> None:
        """Turn dependencies on and of groups into dependencies between activities.

        What depends on a group follows its last activities, and its first activities follow what the group depends on.
        """
        names = {each.name for each in flat} | self.groups.keys()
        for each in flat:
            if each.name in self.groups:
                raise _ExpansionError(Finding((*each.at, "name"), f"a group is named `{each.name}` too; rename one"))
        for each in (*flat, *self.groups.values()):
            each.follow([_resolved(sibling, each, names) for sibling in each.siblings])
        ends: dict[str, list[str]] = {}
        for name, group in self.groups.items():
            inside, prefix = list(group.activities()), f"{name}."
            for n, sibling in enumerate(group.siblings):
                if sibling not in names:
                    message = f"no activity is named `{sibling}`{suggest(sibling, names)}"
                    raise _ExpansionError(Finding((*group.at, "dependsOn", "activities", n), message))
            followed = {end for each in inside for sibling in each.siblings for end in _ends(sibling, ends)}
            ends[name] = [each.name for each in inside if each.name not in followed] or [inside[-1].name]
            for each in inside:
                if not any(str(sibling).startswith(prefix) for sibling in each.siblings):
                    each.follow([*each.siblings, *(s for s in group.siblings if s not in each.siblings)])
        for each in flat:
            # Each name keeps its position, so that a fault in one is shown where it is written.
            lists = [_ends(s, ends) if isinstance(s, str) else [s] for s in each.siblings]
            each.follow([first for first, *_ in lists] + [name for _, *rest in lists for name in rest])
            self._grow(_VALUE_SIZE * len(each.siblings), each.at)

    def _repeat(
        self, data: dict[str, Any], at: Location, scopes: tuple[str, ...], items: dict[str, Any]
    ) -> list[_Written]:
        head = {key: data[key] for key in ("forEach", "as") if key in data}
        repeated = _valid(Repeated, self._filled(head, items, at), at)
        body, word, name = {k: v for k, v in data.items() if k not in head}, repeated.as_, data.get("name")
        if repeated.for_each is None:
            return [self._read_one(body, at, scopes, items, scopes[0])]
        if word in items:
            raise _ExpansionError(
                Finding((*at, "forEach"), f"`{word}` is taken by the `forEach` around this one; add `as`")
            )
        if not isinstance(name, str) or any(match[1] == word for match in PLACEHOLDER.finditer(name)):
            return [self._read_one(body, at, scopes, {**items, word: each}, scopes[0]) for each in repeated.for_each]
        group = self._group({"name": self._filled(name, items, at), "type": "group", "activities": [body]}, at, scopes)
        for each in repeated.for_each:
            copy = {**body, "name": _label(each)}
            group.members.append(self._read_one(copy, at, scopes, {**items, word: each}, f"{group.name}."))
        return [self._register(group)]

    def _read_one(
        self, data: Any, at: Location, scopes: tuple[str, ...], items: dict[str, Any], prefix: str
    ) -> _Written:
        if type_of(data) == "group":
            head = self._filled({k: v for k, v in data.items() if k != "activities"}, items, at)
            group = self._group({**head, "activities": data.get("activities")}, at, scopes, prefix)
            group.members = self.read(data["activities"], (*at, "activities"), (f"{group.name}.", *scopes), items)
            if group.depends_on.get("pipelines") or group.depends_on.get("externalActivities"):
                self._add_gate(group)
            return self._register(group)
        self._count += 1
        if self._count > MAX_ACTIVITIES:
            raise _ExpansionError(
                Finding(at, f"this makes more than {MAX_ACTIVITIES:,} activities; split the pipeline")
            )
        if not isinstance(data, dict):
            return _Written(data, at, "", scopes)
        data = self._filled(data, items, at) | ({ITEMS_KEY: items} if items else {})
        if isinstance(data.get("name"), str):
            data["name"] = prefix + data["name"]
        return _Written(data, at, str(data.get("name")), scopes)

    def _group(
        self, data: dict[str, Any], at: Location, scopes: tuple[str, ...], prefix: str | None = None
    ) -> _Written:
        name = _valid(Group, data, at).name
        return _Written(data, at, (scopes[0] if prefix is None else prefix) + name, scopes)

    def _register(self, group: _Written) -> _Written:
        if self.groups.setdefault(group.name, group) is not group:
            raise _ExpansionError(Finding((*group.at, "name"), f"two groups are named `{group.name}`; rename one"))
        return group

    def _add_gate(self, group: _Written) -> None:
        """Add a checker in front of the group's activities, as a pipeline's own `dependsOn` does."""
        name, waits = f"{group.name}.{GATE}", {k: v for k, v in group.depends_on.items() if k != "activities"}
        for member in group.members:
            member.follow([*member.siblings, name])
        group.members.insert(0, _Written({"name": name, "type": "checker", "dependsOn": waits}, group.at, name, ("",)))

    def _filled(self, data: Any, items: Mapping[str, Any], at: Location) -> Any:
        """Return a copy with the items written in. A placeholder that stands alone gives its item, even a list."""
        if isinstance(data, dict):
            return {self._filled(key, items, at): self._filled(value, items, (*at, key)) for key, value in data.items()}
        if isinstance(data, list):
            return [self._filled(value, items, (*at, n)) for n, value in enumerate(data)]
        self._grow(_VALUE_SIZE + len(data or ""), at)
        if not (items and data and "{{" in data):
            return data
        with _faults_at(at):
            if (alone := PLACEHOLDER.fullmatch(data)) and alone[1] in items:
                return self._filled(value_of(alone, items), {}, at)
            values = (value_of(match, items) for match in PLACEHOLDER.finditer(data) if match[1] in items)
            self._grow(sum(len(value or "") for value in values), at)
            return type(data)(fill_items(data, items))

    def _grow(self, size: int, at: Location) -> None:
        self._size += size
        if self._size > _MAX_SIZE:
            raise _ExpansionError(Finding(at, f"the activities expand past {_MAX_SIZE >> 20} MB; split the pipeline"))


def _valid(model: type[M], data: Any, at: Location) -> M:
    valid, findings = validate(model, data)
    if findings or not valid:
        raise _ExpansionError(*(Finding((*at, *finding.location), finding.message) for finding in findings))
    return valid


@contextmanager
def _faults_at(at: Location) -> Iterator[None]:
    try:
        yield
    except JmError as error:
        raise _ExpansionError(Finding(at, str(error))) from None


def _label(item: Any) -> str:
    """Name the copy for an item: after the item itself or, for a mapping, after its `name` or first value."""
    if isinstance(item, dict):
        return _label(item.get("name") or next(iter(item.values()), ""))
    return re.sub(r"[^\w-]+", "_", str(item)).strip("_")


def _resolved(sibling: Any, follower: _Written, names: set[str]) -> Any:
    """Find a sibling's full name, looking in the follower's own group first and then in each group around it."""
    name = sibling["name"] if isinstance(sibling, dict) and sibling.keys() == {"name"} else sibling
    if not isinstance(name, str):
        return sibling
    found = (scope + name for scope in follower.scopes)
    return next((full for full in found if full in names and full != follower.name), name)


def _ends(sibling: Any, ends: Mapping[str, list[str]]) -> list[str]:
    return ends.get(str(sibling), [str(sibling)])
