"""The keys that say for how long a logical table's dates are written again, and for how long they are kept."""

from __future__ import annotations

import re
from typing import Annotated

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.spec.base import Lower, Model

_DAYS = r"^[1-9][0-9]{0,3}d$"


def _days(text: str) -> str:
    if not re.fullmatch(_DAYS, text):
        raise JmError(f"`{text[:20]}` is not a number of days; write one from 1d to 9999d")
    return text


Days = Annotated[str, Lower, AfterValidator(_days), WithJsonSchema({"type": "string", "pattern": _DAYS})]


class Lifetime(Model):
    """How long a table's dates are rewritten and kept. Neither is inherited from a project or another table."""

    lookback: Days | None = Field(None, description="As in 3d: each run also rewrites so many earlier dates.")
    retention: Days | None = Field(None, description="As in 400d: older dates are removed unless a reader needs them.")

    @property
    def lookback_days(self) -> int:
        return int(self.lookback[:-1]) if self.lookback else 0

    @property
    def retention_days(self) -> int:
        return int(self.retention[:-1]) if self.retention else 0

    @model_validator(mode="after")
    def _check_lifetime(self) -> Lifetime:
        if self.retention and self.retention_days <= self.lookback_days:
            raise JmError("`retention` would remove dates that `lookback` rewrites; make it longer than `lookback`")
        return self
