import pytest
from hypothesis import given

from tests.support import need
from tornlog_strategies import assert_holds, classad_logs, damaged

pytestmark = pytest.mark.fuzz


@pytest.fixture(scope="module", params=["htcondor", "htcondor@24.0.24"])
def target(request):
    need("classad-log", request.param)
    return request.param


@given(case=classad_logs(mode=None))
def test_the_real_loader_recovers_undamaged_logs(target, case):
    assert_holds(case, target)


@given(case=damaged(classad_logs(mode=None)))
def test_the_real_loader_keeps_its_promises_for_damaged_logs(target, case):
    assert_holds(case, target)
