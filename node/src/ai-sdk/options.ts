/** What `resilientTools` takes. The AI SDK's types are described by their shape, so it is no dependency. */

import type { Verdict } from "../driver/hooks.js";
import type { Duration } from "../duration.js";
import { HOOK_OPTIONS, type HookOptions } from "../hook-options.js";
import {
  ANYTHING,
  checkOptions,
  either,
  FUNCTION,
  isObject,
  isPlainObject,
  listOf,
  OBJECT,
  recordOf,
  type Shapes,
  TEXT,
} from "../options.js";
import type { StoreOptions } from "../pending.js";
import { POLICY_OPTIONS, type PolicyOptions } from "../policy.js";
import type { Labels } from "../resilient-options.js";
import { nearest, quoted, suggestion } from "../spelling.js";

/** The second argument of a tool's `execute`. */
export interface ToolContext {
  toolCallId: string;
  messages: readonly { role: string }[];
  abortSignal?: AbortSignal | undefined;
  experimental_context?: unknown;
}

export type Execute = (input: unknown, context: ToolContext) => unknown;

export interface AnyTool {
  execute?: ((input: never, context: never) => unknown) | undefined;
  toModelOutput?: unknown;
}

/** The SDK's `Tool` is a union, in which `execute` is optional. */
type InputOf<Tool> = FirstParameter<Tool["execute" & keyof Tool]>;
type FirstParameter<Method> = Method extends (input: infer Input, context: never) => unknown ? Input : never;

type Name = string | number | bigint;
type Scope<Input> = string | ((input: Input, context: ToolContext) => Name);
type Names<Tools> = readonly ((keyof Tools & string) | `${string}*${string}`)[];

export interface ToolsOptions<Tools = Record<string, { execute?: Execute }>>
  extends PolicyOptions, HookOptions, StoreOptions {
  /** The tools that are harmless to repeat, by name or glob. Every other tool is a write. */
  safe?: Names<Tools> | undefined;
  /** The writes that make one request, so that a refused connection or a 4xx shows that nothing happened. */
  singleRequest?: Names<Tools> | undefined;
  /** The writes whose receiver drops repeats of `currentKey()`. */
  deduplicated?: Names<Tools> | undefined;
  /** The tools whose `execute` returns an async iterable without being an `async function*`. */
  streaming?: Names<Tools> | undefined;
  /** Calls of a tool with one key, in one scope, are one write. */
  key?: { [Tool in keyof Tools]?: (input: InputOf<Tools[Tool]>) => Name | undefined } | undefined;
  /** Finds out whether a write in doubt happened. */
  verify?: { [Tool in keyof Tools]?: (input: InputOf<Tools[Tool]>) => Verdict | PromiseLike<Verdict> } | undefined;
  /** The calls among which a key names one write, for all tools or for each. By default, the conversation. */
  scope?: Scope<unknown> | { [Tool in keyof Tools]?: Scope<InputOf<Tools[Tool]>> } | undefined;
  /** The id of the chat. By default a conversation is known by its first message, the very object. */
  conversation?: string | ((context: ToolContext) => Name) | undefined;
  /** Tools that are tried in order, with the same input. */
  fallbacks?: { [Tool in keyof Tools]?: readonly AnyTool[] } | undefined;
  labels?: Labels | ((input: unknown, context: ToolContext) => Labels) | undefined;
  unknownHold?: Duration | undefined;
  keepFor?: Duration | undefined;
}

const SCOPE = either(TEXT, FUNCTION);

const OPTIONS: Shapes<ToolsOptions> = {
  ...POLICY_OPTIONS,
  ...HOOK_OPTIONS,
  safe: listOf(TEXT),
  singleRequest: listOf(TEXT),
  deduplicated: listOf(TEXT),
  streaming: listOf(TEXT),
  key: recordOf(FUNCTION),
  verify: recordOf(FUNCTION),
  scope: either(SCOPE, recordOf(SCOPE)),
  conversation: SCOPE,
  fallbacks: recordOf(
    listOf(["a tool with `execute`", (tool) => isObject(tool) && typeof tool.execute === "function"]),
  ),
  labels: either(OBJECT, FUNCTION),
  store: TEXT,
  unknownHold: ANYTHING,
  keepFor: ANYTHING,
};

const ABOUT_WRITES = ["singleRequest", "deduplicated", "key", "verify", "scope"] as const;
type Listing = (typeof ABOUT_WRITES)[number] | "safe" | "streaming" | "fallbacks";

function namesIn(options: ToolsOptions, option: Listing): string[] {
  const value: unknown = options[option];
  return Array.isArray(value) ? (value as string[]) : isPlainObject(value) ? Object.keys(value) : [];
}

/** Whether the option has this tool, by name or by glob. */
export function lists(options: ToolsOptions, option: Listing, tool: string): boolean {
  const pattern = (glob: string) => glob.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*");
  return namesIn(options, option).some((glob) => new RegExp(`^${pattern(glob)}$`).test(tool));
}

export const isDeclaredWrite = (options: ToolsOptions, tool: string) =>
  ABOUT_WRITES.some((option) => lists(options, option, tool));

/** A misspelt name would leave a write without the protection that was meant for it. */
export function checkToolsOptions(options: ToolsOptions, tools: string[]): void {
  checkOptions("`resilientTools`", options, OPTIONS);
  for (const option of [...ABOUT_WRITES, "safe", "streaming", "fallbacks"] as const) {
    const name = namesIn(options, option).find((each) => !each.includes("*") && !tools.includes(each));
    if (name === undefined) continue;
    // What is nearest to `getUser` may be `setUser`, and nobody should be advised to call that safe.
    const ending = suggestion(option === "safe" ? undefined : nearest(name, tools));
    throw new TypeError(`\`${option}\` names \`${name}\`, which is not among the tools (${quoted(tools)})${ending}`);
  }
  const both = namesIn(options, "safe").find((name) => isDeclaredWrite(options, name));
  if (both) throw new TypeError(`\`${both}\` is in \`safe\`, and also has an option that is only for writes`);
}
