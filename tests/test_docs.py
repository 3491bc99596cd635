"""Every Python example in the README and docs/ runs, and prints what the page says."""

import re

import pytest

from tests.conftest import ROOT
from tests.examples import BLOCK, run_page

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples(page, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr("nondet.testing.shrinking._RUNS", 300)  # The replicas would use all that they get.
    run_page(page, capsys, monkeypatch, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        assert not heading or heading in anchors(linked)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [
        page.name
        for page in PAGES[1:]
        if f"({page.relative_to(ROOT).as_posix()})" not in PAGES[0].read_text("utf-8")
    ] == []
