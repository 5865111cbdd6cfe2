/** The calls of one of the AI SDK's tools. */

import { property } from "../classify/lineage.js";
import type { Attempt } from "../driver/attempt.js";
import { Call } from "../driver/call.js";
import { gateOf, Plan } from "../driver/plan.js";
import { isAsyncGeneratorFunction, Relay } from "../driver/relay.js";
import { follow } from "../following.js";
import { hooksOf } from "../hook-options.js";
import { isObject } from "../options.js";
import type { Policy } from "../policy.js";
import { presented } from "./errors.js";
import { type AnyTool, type Execute, isDeclaredWrite, lists, type ToolContext, type ToolsOptions } from "./options.js";
import { takeTurn } from "./turns.js";
import { conversationOf, toolWriting } from "./writes.js";

const isAsyncIterable = (value: unknown): value is AsyncIterable<unknown> =>
  typeof property(value, Symbol.asyncIterator) === "function";

/** The `execute` that stands in for the tool's own. */
export function protectedExecute(name: string, tool: AnyTool, policy: Policy, options: ToolsOptions): Execute {
  const tools = [tool, ...(lists(options, "fallbacks", name) ? (options.fallbacks?.[name] ?? []) : [])];
  const isDeclared = isDeclaredWrite(options, name);
  const isSafe = !isDeclared && lists(options, "safe", name);
  const writeOf = isSafe ? undefined : toolWriting(name, tool, options);
  const targets = tools.map((each, index) => ({
    name: index ? `${name} fallback ${index}` : name,
    gate: gateOf(each),
  }));
  const plan = new Plan(name, policy, targets, {
    effect: isSafe ? "safe" : lists(options, "singleRequest", name) ? "single_request" : "write",
    deduplicated: lists(options, "deduplicated", name),
    store: options.store,
  });
  const hooks = { ...hooksOf(options), present: (error: unknown) => presented(error, isSafe || isDeclared) };
  const isGenerator = lists(options, "streaming", name) || isAsyncGeneratorFunction(tool.execute as object);
  let hasStreamed = false;

  // A test of a tool that does not use its context may give it none.
  return (input, given?: ToolContext) => {
    const context = given ?? ({} as ToolContext);
    const conversation = conversationOf(options, context);
    const write = writeOf?.(input, context, conversation);
    const relay = new Relay(true);
    let isPromised = false;
    const send = (attempt: Attempt) => {
      attempt.conversation = conversation;
      const abortSignal = follow(context.abortSignal, attempt.signal);
      const output = (tools[attempt.target] as { execute: Execute }).execute(input, { ...context, abortSignal });
      if (attempt.target === 0) hasStreamed = isAsyncIterable(output);
      if (!isAsyncIterable(output)) return output;
      return isPromised ? lastOf(output) : relay.pump(output, attempt);
    };
    const turn = isObject(context.messages) ? takeTurn(context.messages) : undefined;
    const call = new Call(plan, { ...hooks, turn }, send, [context.abortSignal], write);
    // The SDK has to know at once whether a call streams. One that shows it too late gives only its result.
    isPromised = !(isGenerator || relay.isOpen || hasStreamed);
    return isPromised ? call.result : relay.items(call);
  };
}

async function lastOf(items: AsyncIterable<unknown>): Promise<unknown> {
  let last: unknown;
  for await (last of items);
  return last;
}
