"""The `job-queue` suite."""

from tornlog.classadlog.jobqueue import agreement, faults, generator
from tornlog.classadlog.jobqueue.classify import classify
from tornlog.classadlog.jobqueue.events import landings
from tornlog.classadlog.jobqueue.history import History
from tornlog.classadlog.jobqueue.pictures import pictures
from tornlog.classadlog.jobqueue.quirks import SUMMARIES
from tornlog.classadlog.jobqueue.rules import RULES
from tornlog.classadlog.jobqueue.script import SUITE_NAME
from tornlog.classadlog.jobqueue.targets import TARGETS
from tornlog.core.excerpt import every_line
from tornlog.core.suite import Suite

SUITE: Suite[History] = Suite(
    name=SUITE_NAME,
    faults=tuple(faults.KINDS),
    features=generator.FEATURES,
    generate=generator.generate,
    damage=faults.damage,
    rules=RULES,
    quirks=SUMMARIES,
    explain=agreement.explain,
    compare=agreement.compare,
    targets=TARGETS,
    excerpt=every_line,
    events=landings,
    classify=classify,
    pictures=pictures,
)
