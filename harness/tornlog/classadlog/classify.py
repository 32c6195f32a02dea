"""What came of a damaged log, for the report's table of faults by outcome."""

from tornlog.classadlog.demands import Clause, demand_of
from tornlog.classadlog.observation import Load
from tornlog.classadlog.table import ads_as_bytes, difference
from tornlog.core.case import Case
from tornlog.core.outcome import Outcome


def classify(case: Case, seen: Load, passed: bool) -> Outcome:
    if not seen.loaded:
        return Outcome.REFUSED
    if passed and case.faults and demand_of(case).clause is Clause.TAIL:
        return Outcome.ROLLED_BACK
    if seen.warnings:
        return Outcome.WARNED
    if seen.ads is None:
        return Outcome.ACCEPTED
    if passed and not case.faults:
        return Outcome.HARMLESS
    wrong = difference(ads_as_bytes(case.truth["ads"]), seen.ads)
    return Outcome.UNSEEN if wrong else Outcome.HARMLESS
