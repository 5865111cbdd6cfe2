"""The spans that the proxy and the MCP wrapper export."""

import json
import os
import socket
import subprocess
import sys
import threading

import pytest
from fleet_parts import until
from operating_parts import configuration, shop
from sdk_clients import CLIENTS, KEY, PROMPT
from sdk_upstream import error, healthy, once, rate_limited

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
PARENT = f"00-{TRACE}-{CALLER}-01"
ERROR = 2


def times(span):
    return int(span["startTimeUnixNano"]), int(span["endTimeUnixNano"])


def test_a_call_through_two_failures_joins_its_callers_trace(serve, primary, collector):
    proxy = serve(configuration(primary), **collector.variables)
    primary.script = [error(503), rate_limited(50)]
    assert proxy.chat(headers={"traceparent": PARENT}).status == 200
    assert proxy.stop() == 0

    call, *attempts = collector.spans()
    assert (call["name"], call["traceId"], call["parentSpanId"]) == ("chat m", TRACE, CALLER)
    assert call["status"]["code"] != ERROR and call["attributes"]["undaunted.attempts"] == 3
    assert [(it["name"], it["parentSpanId"]) for it in attempts] == [("POST", call["spanId"])] * 3
    names = ("http.request.resend_count", "http.response.status_code", "error.type")
    assert [tuple(map(it["attributes"].get, names)) for it in attempts] == [
        (None, 503, "overloaded"),
        (1, 429, "rate_limited"),
        (2, 200, None),
    ]
    assert attempts[2]["attributes"]["undaunted.wait"] >= 0.05
    moments = [times(call)[0], *(moment for attempt in attempts for moment in times(attempt)), times(call)[1]]
    assert moments == sorted(moments)
    assert [it.headers["traceparent"] for it in primary.requests] == [
        f"00-{TRACE}-{it['spanId']}-01" for it in attempts
    ]


def test_every_sdk_is_labelled_by_the_conventions_with_no_prompt_or_key(serve, primary, collector):
    proxy = serve(configuration(primary) + shop(primary), **collector.variables)
    for sdk in CLIENTS:
        primary.script = [error(500)]
        sdk(f"{proxy.url}/{sdk.route}").ask(stream=True)
    proxy.request("POST", f"/shop/{KEY}/chat/completions?key={KEY}", {"text": PROMPT})
    proxy.stop()
    *calls, other = (span for span in collector.spans() if not span["parentSpanId"])
    labels = {(it["attributes"]["gen_ai.operation.name"], it["attributes"]["gen_ai.provider.name"]) for it in calls}
    assert labels == {("chat", "openai"), ("chat", "anthropic"), ("generate_content", "gcp.gen_ai")}
    assert all(it["attributes"]["gen_ai.request.stream"] for it in calls)
    assert any(it["attributes"].get("gen_ai.usage.output_tokens") for it in calls)
    assert other["name"] == "POST shop"
    everything = b"".join(body for _, _, body in collector.exports).decode()
    assert not [secret for secret in (KEY, PROMPT, "the provider's own words") if secret in everything]


def test_a_hedge_overlaps_the_attempt_that_it_beats(serve, primary, collector):
    proxy, released = (
        serve(configuration(primary, policy='hedge_after = "200ms"'), **collector.variables),
        threading.Event(),
    )
    primary.script = [once(released, healthy)]
    assert proxy.chat().status == 200
    released.set()
    proxy.stop()
    _, slow, hedge = collector.spans()
    assert slow["attributes"]["undaunted.cancelled"] and hedge["attributes"]["undaunted.hedge"]
    assert times(slow)[0] < times(hedge)[0] < times(slow)[1]


def test_a_failed_call_is_an_error_and_its_fallback_is_in_the_trace(serve, primary, fallback, collector):
    proxy = serve(configuration(primary, fallback, policy="max_retries = 0"), **collector.variables)
    primary.otherwise = fallback.otherwise = error(503)
    assert proxy.chat(headers={"traceparent": "not one"}).status == 503
    proxy.stop()
    call, _, second = collector.spans()
    assert (call["status"]["code"], call["attributes"]["error.type"], call["parentSpanId"]) == (ERROR, "overloaded", "")
    assert second["attributes"]["server.port"] == fallback.server_port
    assert second["spanId"] in fallback.requests[0].headers["traceparent"]


