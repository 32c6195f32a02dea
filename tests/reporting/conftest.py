import pytest

from tests.reporting.pages import HOSTILE_READER
from tests.support import cli_json


@pytest.fixture(scope="session")
def hostile_run(tmp_path_factory):
    """A run's folder and terminal output, with markup in all that a user can supply."""
    folder = tmp_path_factory.mktemp("hostile")
    reader = folder / "<b>[red]&'reader.py"
    reader.write_text(HOSTILE_READER)
    arguments = ("run", "classad-log", "--target", f"python:{reader.name}:read", "--seed", 1)
    options = ("--cases", 4, "--jobs", 1, "--fault", "truncate", "--out", "<i>out")
    code, _ = cli_json(*arguments, *options, cwd=folder)
    assert code == 1
    return folder / "<i>out"
