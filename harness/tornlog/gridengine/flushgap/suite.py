"""The `flush-gap` suite, as the engine sees it."""

from tornlog.core.case import Case
from tornlog.core.excerpt import every_line
from tornlog.core.rules import Violation
from tornlog.core.suite import Suite
from tornlog.gridengine.flushgap.explain import QUIRKS, explain
from tornlog.gridengine.flushgap.figures import gaps
from tornlog.gridengine.flushgap.generate import FAULTS, FEATURES, SUITE_NAME, damage, generate
from tornlog.gridengine.flushgap.history import endings_of
from tornlog.gridengine.flushgap.observation import Seen
from tornlog.gridengine.flushgap.pictures import pictures
from tornlog.gridengine.flushgap.rules import RULES
from tornlog.gridengine.flushgap.settings import ACCOUNTING
from tornlog.gridengine.flushgap.status_rules import STATUS_RULES
from tornlog.gridengine.flushgap.targets import TARGETS
from tornlog.gridengine.flushgap.timeline import BLOCKS


def _compare(case: Case, first: Seen, second: Seen) -> Violation | None:
    """Only for runs whose fate does not hang on the phase of a timer."""
    if first.answers is not None or second.answers is not None:
        return None
    torn = any(event.step.action == "disk-full" for event in second.events)
    for ending in endings_of(second):
        if not (torn or ending.blocked or ending.next("kill", *BLOCKS)):
            theirs, ours = (
                len(s.arrivals.get((ACCOUNTING, ending.run), ())) for s in (first, second)
            )
            if theirs != ours:
                return Violation(f"{theirs} accounting records of {ending.run}", str(ours))
    return None


SUITE: Suite[Seen] = Suite(
    name=SUITE_NAME,
    faults=FAULTS,
    features=FEATURES,
    generate=generate,
    damage=damage,
    rules=RULES + STATUS_RULES,
    quirks=QUIRKS,
    explain=explain,
    compare=_compare,
    targets=TARGETS,
    pictures=pictures,
    excerpt=every_line,
    figures=gaps,
)