@pytest.mark.parametrize(
    ("variables", "flags"),
    [
        ({}, "00"),
        ({"OTEL_SDK_DISABLED": "true"}, "01"),
        ({"OTEL_TRACES_EXPORTER": "none"}, "01"),
        ({"OTEL_TRACES_SAMPLER": "always_off"}, "01"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "01"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "no url"}, "01"),
    ],
)
def test_a_call_that_is_not_traced_passes_its_traceparent_on_unchanged(serve, primary, collector, variables, flags):
    proxy, parent = serve(configuration(primary), **collector.variables | variables), PARENT[:-2] + flags
    assert proxy.chat(headers={"traceparent": parent}).status == 200
    assert proxy.stop() == 0
    assert (primary.requests[0].headers["traceparent"], collector.exports) == (parent, [])


def test_the_standard_variables_choose_the_path_headers_compression_and_name(serve, primary, collector):
    proxy = serve(
        configuration(primary),
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"http://127.0.0.1:{collector.server_port}/own/path",
        OTEL_EXPORTER_OTLP_HEADERS="x-team=agents",
        OTEL_EXPORTER_OTLP_COMPRESSION="gzip",
        OTEL_SERVICE_NAME="the-gateway",
    )
    proxy.chat()
    proxy.stop()
    [(path, headers, body)] = collector.exports
    assert (path, headers["content-type"], headers["x-team"]) == ("/own/path", "application/x-protobuf", "agents")
    assert b"the-gateway" in body


def test_calls_and_the_exit_do_not_wait_for_a_collector_that_never_answers(serve, primary):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        proxy = serve(
            configuration(primary),
            OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{silent.getsockname()[1]}",
            OTEL_EXPORTER_OTLP_TIMEOUT="3600000",
            OTEL_BSP_MAX_QUEUE_SIZE="4",
        )
        assert [proxy.chat().status for _ in range(30)] == [200] * 30
        with silent.accept()[0]:
            assert proxy.stop() == 0


def test_a_dead_collector_is_logged_once(serve, primary):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{unused.getsockname()[1]}/secret"
        proxy = serve(configuration(primary), OTEL_EXPORTER_OTLP_ENDPOINT=endpoint, OTEL_BSP_SCHEDULE_DELAY="1")
        until(lambda: proxy.chat().status == 200 and "collector" in proxy.log.read_text(), "the warning")
        proxy.chat()
        proxy.stop()
    assert proxy.log.read_text().count("collector") == 1 and "secret" not in proxy.log.read_text()


FLAKY_SERVER = """
import json, sys
seen = []
for message in map(json.loads, sys.stdin):
    reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "tools": []}}
    if message["method"] == "tools/call":
        seen.append(message["params"].get("_meta"))
        busy = {"error": {"code": -32603, "message": "503 Service Unavailable"}}
        reply = busy if len(seen) == 1 else {"result": {"content": [], "seen": seen}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""


@pytest.mark.parametrize("meta", [{"traceparent": PARENT, "other": 1}, None], ids=["joined", "alone"])
def test_the_mcp_wrapper_traces_a_tool_call_through_meta(undaunted, collector, meta):
    command = [
        undaunted,
        "mcp",
        "--safe",
        "look_up",
        "--initial-delay",
        "1ms",
        "--",
        sys.executable,
        "-c",
        FLAKY_SERVER,
    ]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(command, env=os.environ | collector.variables, text=True, **pipes) as wrapper:

        def ask(method, **params):
            print(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}), file=wrapper.stdin)
            wrapper.stdin.flush()
            return json.loads(wrapper.stdout.readline())["result"]

        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "test", "version": "1"})
        seen = ask("tools/call", name="look_up", arguments={"text": PROMPT}, **({"_meta": meta} if meta else {}))[
            "seen"
        ]

    [call] = (span for span in collector.spans() if span["name"] == "execute_tool look_up")
    attempts = [span for span in collector.spans() if span["parentSpanId"] == call["spanId"]]
    assert (call["attributes"]["gen_ai.tool.name"], call["parentSpanId"]) == ("look_up", CALLER if meta else "")
    assert ["error.type" in it["attributes"] for it in attempts] == [True, False]
    assert [it["traceparent"] for it in seen] == [f"00-{call['traceId']}-{it['spanId']}-01" for it in attempts]
    assert seen[0].get("other") == (1 if meta else None)
    assert PROMPT not in json.dumps(collector.spans())
