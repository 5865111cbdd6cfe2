"""A 200 with no answer in it, such as a login page or a null, which SDKs meet with whatever exception comes first."""

from __future__ import annotations

import json
import re
from traceback import walk_tb

from undaunted._classify.lineage import look_up
from undaunted._failure import Failure, no_answer

_SYMPTOMS = (AttributeError, LookupError, TypeError, ValueError)
_SAYS_SO = {
    "anthropic.APIResponseValidationError": True,
    "google.UnknownApiResponseError": True,
    "openai.APIResponseValidationError": True,
    "pydantic_ai.ModelEmptyResponseError": True,
    "pydantic_ai.ModelInvalidResponseError": True,
}

# The packages, and the functions in them that do nothing but read a provider's answer.
_READERS = {
    "langchain_": {
        "_construct_lc_result_from_responses_api",
        "_convert_chunk_to_generation_chunk",
        "_create_chat_result",
        "_format_output",
    },
    "google.adk.": {"message_to_generate_content_response", "_model_response_to_generate_content_response"},
    "google.genai.": {"_from_response"},
}
# The SDKs' modules that decode nothing but answers. Helpers that parse a model's text for the user are elsewhere.
_DECODERS = re.compile(
    r"(anthropic|openai)\.(\w+\.)?_(json|(legacy_)?response|streaming)|google\.genai\.(_api_client|models)"
)


def read(error: BaseException) -> Failure | None:
    if look_up(error, _SAYS_SO):
        return no_answer()
    if not isinstance(error, _SYMPTOMS):
        return None
    frames = [(str(frame.f_globals.get("__name__")), frame.f_code.co_name) for frame, _ in walk_tb(error.__traceback__)]
    if isinstance(error, json.JSONDecodeError):
        callers = [module for module, _ in frames if not module.startswith(("json", "httpx"))]
        return no_answer() if callers and _DECODERS.fullmatch(callers[-1]) else None
    is_reading = any(
        module.startswith(package) and function in functions
        for module, function in frames
        for package, functions in _READERS.items()
    )
    return no_answer() if is_reading else None
