"""What a reply's name stands for in each format. A name that a format lacks cannot be said in it."""

import json


def data(value):
    return f"data: {json.dumps(value)}\n\n"


def chat(name):
    head = {"id": "chatcmpl-1", "created": 1, "model": "m"}

    def whole(finish, **message):
        choice = {"index": 0, "message": {"role": "assistant", "content": None, **message}, "finish_reason": finish}
        return {**head, "object": "chat.completion", "choices": [choice]}

    def chunk(finish=None, **delta):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return data({**head, "object": "chat.completion.chunk", "choices": [choice]})

    def calls(arguments):
        return [{"index": 0, "id": "call_1", "type": "function", "function": {"name": "note", "arguments": arguments}}]

    bodies = {
        "ok": whole("stop", content=f"Hello from {name}"),
        "empty": whole("stop", content=""),
        "null": {**head, "object": "chat.completion", "choices": None},
        "aborted": whole("abort", content="Hel"),
        "odd finish": whole("had_enough", content=f"Hello from {name}"),
        "tool call": whole("tool_calls", tool_calls=calls('{"text": "Hello"}')),
        "bad arguments": whole("tool_calls", tool_calls=calls('{"text": "Hel')),
    }
    pieces = {
        "open": chunk(role="assistant", content=""),
        "unknown": data({**head, "object": "chat.completion.chunk", "choices": [], "queue_position": 3}),
        "text": chunk(content="Hel"),
        "rest": chunk(content=f"lo from {name}") + chunk("stop"),
        "stop": chunk("stop"),
        "a call": chunk(tool_calls=calls('{"text": "Hello"}')),
        "half a call": chunk(tool_calls=calls('{"text": "Hel')),
        "called": chunk("tool_calls"),
        "abort": chunk("abort") + "data: [DONE]\n\n",
        "error": data({"error": {"type": "server_error", "code": "server_is_overloaded", "message": "Overloaded."}}),
        "done": "data: [DONE]\n\n",
    }
    return bodies, pieces


def gemini(name):
    def answer(part, finish=None):
        candidate = {"index": 0, "content": {"role": "model", "parts": [part]}}
        return {"candidates": [{**candidate, "finishReason": finish} if finish else candidate]}

    call = {"functionCall": {"name": "note", "args": {"text": "Hello"}}}
    bodies = {
        "ok": answer({"text": f"Hello from {name}"}, "STOP"),
        "empty": answer({"text": ""}, "STOP"),
        "null": {"candidates": None},
        "tool call": answer(call, "STOP"),
    }
    pieces = {
        "open": data(answer({"text": ""})),
        "unknown": data({"modelVersion": "m"}),
        "text": data(answer({"text": "Hel"})),
        "rest": data(answer({"text": f"lo from {name}"}, "STOP")),
        "stop": data(answer({"text": ""}, "STOP")),
        "a call": data(answer(call)),
        "half a call": data(answer(call))[:70],
        "called": data(answer({"text": ""}, "STOP")),
        "error": data({"error": {"code": 503, "status": "UNAVAILABLE", "message": "Overloaded."}}),
        "done": "",
    }
    return bodies, pieces


STREAMED = {
    "ok": ["open", "text", "rest", "done"],
    "empty": ["open", "stop", "done"],
    "tool call": ["open", "a call", "called", "done"],
    "bad arguments": ["open", "half a call", "called", "done"],
}
"""The pieces of a reply, when a stream is asked for."""

MISHAPS = {"closed", "reset", "hang", "half a body", "head, then hang", "web page", "nothing", "cut"}
"""What can happen in any format."""


def vocabulary(wire):
    bodies, pieces = wire("A")
    return {*bodies, *pieces, *MISHAPS}
