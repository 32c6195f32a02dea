"""DAGs and their rescue files."""

from hypothesis import strategies as st

from tornlog.core.case import Case
from tornlog_strategies.driver import cases_of


def dags() -> st.SearchStrategy[Case]:
    """Valid DAGs, with the files that they include and splice, and often a rescue file.

    The first of `case.files` is the DAG. `case.truth` has `nodes`, `edges`, `done` and `retries`.
    """
    return cases_of("dag-file")
