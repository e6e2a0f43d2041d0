"""Gives `BackfillOperator` one argument for each key of a request.

Airflow reads a constructor's signature to apply `default_args` and to check `partial` and `expand`, so the signature is
built before the class is. Editors cannot see it. They read the stub beside this file, which
`python -m tests.stubs` writes.
"""

from __future__ import annotations

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

from airflow.sdk import BaseOperator

from airflow_jm_provider.core.backfill.request import Request
from airflow_jm_provider.core.backfill.request_keys import KEYS, Key
from airflow_jm_provider.core.names import DEFAULT_CONN_ID

#: The annotation for each kind of key. A number or a choice may be a template, which is text.
_TYPES = {
    "flag": "bool",
    "number": "int | str",
    "text": "str",
    "choice": "str",
    "date": "str | date",
    "list": "str | Sequence[str]",
    "mapping": "Mapping[str, Any]",
}
_OWN_TYPES = {"dates_in": "str | Sequence[str | date]"}


def _parameter_for(key: Key) -> Parameter:
    default = None if key.kind == "mapping" else key.default  # a shared `{}` could be changed by one task for all
    annotation = _OWN_TYPES.get(key.attribute, _TYPES[key.kind]) + (" | None" if default is None else "")
    return Parameter(key.argument, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _documentation_for(key: Key) -> str:
    choices = f" One of {', '.join(f'`{choice}`' for choice in key.choices)}." if key.choices else ""
    return f":param {key.argument}: {key.description}{choices}"


_PARAMETERS = {key: _parameter_for(KEYS[key]) for key in KEYS}


def _with_request_arguments(constructor: Callable[..., None]) -> Callable[..., None]:
    """Add the keys to the constructor's signature and docstring. It receives them in `**kwargs`."""
    declared = signature(constructor)
    self, *others = declared.parameters.values()
    constructor.__signature__ = declared.replace(parameters=[self, *_PARAMETERS.values(), *others])
    constructor.__doc__ = "\n".join([*map(_documentation_for, KEYS.values()), constructor.__doc__ or ""])
    return constructor


class BackfillArguments(BaseOperator):
    """The base of `BackfillOperator`. It gathers the arguments into `request`, under their JSON names."""

    @_with_request_arguments
    def __init__(self, *, jm_conn_id: str = DEFAULT_CONN_ID, **kwargs: Any) -> None:
        """:param jm_conn_id: The connection to Airflow. It is not `conn_id`, which `default_args` often set."""
        request = {KEYS[key].json_name: kwargs.pop(each.name, each.default) for key, each in _PARAMETERS.items()}
        super().__init__(**kwargs)
        self.request = {} if request["targets"] is None else request
        self.jm_conn_id = jm_conn_id
        if isinstance(request["groups"], int):  # a template can only be checked when the task runs
            Request.parse({"targets": "any", "groups": request["groups"]})
