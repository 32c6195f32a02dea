"""tornlog's generators and faults as Hypothesis strategies. Only these names are public.

A case has `files` (bytes by name), `truth` (what they should mean) and `faults`.
"""

from tornlog_strategies.accounting import accounting_streams
from tornlog_strategies.classadlog import classad_expressions, classad_logs
from tornlog_strategies.dagman import dags
from tornlog_strategies.driver import damaged
from tornlog_strategies.holds import assert_holds
from tornlog_strategies.jobqueue import JobQueueMachine

__all__ = [
    "JobQueueMachine",
    "accounting_streams",
    "assert_holds",
    "classad_expressions",
    "classad_logs",
    "dags",
    "damaged",
]
