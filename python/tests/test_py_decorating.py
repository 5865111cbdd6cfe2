"""What can be decorated, and which options are refused."""

import asyncio
import contextlib
import functools
import inspect

import pytest
import undaunted
from py_support import HttpError, scripted, start_python
from undaunted import resilient

pytestmark = pytest.mark.usefixtures("no_waiting")


def test_a_function_keeps_its_name_signature_and_form(caller):
    def search(query: str, *, limit: int = 5) -> list[str]:
        """Finds things."""

    def stream():
        yield

    for function in map(caller.shaped, (search, stream)):
        wrapped = resilient(function)
        assert inspect.signature(wrapped) == inspect.signature(function)
        assert (wrapped.__name__, wrapped.__doc__) == (function.__name__, function.__doc__)
        for has_form in (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction):
            assert has_form(wrapped) == has_form(function)


def test_a_type_checker_sees_the_signature_and_the_options(tmp_path):
    (tmp_path / "user.py").write_text(
        "from undaunted import resilient\n"
        "@resilient(max_retries=2)\n"
        "async def search(query: str) -> int: return 1\n"
        "reveal_type(search)\n"
        "resilient(max_retries='many')\n"
    )
    output, _ = start_python(
        "-m", "mypy", "--config-file=", "--cache-dir", tmp_path, tmp_path / "user.py"
    ).communicate()
    assert "def (query: " in output and "Coroutine[Any, Any, " in output, output
    assert "user.py:5: error" in output, output


async def test_methods_of_every_sort_are_retried():
    flaky = scripted(*[HttpError(503), "ok"] * 5)

    class Client:
        @resilient
        def plain(self):
            return flaky(), self

        @resilient
        @classmethod
        def of_class(cls):
            return flaky(), cls

        @resilient
        @staticmethod
        def static():
            return flaky()

        async def __call__(self, suffix):
            return flaky() + suffix

    client = Client()
    assert (client.plain(), client.of_class(), client.static()) == (("ok", client), ("ok", Client), "ok")
    assert await resilient(client)("!") == "ok!"
    assert await resilient(functools.partial(client.__call__, "?"))() == "ok?"


async def test_an_async_function_may_have_a_sync_fallback():
    async def primary():
        raise HttpError(503)

    assert await resilient(primary, fallbacks=[("cache", lambda: "cached")])() == "cached"
    assert undaunted.last_report().target == "cache"
    with pytest.raises(TypeError, match="is async"):
        resilient(lambda: None, fallbacks=[primary])


def test_a_sync_function_that_returns_a_coroutine_is_refused():
    with pytest.raises(TypeError, match="returned a coroutine"):
        resilient(lambda: asyncio.sleep(0))()


def test_decorating_what_is_not_a_function_says_where_the_decorator_goes():
    for decorate in (resilient, resilient(max_retries=1)):
        with pytest.raises(TypeError, match="below decorators such as @tool"):
            decorate(object())


def test_a_generator_is_retried_before_its_first_item(caller):
    first = scripted(HttpError(503), "a")

    def stream():
        yield first()
        yield "b"

    items = []
    caller.drain(caller.resilient(stream)(), items)
    assert (items, caller.report.attempt_count) == (["a", "b"], 2)


@pytest.mark.parametrize("timeout", [None, 60])
def test_a_generator_that_fails_after_an_item_repeats_nothing(caller, timeout):
    def stream():
        yield "a"
        raise HttpError(503)

    items = []
    with pytest.raises(HttpError):
        caller.drain(caller.resilient(stream, [stream], timeout=timeout)(), items)
    assert (items, caller.report.attempt_count) == (["a"], 1)


@pytest.mark.parametrize("timeout", [None, 60])
def test_a_generator_can_be_sent_to_thrown_into_and_closed(timeout):
    closed = []

    @resilient(timeout=timeout)
    def echo():
        try:
            try:
                yield (yield "ready")
            except KeyError:
                yield "caught"
            return "done"
        finally:
            closed.append(True)

    items = echo()
    assert (next(items), items.send("hi"), items.throw(KeyError())) == ("ready", "hi", "caught")
    with pytest.raises(StopIteration, match="done"):
        next(items)
    items = echo()
    next(items)
    items.close()
    assert closed == [True, True]


async def test_an_error_in_the_consumer_is_no_failure_of_the_generator():
    opened = scripted(HttpError(503), "connection")

    @contextlib.asynccontextmanager
    @resilient(on_failure="message")
    async def connect():
        yield opened()

    with pytest.raises(ConnectionResetError):
        async with connect() as connection:
            raise ConnectionResetError
    assert (connection, len(opened.calls)) == ("connection", 2)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"on_failure": "contineu"}, ValueError, "on_failure.*contineu"),
        ({"max_retrys": 1}, TypeError, "did you mean `max_retries`"),
        ({"max_retries": -1}, ValueError, "max_retries.*negative"),
        ({"max_retries": 1.5}, ValueError, "max_retries"),
        ({"max_retries": 1, "max_attempts": 2}, ValueError, "keep one"),
        ({"initial_delay": -1}, ValueError, "initial_delay"),
        ({"initial_delay": None}, TypeError, "initial_delay"),
        ({"max_delay": float("nan")}, ValueError, "max_delay"),
        ({"backoff_factor": float("inf")}, ValueError, "backoff_factor"),
        ({"timeout": 0}, ValueError, "timeout"),
        ({"timeout": "5"}, ValueError, "timeout.*no unit"),
        ({"jitter": "lots"}, ValueError, "jitter.*decorrelated"),
        ({"on": {"overlaoded": {}}}, ValueError, "overlaoded"),
        ({"retry_on": "TimeoutError"}, TypeError, "retry_on"),
        ({"retry_on": int}, TypeError, "retry_on"),
        ({"on_retry": "log"}, TypeError, "on_retry"),
        ({"fallbacks": ["backup"]}, TypeError, "fallback"),
        ({"fallbacks": print}, TypeError, "`fallbacks` must be a list of functions"),
        ({"prices": {"input": 1, "output": 2}}, TypeError, r"`prices` must map.*Prices\(input, output\)"),
        ({"prices": (1, 2)}, TypeError, "`prices` must map"),
        ({"prices": undaunted.Prices(1, 2)}, ValueError, "`prices` needs `usage`"),
        ({"policy": {"max_retries": 1}}, TypeError, "policy"),
        ({"store": "postgres://db"}, ValueError, "redis://"),
        ({"gate": 1}, TypeError, "gate"),
        ({"write": False, "key": "k"}, ValueError, "only for writes"),
    ],
)
def test_a_bad_option_is_an_error_at_construction(options, error, message):
    with pytest.raises(error, match=message):
        resilient(**options)
