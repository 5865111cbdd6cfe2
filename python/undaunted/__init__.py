"""Gets an AI agent's model calls and tool calls through failure."""

import logging

from undaunted import _native
from undaunted._classify import classify
from undaunted._driver.failing import report_of
from undaunted._driver.hooks import GIVE_UP, RETRY
from undaunted._driver.write import Happened, current_key
from undaunted._errors import (
    AlreadyDone,
    KeyConflict,
    NotApplied,
    OutcomeUnknown,
    ToolCallError,
    Unavailable,
    WriteRefused,
)
from undaunted._executor import ResilientToolExecutor, ToolCallResult
from undaunted._failure import Failure
from undaunted._operation import last_report
from undaunted._options import ErrorMessage
from undaunted._policy import Policy
from undaunted._report import AttemptReport, Prices, Report, Retry, Usage
from undaunted._resilient import resilient
from undaunted._testing import set_testing

__version__: str = _native.VERSION

__all__ = [
    "GIVE_UP",
    "RETRY",
    "AlreadyDone",
    "AttemptReport",
    "ErrorMessage",
    "Failure",
    "Happened",
    "KeyConflict",
    "NotApplied",
    "OutcomeUnknown",
    "Policy",
    "Prices",
    "Report",
    "ResilientToolExecutor",
    "Retry",
    "ToolCallError",
    "ToolCallResult",
    "Unavailable",
    "Usage",
    "WriteRefused",
    "classify",
    "current_key",
    "last_report",
    "report_of",
    "resilient",
    "set_testing",
]

# The caller gets the exception, so nothing is printed unless logging has been set up.
logging.getLogger("undaunted").addHandler(logging.NullHandler())
