"""The tutorial's files and commands do what it says, in its order. scripts/check-release covers the installation."""

import pytest
from manual_reader import ROOT, is_shown


def test_each_command_of_the_tutorial_prints_what_it_shows(reader, provider):
    folder = reader.folder / "examples/tutorial"
    folder.mkdir(parents=True)
    (folder / "services.py").symlink_to(ROOT / "examples/tutorial/services.py")

    reader.follow((ROOT / "docs/tutorial.md").read_text(encoding="utf-8"))

    assert (folder / "ledger.db").exists()
    assert provider.requests == [], "the tutorial needs no provider"


@pytest.mark.parametrize(
    ("printed", "matches"),
    [
        ("Charges: 1\nwaited 480 ms\n", True),
        ("Charges: 1\nretrying\nwaited 12.0 s\n", True),
        ("Charges: 2\nwaited 5.6 s\n", False),
        ("Charges: 11\nwaited 5.6 s\n", False),
        ("Charges: 1\nwaited 5.6 s\nerror\n", False),
    ],
)
def test_only_times_and_elided_lines_may_differ_from_the_manual(printed, matches):
    assert is_shown("Charges: 1\n...\nwaited 5.6 s\n", printed) == matches
