"""What came of a damaged log, for the report's table of faults by outcome."""

from tornlog.classadlog.daemons.views import shortfall
from tornlog.classadlog.demands import Clause, demand_of
from tornlog.classadlog.observation import Load
from tornlog.classadlog.table import ads_as_bytes
from tornlog.core.case import Case
from tornlog.core.outcome import Outcome


def classify(case: Case, seen: Load, passed: bool) -> Outcome:
    if not seen.loaded:
        return Outcome.REFUSED
    if passed and case.faults and demand_of(case).clause is Clause.TAIL:
        return Outcome.ROLLED_BACK
    if seen.warnings:
        return Outcome.WARNED
    if seen.ads is None and not seen.service:
        return Outcome.ACCEPTED
    if passed and not case.faults:
        return Outcome.HARMLESS
    wrong = shortfall(ads_as_bytes(case.truth["ads"]), seen)
    return Outcome.UNSEEN if wrong else Outcome.HARMLESS
