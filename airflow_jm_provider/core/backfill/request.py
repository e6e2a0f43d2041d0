"""Reads and checks a backfill request, whether it comes from the operator, the form, the command line or the page.

The keys themselves are declared in `request_keys.py`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING, Any

from pydantic import (
    ConfigDict,
    JsonValue,
    TypeAdapter,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from airflow_jm_provider.core.backfill.request_keys import KEYS, DateKeys, Kind, RequestKeys, json_name_of
from airflow_jm_provider.core.cycles.dates import Bound, Span, day_of, parse_bound
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.base import Model
from airflow_jm_provider.core.spec.validation import validate

if TYPE_CHECKING:
    from typing_extensions import Self

#: As the only target, this means every pipeline that the user may read.
EVERYTHING = "*"

_JSON_OBJECT = TypeAdapter(dict[str, JsonValue], config=ConfigDict(defer_build=True))


def _keys_of_kind(kind: Kind) -> list[str]:
    return [attribute for attribute, key in KEYS.items() if key.kind == kind]


def _split_list(value: Any) -> Any:
    """A list may be written as text with commas or line breaks. Any other type is left for pydantic to refuse."""
    items = [value] if isinstance(value, str | date) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str | date) for item in items):
        return value
    names = (name.strip() for item in items for name in re.split(r"[,\n]", str(item)))
    return list(dict.fromkeys(filter(None, names)))


class DatedRequest(DateKeys, Model):
    """A request that chooses business dates, by `from` and `to` or by `datesIn`."""

    model_config = ConfigDict(alias_generator=json_name_of)

    @classmethod
    def parse(cls, data: Any) -> Self:
        """Raise `JmError` with every fault. A form sends `None` or an empty text for a key that is not set."""
        if isinstance(data, dict):
            data = {key: value for key, value in data.items() if value not in (None, "")}
        request, findings = validate(cls, data)
        if findings or not request:
            raise JmError("\n".join(finding.message.replace("the document", "request") for finding in findings))
        return request

    @property
    def spans(self) -> list[Span]:
        """The ranges of dates that it asks for. The list is empty until `datesIn` or both ends are set."""
        if self.dates_in or not (self.first and self.last):
            return list(map(Span.parse, self.dates_in))
        return [Span.of(self.first, self.last)]

    @field_validator(*_keys_of_kind("list"), mode="before", check_fields=False)
    @classmethod
    def _read_list(cls, value: Any) -> Any:
        return _split_list(value)

    @field_validator(*_keys_of_kind("date"), mode="plain", check_fields=False)
    @classmethod
    def _read_date(cls, value: Any) -> Bound | None:
        return None if value is None else parse_bound(value)

    @field_serializer(*_keys_of_kind("date"), when_used="unless-none", check_fields=False)
    def _write_date(self, bound: Bound) -> str:
        return bound.isoformat()

    @field_validator("dates_in")
    @classmethod
    def _read_spans(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(str(Span.parse(text)) for text in texts)

    @model_validator(mode="after")
    def _check_dates(self) -> Self:
        for span in self.spans:
            first, last = day_of(span.first), day_of(span.last)
            if first < day_of(self.first or first) or last > day_of(self.last or last):
                raise JmError(f"{span} of `datesIn` lies outside `from` and `to`; give only one or the other")
        return self


class Request(RequestKeys, DatedRequest):
    """A backfill request that has been checked."""

    @classmethod
    def to_repair(cls, data: Any) -> Request:
        """The request that runs the least to make the cycles right. With no targets, it covers every pipeline."""
        if isinstance(data, dict):
            presets = {"dates": "wrong", "upstream": "needed", "continueOnFailure": True}
            data = {**presets, **data, "targets": data.get("targets") or EVERYTHING}
        return cls.parse(data)

    @property
    def is_repair(self) -> bool:
        """Whether it picks its cycles by their verdict, and runs only the tasks that need it."""
        return self.dates in ("stale", "wrong")

    def dump(self) -> dict[str, Any]:
        """The request as JSON, which `parse` reads back."""
        return self.model_dump(mode="json", by_alias=True)

    @field_validator(*_keys_of_kind("choice"), mode="before")
    @classmethod
    def _read_choice(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @field_validator(*_keys_of_kind("mapping"), mode="before")
    @classmethod
    def _read_mapping(cls, value: Any) -> Any:
        """A mapping may be written as a list of `name=value`."""
        if not isinstance(value, list | tuple):
            return _JSON_OBJECT.validate_python(value)
        if odd := [item for item in value if not isinstance(item, str) or "=" not in item]:
            raise JmError(f"cannot read the parameter {json.dumps(odd[0], default=str)}; write it as name=value")
        return dict(item.split("=", 1) for item in value)

    @field_validator("downstream", mode="before")
    @classmethod
    def _read_downstream(cls, value: Any) -> Any:
        """The result is DAG ids, just "all", or nothing."""
        names = ["all" if value else "none"] if isinstance(value, bool) else _split_list(value)
        keyword = names[0].lower() if isinstance(names, list) and len(names) == 1 and isinstance(names[0], str) else ""
        return {"all": ["all"], "none": []}.get(keyword, names)

    @field_validator(*KEYS)
    @classmethod
    def _check_limits(cls, value: Any, info: ValidationInfo) -> Any:
        key = KEYS[str(info.field_name)]
        name, least, most = key.json_name, key.about.least, key.about.most
        if key.is_required and value == ():
            raise JmError(f"`{name}` is empty; add at least one entry")
        if isinstance(value, str) and most is not None and len(value) > most:
            raise JmError(f"`{name}` has more than {most} characters; shorten it")
        if isinstance(value, int) and ((least is not None and value < least) or (most is not None and value > most)):
            limits = (
                f"at least {least}" if most is None else f"at most {most}" if least is None else f"{least} to {most}"
            )
            raise JmError(f"`{name}` must be {limits}, not {value}")
        return value

    @model_validator(mode="after")
    def _check_combinations(self) -> Request:
        if self.activities and (self.fields or self.stale):
            raise JmError("choose either `activities` or `fields`, not both")
        if self.only_failed_tasks and self.downstream:
            raise JmError("`onlyFailedTasks` cannot be combined with `downstream`, which reruns whole cycles")
        if self.only_failed_tasks and self.upstream != "none":
            raise JmError(
                "`onlyFailedTasks` cannot be combined with `upstream`; `dates: wrong` reruns just what needs it"
            )
        if EVERYTHING in self.targets and (len(self.targets) > 1 or self.activities or self.fields or self.parameters):
            raise JmError(f"`{EVERYTHING}` stands alone: name the targets, to choose activities, fields or parameters")
        return self


def request_data(values: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the request's keys out of values that are named like its attributes, and give them their JSON names."""
    return {key.json_name: values[attribute] for attribute, key in KEYS.items() if attribute in values}
