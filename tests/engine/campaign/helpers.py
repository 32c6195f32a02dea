"""What the campaign's tests share."""

import os
import time

import pytest

from tests.support import need, trial_of
from tornlog.core.errors import Unavailable
from tornlog.engine.campaign.coverage import require_atheris


def need_atheris():
    try:
        require_atheris()
    except Unavailable as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


def on_model(suite="classad-log", **recipe):
    return trial_of(suite, need(suite, "model"), **recipe)


def reader_in(folder, source):
    (folder / "reader.py").write_text(source)
    return f"python:{folder}/reader.py:read"


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value
