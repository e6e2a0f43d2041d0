"""What `notify` names, as destinations."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from airflow.sdk import BaseNotifier

from airflow_jm_provider.core.cycles.times import UTC
from airflow_jm_provider.core.cycles.variables import has_date_variable
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.problems import Finding
from airflow_jm_provider.core.spec.settings import Notifier
from airflow_jm_provider.factory.arguments import build_callback
from airflow_jm_provider.factory.conversion import import_callable
from airflow_jm_provider.parsing.faults import FAULTS, cause_of
from airflow_jm_provider.runtime.destinations import Destination, default_text_arguments, secrets_in


def build_destination(written: str | Notifier) -> Destination:
    """Import and build an entry of `notify`. Raises `JmError` with its name and whatever is wrong with it."""
    path, args = (written, None) if isinstance(written, str) else (written.class_, written.args)
    try:
        return _build(path, import_callable(path), json.dumps(args, sort_keys=True))
    except FAULTS as error:
        cause = cause_of(error)
        for secret in secrets_in(args):  # people who may not read the file see its errors
            cause = cause.replace(secret, "***")
        raise JmError(f"`notify` cannot use `{path}`: {cause}") from None


def notifier_findings(notify: Sequence[str | Notifier]) -> Iterator[Finding]:
    """What is wrong with each entry of a document's `notify`."""
    for place, written in enumerate(notify):
        try:
            build_destination(written)
        except JmError as error:
            yield Finding(("spec", "notify", place), str(error))


# Every document of a project names the same few, and each is built once.
@lru_cache(256)
def _build(path: str, found: Callable[..., Any], args_json: str) -> Destination:
    args = json.loads(args_json)
    if has_date_variable(args_json):
        raise JmError("a message can be about several dates, so it has no date variables; use `{{ jm.deadlines }}`")
    if isinstance(found, type) and issubclass(found, BaseNotifier):
        parameters = inspect.signature(found).parameters
        required = {name for name, parameter in parameters.items() if parameter.default is parameter.empty}
        args = {name: text for name, text in default_text_arguments(found).items() if name in required} | (args or {})
    written = path if args is None else Notifier.model_construct(class_=path, args=args)
    callback = build_callback(written, UTC)
    check_signature(callback)
    return Destination.of(callback, [path, args])


def check_signature(callback: object) -> None:
    """Raise `JmError` unless this can be called with the context alone."""
    if isinstance(callback, type) or not callable(callback):
        raise JmError("it is no notifier or function; give a notifier with its arguments, or a function")
    try:
        inspect.signature(callback).bind({})
    except TypeError:
        raise JmError("it must take one argument, the context, in which `jm` holds the message") from None
