"""The `rescue` suite."""

from tornlog.core.case import Case
from tornlog.core.excerpt import ExcerptLine
from tornlog.core.suite import Suite
from tornlog.core.text import split_lines
from tornlog.dagman.rescue import agreement, faults, generator
from tornlog.dagman.rescue.documents import OUTCOMES
from tornlog.dagman.rescue.history import History
from tornlog.dagman.rescue.pictures import pictures
from tornlog.dagman.rescue.quirks import SUMMARIES
from tornlog.dagman.rescue.rules import RULES
from tornlog.dagman.rescue.scenario import SUITE_NAME, Needs
from tornlog.dagman.rescue.targets import TARGETS

EXCERPT_LINES = 16


def _excerpt(case: Case) -> list[ExcerptLine]:
    """The DAG, its settings and its outcomes, less the lines that every case has."""
    return [
        ExcerptLine(name, number, line, name == OUTCOMES)
        for name, data in case.files.items()
        for number, line in enumerate(split_lines(data)[:EXCERPT_LINES], 1)
        if not name.endswith(".sub") and not line.startswith(b"VARS")
    ]


SUITE: Suite[History] = Suite(
    name=SUITE_NAME,
    faults=tuple(faults.KINDS),
    features=generator.FEATURES,
    modes=tuple(needs.value for needs in Needs),
    mode_option="needs",
    generate=generator.generate,
    damage=faults.damage,
    rules=RULES,
    quirks=SUMMARIES,
    explain=agreement.explain,
    compare=agreement.compare,
    targets=TARGETS,
    pictures=pictures,
    excerpt=_excerpt,
)
