"""Validates data against a model, and words each error for the document's author."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from airflow_jm_provider.core.errors import suggest
from airflow_jm_provider.core.spec.base import Model
from airflow_jm_provider.core.spec.pipeline import ACTIVITY_TYPES, GROUPS_KEY, ITEMS_KEY, NO_SENSORS, Ignored
from airflow_jm_provider.core.spec.problems import Finding, Location
from airflow_jm_provider.core.spec.reader import LOOK_ALIKES
from airflow_jm_provider.core.spec.settings import Notifier

M = TypeVar("M", bound=Model)

MAX_FINDINGS = 200
_TYPES = (*ACTIVITY_TYPES, "group")
_WANTED = {
    "int": "a whole number",
    "float": "a number",
    "bool": "`true` or `false`",
    "string": "text (in quotes, if it starts with `{` or `[`)",
    "list": "a list",
    "tuple": "a list",
    "dict": "a mapping of keys to values",
    "model": "a mapping of keys to values",
}
_PATTERNS = {
    r"\S": "more than blank space",
    r"^\w+$": "one word of letters, digits and `_`",
    r"^[\w-]+$": "one word of letters, digits, `_` and `-`",
    r"^[A-Za-z_][A-Za-z0-9_]*$": "names of ASCII letters, digits and `_` that start with no digit",
    r"^[^\W\d]\w*$": "one word of letters, digits and `_` that starts with no digit",
    r"^\w+(\.\w+)*[.:]\w+$": "an import path such as `package.module.name`",
    r"^[1-9][0-9]{0,3}d$": "a number of days such as `7d`",
}


def validate(model: type[M], data: Any) -> tuple[M | None, list[Finding]]:
    """Return the model and the errors in the data.

    If there are errors, the model is built without the faulty parts where possible, so that later checks can add
    theirs.
    """
    result, errors = _attempt(model, data)
    if not errors:
        return result, []
    data = copy.deepcopy(data)
    # An empty value means that the key is not set.
    if empty := [e for e in errors if e["input"] is None and e["type"] != "extra_forbidden" and e["loc"]]:
        _prune(model, data, [error for error in empty if isinstance(error["loc"][-1], str)])
        result, errors = _attempt(model, data)
    findings = [_finding(model, error) for error in _causes(model, errors[:MAX_FINDINGS])]
    for _ in range(4):
        if result is not None or len(errors) > MAX_FINDINGS:
            break
        _prune(model, data, errors)
        result, errors = _attempt(model, data)
    return result, list(dict.fromkeys(findings))


def _attempt(model: type[M], data: Any) -> tuple[M | None, list[ErrorDetails]]:
    try:
        return model.model_validate(data), []
    except ValidationError as error:
        return None, error.errors(include_url=False)


def _causes(root: type[Model], errors: list[ErrorDetails]) -> Iterator[ErrorDetails]:
    """Leave out the errors that only follow from another, such as the missing key of a misspelt one."""
    advice = [(e["loc"][:-1], _finding(root, e).message) for e in errors if e["type"] == "extra_forbidden"]
    inner = {error["loc"][:depth] for error in errors for depth in range(len(error["loc"]))}
    for error in errors:
        if error["type"] == "missing":
            ends = (f"write `{error['loc'][-1]}`", f"mean `{error['loc'][-1]}`?")
            if any(place == error["loc"][:-1] and text.endswith(ends) for place, text in advice):
                continue
        if error["type"] != "too_short" or error["loc"] not in inner:
            yield error


def _walk(root: type[Model], loc: Location) -> tuple[Location, type[Model]]:
    """Return the location without pydantic's union tags, and the model that holds its last part."""
    path: list[str | int] = []
    holder = model = root
    for n, part in enumerate(loc):
        if loc[n - 2 : n - 1] == ("activities",) and part in ACTIVITY_TYPES and model in ACTIVITY_TYPES.values():
            model = ACTIVITY_TYPES[str(part)]
            continue
        path.append(part)
        holder = model
        for name, field in model.model_fields.items():
            if part == (field.alias or name):
                model = Notifier if name.endswith("_callback") else next(_models(field.annotation), model)
                break
    return tuple(path), holder


