"""The `classad-log` suite."""

from tornlog.classadlog import agreement, placement, targets
from tornlog.classadlog.classify import classify
from tornlog.classadlog.generate import logs
from tornlog.classadlog.observation import Load
from tornlog.classadlog.quirks import SUMMARIES
from tornlog.classadlog.rules import RULES
from tornlog.core.suite import Suite

SUITE: Suite[Load] = Suite(
    name=logs.SUITE_NAME,
    faults=tuple(placement.KINDS),
    features=logs.FEATURES,
    modes=logs.MODES,
    generate=logs.generate,
    damage=placement.damage,
    rules=RULES,
    quirks=SUMMARIES,
    explain=agreement.explain,
    compare=agreement.compare,
    classify=classify,
    targets=targets.TARGETS,
    interpret=targets.interpret,
    read_source=logs.read_source,
    bulk=logs.bulk,
    adopt=logs.adopt,
)
