"""The ways in which DAGMan departs from its promises."""

from enum import StrEnum


class Quirk(StrEnum):
    TRUSTS_LOST_EXIT_CODE = "trusts-lost-exit-code"
    SPENT_RETRIES_RETURN = "spent-retries-return"
    FORGETS_FAILED_PRE = "forgets-failed-pre"
    REQUEUED_AFTER_ABORT = "requeued-after-abort"


SUMMARIES: dict[str, str] = {
    Quirk.TRUSTS_LOST_EXIT_CODE: (
        "A failed job whose exit code is reported as 0 counts as a success: its children run, and "
        "no rescue file is written. A wrapper and a POST script that pass the code on cure it."
    ),
    Quirk.SPENT_RETRIES_RETURN: (
        "With DAGMAN_RESET_RETRIES_UPON_RESCUE off, a node that starts a run with no retries left "
        "gets no RETRY line in the next rescue file, so it has the DAG's full count again."
    ),
    Quirk.FORGETS_FAILED_PRE: (
        "An attempt that fails in its PRE script is not logged. A DAGMan that is restarted "
        "forgets it, so $RETRY goes back and the node gets more attempts than RETRY allows."
    ),
    Quirk.REQUEUED_AFTER_ABORT: (
        "When ABORT-DAG-ON makes DAGMan exit with a status above 2, the schedd starts it again, "
        "and the aborted DAG goes on from its rescue file."
    ),
}
