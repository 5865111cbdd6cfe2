"""Gets an AI agent's model calls and tool calls through failure."""

import logging

from undaunted import _native
from undaunted._classify import classify
from undaunted._driver.failing import report_of
from undaunted._driver.hooks import GIVE_UP, RETRY
from undaunted._driver.write import Happened, current_key
from undaunted._errors import (
    AlreadyDone,
    AlreadySettled,
    CannotSettle,
    KeyConflict,
    NoSuchWrite,
    NotApplied,
    OutcomeUnknown,
    ToolCallError,
    Unavailable,
    WriteRefused,
)
from undaunted._executor import ResilientToolExecutor, ToolCallResult
from undaunted._failure import Failure
from undaunted._operation import last_report
from undaunted._options import DEFAULT, ErrorMessage
from undaunted._pending import PendingWrite, pending, reopen, resolve
from undaunted._policy import Policy
from undaunted._reconcile import Reconciliation, reconcile
from undaunted._report import AttemptReport, Prices, Report, Retry, Usage, WriteIdentity
from undaunted._resilient import resilient
from undaunted._testing import isolated, set_testing
from undaunted._wrap import wrap

__version__: str = _native.VERSION

__all__ = [
    "DEFAULT",
    "GIVE_UP",
    "RETRY",
    "AlreadyDone",
    "AlreadySettled",
    "AttemptReport",
    "CannotSettle",
    "ErrorMessage",
    "Failure",
    "Happened",
    "KeyConflict",
    "NoSuchWrite",
    "NotApplied",
    "OutcomeUnknown",
    "PendingWrite",
    "Policy",
    "Prices",
    "Reconciliation",
    "Report",
    "ResilientToolExecutor",
    "Retry",
    "ToolCallError",
    "ToolCallResult",
    "Unavailable",
    "Usage",
    "WriteIdentity",
    "WriteRefused",
    "classify",
    "current_key",
    "isolated",
    "last_report",
    "pending",
    "reconcile",
    "reopen",
    "report_of",
    "resilient",
    "resolve",
    "set_testing",
    "wrap",
]

# The caller gets the exception, so nothing is printed unless logging has been set up.
logging.getLogger("undaunted").addHandler(logging.NullHandler())