def _models(annotation: Any) -> Iterator[type[Model]]:
    if not (arguments := get_args(annotation)) and isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation
    for argument in arguments:
        yield from _models(argument)


def _finding(root: type[Model], error: ErrorDetails) -> Finding:
    location, holder = _walk(root, error["loc"])
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    key = next((part for part in reversed(location) if isinstance(part, str) and part != "[key]"), "the document")
    shown = f", not `{value[:60]}`" if isinstance(value, str) else ""
    if kind == "extra_forbidden":
        if advice := _look_alike(key):
            return Finding(location, f"unknown key `{key}`; {advice}")
        if key in holder.instead:
            return Finding(location, f"`{key}` is not supported; {holder.instead[key]}")
        keys = (field.alias or name for name, field in holder.model_fields.items() if name not in Ignored.model_fields)
        return Finding(location, f"unknown key `{key}`{suggest(key, set(keys) - {GROUPS_KEY, ITEMS_KEY})}")
    if kind.startswith("union_tag"):
        return Finding((*location, "type"), _bad_activity(value))
    if kind == "missing":
        message = f"`{key}` is missing; add it"
    elif kind == "value_error":
        message = str(context["error"])
    elif kind == "literal_error":
        message = f"`{key}` must be {context['expected'].replace(chr(39), '`')}{shown}"
    elif kind == "string_pattern_mismatch":
        message = f"`{key}` must be {_PATTERNS[context['pattern']]}{shown}"
    elif kind == "too_long":
        message = f"`{key}` has more than {context['max_length']:,} entries; split it"
    elif kind == "too_short":
        message = f"`{key}` is empty; add at least one entry"
    elif key == "dependsOn" and kind == "model_type":
        message = "`dependsOn` must be a mapping; write `dependsOn: {activities: [...]}` or `{pipelines: [...]}`"
    elif kind.endswith(("_type", "_parsing")) and (wanted := _WANTED.get(kind.partition("_")[0])):
        advice = _look_alike(value) if isinstance(value, str) and kind.startswith(("model", "dict")) else None
        message = f"`{key}` must be {wanted}{f'; {advice}' if advice else shown}"
    else:
        message = f"`{key}` {error['msg'].partition(' ')[2]}{shown}"
    return Finding(location, message)


def _look_alike(text: str) -> str | None:
    return next((advice for mark, advice in LOOK_ALIKES.items() if mark in text), None)


def _bad_activity(value: Any) -> str:
    kind = value.get("type") if isinstance(value, dict) else None
    if not isinstance(kind, str):
        return f"an activity needs a `name` and a `type`{suggest('', _TYPES)}"
    if kind.lower() == "sensor":
        return f"`type: sensor` is not supported; {NO_SENSORS}"
    return f"unknown activity type `{kind}`{suggest(kind, _TYPES)}"


def _prune(root: type[Model], data: Any, errors: list[ErrorDetails]) -> None:
    """Take out what the errors point at. A broken activity stays, as an empty one, since others may depend on it."""
    for error in errors:
        location = _walk(root, error["loc"])[0]
        if error["type"] == "missing" or error["type"].startswith("union_tag"):
            location = location[:-1] if error["type"] == "missing" else location
            if location[:2] == ("spec", "activities") and len(location) == 3:
                activity = data["spec"]["activities"][location[2]]
                if isinstance(activity, dict):
                    activity["type"] = "empty"
                continue
        while location and not isinstance(location[-1], str):
            location = location[:-1]
        parent = data
        try:
            for part in location[:-1]:
                parent = parent[part]
            if location == ("spec", "trigger") and error["input"] is not None:
                parent["trigger"] = {"type": "manual"}
            elif location not in (("spec", "activities"), ("spec",)) or error["input"] is None:
                del parent[location[-1]]
        except (LookupError, TypeError):
            continue  # gone with an earlier error's part
