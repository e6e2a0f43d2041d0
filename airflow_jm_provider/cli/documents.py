"""The commands `validate`, `schema` and `explain`."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

from airflow_jm_provider.cli import deployment, folder
from airflow_jm_provider.cli.output import Output, table
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.explain import explain as explain_cycle
from airflow_jm_provider.core.catalog.lint import lint
from airflow_jm_provider.core.cycles.times import parse_time, utcnow
from airflow_jm_provider.core.errors import JmError, plural
from airflow_jm_provider.core.spec.common import DagSpec
from airflow_jm_provider.core.spec.documents import Loaded
from airflow_jm_provider.core.spec.pipeline import Operator, PipelineSpec
from airflow_jm_provider.core.spec.schema import json_schema


def validate(arguments: Namespace, output: Output) -> bool:
    """Print every error and warning of a folder. Fails on an error, or with `--strict` on a warning too."""
    catalog, loaded = folder.read(arguments.dir)
    lint(catalog, utcnow(), loaded)
    _build_authors_python(catalog, Path(arguments.dir).absolute(), loaded)
    if arguments.warehouse:
        from airflow_jm_provider.cli.warehouses import probe_sources  # noqa: PLC0415 (commands)

        probe_sources(catalog, loaded)
    if not (loaded.documents or loaded.errors or loaded.warnings):
        raise JmError(f"{arguments.dir} holds no *.pipeline.yml, *.table.yml or *.metrics.yml file")
    problems = {"errors": sorted(set(loaded.errors)), "warnings": sorted(set(loaded.warnings))}
    keys = ("file", "line", "column", "message")
    data = {kind: [{key: getattr(p, key) for key in keys} for p in found] for kind, found in problems.items()}
    counts = {"DAG": len(catalog.pipelines), "error": len(data["errors"]), "warning": len(data["warnings"])}
    summary = ", ".join(plural(count, noun) for noun, count in counts.items())
    lines = [*(f"warning: {problem}" for problem in problems["warnings"]), *map(str, problems["errors"]), summary]
    output.result({**data, "dags": list(catalog.pipelines)}, lambda _: lines)
    return not loaded.errors and not (arguments.strict and loaded.warnings)


def _build_authors_python(catalog: Catalog, root: Path, loaded: Loaded) -> None:
    """Build the DAGs that name operators or callbacks, as the loader would. Only these make us import Airflow."""
    if not (
        pipelines := [p for p in catalog.pipelines.values() if p.document and _has_own_python(p.document.model.spec)]
    ):
        return
    found = Loaded()
    sys.path.append(str(root))
    with redirect_stdout(sys.stderr):  # where Airflow logs
        from airflow_jm_provider.factory.admission import StorageCheck  # noqa: PLC0415 (commands)
        from airflow_jm_provider.factory.dag import build_dag  # noqa: PLC0415 (commands)

        check = StorageCheck()
        for pipeline in pipelines:
            build_dag(pipeline, root, found, check)
    for problem in found.errors:
        if "No module named" in problem.message:  # the deployment may have what this machine lacks
            loaded.warnings.append(
                replace(problem, message=f"{problem.message}; it must be installed where Airflow runs")
            )
        else:
            loaded.errors.append(problem)


def _has_own_python(spec: DagSpec) -> bool:
    activities = spec.activities if isinstance(spec, PipelineSpec) else []
    settings = (spec.airflow, spec.airflow and spec.airflow.default_args, *(a.airflow for a in activities))
    keys = (key for own in settings if own for key in own.model_fields_set)
    has_callbacks = spec.notify or any(key.endswith("_callback") for key in keys)
    return bool(has_callbacks) or any(isinstance(a, Operator) for a in activities)


def schema(arguments: Namespace, output: Output) -> None:
    """Print the JSON Schema that editors check documents with."""
    output.document(json_schema())


def explain(arguments: Namespace, output: Output) -> None:
    """Print what one cycle of a DAG waits for."""
    if arguments.dir:
        at = parse_time(arguments.at) if arguments.at else utcnow()
        data = explain_cycle(folder.around(arguments.dir, arguments.name), arguments.name, at)
    else:
        data = deployment.get("explain", dag=arguments.name, at=arguments.at)
    output.result(data, _explanation)


def _explanation(data: dict[str, Any]) -> Iterator[str]:
    yield f"{data['dagId']} ({data['frequency']}) fires at {data['fireTime']} for business time {data['businessTime']}."
    for wait in data["waits"]:
        yield f"It waits for {' / '.join(filter(None, (wait['dagId'], wait['activity'])))}: {wait['cycles']}."
    rows = [
        (
            a["checker"],
            a["dagId"],
            a["activity"],
            a["businessTime"],
            "unknown" if a["scheduleAssumed"] else a["fireTime"],
        )
        for a in data["awaits"]
    ]
    yield from (
        table(("checker", "waits for", "activity", "business time", "fires at"), rows)
        if rows
        else ["It waits for nothing."]
    )
    yield from data["unresolved"]
