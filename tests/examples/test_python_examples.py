"""Each stack's example, run outside the checkout on the built wheel, gets through a bad day with one charge."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from bad_day import BadDay

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "python" / "undaunted"
STACKS = ["adk", "langchain", "openai_agents", "pydantic_ai", "python_sdks"]
EXAMPLES = [path for stack in STACKS for path in sorted((ROOT / "examples" / stack).glob("*.py"))]

each_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: f"{path.parent.name}/{path.name}")


def current_wheel():
    """The newest wheel, unless the package's source has changed since it was built."""
    changed = max(path.stat().st_mtime for path in PACKAGE.rglob("*.py"))
    wheels = {path.stat().st_mtime: path for path in (ROOT / "target" / "wheels").glob("undaunted-*.whl")}
    return wheels[max(wheels)] if wheels and max(wheels) >= changed else None


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Installs the wheel outside the checkout, and gives the environment variable that makes Python find it first.

    `scripts/test` builds the wheel. Between its runs a copy of the package stands in, which CI does not accept.
    """
    site = tmp_path_factory.mktemp("site")
    if wheel := current_wheel():
        options = ["--quiet", "--no-index", "--no-deps", "--no-compile", "--disable-pip-version-check"]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, "--target", site, wheel], check=True)
    else:
        assert not os.environ.get("CI"), "target/wheels has no wheel of the current source: run `maturin build`"
        shutil.copytree(PACKAGE, site / "undaunted")
    yield {"PYTHONPATH": str(site)}
    shutil.rmtree(site)


def test_the_package_comes_from_outside_the_checkout(installed, tmp_path):
    command = [sys.executable, "-c", "import undaunted; print(undaunted._native.__file__)"]
    assert subprocess.check_output(command, cwd=tmp_path, env=installed, text=True).startswith(installed["PYTHONPATH"])


@each_example
def test_an_example_is_under_40_lines(example):
    assert len(example.read_text(encoding="utf-8").splitlines()) < 40


@each_example
def test_an_example_gets_through_an_outage_and_a_lost_reply_with_one_charge(example, installed, tmp_path):
    command = [sys.executable, shutil.copy(example, tmp_path)]
    with BadDay(tmp_path) as day:
        finished = subprocess.run(
            command, cwd=tmp_path, env=day.environment | installed, capture_output=True, text=True, timeout=150
        )
        day.assert_survived(finished)
