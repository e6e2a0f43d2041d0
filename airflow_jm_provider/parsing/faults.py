"""What an author's own Python may raise while a document is built. It must break only that document."""

from __future__ import annotations

from airflow.exceptions import AirflowClusterPolicySkipDag

#: Airflow's time limit on an import is no `Exception`, and so still ends the load.
FAULTS = (Exception, SystemExit)
#: A loader's DAG has a function of this name, which takes a cause and turns the DAG into a placeholder.
REJECT = "jm_reject"


def contain(error: BaseException, dag: object, what: str) -> None:
    """Let an error break only this DAG if a loader made it. For any other DAG, raise the error again."""
    if not hasattr(dag, REJECT) or isinstance(error, AirflowClusterPolicySkipDag):
        raise error
    getattr(dag, REJECT)(f"{what}: {cause_of(error)}")


def cause_of(error: BaseException) -> str:
    """The first paragraph of an error's message, to show beside the broken document."""
    if isinstance(error, SystemExit):
        return f"its Python called sys.exit({error.code!r})"
    # A JSON schema's error goes on to print the whole DAG.
    return str(getattr(error, "message", None) or error).partition("\n\n")[0][:1000] or type(error).__name__
