"""Shows a broken file as a placeholder DAG. Raising an error would make Airflow drop every DAG of the loader."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import asdict
from itertools import groupby
from typing import Any
from zlib import crc32

from airflow.sdk import DAG, BaseOperator
from airflow.sdk.exceptions import AirflowFailException

from airflow_jm_provider.core.spec.problems import Problem, without_refused_value
from airflow_jm_provider.parsing.faults import REJECT
from airflow_jm_provider.timetable import PipelineTimetable

BROKEN_PREFIX = "jm_broken."
SHOWN_CHARACTERS = 15_000  # even at four bytes each, they fit MySQL's TEXT


def broken_dags(errors: list[Problem]) -> list[DAG]:
    """One placeholder DAG for each file that has errors."""
    by_file = groupby(sorted(set(errors)), lambda error: error.file)
    return [_placeholder(placeholder_id(file), list(own)) for file, own in by_file]


def placeholder_id(file: str, dag_id: str = "") -> str:
    """The DAG id of a file's placeholder. With `dag_id`, that of one DAG which Airflow rejected after the import."""
    slug = re.sub(r"\W+", "_", file)[-180:]
    return f"{BROKEN_PREFIX}{slug}_{crc32((file + dag_id).encode(errors='replace')):08x}"


def make_rejectable(dag: DAG, locate: Callable[[str], Problem]) -> None:
    """Prepare the DAG to turn into a placeholder if a cluster policy rejects it.

    Policies run after the import, when no DAG can be added, so the DAG is changed in place.

    :param locate: Gives the cause of a rejection its place in a file.
    """

    def reject(cause: str) -> None:
        problem = locate(cause)
        kept = {name: getattr(dag, name) for name in ("fileloc", "relative_fileloc", "last_loaded")}
        state = vars(_placeholder(placeholder_id(problem.file, dag.dag_id), [problem])) | kept
        vars(dag).clear()
        vars(dag).update(state)
        for part in (dag.task_group, *dag.tasks):
            vars(part).update({name: dag for name, value in vars(part).items() if isinstance(value, DAG)})

    setattr(dag, REJECT, reject)


def _placeholder(dag_id: str, errors: list[Problem]) -> DAG:
    # Whoever may read the placeholder sees its errors, so they come without the file's lines and refused values.
    headlines = [without_refused_value(error.headline) for error in errors]
    text = "\n".join(headlines)
    dag = DAG(
        dag_id,
        dag_display_name=f"Broken: {errors[0].file}"[:250],
        description=headlines[0][:1000],
        doc_md=f"This file is not loaded. Mend it, and this placeholder goes away.\n\n{_fenced(text)}",
        schedule=PipelineTimetable({"errors": json.dumps([asdict(error) for error in errors])}),
        tags={"jm-broken"},
        auto_register=False,
    )
    BrokenDocument(task_id="show_errors", errors=text, dag=dag)
    setattr(dag, REJECT, lambda cause: None)  # never rejected: it is the only sign of the fault
    return dag


def _fenced(text: str) -> str:
    """Markdown that shows the text as it is."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"```+", text))])
    cut = "\n... the rest is not shown" if len(text) > SHOWN_CHARACTERS else ""
    return f"{fence}\n{text[:SHOWN_CHARACTERS]}{cut}\n{fence}"


class BrokenDocument(BaseOperator):
    """The only task of a placeholder DAG."""

    def __init__(self, *, errors: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.errors = errors

    def execute(self, context: Any) -> None:
        """Fail with the file's errors."""
        raise AirflowFailException(self.errors)
