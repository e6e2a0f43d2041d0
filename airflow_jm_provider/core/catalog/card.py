"""What the page's lists need of a pipeline. It is made when the DAG is stored, so that a list parses no document."""

from __future__ import annotations

from typing import Any, NamedTuple

from airflow_jm_provider.core.catalog.overview import Labels, Overview, overview_of, owners_of
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.spec.pipeline import Sql


class Card(NamedTuple):
    """It holds only what JSON can."""

    row: dict[str, Any]
    words: str
    connections: list[str]
    #: The DAG id and the project of each upstream, and the broken file that may be meant to define it.
    awaited: list[tuple[str, int | None, str | None]]

    @classmethod
    def of(cls, pipeline: Pipeline) -> Card:
        """Of a pipeline that a document defines."""
        assert pipeline.document
        overview, spec = overview_of(pipeline, Labels(None, None, "", None, [])), pipeline.document.model.spec
        if pipeline.table:
            connections = {pipeline.table.connection}
        else:
            connections = {spec.connection_of(each) for each in spec.activities if isinstance(each, Sql)}
        return cls(overview.row, overview.words, sorted(connections), awaited_by(pipeline))

    def overview(self, owners: str) -> Overview:
        """With the owners that Airflow has recorded, which a policy may have set. A table has its fields' instead."""
        names = [] if "tableType" in self.row else owners_of(owners)
        if not names:
            return Overview(self.row, self.words)
        return Overview({**self.row, "owners": names}, " ".join([self.words, *names]).casefold())


def awaited_by(pipeline: Pipeline) -> list[tuple[str, int | None, str | None]]:
    """As `Card.awaited`."""
    return list(dict.fromkeys((wait.dag_id, wait.project_id, wait.broken) for wait in pipeline.waits))
