/** A write's arguments as JSON that is the same whenever, and in whichever process, they are the same. */

import { createHash } from "node:crypto";
import { types } from "node:util";

import { property } from "../classify/lineage.js";
import { warn } from "../log.js";
import { isObject, isPlainObject } from "../options.js";
import { isRequest } from "../requests.js";

const DEEPEST = 50;

/** Whether it is what the AI SDK, Anthropic's tool runner or OpenAI's gives a tool after its input. */
function isSdkContext(value: unknown): boolean {
  if (!isObject(value)) return false;
  // A user's own record of a tool call has its id too.
  if ("toolCallId" in value) return "messages" in value || !isJson(value);
  return "toolUse" in value || "finalChatCompletion" in value;
}

export const digest = (data: string | NodeJS.ArrayBufferView) => createHash("sha256").update(data).digest("hex");

/**
 * The arguments by name: the fields of a lone object, as a tool's are, or else "0", "1" and so on.
 *
 * A signal is no part of a write, and nor are options that hold nothing else, or what an SDK passes after a tool's input.
 */
export function byName(args: readonly unknown[]): Record<string, unknown> {
  const isBlank = (value: unknown) => value === undefined || value instanceof AbortSignal;
  const isSaid = (value: unknown) => !(isBlank(value) || (isPlainObject(value) && Object.values(value).every(isBlank)));
  const said = args.slice(0, isSdkContext(args[1]) ? 1 : args.findLastIndex(isSaid) + 1);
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
  return Object.fromEntries(fieldsOf(value, within).map(([name, item]) => [name, inner(item)]));
}

/** An instance deep inside others is most likely part of a client, whose state differs from call to call. */
function fieldsOf(instance: object, within: readonly object[]): [string, unknown][] {
  if (isPlainObject(instance)) return Object.entries(instance);
  const isDeep = within.filter((outer) => !isPlainObject(outer) && !Array.isArray(outer)).length > 1;
  return stateOf(instance).filter(([, item]) => !(isDeep && isObject(item)));
}

/** What an instance shows of itself: its public fields, or if it has none, its getters and its text. */
function stateOf(instance: object): [string, unknown][] {
  const read = (names: string[]) => names.map((name): [string, unknown] => [name, property(instance, name)]);
  // Their other getters change when they are used, or made again.
  if (isRequest(instance)) return read(["method", "url"]);
  if (instance instanceof Blob) return read(["name", "size", "type"]);

  const fields = Object.entries(instance).filter(([name]) => isPublic(name));
  if (types.isNativeError(instance)) return [...fields, ...read(["name", "message"])];
  return fields.length > 0 || isLive(instance) ? fields : [...read(gettersOf(instance)), ...textOf(instance)];
}

const isPublic = (name: string) => !name.startsWith("_");

/** A stream or a connection, whose getters tell how far it has got and not what it is. */
const isLive = (instance: object) => [Symbol.asyncIterator, "on", "addEventListener"].some((name) => name in instance);

function gettersOf(instance: object): string[] {
  const prototype = Object.getPrototypeOf(instance) as object | null;
  if (!prototype) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(prototype));
  return [...own.flatMap(([name, how]) => ("get" in how && isPublic(name) ? [name] : [])), ...gettersOf(prototype)];
}

function textOf(instance: unknown): [string, string][] {
  try {
    const text = String(instance);
    return text.startsWith("[object ") ? [] : [["toString", text]];
  } catch {
    return [];
  }
}

/** With no key, two writes that differ only in what cannot be read are taken for one while the first is in doubt. */
export function warnOfUnreadable(operation: string, named: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(named)) {
    if (!isObject(value) || !isUnreadable(value)) continue;
    warn(
      `the contents of the argument \`${name}\` of \`${operation}\` cannot be read, so writes that differ only in ` +
        "those can be taken for one. Give the write a `key`, or the argument a `toJSON`",
    );
  }
}

function isUnreadable(value: object): boolean {
  if (isRequest(value)) return value.body !== null;
  if (value instanceof Blob) return true;
  if (Symbol.iterator in value) return "next" in value;
  if ("toJSON" in value || types.isAnyArrayBuffer(value)) return false;
  return (Symbol.asyncIterator in value || stateOf(value).length === 0) && !isPlainObject(value);
}
