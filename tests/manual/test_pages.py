"""The manual's Python and TOML samples run, and its links lead somewhere. Rust samples are doctests."""

import re

import pytest
from manual_reader import BLOCK, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_READMES = sorted([*ROOT.glob("[!.]*/README.md"), *ROOT.glob("examples/*/README.md")])
WALKTHROUGHS = ("tutorial.md", "recipes.md")
"""Their samples depend on each other, so each page has a test that runs them in order."""


def samples(language):
    for page in PAGES:
        if page.name in WALKTHROUGHS:
            continue
        text = page.read_text(encoding="utf-8")
        for block in BLOCK.finditer(text):
            if block[1] == language:
                line = text.count("\n", 0, block.start()) + 1
                yield pytest.param(block[2], id=f"{page.name}:{line}")


@pytest.mark.parametrize("sample", list(samples("python")))
def test_a_python_sample_runs(sample, reader):
    reader.save("sample.py", sample)
    reader.type("python sample.py", "...")


@pytest.mark.parametrize("sample", [s for s in samples("toml") if not s.values[0].startswith("[dependencies]")])
def test_a_configuration_sample_is_valid(sample, reader):
    reader.save("undaunted.toml", sample)
    reader.type("undaunted check", "...")


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """The path and the anchor of each link that stays within the project."""
    return re.findall(r"\]\((?!\w+://)([^)#\s]*)#?([^)\s]*)\)", prose(page))


@pytest.mark.parametrize("page", [*PAGES, *OTHER_READMES], ids=lambda page: str(page.relative_to(ROOT)))
def test_local_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in headings], path


def test_the_index_leads_to_every_page():
    listed = {path for path, _ in links(ROOT / "docs/index.md")}
    assert {page.name for page in (ROOT / "docs").glob("*.md")} - listed == {"index.md"}
