"""A write whose caller has stopped waiting is left to finish, and its result is kept for a repeat."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from undaunted import _native
from undaunted._classify import passes_through
from undaunted._driver.course import Course
from undaunted._driver.write import error_text
from undaunted._failure import to_json


def record(course: Course, late: _native.Late, result: Callable[[], Any]) -> None:
    """Records how the attempt ended. `result` returns its value or raises its error."""
    assert course.write is not None
    try:
        late.succeed(course.write.result_text(result()))
    except BaseException as error:
        if isinstance(error, Exception) and not passes_through(error):
            late.fail(to_json(course.judge(error)), error_text(error))
    finally:
        late.give_up()
