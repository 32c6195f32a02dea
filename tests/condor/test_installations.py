import pytest

from tests.support import cli, need
from tornlog.condor.installations import find_dagman, find_pool
from tornlog.core.errors import BadInput, Unavailable
from tornlog.core.target import TargetSpec


def test_a_prefix_is_used_as_it_is_whatever_its_name(tmp_path):
    build = tmp_path / "my build: $(x)"
    build.symlink_to(need("rescue", "dagman@10.1.0").installation.prefix)
    assert find_dagman(TargetSpec(f"dagman@{build}")).version == "10.1.0"


def test_debians_programs_run_on_this_host():
    prefix = need("rescue", "pool").installation.prefix
    assert find_pool(TargetSpec(f"pool@{prefix}")).version == "23.9.6"
    with pytest.raises(Unavailable, match=r"Debian has 23\.9\.6"):
        find_pool(TargetSpec("pool@24.0.1"))


def test_a_prefix_with_no_programs_is_named(tmp_path):
    with pytest.raises(Unavailable, match=f"no bin/condor_dagman in {tmp_path}"):
        find_dagman(TargetSpec(f"dagman@{tmp_path}"))


@pytest.mark.parametrize("version", ["25", "latest", "1.2.3 python"])
def test_a_version_must_be_whole(version):
    with pytest.raises(BadInput, match="whole version"):
        find_dagman(TargetSpec(f"dagman@{version}"))


@pytest.mark.parametrize("target", ["dagman@25.7.2", "pool"])
def test_a_missing_target_exits_3_and_says_how_to_get_it(tmp_path, monkeypatch, target):
    monkeypatch.setenv("TORNLOG_CACHE", str(tmp_path))
    done = cli("run", "rescue", "--target", target, cwd=tmp_path)
    assert done.returncode == 3
    assert f"tornlog targets install {target}" in " ".join(done.stderr.split())
