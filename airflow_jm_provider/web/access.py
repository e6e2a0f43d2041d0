"""Who is asking, and what they may see and run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import PurePath
from typing import Annotated, Any

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep, get_user
from airflow.models.dag import DagModel
from airflow.utils.session import create_session
from fastapi import Depends, Request
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_jm_provider.core.catalog.catalog import Catalog
from airflow_jm_provider.core.catalog.pipeline import Pipeline
from airflow_jm_provider.core.errors import JmError, Refused, redact_names, short_list
from airflow_jm_provider.core.names import CONTROLLER_DAG_ID
from airflow_jm_provider.web.store.catalog import Definitions, load_definitions

#: A browser lets another site send a custom header only if the server allows that, which this one never does.
CSRF_HEADER = "X-JM-Request"


class Visitor:
    """One request's user, database session and view of the catalogue."""

    def __init__(self, user: Any, session: Session) -> None:
        self.user, self.session = user, session

    @cached_property
    def _loaded(self) -> tuple[Definitions, dict[str, Any]]:
        return load_definitions(self.session)

    @property
    def definitions(self) -> Definitions:
        """What is known of every DAG, read once for this request."""
        return self._loaded[0]

    @property
    def dags(self) -> dict[str, Any]:
        """Each loaded DAG's row, which says whether it is paused, its run limit and its next run."""
        return self._loaded[1]

    @property
    def catalog(self) -> Catalog:
        """Every loaded pipeline, also those that the user may not read."""
        return self.definitions.catalog(self.session)

    @cached_property
    def readable(self) -> set[str]:
        """The ids of the DAGs that the user may read."""
        return get_auth_manager().get_authorized_dag_ids(user=self.user, session=self.session)

    @cached_property
    def hidden(self) -> set[str]:
        """The DAGs that the user may not read, including those whose file is broken or gone."""
        return set(self.session.scalars(select(DagModel.dag_id))) - self.readable

    def hides(self, dag_id: str) -> bool:
        """Whether this id must be kept from the user. A deleted DAG's id is, unless their rights would cover it."""
        return dag_id not in self.readable and (dag_id in self.hidden or not self.may_read(dag_id))

    @property
    def may_run_anything(self) -> bool:
        """Whether there is any DAG that the user may change."""
        return bool(get_auth_manager().get_authorized_dag_ids(user=self.user, method="PUT", session=self.session))

    def may_read(self, dag_id: str) -> bool:
        """Ask the auth manager about one DAG. For a few DAGs this is quicker than `readable`."""
        return self._may("GET", dag_id)

    def may_read_code(self, dag_id: str) -> bool:
        """Whether the user may see the DAG's source, which includes its document and its SQL."""
        return self._may("GET", dag_id, DagAccessEntity.CODE)

    def must_read_code(self, dag_id: str) -> None:
        """Raise `Refused` unless the user may see the DAG's source."""
        if not self.may_read_code(dag_id):
            raise Refused(f"you may not read the code of `{dag_id}`; ask for access")

    def may_run(self, dag_id: str) -> bool:
        """Whether the user may both create and clear the DAG's runs."""
        return self._may("POST", dag_id, DagAccessEntity.RUN) and self._may("PUT", dag_id, DagAccessEntity.RUN)

    def must_delete_runs(self, dag_id: str) -> None:
        """Raise `Refused` unless the user may create, clear and delete the DAG's runs."""
        if not (self.may_run(dag_id) and self._may("DELETE", dag_id, DagAccessEntity.RUN)):
            raise Refused(f"you may not delete runs of `{dag_id}`; ask for access")

    def _may(self, method: Any, dag_id: str, entity: DagAccessEntity | None = None) -> bool:
        details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id, session=self.session))
        allowed = get_auth_manager().is_authorized_dag
        return allowed(method=method, access_entity=entity, details=details, user=self.user)

    def pipeline(self, dag_id: str) -> Pipeline:
        """The pipeline with this id, if the user may read it."""
        self.must_read([dag_id])
        return self.catalog[dag_id]

    def must_read(self, dag_ids: Iterable[str]) -> None:
        """Raise `Refused`, without naming the DAG, if the user may not read one of these."""
        if not self.hidden.isdisjoint(dag_ids):
            raise Refused("this involves a DAG that you may not read; leave it out, or ask for access")

    def must_run(self, dag_ids: Iterable[str]) -> None:
        """Raise `Refused` if the user may not run one of these DAGs."""
        if denied := [f"`{dag_id}`" for dag_id in dag_ids if not self.may_run(dag_id)]:
            raise Refused(f"you may not run {short_list(denied)}; leave it out, or ask for access")

    def redact(self, text: str) -> str:
        """A message without the names of DAGs that the user may not read."""
        return redact_names(text, self._secret_names) if self.hidden else text

    def redact_json(self, data: Any) -> Any:
        """Apply `redact` to every text within JSON data."""
        if not self.hidden:
            return data
        if isinstance(data, dict):
            return {key: self.redact_json(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return [self.redact_json(item) for item in data]
        return self.redact(data) if isinstance(data, str) else data

    @cached_property
    def _secret_names(self) -> set[str]:
        """The words to remove. A broken file's name would reveal its DAG's id, and `jm_backfill` is no secret."""
        broken = self.definitions.broken
        files = {PurePath(errors[0]["file"]).name for dag_id, errors in broken.items() if dag_id in self.hidden}
        return (self.hidden | files) - {CONTROLLER_DAG_ID}


def _visitor(request: Request, user: GetUserDep) -> Iterator[Visitor]:
    if not get_auth_manager().is_authorized_dag(method="GET", access_entity=DagAccessEntity.RUN, user=user):
        raise Refused("you may not read DAG runs; ask for access")
    with create_session(scoped=False) as session:
        visitor = Visitor(user, session)
        if request.method not in ("GET", "HEAD"):
            by_token = request.headers.get("Authorization", "").lower().startswith("bearer ")
            from_page = (
                CSRF_HEADER in request.headers and request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
            )
            if not (by_token or from_page):
                raise Refused(f"a write needs a bearer token, or the header {CSRF_HEADER} from Airflow's own page")
            if not visitor.may_run_anything:
                raise Refused("you may not run any DAG; ask for access")
        try:
            yield visitor
        except JmError as error:
            raise type(error)(visitor.redact(str(error))) from None


# With this scope the transaction is committed before the answer leaves.
VisitorDep = Annotated[Visitor, Depends(_visitor, scope="function")]
LoginRequired = Depends(get_user)
