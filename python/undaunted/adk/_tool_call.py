"""One call of an ADK tool, on its way through the engine."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from google.adk.events import Event, RequestInput
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext

from undaunted import GIVE_UP, ErrorMessage, Failure, Retry
from undaunted._agent.targets import gate_of
from undaunted._agent.tools import NOT_RUN, Paused, ToolRules, delegated_scope, running
from undaunted._agent.writes import MissingArgument, ToolUse
from undaunted._driver import Attempt, Call, Hooks, Target
from undaunted._options import names_in
from undaunted.adk import _stored
from undaunted.adk._error_callbacks import offer
from undaunted.adk._private import NodeInterruptedError, declaration_of
from undaunted.adk._tool_errors import error_in, run_revealing
from undaunted.adk._turns import Turn, off_the_loop
from undaunted.adk._twins import twin

# What ADK returns in place of calling a function with bad arguments.
_BAD_ARGUMENTS = re.compile(r"Invoking `[^`]+\(\)` failed (as the following mandatory|due to argument validation)")


class ToolRunner:
    """Runs the calls of `wrapped`, which stands in for the first of `tools`.

    With `uses_threads`, sync functions leave the event loop. With `is_fallback`, it runs within one attempt of a safe
    tool's call.
    """

    def __init__(
        self,
        tools: list[BaseTool],
        toolset: object,
        rules: ToolRules,
        hooks: Hooks,
        *,
        uses_threads: bool,
        is_fallback: bool = False,
    ) -> None:
        self.wrapped = twin(tools[0], run_async=self.run)
        self._name = tools[0].name
        self._safe = rules.is_safe(self._name, _annotations(tools[0]))
        # Whose gate each has. A toolset makes its tools anew for each invocation, as each agent does a function's.
        self._owners: list[object] = [getattr(tool, "func", tool) for tool in tools]
        self._owners[0] = toolset or self._owners[0]
        self._tools = tools
        self._uses_threads = uses_threads
        self._rules = rules
        self._hooks = rules.warning(hooks)
        self._is_fallback = is_fallback
        own_hooks = Hooks(adapt=hooks.adapt)
        self._own_writes = {
            index: ToolRunner([tool], None, rules, own_hooks, uses_threads=uses_threads, is_fallback=True)
            for index, tool in enumerate(tools)
            if self._safe and rules.is_write_of_its_own(tool.name, _annotations(tool))
        }

    async def run(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        turn, errors = Turn(tool_context), list[Exception]()

        def on_retry(retry: Retry) -> Any:
            turn.pass_on()
            return self._hooks.on_retry(retry) if self._hooks.on_retry else None

        def on_failure(error: Exception) -> Any:
            turn.pass_on()
            errors.append(error)
            return self._hooks.on_failure(error) if self._hooks.on_failure else GIVE_UP

        hooks = replace(self._hooks, on_retry=on_retry, on_failure=on_failure)
        try:
            async with turn.taken():
                result = await self._call(args, tool_context, hooks, turn)
        except Paused as paused:
            if isinstance(paused.outcome, NodeInterruptedError):
                raise paused.outcome from None
            return paused.outcome
        except MissingArgument as missing:
            return {"error": str(missing)}
        if not isinstance(result, ErrorMessage):
            return result
        is_agents = _event_of(tool_context) is not None
        answer = await offer(errors[-1], self.wrapped, args, tool_context, is_agents=is_agents) if errors else None
        return {"error": str(result), **names_in(result)} if answer is None else answer

    async def _call(self, args: dict[str, Any], context: ToolContext, hooks: Hooks, turn: Turn) -> Any:
        declined: list[Any] = []

        async def send(attempt: Attempt) -> Any:
            if declined:
                # A person's "no" holds for the fallbacks too.
                return declined[0]
            with turn.attempt(attempt):
                result = await self._attempt(attempt, _copied(args), context)
            confirmation = context.tool_confirmation
            # Any other answer may tell of something that the tool did instead.
            if confirmation and not confirmation.confirmed and error_in(result):
                declined.append(result)
            return result

        def not_run(result: object) -> Failure | None:
            return NOT_RUN if declined or _BAD_ARGUMENTS.match(error_in(result)) else None

        pairs = zip(self._tools, self._owners, strict=True)
        targets = [Target(tool.name, gate_of(owner, tool.name)) for tool, owner in pairs]
        plan = self._rules.plan(self._name, targets, safe=self._safe, is_fallback=self._is_fallback)
        if self._safe:
            return await Call(plan, hooks).arun(send)
        encode, decode = partial(_stored.encode, context), partial(_stored.decode, context)
        write = self._rules.writes.write(_use(self._tools[0], args, context), encode=encode, decode=decode)
        return await Call(plan, replace(hooks, inspect=not_run), write).arun(send)

    async def _attempt(self, attempt: Attempt, args: dict[str, Any], context: ToolContext) -> Any:
        """Raises `Paused` if the tool has stopped to ask something, in any of ADK's ways."""
        tool, own = self._tools[attempt.target_index], self._own_writes.get(attempt.target_index)
        # With a pool, ADK takes sync functions off the loop itself, and runs several at once.
        if self._uses_threads and not (context.run_config and context.run_config.tool_thread_pool_config):
            tool = off_the_loop(tool)
        # An `AgentTool` makes a session for each call. Any other tool that runs an agent chooses its own.
        with running(attempt, _conversation(context) if isinstance(tool, AgentTool) or own else None):
            try:
                result = await (own.run(args=args, tool_context=context) if own else run_revealing(tool, args, context))
            except NodeInterruptedError as interrupt:
                raise Paused(interrupt) from None
        requests = {*context.actions.requested_tool_confirmations, *context.actions.requested_auth_configs}
        # Only a workflow pauses at a request that is returned. An agent hands it to its model.
        if context.function_call_id in requests or (isinstance(result, RequestInput) and not _event_of(context)):
            raise Paused(result)
        return result


