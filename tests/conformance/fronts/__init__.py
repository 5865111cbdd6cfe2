"""Each front, as a user would set it up for a row."""

from fronts.adk import Adk
from fronts.langchain import LangChain
from fronts.mcp import Mcp
from fronts.openai_agents import OpenAiAgents
from fronts.proxy import Proxy
from fronts.pydantic_ai import PydanticAi
from fronts.python import AsyncPython, Python
from fronts.rust import Rust
from fronts.typescript import AiSdk, Fetch, TypeScript
from fronts.wrapped import AsyncWrapped, Wrapped

FRONTS = [
    Rust,
    Python,
    AsyncPython,
    Wrapped,
    AsyncWrapped,
    LangChain,
    Adk,
    PydanticAi,
    OpenAiAgents,
    Proxy,
    Mcp,
    TypeScript,
    Fetch,
    AiSdk,
]
