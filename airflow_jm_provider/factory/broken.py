"""A broken file as a placeholder DAG. Raising would make Airflow drop every DAG of the loader."""

from __future__ import annotations

import json
import re
from dataclasses import asdict
from itertools import groupby
from typing import Any
from zlib import crc32

from airflow.sdk import DAG, BaseOperator
from airflow.sdk.exceptions import AirflowFailException

from airflow_jm_provider.core.spec.problems import Problem
from airflow_jm_provider.timetable import PipelineTimetable

BROKEN_PREFIX = "jm_broken."
_SHOWN_CHARACTERS = 15_000  # with four bytes each, they still fit MySQL's TEXT


def broken_dags(errors: list[Problem]) -> list[DAG]:
    return [_placeholder(file, list(own)) for file, own in groupby(sorted(set(errors)), lambda error: error.file)]


def _placeholder(file: str, errors: list[Problem]) -> DAG:
    # Whoever may read the placeholder sees its errors, so they come without the file's own lines.
    text = "\n".join(error.headline for error in errors)
    slug = re.sub(r"\W+", "_", file)[-180:]
    dag = DAG(
        f"{BROKEN_PREFIX}{slug}_{crc32(file.encode(errors='replace')):08x}",
        dag_display_name=f"Broken: {file}"[:250],
        description=errors[0].headline[:1000],
        doc_md=f"This file is not loaded. Mend it, and this placeholder goes away.\n\n{_fenced(text)}",
        schedule=PipelineTimetable({"errors": json.dumps([asdict(error) for error in errors])}),
        tags={"jm-broken"},
        auto_register=False,
    )
    BrokenDocument(task_id="show_errors", errors=text, dag=dag)
    return dag


def _fenced(text: str) -> str:
    """Markdown that shows the text as it is."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"```+", text))])
    cut = "\n... the rest is not shown" if len(text) > _SHOWN_CHARACTERS else ""
    return f"{fence}\n{text[:_SHOWN_CHARACTERS]}{cut}\n{fence}"


class BrokenDocument(BaseOperator):
    def __init__(self, *, errors: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.errors = errors

    def execute(self, context: Any) -> None:
        raise AirflowFailException(self.errors)
