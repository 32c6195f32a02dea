import pytest
from hypothesis import given, settings

from tests.support import need
from tornlog_strategies import assert_holds, damaged
from tornlog_strategies.driver import cases_of

pytestmark = pytest.mark.fuzz

SCENARIOS = damaged(cases_of("rescue", "schedd"))


@pytest.fixture(scope="module")
def dagman():
    need("rescue", "pool")
    need("rescue", "dagman@25.7.2")
    return "dagman@25.7.2"


@given(case=SCENARIOS)
@settings(max_examples=max(settings().max_examples // 10, 10))
def test_real_dagman_recovers_from_failures_kills_and_damage(dagman, case):
    assert_holds(case, dagman)


@given(case=damaged(cases_of("rescue")))
def test_the_model_keeps_the_promises_except_by_its_quirks(case):
    assert_holds(case, "model")
