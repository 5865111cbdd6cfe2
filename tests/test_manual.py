"""The manual's Python and TOML samples run, and its links lead somewhere. Rust samples are doctests."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_READMES = sorted([*ROOT.glob("[!.]*/README.md"), *ROOT.glob("examples/*/README.md")])
WALKTHROUGHS = ("tutorial.md", "recipes.md")
"""Their samples depend on each other, so tests/manual runs them in order."""


def samples(language):
    for page in PAGES:
        if page.name in WALKTHROUGHS:
            continue
        text = page.read_text(encoding="utf-8")
        for block in re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            line = text.count("\n", 0, block.start()) + 1
            yield pytest.param(block[1], id=f"{page.name}:{line}")


def run(command, folder):
    """With dummy keys, and with every SDK pointed at a loopback port where nothing listens."""
    nowhere = "http://127.0.0.1:9"
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
        "HOME": str(folder),
        **dict.fromkeys(["OPENAI_API_KEY", "OPENROUTER_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"], "dummy"),
        **dict.fromkeys(["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"], nowhere),
    }
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("sample", list(samples("python")))
def test_a_python_sample_runs(sample, tmp_path):
    (tmp_path / "sample.py").write_text(sample, encoding="utf-8")
    run([sys.executable, "sample.py"], tmp_path)


@pytest.mark.parametrize("sample", [s for s in samples("toml") if not s.values[0].startswith("[dependencies]")])
def test_a_configuration_sample_is_valid(sample, tmp_path, undaunted):
    (tmp_path / "undaunted.toml").write_text(sample, encoding="utf-8")
    run([undaunted, "check"], tmp_path)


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
