"""Lets time pass for a ledger."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

HOUR, DAY = 3600, 86400


def age(store, seconds):
    """Makes every record in a ledger's file so much older."""
    # Two copies of SQLite in one process would cancel each other's locks.
    subprocess.run([sys.executable, __file__, store, str(seconds * 1000)], check=True)


def _shift_back(store, shift):
    def older(fields):
        return {
            name: value - shift if name in ("started", "changed", "seen", "doubted") else value
            for name, value in fields.items()
        }

    with closing(sqlite3.connect(store, timeout=30)) as file, file:
        for slot, records in file.execute("SELECT slot, records FROM slots").fetchall():
            text = json.dumps(json.loads(records, object_hook=older))
            file.execute("UPDATE slots SET records = ?, expires = expires - ? WHERE slot = ?", (text, shift, slot))


if __name__ == "__main__":
    _shift_back(sys.argv[1], int(sys.argv[2]))
