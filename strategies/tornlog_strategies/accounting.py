"""The strategy for Grid Engine's accounting files."""

from hypothesis import strategies as st

from tornlog.core.case import Case
from tornlog_strategies.driver import cases_of


def accounting_streams(*, dialect: str | None = "sge") -> st.SearchStrategy[Case]:
    """Undamaged accounting files. `case.truth["records"]` lists their records, in order.

    `dialect` is "sge", "univa", "ocs", "reporting", or None for any.
    """
    return cases_of("accounting", dialect)
