"""What each provider refuses. Each reader checks a request against its SDK's own types, and then its rules for call
ids, signatures and the order of roles. It returns the history as a list of (kind, text)."""

import base64
import collections.abc
import functools
import json
import re
import types
import typing

import typing_extensions
from anthropic.types.message_create_params import MessageCreateParamsBase
from google.genai import types as google
from openai.types.chat.completion_create_params import CompletionCreateParamsBase
from openai.types.responses.response_create_params import ResponseCreateParamsBase

CLAUDES_SIGNATURE = "signed-by-claude"
GEMINIS_SIGNATURE = base64.b64encode(b"signed-by-gemini").decode()
EXCUSED = base64.b64encode(b"skip_thought_signature_validator").decode()


class Refused(Exception):
    pass


def need(condition, message):
    if not condition:
        raise Refused(message)


@functools.cache
def fields_of(typed_dict):
    hints = typing_extensions.get_type_hints(typed_dict, include_extras=True)
    return hints, {key for key, hint in hints.items() if typing.get_origin(hint) is typing_extensions.Required}


def fits(value, hint):
    """Whether JSON has this type, with no field that the type lacks."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing_extensions.Required, typing.Annotated):
        return fits(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, argument) for argument in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is dict:
        return isinstance(value, dict)
    if origin:
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    if typing_extensions.is_typeddict(hint):
        hints, required = fields_of(hint)
        is_shaped = isinstance(value, collections.abc.Mapping) and required <= value.keys() <= hints.keys()
        return is_shaped and all(fits(item, hints[key]) for key, item in value.items())
    return isinstance(value, (int, float) if hint is float else hint)


def check_types(body, params):
    hints, required = fields_of(params)
    need(required <= body.keys(), f"{required - body.keys()}: Field required")
    for key, value in body.items():
        need(key == "stream" or (key in hints and fits(value, hints[key])), f"{key}: not of its type: {value}")


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def read_chat(body):
    # The SDK's helpers send an answer back with its null fields and their own, which the API ignores.
    ignored = ("parsed", "parsed_arguments", "index", "annotations")
    drop = lambda fields: {key: it for key, it in fields.items() if it is not None and key not in ignored}  # noqa: E731
    body = {**body, "messages": json.loads(json.dumps(body.get("messages")), object_hook=drop)}
    check_types(body, CompletionCreateParamsBase)
    history, waiting = [], set()
    unanswered = (
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'"
    )
    for message in body["messages"]:
        if message["role"] == "tool":
            need(
                message["tool_call_id"] in waiting,
                "'tool' must be a response to a preceeding message with 'tool_calls'",
            )
            waiting.remove(message["tool_call_id"])
            history.append(("result", text_of(message["content"])))
            continue
        need(not waiting, unanswered)
        if message.get("content"):
            history.append((message["role"], text_of(message["content"])))
        for call in message.get("tool_calls", []):
            need(len(call["id"]) <= 40, "string too long. Expected a string with maximum length 40")
            waiting.add(call["id"])
            history.append(("call", json.loads(call["function"]["arguments"])))
    need(not waiting, unanswered)
    return history


def read_responses(body, stored):
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    # An answer's own item, sent back with no id, is accepted as it is.
    is_sent_back = lambda item: item.get("role") == "assistant" and isinstance(item["content"], list)  # noqa: E731
    check_types({**body, "input": [item for item in items if not is_sent_back(item)]}, ResponseCreateParamsBase)
    if previous := body.get("previous_response_id"):
        need(previous in stored, f"Previous response with id '{previous}' not found.")
        items = stored[previous] + items
    history, waiting = [("system", body["instructions"])] if body.get("instructions") else [], set()
    for item in items:
        need("id" not in item or "_real" in item["id"], f"Item with id '{item.get('id')}' not found.")
        if item.get("type") == "function_call":
            need(len(item["call_id"]) <= 64, "call_id: string too long")
            waiting.add(item["call_id"])
            history.append(("call", json.loads(item["arguments"])))
        elif item.get("type") == "function_call_output":
            need(
                item["call_id"] in waiting,
                f"No tool call found for function call output with call_id {item['call_id']}.",
            )
            waiting.remove(item["call_id"])
            history.append(("result", text_of(item["output"])))
        elif item.get("type") != "reasoning":
            history.append((item["role"], text_of(item["content"])))
    need(not waiting, f"No tool output found for function call {min(waiting, default='')}.")
    return history, items


def read_messages(body):
    check_types(body, MessageCreateParamsBase)
    history, waiting, used = [("system", text_of(body["system"]))] if "system" in body else [], set(), set()
    unanswered = "`tool_use` ids were found without `tool_result` blocks immediately after"
    need(body["messages"][0]["role"] == "user", "messages: first message must use the user role")
    turn_began_with = None
    for index, message in enumerate(body["messages"]):
        content, at = message["content"], f"messages.{index}.content.0"
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        need(blocks, f"{at}: all messages must have non-empty content")
        if message["role"] == "assistant":
            turn_began_with = turn_began_with or blocks[0]["type"]
        elif not waiting:
            turn_began_with = None
        due, waiting = waiting, set()
        for block in blocks:
            need(block["type"] == "tool_result" or not due, f"{at}: {unanswered}")
            if block["type"] == "tool_result":
                need(block["tool_use_id"] in due, f"{at}: unexpected `tool_use_id` found in `tool_result` blocks")
                due.remove(block["tool_use_id"])
                history.append(("result", text_of(block.get("content"))))
            elif block["type"] == "tool_use":
                need(re.fullmatch("[a-zA-Z0-9_-]+", block["id"]) and block["id"] not in used, f"{at}: bad id")
                used.add(block["id"])
                waiting.add(block["id"])
                history.append(("call", block["input"]))
            elif block["type"] == "thinking":
                need(block["signature"] == CLAUDES_SIGNATURE, f"{at}: Invalid `signature` in `thinking` block")
            elif block["type"] == "text":
                need(block["text"].strip(), f"{at}: text content blocks must be non-empty")
                history.append((message["role"], block["text"]))
        need(not due, f"{at}: {unanswered}")
    need(not waiting, unanswered)
    if body.get("thinking", {}).get("type") == "enabled":
        need(turn_began_with in (None, "thinking"), "Expected `thinking` or `redacted_thinking`, but found `text`")
        need(1024 <= body["thinking"]["budget_tokens"] < body["max_tokens"], "thinking.budget_tokens: out of range")
    if history[-1][0] == "assistant":
        need("4-5" in body["model"], "This model does not support assistant message prefill")
        need(history[-1][1] == history[-1][1].rstrip(), "final assistant content cannot end with trailing whitespace")
    return history


def read_gemini(body):
    models = {"contents": google.Content, "systemInstruction": google.Content, "tools": google.Tool}
    models |= {"toolConfig": google.ToolConfig, "generationConfig": google.GenerationConfig}
    for key, value in body.items():
        need(key in models, f'Unknown name "{key}"')
        for item in value if isinstance(value, list) else [value]:
            models[key].model_validate_json(json.dumps(item))
    history = [("system", text_of(body["systemInstruction"]["parts"]))] if "systemInstruction" in body else []
    unanswered = "the number of function response parts is equal to the number of function call parts"
    waiting = []
    for content in body["contents"]:
        need(content["parts"], "contents.parts must not be empty.")
        responses = [part["functionResponse"] for part in content["parts"] if "functionResponse" in part]
        need(waiting or not responses, "function response turn comes immediately after a function call turn")
        need([response["name"] for response in responses] == waiting, unanswered)
        calls = [part for part in content["parts"] if "functionCall" in part]
        waiting = [part["functionCall"]["name"] for part in calls]
        if calls:
            need("thoughtSignature" in calls[0], "Function call is missing a thought_signature")
            need(calls[0]["thoughtSignature"] in (GEMINIS_SIGNATURE, EXCUSED), "Corrupted thought signature.")
        for part in content["parts"]:
            if "functionCall" in part:
                history.append(("call", part["functionCall"]["args"]))
            elif "functionResponse" in part:
                history.extend(("result", value) for value in part["functionResponse"]["response"].values())
            elif part.get("text") and not part.get("thought"):
                history.append(("assistant" if content["role"] == "model" else "user", part["text"]))
    need(not waiting, unanswered)
    need(history[-1][0] != "assistant", "Requests ending with a model turn are not supported")
    return history
