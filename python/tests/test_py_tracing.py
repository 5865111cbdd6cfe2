"""Spans through the application's own tracer. A process can set its provider only once, so each test has its own."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import asyncio, atexit, json
import undaunted
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

exported, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exported))
trace.set_tracer_provider(provider)
tracer = trace.get_tracer("app")
atexit.register(lambda: print(json.dumps([json.loads(it.to_json()) for it in exported.get_finished_spans()])))
quick = undaunted.Policy(initial_delay=0.001)
faults = [ConnectionResetError("a private message")] * 2
"""


def run(program, **variables):
    command = [sys.executable, "-c", textwrap.dedent(program)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0 and "Failed to detach" not in done.stderr, done.stderr
    return done.stdout


def spans_of(program, **variables):
    return sorted(json.loads(run(PRELUDE + textwrap.dedent(program), **variables)), key=lambda span: span["start_time"])


def tree(spans, parent=None):
    """Each span as its name, with a ! if it is an error, and its children."""
    return [
        (span["name"] + "!" * (span["status"]["status_code"] == "ERROR"), tree(spans, span["context"]["span_id"]))
        for span in spans
        if span["parent_id"] == parent
    ]


@pytest.mark.parametrize(
    ("decorator", "definition", "call"),
    [
        ("policy=quick", "def", "search('a private prompt')"),
        ("policy=quick.replace(timeout=60)", "def", "search('a private prompt')"),
        ("policy=quick", "async def", "asyncio.run(search('a private prompt'))"),
    ],
    ids=["sync", "on another thread", "async"],
)
def test_attempts_nest_between_the_callers_span_and_the_functions_own(decorator, definition, call):
    spans = spans_of(f"""
        @undaunted.resilient({decorator})
        {definition} search(query):
            with tracer.start_as_current_span("inner", set_status_on_exception=False, record_exception=False):
                if faults:
                    raise faults.pop()

        with tracer.start_as_current_span("turn"):
            {call}
            tracer.start_span("after").end()
    """)
    attempts = [(name, [("inner", [])]) for name in ("attempt!", "attempt!", "attempt")]
    assert tree(spans) == [("turn", [("execute_tool search", attempts), ("after", [])])]
    assert [span["attributes"].get("error.type") for span in spans if span["name"] == "attempt"] == ["network"] * 2 + [
        None
    ]
    assert "private" not in json.dumps(spans)


def test_a_stream_keeps_its_own_span_between_items_and_lends_none_to_its_consumer():
    spans = spans_of("""
        @undaunted.resilient(policy=quick)
        def lines():
            with tracer.start_as_current_span("reading"):
                yield 1
                tracer.start_span("second").end()
                yield 2
                yield 3

        stream = lines()
        for _ in range(2):
            next(stream)
            tracer.start_span("consumer").end()
        stream.close()
    """)
    call = ("execute_tool lines", [("attempt", [("reading", [("second", [])])])])
    assert tree(spans) == [call, ("consumer", []), ("consumer", [])]
    assert spans[0]["attributes"]["undaunted.outcome"] == "cancelled"


def test_a_model_call_has_the_conventions_attributes():
    [call, attempt] = spans_of("""
        import httpx
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI
        from undaunted.langchain import ResilienceMiddleware

        choice = {"index": 0, "message": {"role": "assistant", "content": "hi"}, "finish_reason": "stop"}
        answer = {"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}}
        client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json=answer)))
        model = ChatOpenAI(model="small", api_key="sk-private", base_url="http://127.0.0.1:9/v1", http_client=client)
        create_agent(model, middleware=[ResilienceMiddleware()]).invoke({"messages": ["a private prompt"]})
    """)
    assert (call["name"], call["kind"]) == ("chat small", "SpanKind.CLIENT")
    names = ("gen_ai.request.model", "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "server.port")
    assert [call["attributes"][name] for name in names] == ["small", 7, 3, 9]
    assert "private" not in json.dumps([call, attempt])


def test_the_standard_variable_turns_it_off():
    assert spans_of("undaunted.resilient(lambda: 1)()", OTEL_PYTHON_DISABLED_INSTRUMENTATIONS="redis, undaunted") == []


def test_opentelemetry_is_not_imported_for_an_application_that_does_not_use_it():
    assert (
        run("import sys, undaunted; undaunted.resilient(lambda: 1)(); print('opentelemetry' in sys.modules)")
        == "False\n"
    )
