"""A notifier or a callable as a destination of messages about deadlines."""

from __future__ import annotations

import asyncio
import copy
import hashlib
import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

import jinja2
from airflow.sdk import BaseNotifier
from airflow.sdk.log import mask_secret
from markupsafe import Markup

from airflow_jm_provider.core.errors import JmError, suggest
from airflow_jm_provider.core.notifications.wording import Wording

#: The names that providers give to the arguments for a message's subject and for its body, the usual one first.
_SUBJECTS = ("subject", "title", "summary")
_BODIES = ("html_content", "text", "message", "body", "message_body", "description")
_HTML_BODY = "html_content"
#: How Airflow starts the module name of a DAG file. The rest of that name depends on where the file lies.
_DAG_FILE = "unusual_prefix_"
#: The names of arguments that hold secrets, and the parts of a URL that may: its user, and all after its host.
_SECRET_NAME = re.compile(r"token|secret|passw|authorization|(?<!dedup_)key$", re.IGNORECASE)
_URL = re.compile(r"\w+://(?:([^/\s]+)@)?[^/?\s]*(\S*)")
_SHORTEST_SECRET = 5
#: What the services of some providers need beyond that, by the name of the provider's package.
_PROVIDER_ARGUMENTS = {
    # Slack reads `<...>` as markup, and knows only these three entities.
    "slack": {"text": "{{ jm.text | replace('&', '&amp;') | replace('<', '&lt;') | replace('>', '&gt;') }}"},
    "discord": {"text": "{{ jm.text | truncate(2000, leeway=0) }}"},
    # An all-clear must end the incident, and not wake anyone for another.
    "pagerduty": {
        "dedup_key": "jm/{{ jm.cause.file or jm.cause.dagId }}",
        "action": "{{ 'resolve' if jm.kind in ('clear', 'late') else 'trigger' }}",
        "custom_details": "{{ jm.text }}",
    },
}


@dataclass(frozen=True)
class Destination:
    """Something that takes messages. Two with the same `key` are one, in whichever files they are written."""

    key: str
    name: str
    callback: Callable[..., Any]

    @classmethod
    def of(cls, callback: Callable[..., Any], written_as: object) -> Destination:
        """:param written_as: JSON that tells this callback from others, for one whose own attributes cannot."""
        named: Any = callback if inspect.isfunction(callback) else type(callback)
        if isinstance(callback, BaseNotifier):
            callback = _with_default_text(callback)
            _check_templates(callback)
        identity = json.dumps(_identity(callback) or written_as, sort_keys=True, default=str)
        return cls(hashlib.sha256(identity.encode()).hexdigest()[:12], named.__name__, callback)

    def send(self, wording: Wording, context: Mapping[str, Any]) -> None:
        """Call it as Airflow calls a callback, with the message under the key `jm`. Raises whatever it raises."""
        context = {**context, "jm": {**asdict(wording), "html": Markup(wording.html)}}
        callback = self.callback
        for secret in secrets_in(getattr(callback, "__dict__", {})):  # a client's error often quotes its address
            mask_secret(secret)
        if not isinstance(callback, BaseNotifier):
            result = callback(context)
        elif type(callback).notify is BaseNotifier.notify:  # it only has `async_notify`
            result = _ready_to_render(callback)
            result.context = context
        else:
            result = _ready_to_render(callback)(context)
        if inspect.isawaitable(result):
            asyncio.run(_await(result))


def default_text_arguments(notifier: type) -> dict[str, str]:
    """Templates for the subject and the body, by the arguments in which this class of notifier takes them."""
    rendered = getattr(notifier, "template_fields", ())
    subject = next((name for name in _SUBJECTS if name in rendered), "")
    body = next((name for name in _BODIES if name in rendered), "")
    templates = {subject: "{{ jm.subject }}", body: "{{ jm.html }}" if body == _HTML_BODY else "{{ jm.text }}"}
    for package in notifier.__module__.split("."):
        templates |= _PROVIDER_ARGUMENTS.get(package, {})
    return {name: template for name, template in templates.items() if name in rendered}


def secrets_in(value: Any, name: str = "") -> Iterator[str]:
    """The texts among a notifier's arguments that no log or error may show."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from secrets_in(item, name if _SECRET_NAME.search(name) else str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in(item, name)
    elif isinstance(value, str):
        parts = [value] if _SECRET_NAME.search(name) else url.groups("") if (url := _URL.fullmatch(value)) else ()
        yield from (part for part in parts if len(part) >= _SHORTEST_SECRET)


def _with_default_text(notifier: BaseNotifier) -> BaseNotifier:
    """A copy in which our text stands wherever the author left the notifier's own default."""
    notifier, parameters = copy.copy(notifier), inspect.signature(type(notifier)).parameters
    for name, template in default_text_arguments(type(notifier)).items():
        value = getattr(notifier, name, None)
        if not value or (name in parameters and value == parameters[name].default):
            setattr(notifier, name, template)
    return notifier


def _ready_to_render(notifier: BaseNotifier) -> Any:
    """A copy, since rendering overwrites the templates. Whatever is put into a mail's body is escaped."""
    notifier = copy.copy(notifier)
    if _HTML_BODY in notifier.template_fields and isinstance(body := getattr(notifier, _HTML_BODY), str):
        setattr(notifier, _HTML_BODY, f"{{% autoescape true %}}{body}{{% endautoescape %}}")
    return notifier


def _check_templates(notifier: BaseNotifier) -> None:
    """A faulty template would otherwise show itself only on the night when the message is needed."""
    known = [field.name for field in fields(Wording)]
    for name in notifier.template_fields:
        for text in _texts_in(getattr(notifier, name, None)):
            try:
                template = jinja2.Environment(extensions=["jinja2.ext.do"]).parse(text)
            except jinja2.TemplateSyntaxError as error:
                raise JmError(f"`{name}` is not a valid template: {error.message}") from None
            for part in template.find_all(jinja2.nodes.Getattr):
                if getattr(part.node, "name", None) == "jm" and part.attr not in known:
                    raise JmError(f"`{name}` uses `jm.{part.attr}`, which no message has{suggest(part.attr, known)}")


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _identity(callback: Any) -> list[Any] | None:
    """A notifier's class and settings, or a function's import path. None where those do not say what it does."""
    if inspect.isfunction(callback):
        is_importable = not callback.__module__.startswith(_DAG_FILE) and "<" not in callback.__qualname__
        return [callback.__module__, callback.__qualname__] if is_importable and not callback.__closure__ else None
    if not isinstance(callback, BaseNotifier) or type(callback).__module__.startswith(_DAG_FILE):
        return None
    settings = {name: value for name, value in vars(callback).items() if not name.startswith("_log")}
    try:
        return [type(callback).__module__, type(callback).__qualname__, json.dumps(settings, sort_keys=True)]
    except (TypeError, ValueError):
        return None


async def _await(awaitable: Any) -> None:
    await awaitable
