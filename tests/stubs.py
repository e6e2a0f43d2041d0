"""`python -m tests.stubs` writes the stub from which editors complete the arguments of `BackfillOperator`."""

import inspect
import textwrap
from pathlib import Path

from airflow_jm_provider.operators.backfill_arguments import BackfillArguments

STUB = Path(inspect.getfile(BackfillArguments)).with_suffix(".pyi")
TEMPLATE = '''\
# Written by `python -m tests.stubs` from core/backfill/request_keys.py. Do not edit it.
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from airflow.sdk import BaseOperator

class BackfillArguments(BaseOperator):
    request: dict[str, Any]
    jm_conn_id: str
    def __init__(
        self,
        *,
{parameters}
        **kwargs: Any,
    ) -> None:
        """
{documentation}
        """
'''


def stub_text():
    constructor, margin = BackfillArguments.__init__, " " * 8
    keywords = [p for p in inspect.signature(constructor).parameters.values() if p.kind is p.KEYWORD_ONLY]
    parameters = (f"{margin}{p.name}: {p.annotation} = {p.default!r},".replace("'", '"') for p in keywords)
    documentation = (
        textwrap.fill(line, 120, initial_indent=margin, subsequent_indent=margin + "    ", break_on_hyphens=False)
        for line in constructor.__doc__.splitlines()
    )
    return TEMPLATE.format(parameters="\n".join(parameters), documentation="\n".join(documentation))


if __name__ == "__main__":
    STUB.write_text(stub_text(), "utf-8")
