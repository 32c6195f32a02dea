import random

import pytest

from tests.gridengine.flushgap.helpers import Faithful, case_of, judged
from tests.support import first_failure, run_trial, trial_of
from tornlog.gridengine.flushgap.model import Model, VirtualQmaster
from tornlog.gridengine.flushgap.rules import RULES
from tornlog.gridengine.flushgap.settings import ACCOUNTING, FILES, REPORTING
from tornlog.gridengine.flushgap.suite import SUITE
from tornlog.gridengine.flushgap.timeline import Run


class ZeroMeansOne(VirtualQmaster):
    def interval_seconds(self, file):
        return super().interval_seconds(file) or 1


class UnsetMeansDefault(VirtualQmaster):
    def interval_seconds(self, file):
        unset = file == ACCOUNTING and self.settings.accounting_flush_time is None
        return 15 if unset else super().interval_seconds(file)


class UnsetMeansZero(VirtualQmaster):
    def interval_seconds(self, file):
        unset = file == ACCOUNTING and self.settings.accounting_flush_time is None
        return 0 if unset else super().interval_seconds(file)


class OneTimerUnlessZero(VirtualQmaster):
    def interval_seconds(self, file):
        return super().interval_seconds(file) and super().interval_seconds(REPORTING)


class AccountingFlushesBoth(VirtualQmaster):
    def flush(self, file):
        for each in FILES if file == ACCOUNTING else (file,):
            super().flush(each)


class SlowTimerIsSlower(VirtualQmaster):
    def interval_seconds(self, file):
        own, longest = super().interval_seconds(file), super().interval_seconds(ACCOUNTING)
        return own + 2 if file == REPORTING and own >= longest else own


class LeavingZeroSetsNoTimer(VirtualQmaster):
    def configure(self, settings):
        self.settings = settings


class StopDoesNotFlush(VirtualQmaster):
    def stop(self):
        self.kill()


class StopWritesAgain(VirtualQmaster):
    def stop(self):
        self.buffers[ACCOUNTING] *= 2
        super().stop()


class RotationDropsTheBuffer(VirtualQmaster):
    def act(self, step):
        if step.action == "rotate":
            self.buffers[ACCOUNTING].clear()
        super().act(step)


class RequeueIsNotRecorded(VirtualQmaster):
    def write(self, file, run):
        if run.exit_status != 99 or not self.interval_seconds(ACCOUNTING):
            super().write(file, run)


class ReportsTwice(VirtualQmaster):
    def record(self, run):
        self.buffers[REPORTING].append(run)
        super().record(run)


class InventsARecord(VirtualQmaster):
    def kill(self):
        self.seen.strays.append("a record of job 0")
        super().kill()


@pytest.mark.parametrize(
    ("qmaster", "rule"),
    [
        (ZeroMeansOne, "zero-closes-gap"),
        (UnsetMeansDefault, "unset-follows-flush-time"),
        (UnsetMeansZero, "unset-follows-flush-time"),
        (OneTimerUnlessZero, "timers-independent"),
        (AccountingFlushesBoth, "timers-independent"),
        (SlowTimerIsSlower, "gap-bounded"),
        (LeavingZeroSetsNoTimer, "gap-bounded"),
        (StopDoesNotFlush, "accounted-once"),
        (StopWritesAgain, "accounted-once"),
        (RotationDropsTheBuffer, "accounted-once"),
        (RequeueIsNotRecorded, "accounted-once"),
        (InventsARecord, "accounted-once"),
    ],
)
def test_a_wrong_qmaster_breaks_its_rule_and_no_quirk_hides_it(qmaster, rule):
    failure = first_failure(trial_of(SUITE, Model(qmaster=qmaster)), 300)
    assert failure
    assert failure.rule == rule


def test_with_no_fault_the_reporting_file_must_be_exact_too():
    case = case_of("params flush_time=1; finish a=0")
    assert judged(case, Model(qmaster=ReportsTwice).observe(case)).failure.rule == "valid-input"


def test_a_qmaster_that_keeps_every_promise_passes(tmp_path):
    trial = trial_of(SUITE, Model(qmaster=Faithful, modelled=False), baseline=False)
    report = run_trial(trial, tmp_path, 1500)
    (row,) = report.rows
    assert report.findings == []
    assert row.tally.verdicts["pass"] == 1500
    assert min(row.tally.rules[rule.name] for rule in RULES) > 200


def late_by(seconds, stall_seconds):
    case = case_of("params flush_time=2; finish a=0")
    seen = Model().observe(case)
    ((_, ended),) = seen.events[1].ended
    moment = ended.latest + 2 + seconds
    seen.arrivals[ACCOUNTING, Run("a", 0)] = [ended._replace(earliest=moment, latest=moment + 0.1)]
    seen.stall_seconds = stall_seconds
    return judged(case, seen).verdict


@pytest.mark.parametrize(
    ("seconds", "stall_seconds", "verdict"),
    [(0.4, 0, "pass"), (0.4, 9, "pass"), (1, 0, "fail"), (1, 0.5, "unknown"), (9, 0.5, "fail")],
)
def test_lateness_that_load_can_explain_is_unknown(seconds, stall_seconds, verdict):
    assert late_by(seconds, stall_seconds) == verdict


def test_no_polling_error_makes_a_correct_qmaster_fail():
    trial, chance = trial_of(SUITE, Model(qmaster=Faithful)), random.Random(1)

    def blurred(window):
        slack = [chance.choice((0, 0.2, 5)) for _ in window]
        return window._replace(earliest=window.earliest - slack[0], latest=window.latest + slack[1])

    for index in range(500):
        case, _ = trial.draw(1, index)
        seen = trial.subject.target.observe(case)
        seen.arrivals = {key: list(map(blurred, ws)) for key, ws in seen.arrivals.items()}
        seen.events = [
            event._replace(ended=tuple((run, blurred(window)) for run, window in event.ended))
            for event in seen.events
        ]
        assert judged(case, seen, modelled=False).verdict == "pass", case.data
