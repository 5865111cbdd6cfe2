/** How a tool call becomes a write: its conversation, its key, its scope and its check. */

import { randomUUID } from "node:crypto";

import { byName } from "../driver/arguments.js";
import { attemptsAround } from "../driver/context.js";
import type { Write } from "../driver/write.js";
import { asName } from "../naming.js";
import { isObject } from "../options.js";
import { lifetimes } from "../writing.js";
import type { AnyTool, ToolContext, ToolsOptions } from "./options.js";

const runs = new WeakMap<object, string>();

export function conversationOf({ conversation }: ToolsOptions, context: Partial<ToolContext>): string {
  if (conversation !== undefined) {
    const id = typeof conversation === "string" ? conversation : conversation(context as ToolContext);
    return `ai-sdk chat ${required("conversation", id)}`;
  }
  // A subagent starts afresh for each task, and would repeat a write that is in doubt.
  const delegated = attemptsAround().findLast((attempt) => attempt.conversation)?.conversation;
  // The SDK gives a run no id, but hands each of its steps the same objects. Many runs may share a system message.
  const first = context.messages?.find(({ role }) => role !== "system");
  if (delegated || !first) return delegated ?? randomUUID();
  const run = runs.get(first) ?? randomUUID();
  runs.set(first, run);
  return run;
}

/** Gives the write that a call of this tool makes. */
export function toolWriting(name: string, tool: AnyTool, options: ToolsOptions) {
  const { store, labels, scope: scopes } = options;
  const own = <Value>(byTool: Record<string, Value> | undefined) =>
    byTool && Object.hasOwn(byTool, name) ? byTool[name] : undefined;
  const [keyOf, verify] = [own(options.key), own(options.verify)];
  // The model gets the result as JSON anyway, unless the tool has its own use for it.
  const common = {
    operation: name,
    store,
    encode: tool.toModelOutput ? undefined : JSON.stringify,
    ...lifetimes(options),
  };

  return (input: unknown, context: ToolContext, conversation: string): Write => {
    const given = asName("key", keyOf?.(input));
    // "" as a key would make all such calls one write.
    const key = given === "" ? undefined : given;
    // A scope that was chosen for keys must not make two customers' like calls of another tool one write.
    const chosen = isObject(scopes) ? own(scopes) : key !== undefined || !options.key ? scopes : undefined;
    const scope = chosen && required("scope", typeof chosen === "string" ? chosen : chosen(input, context));
    return {
      ...common,
      arguments: byName([input]),
      key,
      scope: scope ? `scope ${scope}` : conversation,
      callId: options.conversation === undefined ? undefined : callId(conversation, context),
      verify: verify && (() => verify(input)),
      labels: { tool_call: context.toolCallId, ...(typeof labels === "function" ? labels(input, context) : labels) },
    };
  };
}

/** With the length of the history, since some providers number their calls anew in each message. */
const callId = (conversation: string, { toolCallId, messages }: Partial<ToolContext>) =>
  toolCallId && `${conversation} ${messages?.length ?? 0} ${toolCallId}`;

function required(option: string, value: unknown): string {
  const name = asName(option, value);
  if (!name) throw new TypeError(`\`${option}\` gave no name, so the tool was not run`);
  return name;
}
