/** A write's arguments as JSON that is the same whenever, and in whichever process, they are the same. */

import { createHash } from "node:crypto";
import { types } from "node:util";

import { isObject, isPlainObject } from "../options.js";

const DEEPEST = 50;

/** A field of the second argument that the AI SDK, Anthropic's tool runner and OpenAI's each give a tool. */
const SDK_CONTEXTS = ["toolCallId", "toolUse", "finalChatCompletion"];

export const digest = (data: string | NodeJS.ArrayBufferView) => createHash("sha256").update(data).digest("hex");

/**
 * The arguments by name: the fields of a lone object, as a tool's are, or else "0", "1" and so on.
 *
 * A signal is no part of a write, and nor are options that hold nothing else, or what an SDK passes after a tool's input.
 */
export function byName(args: readonly unknown[]): Record<string, unknown> {
  const isBlank = (value: unknown) => value === undefined || value instanceof AbortSignal;
  const isSaid = (value: unknown) => !(isBlank(value) || (isPlainObject(value) && Object.values(value).every(isBlank)));
  const isTool = isObject(args[1]) && SDK_CONTEXTS.some((field) => field in (args[1] as object));
  const said = args.slice(0, isTool ? 1 : args.findLastIndex(isSaid) + 1);
  const fields = Object.entries<unknown>(said.length === 1 && isPlainObject(said[0]) ? said[0] : said);
  return Object.fromEntries(fields.filter(([, value]) => !isBlank(value)));
}

/** Whether JSON gives the value back as it is, but for fields that are `undefined`. */
export function isJson(value: unknown, depth = 0): boolean {
  if (!isObject(value)) return value === null || ["string", "boolean"].includes(typeof value) || Number.isFinite(value);
  if (depth >= DEEPEST) return false;
  if (Array.isArray(value)) return Array.from(value as unknown[]).every((item) => isJson(item, depth + 1));
  return isPlainObject(value) && Object.values(value).every((item) => item === undefined || isJson(item, depth + 1));
}

/** The value as JSON, in which whatever JSON cannot hold has something that stands for it. */
export function canonical(value: unknown, within: readonly object[] = []): unknown {
  if (value === undefined || value instanceof AbortSignal) return undefined;
  if (typeof value === "function") return `function ${value.name}`;
  if (typeof value === "bigint" || typeof value === "symbol") return value.toString();
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  if (!isObject(value)) return value;
  if (types.isAnyArrayBuffer(value)) return `sha256:${digest(new Uint8Array(value))}`;
  if (types.isArrayBufferView(value)) return `sha256:${digest(value)}`;
  if (within.includes(value)) return "...";
  if (within.length >= DEEPEST) throw new RangeError(`a write's arguments may be nested at most ${DEEPEST} deep`);

  const inner = (item: unknown) => canonical(item, [...within, value]);
  if (typeof value.toJSON === "function") return inner((value.toJSON as () => unknown)());
  if (types.isSet(value) || types.isMap(value)) return Array.from(value, (item) => JSON.stringify(inner(item))).sort();
  // An iterator would be used up by reading it.
  if (Symbol.iterator in value && !("next" in value)) return Array.from(value as Iterable<unknown>, inner);
  const fields = fieldsOf(value, within);
  return Object.fromEntries(fields.map(([name, item]) => [name, inner(item)]));
}

/** An instance deep inside others is most likely part of a client, whose state differs from call to call. */
function fieldsOf(instance: object, within: readonly object[]): [string, unknown][] {
  if (isPlainObject(instance)) return Object.entries(instance);
  const isDeep = within.filter((outer) => !isPlainObject(outer) && !Array.isArray(outer)).length > 1;
  return Object.entries(instance).filter(([name, item]) => !name.startsWith("_") && !(isDeep && isObject(item)));
}
