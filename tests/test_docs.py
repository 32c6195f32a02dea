"""The manual names what the code has."""

import re

import pytest

import tornlog
from tests.support import ROOT
from tornlog.suites import SUITES, suite_named

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("name", SUITES)
def test_a_suites_page_has_every_fault_and_rule(name):
    suite, page = suite_named(name), (ROOT / "docs" / f"{name}.md").read_text()
    names = [*suite.faults, *(rule.name for rule in suite.rules)]
    assert [word for word in names if f"`{word}`" not in page] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / name if name else page
        assert linked.exists(), name
        assert not anchor or anchor in anchors(linked), f"{name}#{anchor}"


def test_the_json_page_has_every_key(tmp_path):
    options = {"faults": ["blank-line"], "cases": 20, "seed": 1, "out": tmp_path / "out"}
    report = tornlog.run("classad-log", targets=["model"], **options)
    keys = {*report, *report["runs"][0], *report["findings"][0]} - {"schema"}
    page = (ROOT / "docs" / "json.md").read_text()
    assert [key for key in keys if f"`{key}`" not in page] == []
