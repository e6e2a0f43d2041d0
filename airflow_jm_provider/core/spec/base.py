"""The base of every document model, and the scalar types that they share."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel

from airflow_jm_provider.core.cycles.rules import parse_cron
from airflow_jm_provider.core.cycles.times import parse_time, zone
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.reader import convert_scalars

_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*")


class Model(BaseModel):
    """A part of a document. It is immutable, its keys are written in camelCase, and unknown keys are errors."""

    # A model's validator is built on first use, so a task that reads one kind of document does not pay for the others.
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, defer_build=True)

    #: Keys that people know from other tools, each with advice on what to write here instead.
    instead: ClassVar[dict[str, str]] = {}


def _name(text: str) -> str:
    if len(text) > 200 or not _NAME.fullmatch(text):
        raise JmError(f"`{text[:60]}` cannot be a name; write up to 200 letters, digits, `_`, `-` or single dots")
    return text


def _checked(check: Callable[[str], object]) -> AfterValidator:
    def validate(text: str) -> str:
        check(text)
        return text

    return AfterValidator(validate)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _json_types(*types: str) -> WithJsonSchema:
    return WithJsonSchema({"type": list(types)})


def name_as_mapping(value: Any) -> Any:
    """Expand a plain name into `{name: ...}`, before validation."""
    return {"name": value} if isinstance(value, str) else value


Lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Upper = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
OneOrMany = BeforeValidator(_as_list)

Name = Annotated[str, AfterValidator(_name), _json_types("string", "integer")]
Text = Annotated[str, _json_types("string", "number", "boolean")]
Code = Annotated[str, Field(pattern=r"\S")]
ProjectId = Annotated[int, Field(ge=0, lt=2**63)]
CronText = Annotated[str, _checked(parse_cron)]
ZoneName = Annotated[str, _checked(zone)]
Moment = Annotated[datetime, BeforeValidator(lambda value: parse_time(str(value))), _json_types("string", "integer")]
Data = Annotated[dict[str, Any], AfterValidator(convert_scalars)]
ImportPath = Annotated[str, Field(pattern=r"^\w+(\.\w+)*[.:]\w+$")]
Tags = Annotated[list[Annotated[Text, Field(min_length=1, max_length=100)]], OneOrMany]
