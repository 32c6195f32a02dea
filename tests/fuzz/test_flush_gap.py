from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given

from tests.support import need, trial_of
from tornlog_strategies import assert_holds, damaged
from tornlog_strategies.driver import cases_of

pytestmark = pytest.mark.fuzz

CASES_A_CELL = 20
"""A real case takes seconds, so it stands for this many of `--fuzz-cases`."""


@given(case=cases_of("flush-gap") | damaged(cases_of("flush-gap")))
def test_the_model_breaks_no_promise_but_by_a_known_quirk(case):
    assert_holds(case, "model")


def test_the_real_qmaster_breaks_no_promise_but_by_a_known_quirk(pytestconfig):
    trial = trial_of("flush-gap", need("flush-gap", "gridengine"))
    count = max(pytestconfig.option.fuzz_cases // CASES_A_CELL, 1)
    cases = [trial.draw(pytestconfig.option.fuzz_seed, index)[0] for index in range(count)]
    with trial.judging() as judge, ThreadPoolExecutor(10) as pool:
        judgements = list(pool.map(judge, cases))
    for case, judgement in zip(cases, judgements, strict=True):
        if judgement.doubt or (judgement.failure and not judgement.failure.quirk):
            assert_holds(case, "gridengine")
