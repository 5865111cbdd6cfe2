"""Undaunted for LangChain: `ResilienceMiddleware`, and drop-ins for LangChain's own retry and fallback classes."""

from undaunted.langchain._fallback import ModelFallbackMiddleware
from undaunted.langchain._middleware import ResilienceMiddleware
from undaunted.langchain._retry import ModelRetryMiddleware, ToolRetryMiddleware
from undaunted.langchain._runnable import with_retry

__all__ = [
    "ModelFallbackMiddleware",
    "ModelRetryMiddleware",
    "ResilienceMiddleware",
    "ToolRetryMiddleware",
    "with_retry",
]
