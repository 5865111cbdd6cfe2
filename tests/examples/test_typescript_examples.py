"""The npm package, packed and installed outside the checkout, gets each example through a bad day with one charge."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from bad_day import BadDay

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "node"
EXAMPLES = sorted((ROOT / "examples" / "typescript").glob("*.mjs"))
SDKS = ["@ai-sdk", "@anthropic-ai", "ai", "openai", "zod"]

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")


def npm(*words, cwd):
    done = subprocess.run([shutil.which("npm"), *words], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(project):
    """The SDKs are links to the checkout's copies, so that no registry is needed."""
    assert (PACKAGE / "addons").exists(), "run `npm run --prefix node build:debug` first"
    (project / "package.json").write_text('{"private": true}')
    [packed] = json.loads(npm("pack", "--json", "--pack-destination", project, cwd=PACKAGE))
    npm("install", "--offline", "--no-audit", "--no-fund", project / packed["filename"], cwd=project)
    for name in SDKS:
        (project / "node_modules" / name).symlink_to(PACKAGE / "node_modules" / name, target_is_directory=True)


def samples():
    pages = "".join((ROOT / page).read_text(encoding="utf-8") for page in ("README.md", "docs/typescript.md"))
    return re.findall(r"^```js\n(.*?)^```", pages, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_is_under_40_lines(example):
    assert len(example.read_text(encoding="utf-8").splitlines()) < 40


def test_the_installed_package_has_its_command_and_gets_each_example_through(tmp_path):
    """One test, so that parallel workers do not each pack the package."""
    install(tmp_path)
    version = json.loads((PACKAGE / "package.json").read_text())["version"]
    assert npm("exec", "--offline", "--", "undaunted", "--version", cwd=tmp_path).split() == ["undaunted", version]

    assert len(EXAMPLES) == 3
    for example in EXAMPLES:
        with BadDay(tmp_path / example.stem) as day:
            command = ["node", shutil.copy(example, tmp_path)]
            options = {"cwd": tmp_path, "env": day.environment, "capture_output": True, "text": True, "timeout": 100}
            day.assert_survived(subprocess.run(command, **options))
    shutil.rmtree(tmp_path / "node_modules")


@pytest.mark.parametrize("sample", samples(), ids=lambda sample: f"{len(sample)} characters")
def test_a_sample_in_the_manual_runs(sample, tmp_path):
    # The package finds itself by name from its own folder.
    with BadDay(tmp_path) as day:
        command = ["node", "--input-type=module", "--eval", sample]
        done = subprocess.run(command, cwd=PACKAGE, env=day.environment, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")
