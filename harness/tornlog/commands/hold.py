"""`assert_holds`: judge one case from inside a test."""

import atexit
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from tornlog.commands.selection import locate
from tornlog.core.case import Case
from tornlog.core.errors import BadInput
from tornlog.core.results import Finding, Tally
from tornlog.core.suite import Suite
from tornlog.core.target import TargetSpec
from tornlog.engine.baseline import Baseline, load_baseline
from tornlog.engine.grouping import id_of
from tornlog.engine.judge import Judge, Judgement, Located, Trial
from tornlog.engine.store import make_run_folder, new_folder, save_finding
from tornlog.reporting.terminal import finding_lines, plain_text
from tornlog.sandbox.readers import FunctionReader
from tornlog.suites import suite_named

Reader = Callable[[str], Any]


@dataclass
class Session:
    """What one process's tests share. The pytest plugin sets the seed and lists the findings."""

    seed: int | None = None
    folder: Path | None = None
    findings: dict[tuple[str, str, str], Finding] = field(default_factory=dict)
    """The smallest so far, by suite, target and cause."""


SESSION = Session()
_open_targets = contextlib.ExitStack()
atexit.register(_open_targets.close)


def _function_target(suite: Suite[Any], function: Reader) -> Located:
    if suite.interpret is None:
        raise BadInput(f"{suite.name} has no files for a function to read; name a target")
    code = getattr(function, "__code__", None)
    source = code.co_filename if code else getattr(function, "__module__", "")
    spec = TargetSpec(f"python:{source}:{getattr(function, '__qualname__', 'read')}")
    name = f"python:{Path(source).name}:{spec.text.rpartition(':')[2]}"
    reader = FunctionReader(name=name, spec=spec, interpret=suite.interpret, function=function)
    return Located(spec, reader)


@cache
def _named_target(suite_name: str, text: str) -> tuple[Located, Judge]:
    """Named targets stay open between cases, since starting one costs far more than a case."""
    suite = suite_named(suite_name)
    subject = locate(suite, TargetSpec(text))
    return subject, _open_targets.enter_context(Trial(suite, subject).judging())


@cache
def _baseline(choice: Path | bool) -> Baseline:
    return load_baseline(None if choice is True else Path(choice)) if choice else Baseline()


@cache
def _error_type(cause: str) -> type[AssertionError]:
    """Hypothesis takes failures with one type and one origin for one bug."""
    return type("RuleBroken", (AssertionError,), {"__module__": "tornlog", "cause": cause})


def hold(case: Case, target: str | Reader, baseline: Path | bool) -> None:
    __tracebackhide__ = True
    suite, judge = suite_named(case.suite), None
    if isinstance(target, str):
        subject, judge = _named_target(case.suite, target)
    else:
        subject = _function_target(suite, target)
    trial, judgement = Trial(suite, subject, baseline=_baseline(baseline)), judge and judge(case)
    if judgement and _passes(trial, case, judgement):
        return
    # Whatever would fail the test is first confirmed in a fresh process, with patience.
    with trial.judging(careful=True) as careful_judge:
        judgement = careful_judge(case)
    if judgement.doubt:
        raise judgement.doubt
    if failure := judgement.failure:
        finding = trial.finding(id_of(case, failure), trial.row(Tally()), case, failure, 1)
        if not finding.known:
            cause = finding.id.partition("+")[0]
            raise _error_type(cause)("\n" + plain_text(finding_lines(_saved(finding, cause))))


def _passes(trial: Trial, case: Case, judgement: Judgement) -> bool:
    if not judgement.failure:
        return not judgement.doubt
    return trial.baseline.knows(id_of(case, judgement.failure), case.suite, trial.subject.target)


def _saved(finding: Finding, cause: str) -> Finding:
    """Hypothesis fails many times as it shrinks. Each cause keeps one folder, with its latest."""
    key = (finding.row.suite, finding.row.target, cause)
    SESSION.folder = SESSION.folder or make_run_folder(None)
    earlier = SESSION.findings.get(key)
    path = earlier.path if earlier else new_folder(SESSION.folder / "findings", cause)
    SESSION.findings[key] = save_finding(replace(finding, path=path), SESSION.folder, SESSION.seed)
    return SESSION.findings[key]
