"""An error that came inside a 200, which langchain-openai raises as a bare `ValueError`."""

from __future__ import annotations

import re
from traceback import walk_tb

from undaunted._classify.lineage import attribute
from undaunted._failure import Failure, classify_error

# The text of a stream's `response.failed` event, and of its `error` event.
_TEXTS = (re.compile(r"ResponseError\(code='(\w+)', message=(.*)", re.S), re.compile(r"([a-z_]+): (.*)", re.S))


def read(error: BaseException) -> Failure | None:
    if not (isinstance(error, ValueError) and error.args and _raiser(error).startswith("langchain_openai.")):
        return None
    fields = _fields(error.args[0])
    return classify_error(fields) if fields else None


def _raiser(error: BaseException) -> str:
    modules = [frame.f_globals.get("__name__") for frame, _ in walk_tb(error.__traceback__)]
    return str(modules[-1]) if modules else ""


def _fields(said: object) -> object:
    if isinstance(said, dict):
        return said
    if isinstance(said, str):
        found = next(filter(None, (text.match(said) for text in _TEXTS)), None)
        return found and {"code": found[1], "message": found[2]}
    code = attribute(said, "code")
    return code and {"code": code, "message": attribute(said, "message")}
