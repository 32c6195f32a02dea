"""The page of a real run, as headless Chromium shows it."""

import json
import os
import shutil
import subprocess

import pytest

from tests.reporting.pages import MARKUP, Page

FRAME = """<!doctype html><pre id="seen"></pre>
<iframe src="report.html" width="800" height="600" onload="
  const view = this.contentWindow, page = view.document;
  const mark = page.querySelector('mark');
  seen.textContent = JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    fetched: view.performance.getEntriesByType('resource').length,
    foreign: page.querySelectorAll('script, img, b').length,
    rowsBottom: page.querySelector('#rows').getBoundingClientRect().bottom,
    markWidth: mark.getBoundingClientRect().width,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  })"></iframe>"""
QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files"
)


@pytest.fixture
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("there is no chromium")
    return [path, *QUIET.split(), *["--no-sandbox"] * (os.geteuid() == 0)]


def test_the_page_stands_alone_and_shows_users_text_as_text(chromium, hostile_run, tmp_path):
    shutil.copy(hostile_run / "report.html", tmp_path)
    (tmp_path / "frame.html").write_text(FRAME)
    options = [f"--user-data-dir={tmp_path / 'profile'}", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [*chromium, *options, "--dump-dom", (tmp_path / "frame.html").as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    seen = json.loads(*Page(done.stdout).within("pre"))
    assert "new finding" in seen["title"]
    assert seen["text"].startswith(seen["title"].removeprefix("tornlog: "))
    assert MARKUP in seen["text"]
    assert (seen["fetched"], seen["foreign"], seen["overflow"]) == (0, 0, 0)
    assert seen["rowsBottom"] < 600
    assert seen["markWidth"] > 0
