"""`run` and `replay`, once their targets are found."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from tornlog.core.results import Finding, Report, Row, Tally
from tornlog.engine.budget import Budget
from tornlog.engine.grouping import id_of
from tornlog.engine.judge import Trial
from tornlog.engine.search import Harvest, search
from tornlog.engine.shelf import Shelf
from tornlog.engine.store import StoredFinding
from tornlog.engine.triage import findings_of, repeat_timeouts


class Watcher(Protocol):
    def __call__(self, row: Row, findings: int, doing: str) -> None:
        """Called often while a row runs."""


@dataclass(frozen=True)
class Job:
    """One row, while it is being filled."""

    trial: Trial
    row: Row
    harvest: Harvest
    budget: Budget
    processes: int
    shelf: Shelf
    watch: Watcher

    @property
    def seed(self) -> int:
        return self.shelf.report.seed or 0

    def say(self, doing: str) -> None:
        self.watch(self.row, len(self.harvest.counts), doing)

    def first_finding(self, id: str) -> Finding:
        """As the search has it: neither shrunk nor confirmed."""
        (_, witness), count = self.harvest.firsts[id], self.harvest.counts[id]
        return self.trial.finding(id, self.row, witness.case, witness.failure, count)


Searcher = Callable[[Job], None]
"""Fills the job's harvest."""


def seeded_search(job: Job) -> None:
    search(job.trial, job.seed, job.budget, job.processes, job.harvest, lambda _: job.say(""))


def run_trials(
    trials: Sequence[Trial],
    report: Report,
    folder: Path,
    budget: Budget,
    jobs: int | None,
    watch: Watcher,
    searcher: Searcher = seeded_search,
) -> None:
    """Add a row to the report for each trial. The rows share the budget's time."""
    deadline = budget.deadline
    with budget.catching_interrupts():
        for done, trial in enumerate(trials):
            if budget.interrupted:
                break
            now = time.monotonic()
            budget.deadline = now + share_seconds(trials[done:], deadline - now)
            harvest, shelf = Harvest(), Shelf(report, folder)
            report.rows.append(row := trial.row(harvest.tally))
            processes = jobs or min(_cores(), 16) * trial.subject.target.jobs_per_core
            _run_job(Job(trial, row, harvest, budget, processes, shelf, watch), searcher)
    report.interrupted = budget.interrupted


def share_seconds(waiting: Sequence[Trial], seconds: float) -> float:
    """The first row's time. Slow rows get more until each has its usual time; the rest is equal."""
    own, usual = waiting[0].usual_seconds, sum(trial.usual_seconds for trial in waiting)
    return own * seconds / usual if seconds < usual else own + (seconds - usual) / len(waiting)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run_job(job: Job, searcher: Searcher) -> None:
    row, harvest, budget, notes = job.row, job.harvest, job.budget, job.shelf.report.notes
    try:
        searcher(job)
        repeat_timeouts(job.trial, harvest, budget, job.say)
        if not row.tally.cases and not budget.interrupted:
            notes.append(f"{row.suite} on {row.target}: no case ended in time; raise --time")
        if harvest.firsts:
            for finding in findings_of(job.trial, row, harvest, budget, job.say, job.processes):
                job.shelf.put(finding)
        job.shelf.withdraw_drafts()
    except KeyboardInterrupt:
        budget.interrupted = True
        if harvest.firsts:
            notes.append("Broken off: the last findings are neither shrunk nor confirmed.")
        for id in harvest.firsts:
            job.shelf.put(job.first_finding(id))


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