def _copied(value: Any) -> Any:
    """Arguments for one attempt to change as it likes. A live object, which a workflow may pass, stays itself."""
    if type(value) is dict:
        return {name: _copied(item) for name, item in value.items()}
    return [_copied(item) for item in value] if type(value) is list else value


def _use(tool: BaseTool, args: dict[str, Any], context: ToolContext) -> ToolUse:
    event, session, call_id = _event_of(context), context.session, context.function_call_id
    if event is not None:
        # The event and the function call together, since some providers number their calls anew in each message.
        call_id = f"{event.id} {call_id}"
    elif context.node_path:
        # A workflow's tool node makes up a new id each time that it resumes.
        call_id = f"{context.invocation_id} {context.node_path}"
    return ToolUse(
        name=tool.name,
        arguments=args,
        schema=partial(_schema, tool),
        conversation=_conversation(context),
        call_id=call_id,
        made_at=None if event is None else event.timestamp,
        labels={"thread": session.id, "user": session.user_id, "tool_call": context.function_call_id},
        context={"tool_context": context, "context": context, "state": context.state},
    )


def _conversation(context: ToolContext) -> str:
    session = context.session
    return delegated_scope.get() or json.dumps(["adk session", session.app_name, session.user_id, session.id])


def _event_of(context: ToolContext) -> Event | None:
    """The event in which the model made this call."""
    for event in reversed(context.session.events):
        if any(call.id == context.function_call_id for call in event.get_function_calls()):
            return event
    return None


def _schema(tool: BaseTool) -> Mapping[str, Mapping[str, Any]]:
    declaration = declaration_of(tool)
    fields = declaration.model_dump(exclude_none=True) if declaration else {}
    properties: Mapping[str, Any] = (fields.get("parameters_json_schema") or fields.get("parameters") or {}).get(
        "properties", {}
    )
    return properties


def _annotations(tool: BaseTool) -> Mapping[str, Any]:
    annotations = getattr(getattr(tool, "raw_mcp_tool", None), "annotations", None)
    return annotations.model_dump() if annotations else {}
