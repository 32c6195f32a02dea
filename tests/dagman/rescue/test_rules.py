"""Each rule catches a DAGMan that is wrong in its way, and passes one that is right."""

from dataclasses import dataclass, replace

import pytest

from tests.dagman.rescue.scenarios import FAILS, FINAL, case_of, chain
from tests.support import first_failure, need, trial_of
from tornlog.core.target import Crash, Target
from tornlog.dagman.rescue.history import play
from tornlog.dagman.rescue.model import Model
from tornlog.dagman.rescue.scenario import Attempt, Harm, Kill, Node, Scenario, scenario_in
from tornlog.dagman.rescue.suite import SUITE
from tornlog.engine.judge import Judge


@dataclass(kw_only=True)
class Wrong(Target):
    """Claims to be the real thing. `execute(scenario, start)` gives each run."""

    name: str = "dagman"
    version: str = "25.7.2"
    execute: object

    def observe(self, case):
        scenario = scenario_in(case.truth)
        return play(scenario, lambda start: self.execute(scenario, start))


def right(scenario, start):
    return Model(scenario, start).execute()


def misreading(**fields):
    """Takes each node to have other fields than the DAG gives it."""

    def execute(scenario, start):
        nodes = tuple(replace(node, **fields) for node in scenario.nodes)
        return right(replace(scenario, nodes=nodes), start)

    return execute


def editing(change):
    return lambda scenario, start: change(right(scenario, start))


def rewriting(old, new):
    def change(run):
        edited = {number: run.rescues[number].replace(old, new) for number in run.written}
        return replace(run, rescues=run.rescues | edited)

    return editing(change)


def ignoring_rescue_files(scenario, start):
    run = right(scenario, replace(start, rescues={}))
    return replace(run, start=start, rescues=start.rescues | run.rescues)


def forgetting_the_log(scenario, start):
    kill = start.kill and replace(start.kill, log_harm=True)
    return replace(right(scenario, replace(start, kill=kill)), start=start)


def only_steps(keep):
    return editing(lambda run: replace(run, steps=tuple(filter(keep, run.steps))))


def final_first(run):
    steps = (replace(s, began=0, ended=0) if s.node == "Last" else s for s in run.steps)
    return replace(run, steps=tuple(steps))


def renumbering(run):
    return replace(run, rescues={number + 1: data for number, data in run.rescues.items()})


def submitting(change):
    return editing(lambda run: replace(run, submitted=tuple(change(run.submitted))))


def ignoring_aborts(scenario, start):
    return misreading(abort_on=None)(scenario, start)


ABORTING = Scenario((Node("Z", abort_on=1, attempts=(FAILS,)), *chain().nodes))
KEEP = {"reset_retries": False}
LOST = Attempt(job=3, code_lost=True)
WRONG = [
    ("valid-input", chain(pre=True), misreading(pre=False)),
    ("valid-input", chain(Attempt(pre=2), pre=True, post=True), misreading(pre=False)),
    ("valid-input", chain(noop=True, pre=True), misreading(noop=False)),
    ("done-never-reruns", chain(FAILS), ignoring_rescue_files),
    ("parents-first", chain(FAILS), misreading(parents=())),
    ("parents-first", chain(also=[FINAL]), editing(final_first)),
    ("parents-first", ABORTING, ignoring_aborts),
    ("parents-first", chain(also=[Node("P", "PROVISIONER")]), submitting(reversed)),
    ("held-is-recoverable", chain(Attempt(hold="released")), only_steps(lambda s: s.began < 5)),
    ("retries-counted", chain(FAILS, FAILS, retries=1), misreading(retries=2)),
    ("retries-counted", chain(FAILS, FAILS, retries=2), misreading(retries=1)),
    ("retries-counted", chain(FAILS, retries=2, unless_exit=1), misreading(unless_exit=None)),
    ("retries-counted", chain(FAILS, retries=2, abort_on=1), misreading(abort_on=None)),
    ("retries-counted", chain(FAILS, FAILS, retries=1, settings=KEEP), rewriting(b"B 0", b"B 1")),
    ("retries-counted", chain(FAILS, FAILS, retries=1), rewriting(b"B 1", b"B 0")),
    ("retries-counted", chain(settings={"kills": (Kill(3),)}), forgetting_the_log),
    ("runs-all-it-can", chain(FAILS, also=[Node("D")]), misreading(abort_on=1)),
    ("runs-all-it-can", chain(FAILS, also=[FINAL]), only_steps(lambda s: s.node != "Last")),
    ("failure-is-visible", chain(FAILS), editing(lambda run: replace(run, status=0))),
    ("failure-is-visible", chain(FAILS), editing(lambda run: replace(run, rescues={}))),
    ("failure-is-visible", chain(), editing(lambda run: replace(run, status=None))),
    ("rescue-is-exact", chain(FAILS), rewriting(b"DONE A\n", b"")),
    ("rescue-is-exact", chain(FAILS), rewriting(b"DONE A\n", b"DONE A\nDONE C\n")),
    ("rescue-is-exact", chain(FAILS), rewriting(b"DONE A\n", b"DONE A\nDONE\n")),
    ("rescue-is-exact", chain(FAILS), editing(renumbering)),
    ("rerun-completes", chain(FAILS), editing(lambda run: replace(run, status=1))),
    ("model-agrees", chain(FAILS), editing(lambda run: replace(run, status=run.status * 2))),
]


