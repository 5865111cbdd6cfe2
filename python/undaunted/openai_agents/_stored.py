"""A tool's result in the ledger, in a form for which the model is told what it was told the first time."""

from __future__ import annotations

import json
from typing import Any

from agents import FunctionTool, ToolOutputFileContent, ToolOutputImage, ToolOutputText
from pydantic_core import to_json

from undaunted._agent.tool_call import Raised
from undaunted._driver.write import exact_json

_STRUCTURED = (ToolOutputFileContent, ToolOutputImage, ToolOutputText)


def encode(tool: FunctionTool, result: Any) -> str | None:
    if isinstance(result, Raised):
        return None
    items = result if isinstance(result, list | tuple) else [result]
    if tool.output_json_schema is not None or any(isinstance(item, _STRUCTURED) for item in items):
        return to_json(result, exclude_none=tool.output_json_schema is None).decode()
    return exact_json(result) or json.dumps(str(result))
