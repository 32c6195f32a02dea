"""What holds for every suite."""

import pytest

from tornlog.commands.selection import locate
from tornlog.core.errors import BadInput
from tornlog.core.target import TargetSpec
from tornlog.suites import SUITES, suite_named


@pytest.mark.parametrize("name", SUITES)
def test_the_model_says_that_it_is_one_and_takes_no_version(name):
    assert not locate(suite_named(name), TargetSpec("model")).target.real
    with pytest.raises(BadInput, match="no versions"):
        locate(suite_named(name), TargetSpec("model@1.0.0"))
