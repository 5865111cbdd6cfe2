"""Makes the manual's table of what each front supports. Run it to bring docs/fronts.md up to date."""

import re
from pathlib import Path

from fronts import FRONTS
from rows import ROWS

PAGE = Path(__file__).parents[2] / "docs/fronts.md"


def table():
    fronts = {front.title: front for front in FRONTS}
    lines = [["Behaviour", *fronts], ["---"] * (1 + len(fronts))]
    for feature in dict.fromkeys(row.feature for row in ROWS):
        rows = [row for row in ROWS if row.feature == feature]
        passed = (len({row.name for row in rows if front.supports(row)}) for front in fronts.values())
        lines.append([feature, *(f"{count} of {len({row.name for row in rows})}" if count else "" for count in passed)])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


if __name__ == "__main__":
    PAGE.write_text(re.sub(r"(^\|.*\n)+", lambda _: table(), PAGE.read_text(), count=1, flags=re.MULTILINE))