@pytest.mark.parametrize(("rule", "scenario", "execute"), WRONG)
def test_a_wrong_dagman_breaks_the_rule_and_a_right_one_keeps_it(rule, scenario, execute):
    case = case_of(scenario)
    broken = Judge(SUITE, Wrong(execute=execute))(case).failure
    kept = Judge(SUITE, Wrong(execute=right))(case)
    assert (kept.verdict, rule in kept.applied) == ("pass", True)
    assert broken is not None
    assert broken.quirk is None
    if broken.rule != rule:  # An earlier rule names the finding, but this one is broken too.
        check = next(each.check for each in SUITE.rules if each.name == rule)
        assert check(case, Wrong(execute=execute).observe(case))


def test_every_rule_has_a_wrong_dagman():
    assert {rule.name for rule in SUITE.rules} <= {rule for rule, _, _ in WRONG}


@pytest.mark.parametrize(
    "execute",
    [misreading(parents=()), misreading(unless_exit=None), misreading(pre_skip=None)],
)
def test_generated_scenarios_find_wrong_dagmans(execute):
    assert first_failure(trial_of("rescue", Wrong(execute=execute)), 300) is not None


def reversing_time(run):
    steps = (replace(s, began=100 - s.ended, ended=100 - s.began) for s in run.steps)
    return replace(run, steps=tuple(steps))


@pytest.mark.parametrize(
    "execute", [rewriting(b"DONE A\n", b""), editing(reversing_time), editing(renumbering)]
)
def test_a_known_quirk_does_not_hide_a_new_fault_in_the_same_case(execute):
    case = case_of(chain(LOST, also=[Node("D", attempts=(FAILS,))]))
    assert Judge(SUITE, Wrong(execute=right))(case).failure.quirk == "trusts-lost-exit-code"
    assert Judge(SUITE, Wrong(execute=execute))(case).failure.quirk is None


@pytest.mark.parametrize(
    ("tag", "place", "quirks"),
    [
        ("(false)", "dag.cpp, after duplicate-record in", ("repeated-event-crashes",)),
        ("(false)", "dag.cpp, with", ()),
        ("(false)", "node.cpp, after duplicate-record in", ()),
        ("(! _finalNodeRun)", "dag.cpp, with", ()),
    ],
)
def test_a_crash_is_known_only_where_its_cause_was_present(tag, place, quirks):
    case = case_of(chain(settings={"kills": (Kill(99, Harm("duplicate-record")),)}))
    crash = Crash(tag, f"Assertion ERROR on {tag}, in {place} the node log")
    assert SUITE.explain(case, crash, Wrong(execute=right)).quirks == quirks


def test_a_wait_is_not_put_down_to_a_final_node_that_was_not_due():
    def stuck_after_a(run):
        return replace(run, steps=run.steps[:1], status=None)

    settings = {"kills": (Kill(2, Harm("emptied")),)}
    case = case_of(chain(also=[replace(FINAL, noop=True)], settings=settings))
    assert Judge(SUITE, Wrong(execute=editing(stuck_after_a)))(case).failure.quirk is None


def test_the_model_breaks_no_rule_except_by_its_quirks():
    assert first_failure(trial_of("rescue", need("rescue", "model")), 400) is None


def test_targets_that_end_differently_disagree():
    wrong = Wrong(version="1", execute=editing(lambda run: replace(run, status=run.status * 2)))
    case = case_of(chain(FAILS))
    assert Judge(SUITE, wrong, Wrong(execute=right))(case).failure.rule == "targets-agree"
    assert Judge(SUITE, Wrong(execute=right), Wrong(execute=right))(case).verdict == "pass"
