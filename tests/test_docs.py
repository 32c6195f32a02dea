"""The manual names what the code has."""

import re

import pytest

from tests.support import ROOT
from tornlog.suites import SUITES, suite_named

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("name", SUITES)
def test_a_suites_page_has_every_fault_rule_and_quirk(name):
    suite, page = suite_named(name), (ROOT / "docs" / f"{name}.md").read_text()
    names = [*suite.faults, *(rule.name for rule in suite.rules), *suite.quirks]
    assert [word for word in names if f"`{word}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
