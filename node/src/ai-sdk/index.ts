/** `resilientTools`, which protects the tools of an agent that is built on the Vercel AI SDK. */

import { STREAM_LIMITS, warnIfSet } from "../driver/plan.js";
import { warn } from "../log.js";
import { check, isObject, recordOf } from "../options.js";
import { Policy, policyOf } from "../policy.js";
import { quoted } from "../spelling.js";
import { openStore } from "../stores.js";
import { type AnyTool, checkToolsOptions, type ToolsOptions } from "./options.js";
import { protectedExecute } from "./tool.js";

/**
 * Gives the same tools, with timeouts, retries, gates, fallbacks and the ledger around each `execute`.
 *
 * A tool is a write unless it is named in `safe`. All else about it, such as `needsApproval`, is as it was, and a tool
 * with no `execute` is left alone.
 */
export function resilientTools<Tools extends Record<string, AnyTool>>(
  tools: Tools,
  options?: NoInfer<ToolsOptions<Tools>>,
): Tools;
export function resilientTools(tools: Record<string, AnyTool>, options: ToolsOptions = {}): Record<string, AnyTool> {
  check("tools", tools, recordOf(["a tool", isObject]));
  checkToolsOptions(options, Object.keys(tools));
  warnOfUnscopedKeys(options);
  openStore(options.store);
  // An agent's tool may well be another agent, for which a minute is too little.
  const policy = policyOf(options, Policy.tool({ timeout: "10m" }));
  warnIfSet("`resilientTools`", policy, STREAM_LIMITS, "a tool has only its `timeout`");

  const wrapped = Object.entries(tools).map(([name, tool]) => {
    if (typeof tool.execute !== "function") return [name, tool] as const;
    const execute = { value: protectedExecute(name, tool, policy, options), enumerable: true, writable: true };
    const fields = { ...Object.getOwnPropertyDescriptors(tool), execute: { ...execute, configurable: true } };
    return [name, Object.create(Object.getPrototypeOf(tool) as object | null, fields) as AnyTool] as const;
  });
  return Object.fromEntries(wrapped);
}

function warnOfUnscopedKeys({ key = {}, scope, conversation }: ToolsOptions): void {
  const isScoped = (tool: string) => (isObject(scope) ? Object.hasOwn(scope, tool) : scope !== undefined);
  const unscoped = Object.keys(key).filter((tool) => !isScoped(tool) && conversation === undefined);
  if (unscoped.length === 0) return;
  warn(
    `the \`key\` of ${quoted(unscoped)} has no \`scope\`, so it names one write only within a run, and another run can ` +
      'repeat it. Pass a name such as scope: "shop", or a `conversation`',
  );
}
