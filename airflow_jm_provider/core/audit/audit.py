"""Runs every part of an audit, and collects the results."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, get_args

from airflow_jm_provider.core.audit.findings import Kind
from airflow_jm_provider.core.audit.loops import find_loops
from airflow_jm_provider.core.audit.pools import find_full_pools
from airflow_jm_provider.core.audit.replacement import replacement_for
from airflow_jm_provider.core.audit.sensors import LinkAudit
from airflow_jm_provider.core.audit.year import AuditYear
from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.memory import gc_paused


@gc_paused()
def audit(
    catalog: Catalog, dag_ids: Collection[str], paused: Collection[str], slots: Mapping[str, int], now: datetime
) -> dict[str, Any]:
    """Audit these DAGs, and return the findings, replacements and unresolved links as JSON.

    `paused` has the ids of paused DAGs, and `slots` the size of each pool. Findings that would hang a run come first.
    """
    year, pipelines = AuditYear(now), [pipeline for dag_id, pipeline in catalog.pipelines.items() if dag_id in dag_ids]
    links = LinkAudit(catalog, paused, year)
    found = {finding for pipeline in pipelines for finding in links.findings(pipeline)}
    found |= {
        each for each in (*find_full_pools(catalog, paused, slots), *find_loops(catalog, now)) if each.dag_id in dag_ids
    }
    findings = sorted(
        found, key=lambda f: (not f.hangs, get_args(Kind).index(f.kind), f.dag_id, f.task or "", f.message)
    )
    return {
        "findings": [finding.describe() for finding in findings],
        "replacements": [each.describe() for p in pipelines if (each := replacement_for(catalog, p, year))],
        "unresolved": [link.describe() for link in catalog.unresolved if link.dag_id in dag_ids],
    }
