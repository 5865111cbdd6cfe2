"""Drives the engine's state machine on the caller's own thread or event loop. It decides nothing."""

from undaunted._driver.attempt import Attempt
from undaunted._driver.call import Call
from undaunted._driver.failing import for_model, in_doubt
from undaunted._driver.hooks import Hooks, Rejected
from undaunted._driver.plan import Plan, Target
from undaunted._driver.write import Write

__all__ = [
    "Attempt",
    "Call",
    "Hooks",
    "Plan",
    "Rejected",
    "Target",
    "Write",
    "for_model",
    "in_doubt",
]
