"""Converts an activity's `args` from YAML's texts, numbers and flags to the types that the constructor declares."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Mapping
from datetime import time, timedelta, tzinfo
from enum import Enum
from functools import cache
from typing import Any

import pendulum
from pydantic import TypeAdapter

from airflow_jm_provider.core.cycles.times import in_zone, parse_time
from airflow_jm_provider.core.cycles.variables import has_date_variable
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.parsing.importing import import_object

#: For each type that YAML gives, the annotations for which it needs no conversion.
_FITS: dict[type, set[str]] = {
    str: {"str", "Literal"},
    int: {"int", "float", "Literal"},
    float: {"float"},
    bool: {"bool", "Literal"},
    list: {"list", "List", "Sequence", "Iterable", "Collection"},
}
_WANTED = {
    "timedelta": "a number of seconds",
    "datetime": "a date and time such as 2026-01-31T08:00",
    "time": 'a time of day such as "14:30"',
    "date": "a date such as 2026-01-31",
    "float": "a number",
    "int": "a whole number",
    "bool": "`true` or `false`",
}


class BadArgument(JmError):
    """An argument cannot be converted. `key` lets the error point at its line."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(f"`{key}` {message}")
        self.key = key


def converted_arguments(kind: type, args: Mapping[str, Any], zone: tzinfo) -> dict[str, Any]:
    """The `args` as the constructor of `kind` wants them. A time with no offset is read in `zone`."""
    arguments, fields = dict(args), getattr(kind, "template_fields", ())
    for key, value in args.items():
        dated = has_date_variable(str(value))
        if dated and key not in fields:
            able = ", ".join(fields) or "none"
            raise BadArgument(key, f"is not a template field, so it cannot hold a date variable (these can: {able})")
        if key == "python_callable" and isinstance(value, str):
            arguments[key] = import_callable(value)
        elif not (key in fields and (dated or "{{" in str(value))):
            arguments[key] = _convert_value(key, value, _annotations(kind).get(key, {}), zone)
    return arguments


def import_callable(path: str) -> Callable[..., Any]:
    """Import a function or a class by its path, such as `package.module.name`."""
    if not callable(found := import_object(path)):
        raise JmError(f"`{path}` cannot be called; name a function")
    return found  # type: ignore[no-any-return]


def _convert_value(key: str, value: Any, types: dict[str, Any], zone: tzinfo) -> Any:
    if type(value) not in _FITS or not types.keys().isdisjoint({"Any", "object", *_FITS[type(value)]}):
        return value
    if isinstance(value, list):
        collection = next((kind for kind in (set, frozenset, tuple) if kind.__name__ in map(str.lower, types)), list)
        return collection(value)
    if isinstance(value, str) and ("Callable" in types or key.endswith("_callback")):
        return import_callable(value)
    for choices in types.values():
        if isinstance(choices, type) and issubclass(choices, Enum):
            if not (members := [member for member in choices if value in (member.value, member.name)]):
                raise BadArgument(key, f"must be one of {', '.join(f'`{member.value}`' for member in choices)}")
            return members[0]
    if "str" in types and type(value) is int:
        return str(value)
    names = [name for name in _WANTED if name in map(str.lower, types)]
    for name in names:
        try:
            return _parse_as(name, value, zone)
        except (ValueError, OverflowError):
            continue
    if names and all(name.lower() in _WANTED for name in types):
        raise BadArgument(key, f"must be {_WANTED[names[0]]}, not `{str(value)[:60]}`")
    return value


def _parse_as(name: str, value: Any, zone: tzinfo) -> Any:
    text = str(value)
    if name == "timedelta":
        if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text):
            return timedelta(seconds=float(text))
        if text.count(":") == 1:
            raise ValueError("this could be hours and minutes, or minutes and seconds")
        return TypeAdapter(timedelta).validate_python(text)
    if name == "time":
        return time.fromisoformat(re.sub(r"^(?=[0-9]:)", "0", text if ":" in text else ""))
    if name in ("date", "datetime"):
        moment = parse_time(text)
        return pendulum.instance(in_zone(moment, zone)) if name == "datetime" else moment.date()
    return TypeAdapter({"float": float, "int": int, "bool": bool}[name]).validate_python(value)


@cache
def _annotations(kind: type) -> dict[str, dict[str, Any]]:
    """For each argument of the constructor, its types by name. A type that its module has not imported is None.

    Annotations are read as text. Most operators import their types only for type checkers, so `get_type_hints` fails.
    """
    found: dict[str, dict[str, Any]] = {}
    for base in reversed(kind.__mro__):
        if inspect.isfunction(constructor := vars(base).get("__init__")):
            known = vars(sys.modules.get(base.__module__, inspect))
            for key, parameter in inspect.signature(constructor).parameters.items():
                if (annotation := parameter.annotation) is not parameter.empty:
                    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
                    found[key] = {name: known.get(name) for name in _alternatives(text)}
    return found


def _alternatives(annotation: str) -> list[str]:
    """`time` and `list` for `Optional[datetime.time | list[str]]`."""
    text, count = re.sub(r"^(?:\w+\.)?(?:Optional|Union)\[(.*)]$", r"\1", annotation), 1
    while count:
        text, count = re.subn(r"\[[^][]*]", "", text)
    names = (part.strip(" '\"").rpartition(".")[2] for part in re.split("[|,]", text))
    return [name for name in names if name not in ("None", "NoneType", "ArgNotSet")]
