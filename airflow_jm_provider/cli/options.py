"""An option of a command as data, and the option for each key of a backfill request."""

from __future__ import annotations

from typing import Any, NamedTuple

from airflow_jm_provider.core.backfill.request_keys import KEYS, Key, Kind

#: The settings of argparse for each kind of key.
_SETTINGS: dict[Kind, dict[str, Any]] = {
    "flag": {"action": "store_true"},
    "number": {"type": int, "metavar": "N"},
    "text": {},
    "choice": {},
    "date": {"metavar": "DATE"},
    "list": {"metavar": "A,B"},
    "mapping": {"action": "append", "metavar": "NAME=VALUE"},
}


class Option(NamedTuple):
    """The arguments of one call to argparse's `add_argument`."""

    flags: tuple[str, ...]
    settings: dict[str, Any]


def option(*flags: str, **settings: Any) -> Option:
    """An option or a positional argument, written as for `add_argument`."""
    return Option(flags, settings)


def flag(*flags: str, help: str) -> Option:
    """An option that takes no value."""
    return option(*flags, action="store_true", help=help)


def _option_for(key: Key) -> Option:
    flags, settings, text = [key.option], dict(_SETTINGS[key.kind]), key.about.help
    if key.kind == "mapping":
        flags, text = [key.option, key.option.removesuffix("s")], f"{text}; may be repeated"
    if key.default_in_words:
        text += f" (default: {key.default_in_words})"
    if key.choices:
        settings["choices"] = key.choices
    if key.about.metavar:
        settings["metavar"] = key.about.metavar
    settings["help"] = text.replace("%", "%%")
    if key.is_required:
        return option(key.attribute, nargs="+", **settings)
    return option(*flags, dest=key.attribute, **settings)


#: By the attribute of the request, which is also where argparse stores the value.
REQUEST_OPTIONS = {attribute: _option_for(key) for attribute, key in KEYS.items()}
