"""Mistakes in the options of the LangChain and ADK wrappers."""

import warnings

import pytest
from adk_agents import gemini
from faulty_provider import Answer
from google.adk.tools import FunctionTool
from google.adk.tools.base_toolset import BaseToolset
from langchain.agents import create_agent
from langchain_agents import answer, gpt
from langchain_core.tools import tool
from scripted_tool import Script
from undaunted import Prices
from undaunted.adk import ResilientLlm, resilient_tools
from undaunted.langchain import ResilienceMiddleware, ToolRetryMiddleware

pay = Script("paid").function("pay")
search = Script("found").function("search")

MISSPELT = [
    {"key": {"pya": str}},
    {"verify": {"pya": str}},
    {"single_request": ["pya"]},
    {"deduplicated": "pya"},
]


class Toolset(BaseToolset):
    def __init__(self, function):
        super().__init__()
        self.function = function

    async def get_tools(self, readonly_context=None):
        return [FunctionTool(self.function)]


@pytest.fixture
def warned():
    """Gives the warnings about tool names so far, repeats included."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield lambda: [str(each.message) for each in caught if "not among the tools" in str(each.message)]


@pytest.fixture
def run(driver, provider):
    def run(middleware, *functions):
        agent = create_agent(gpt(provider(Answer("hi"))), list(map(tool, functions)), middleware=[middleware])
        assert answer(driver.invoke(agent)) == "hi"

    return run


@pytest.mark.parametrize(
    "options", [*MISSPELT, {"tools": ["pya"], "models": False}, {"tool_fallbacks": {"pya": [tool(search)]}}]
)
def test_the_middleware_warns_once_of_a_misspelt_tool(run, warned, options):
    middleware = ResilienceMiddleware(**options)
    run(middleware)
    assert warned() == []
    run(middleware, pay, search)
    run(middleware, pay, search)
    (warning,) = warned()
    assert warning.startswith(f"`{next(iter(options))}` names `pya`") and "did you mean `pay`?" in warning


def test_a_misspelling_in_safe_is_only_warned_of_and_no_tool_is_suggested(run, warned):
    run(ResilienceMiddleware(safe=["pya"]), pay, search)
    resilient_tools([pay, search], safe=["pya"])
    assert [text.startswith("`safe` names `pya`") and "did you mean" not in text for text in warned()] == [True, True]


def test_safe_may_name_a_fallback_or_another_agents_tool(warned):
    backup = Script("found").function("search_backup")
    resilient_tools([search], safe=["search", "search_backup", "weather"], fallbacks={"search": [backup]})
    assert warned() == []


def test_a_middleware_with_globs_may_serve_agents_with_different_tools(run, warned):
    middleware = ResilienceMiddleware(safe=["search", "get_*"], deduplicated=["send_*"], key={"pay": str})
    run(middleware, pay)
    run(middleware, search)
    assert warned() == []


def test_a_key_for_a_tool_that_the_middleware_does_not_cover_is_refused():
    with pytest.raises(ValueError, match="`key` names `pya`, which `tools` does not cover; did you mean `pay`"):
        ResilienceMiddleware(tools=["pay"], key={"pya": str})


@pytest.mark.parametrize("options", [*MISSPELT, {"fallbacks": {"pya": [search]}}])
def test_adk_refuses_a_misspelt_tool_when_it_has_them_all(options):
    with pytest.raises(ValueError, match=r"names `pya`.*\(`pay`, `search`\); did you mean `pay`"):
        resilient_tools([pay, search], **options)


async def test_adk_warns_once_when_every_toolset_has_been_listed(warned):
    options = {"key": {"pay": str}, "verify": {"refund": str}, "safe": ["search", "get_*"]}
    first, second = resilient_tools([Toolset(search), Toolset(pay)], **options)
    await first.get_tools()
    assert warned() == []
    for _ in range(2):
        assert [each.name for each in await second.get_tools()] == ["pay"]
    (warning,) = warned()
    assert warning.startswith("`verify` names `refund`")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ResilienceMiddleware(safe=tool(pay)), "`safe` must be a list"),
        (lambda: ResilienceMiddleware(fallbacks="openai:m"), "`fallbacks` must be a list of models"),
        (lambda: ResilienceMiddleware(tool_fallbacks=[tool(pay)]), "`tool_fallbacks` must map"),
        (lambda: ResilienceMiddleware(tool_fallbacks={"pay": tool(pay)}), r"\['pay'\]` must be a list"),
        (lambda: ResilienceMiddleware(prices={"input": 1, "output": 2}), "`prices` must map"),
        (lambda: ResilienceMiddleware(prices=Prices(1, 2)), "`prices` must map"),
        (lambda: ToolRetryMiddleware(tools="pay"), "`tools` must be a list"),
        (lambda: resilient_tools([pay], safe=pay), "`safe` must be a list"),
        (lambda: resilient_tools([pay], fallbacks=[pay]), "`fallbacks` must map"),
        (lambda: resilient_tools([pay], fallbacks={"pay": pay}), r"\['pay'\]` must be a list"),
    ],
)
def test_an_option_of_the_wrong_shape_is_named(build, message):
    with pytest.raises(TypeError, match=message):
        build()


def test_an_adk_models_prices_and_fallbacks_are_checked(provider):
    model = gemini(provider(Answer("hi")))
    with pytest.raises(TypeError, match="`prices` must map"):
        ResilientLlm(model, prices={"input": 1, "output": 2})
    with pytest.raises(TypeError, match="`fallbacks` must be a list of models"):
        ResilientLlm(model, fallbacks=model)
    with pytest.warns(UserWarning, match="none of the targets .`gemini-2.5-flash`"):
        ResilientLlm(model, prices={"flash": Prices(1, 2)})


def test_prices_that_miss_the_agents_model_draw_a_warning(driver, provider):
    middleware = ResilienceMiddleware(prices={"n": Prices(1, 2)})
    with pytest.warns(UserWarning, match="none of the targets .`m`"):
        assert answer(driver.invoke(create_agent(gpt(provider(Answer("hi"))), middleware=[middleware]))) == "hi"
