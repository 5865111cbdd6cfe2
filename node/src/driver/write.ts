/** A write's claim on the ledger, and the text in which its result is kept there. */

import { randomUUID } from "node:crypto";

import { describe } from "../errors.js";
import { log } from "../log.js";
import { native, toJson } from "../native.js";
import { canonical, isJson } from "./arguments.js";

// What JSON cannot hold is kept here, for repeats on this thread. The words are those of the Python package too.
const remembered = new Map<string, unknown>();
const MOST_REMEMBERED = 256;
const NOT_JSON = "kept in memory as ";
const ERROR_NAME = /\[kept in memory as (\w+)\] /;
const LONGEST_RESULT = 1 << 20;

/** One call of a tool that has side effects. */
export interface Write {
  operation: string;
  arguments: Record<string, unknown>;
  key: string | undefined;
  scope: string;
  /** Names this very call, so that a replay of it is the same write. */
  callId?: string | undefined;
  store: string | undefined;
  verify: (() => unknown) | undefined;
  encode?: ((result: never) => string) | undefined;
  decode?: ((text: string) => unknown) | undefined;
  unknownHoldMs: number | undefined;
  keepForMs: number | undefined;
  labels: Readonly<Record<string, unknown>>;
}

/** The write as the bridge's `WriteOptions`. `within` is the id of the write that it is made inside. */
export function claimOf(write: Write, within: string | undefined): string {
  const labels = Object.entries(write.labels).filter(([, value]) => value !== undefined && value !== null);
  return toJson({
    operation: write.operation,
    arguments: canonical(write.arguments),
    inexact: Object.keys(write.arguments).filter((name) => !isJson(write.arguments[name])),
    key: write.key,
    scope: write.scope,
    call_id: write.callId,
    unknown_hold: write.unknownHoldMs && write.unknownHoldMs / 1000,
    keep_for: write.keepForMs && write.keepForMs / 1000,
    labels: Object.fromEntries(labels.map(([name, value]) => [name, String(value)])),
    within,
  });
}

/** Never throws: the write has happened, and must be recorded whatever it returned. */
export function resultText({ encode, operation }: Pick<Write, "encode" | "operation">, result: unknown): string {
  if (result === undefined) return "undefined";
  try {
    const text = encode ? encode(result as never) : isJson(result) ? JSON.stringify(result) : undefined;
    if (text !== undefined && Buffer.byteLength(text) <= LONGEST_RESULT) return text;
  } catch {
    log("warn", `${native.printable(operation)}: its result could not be encoded`);
  }
  return NOT_JSON + remember(result);
}

/** Gives nothing if the result cannot be decoded, or was kept only in a memory that no longer has it. */
export function storedResult({ decode }: Write, text: string): { value: unknown } | undefined {
  if (text === "undefined") return { value: undefined };
  if (text.startsWith(NOT_JSON)) return recall(text.slice(NOT_JSON.length));
  try {
    return { value: (decode ?? JSON.parse)(text) as unknown };
  } catch {
    // A person may give `undaunted resolve` plain text.
    return decode ? undefined : { value: text };
  }
}

/** The name under which this thread remembers the error, then its description. */
export const errorText = (error: unknown) => `[${NOT_JSON}${remember(error)}] ${describe(error).slice(0, 2000)}`;

/** A message that quotes an `errorText`, fit to be read. */
export const withoutNames = (message: string) => message.replace(ERROR_NAME, "");

/** The error that `errorText` was given, if this thread still has it. */
export const storedError = (text: string) => recall(ERROR_NAME.exec(text)?.[1] ?? "");

function remember(value: unknown): string {
  const name = randomUUID().replaceAll("-", "");
  const [oldest] = remembered.set(name, value).keys();
  if (remembered.size > MOST_REMEMBERED && oldest) remembered.delete(oldest);
  return name;
}

const recall = (name: string) => (remembered.has(name) ? { value: remembered.get(name) } : undefined);
