"""Mends an ADK history that a provider has refused. It is in Gemini's format, whichever model it is for."""

from __future__ import annotations

import json

from google.genai import types

from undaunted._agent.history import Faults, repaired


def mended(contents: list[types.Content], faults: Faults, *, is_gemini: bool) -> list[types.Content] | None:
    """The history without these faults, or `None` if it has none of them. The session's own events are not changed."""
    result = contents
    if faults.reasoning and not is_gemini:
        # Only Gemini has a signature that excuses what it did not write. For any other, the reasoning has to go.
        result = _without_thoughts(contents, unsigned_only=True)
        result = result if result != contents else _without_thoughts(contents, unsigned_only=False)
        faults = Faults(faults.error, faults.empty, reasoning=False)
    listed = [content.model_dump(mode="json", by_alias=True, exclude_none=True, fallback=repr) for content in result]
    if request := repaired("gemini", {"contents": listed}, faults):
        result = [types.Content.model_validate_json(json.dumps(content)) for content in request["contents"]]
    return None if result == contents else result


def _without_thoughts(contents: list[types.Content], *, unsigned_only: bool) -> list[types.Content]:
    def kept(content: types.Content) -> list[types.Part]:
        return [it for it in content.parts or [] if not it.thought or (unsigned_only and it.thought_signature)]

    return [content.model_copy(update={"parts": kept(content)}) for content in contents if kept(content)]
