from concurrent.futures import ThreadPoolExecutor

import pytest

from tornlog.sandbox.cache import cached_versions, fill_entry


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORNLOG_CACHE", str(tmp_path))


def test_a_failed_install_leaves_no_entry():
    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fill_entry("thing", "1.0", fail)
    assert cached_versions("thing") == []


def test_installs_at_the_same_time_build_once():
    built = []
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda version: fill_entry("thing", version, built.append), ["9.0", "10.0"] * 4
            )
        )
    assert (len(built), cached_versions("thing")) == (2, ["9.0", "10.0"])
