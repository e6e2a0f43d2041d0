"""A pipeline's summary for the page's lists. It is stored with the DAG, so that a list need not parse documents."""

from __future__ import annotations

from typing import Any, NamedTuple

from airflow_jm_provider.core.catalog.overview import Labels, Overview, overview_of, owners_of
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.spec.pipeline import Sql


class Card(NamedTuple):
    """A pipeline's row and search text, with what it connects to and waits for. It holds only JSON values."""

    row: dict[str, Any]
    words: str
    connections: list[str]
    #: The DAG id and the project of each upstream, and the broken file that may be meant to define it.
    awaited: list[tuple[str, int | None, str | None]]

    @classmethod
    def of(cls, pipeline: Pipeline) -> Card:
        """Make the card of a pipeline that a document defines."""
        assert pipeline.document
        overview, spec = overview_of(pipeline, Labels(None, None, "", None, [])), pipeline.document.model.spec
        if pipeline.table:
            connections = {pipeline.table.connection}
        else:
            connections = {spec.connection_of(each) for each in spec.activities if isinstance(each, Sql)}
        return cls(overview.row, overview.words, sorted(connections), awaited_by(pipeline))

    def overview(self, owners: str) -> Overview:
        """Return the overview, with the owners that Airflow has recorded, since a policy may have set them.

        A logical table keeps the owners of its fields instead.
        """
        names = [] if "tableType" in self.row else owners_of(owners)
        if not names:
            return Overview(self.row, self.words)
        return Overview({**self.row, "owners": names}, " ".join([self.words, *names]).casefold())


def awaited_by(pipeline: Pipeline) -> list[tuple[str, int | None, str | None]]:
    """List the pipeline's upstreams: each one's DAG id, project, and the broken file that may be meant to define it."""
    return list(dict.fromkeys((wait.dag_id, wait.project_id, wait.broken) for wait in pipeline.waits))
