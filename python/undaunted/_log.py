"""The package's logger, in whose lines no name can forge another."""

from __future__ import annotations

import logging

from undaunted._native import printable


def _keep_to_one_line(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if not message.isprintable():
        record.msg, record.args = printable(message.encode(errors="replace").decode()), ()
    return True


logger = logging.getLogger("undaunted")
logger.addFilter(_keep_to_one_line)
