"""Mistakes in the options of the LangChain and ADK wrappers."""

import pytest
from adk_agents import gemini
from faulty_provider import Answer
from langchain.agents import create_agent
from langchain_agents import answer, gpt
from langchain_core.tools import tool
from scripted_tool import Script
from undaunted import Prices
from undaunted.adk import ResilientLlm, resilient_tools
from undaunted.langchain import ResilienceMiddleware, ToolRetryMiddleware

pay = Script("paid").function("pay")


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
