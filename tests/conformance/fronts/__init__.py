"""Each front, as a user would set it up for a row."""

from fronts.adk import Adk
from fronts.langchain import LangChain
from fronts.mcp import Mcp
from fronts.proxy import Proxy
from fronts.python import AsyncPython, Python
from fronts.rust import Rust
from fronts.wrapped import AsyncWrapped, Wrapped

FRONTS = [Rust, Python, AsyncPython, Wrapped, AsyncWrapped, LangChain, Adk, Proxy, Mcp]
