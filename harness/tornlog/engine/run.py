"""`run` and `replay`, once their targets are found."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from tornlog.core.results import Report, Row, Tally
from tornlog.engine.budget import Budget
from tornlog.engine.grouping import id_of
from tornlog.engine.judge import Trial
from tornlog.engine.search import Harvest, search
from tornlog.engine.store import StoredFinding, save_finding
from tornlog.engine.triage import findings_of, repeat_timeouts


class Watcher(Protocol):
    def __call__(self, row: Row, findings: int, doing: str) -> None:
        """Called often while a row runs."""


def run_trials(
    trials: Sequence[Trial],
    report: Report,
    folder: Path,
    budget: Budget,
    jobs: int | None,
    watch: Watcher,
) -> None:
    """Add a row to the report for each trial. The rows share the budget's time."""
    deadline = budget.deadline
    with budget.catching_interrupts():
        for done, trial in enumerate(trials):
            if budget.interrupted:
                break
            now = time.monotonic()
            share = trial.usual_seconds / sum(later.usual_seconds for later in trials[done:])
            budget.deadline = now + (deadline - now) * share
            _run_trial(trial, report, folder, budget, jobs, watch)
    report.interrupted = budget.interrupted


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run_trial(
    trial: Trial, report: Report, folder: Path, budget: Budget, jobs: int | None, watch: Watcher
) -> None:
    seed, harvest = report.seed or 0, Harvest()
    row = trial.row(harvest.tally)
    report.rows.append(row)

    def say(doing: str) -> None:
        watch(row, len(harvest.counts), doing)

    try:
        jobs = jobs or min(_cores(), 16) * trial.subject.target.jobs_per_core
        search(trial, seed, budget, jobs, harvest, lambda _: say(""))
        repeat_timeouts(trial, seed, harvest, budget, say)
        if not row.tally.cases and not budget.interrupted:
            report.notes.append(f"{row.suite} on {row.target}: no case ended in time; raise --time")
        if harvest.firsts:
            for finding in findings_of(trial, row, harvest, budget, say):
                report.findings.append(save_finding(finding, folder, seed))
    except KeyboardInterrupt:
        budget.interrupted = True
        if harvest.firsts:
            report.notes.append("Broken off: the last findings are neither shrunk nor confirmed.")
        for id, (_, witness) in harvest.firsts.items():
            finding = trial.finding(id, row, witness.case, witness.failure, harvest.counts[id])
            report.findings.append(save_finding(finding, folder, seed))


def replay_finding(trial: Trial, stored: StoredFinding) -> Report:
    """Judge a stored case afresh. The report has a finding if the case still fails."""
    with trial.judging(careful=True) as judge:
        judgement = judge(stored.case)
    row = trial.row(Tally())
    judgement.count(stored.case, row.tally)
    report = Report(stored.seed, rows=[row])
    if failure := judgement.failure:
        # Shrinking can take away features that the stored id names.
        head = id_of(stored.case, failure).split("+")[0]
        id = stored.id if stored.id.split("+")[0] == head else id_of(stored.case, failure)
        finding = trial.finding(id, row, stored.case, failure, 1)
        report.findings.append(replace(finding, path=stored.folder))
    return report
