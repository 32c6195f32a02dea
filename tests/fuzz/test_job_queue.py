import pytest
from hypothesis import given, settings

from tests.support import need
from tornlog_strategies import JobQueueMachine, assert_holds, damaged
from tornlog_strategies.driver import cases_of

pytestmark = pytest.mark.fuzz

SCRIPTS = damaged(cases_of("job-queue"))


def one_in(share, **more):
    """A case is a whole life of a queue, so it stands for several of `--fuzz-cases`."""
    return settings(max_examples=max(settings().max_examples // share, 2), **more)


@given(case=SCRIPTS)
@one_in(4)
def test_the_model_keeps_the_promises_except_by_its_quirks(case):
    assert_holds(case, "model")


@given(case=SCRIPTS)
@one_in(40)
def test_the_real_schedd_keeps_the_promises_except_by_known_quirks(case):
    need("job-queue", "schedd")
    assert_holds(case, "schedd")


class Schedd(JobQueueMachine):
    target = "schedd"


class TestTheMachineOnTheRealSchedd(Schedd.TestCase):
    settings = one_in(70, stateful_step_count=12)

    def setUp(self):
        need("job-queue", "schedd")
