/** What `resilient` takes. */

import type { Verdict } from "./driver/hooks.js";
import type { Duration } from "./duration.js";
import { type FailureMode, HOOK_OPTIONS, type HookOptions } from "./hook-options.js";
import type { Naming } from "./naming.js";
import {
  ANYTHING,
  BOOLEAN,
  checkOptions,
  either,
  FUNCTION,
  listOf,
  OBJECT,
  type Shape,
  type Shapes,
  TEXT,
} from "./options.js";
import type { StoreOptions } from "./pending.js";
import { POLICY_OPTIONS, type PolicyOptions } from "./policy.js";
import type { Prices, Usage } from "./report.js";

export type Labels = Readonly<Record<string, string | number | boolean | null | undefined>>;

/** As `NoInfer`, which would make a function with fewer parameters unfit for a list of arguments. */
export type Fixed<Args extends unknown[]> = [Args][Args extends unknown ? 0 : never];

/** A function, or a name for it and the function. */
export type Fallback<Args extends unknown[], Result> =
  ((...args: Args) => Result) | readonly [name: string, fallback: (...args: Args) => Result];

/** Each of these implies `write: true`. */
export interface WriteOptions<Args extends unknown[], Result> {
  /** Calls with one key are one write. Without it, equal arguments are a repeat only until the first is answered. */
  key?: Naming<Args> | undefined;
  /** Writes in different scopes, such as users, are independent. */
  scope?: Naming<Args> | undefined;
  /** Finds out whether a write in doubt happened. */
  verify?: ((...args: Args) => Verdict<Result> | PromiseLike<Verdict<Result>>) | undefined;
  /** The function makes one request, so a refused connection or a 4xx shows that nothing happened. */
  singleRequest?: boolean | undefined;
  /** The receiver drops repeats of `currentKey()`, so a write in doubt may be sent to it again. */
  deduplicated?: boolean | undefined;
  /** With no key, how long an unknown outcome blocks repeats. */
  unknownHold?: Duration | undefined;
  /** How long a result is kept, and its key names the write. */
  keepFor?: Duration | undefined;
  /** Shown with a pending write. */
  labels?: Labels | ((...args: Args) => Labels) | undefined;
  /** With `decode`, turns a result that is not JSON into text for the store, and back. */
  encode?: ((result: Result) => string) | undefined;
  decode?: ((text: string) => Result) | undefined;
}

/** `Result` is what the function resolves to, or yields. `Output` is what a fallback may return. */
export interface Options<
  Args extends unknown[] = unknown[],
  Result = unknown,
  Mode extends FailureMode = FailureMode,
  Answer = unknown,
  Output = Result | PromiseLike<Result>,
>
  extends PolicyOptions, HookOptions<Mode, Answer>, StoreOptions, WriteOptions<Args, Result> {
  /** For reports, logs and the ledger. By default, the function's own. */
  name?: string | undefined;
  /** Tried in order, with the same arguments. */
  fallbacks?: readonly Fallback<Args, Output>[] | undefined;
  /** A name under which functions that call one target share a gate, or `false` for no gate. */
  gate?: string | boolean | undefined;
  /** Aborts every call, or gives the signal of one. A signal in a call's last argument needs no mention here. */
  signal?: AbortSignal | ((...args: Args) => AbortSignal | undefined) | undefined;
  /** After an invalid or overlong request, returns new arguments, or nothing. */
  repair?: ((error: unknown, ...args: Args) => [...Args] | undefined | PromiseLike<[...Args] | undefined>) | undefined;
  /** Gives the tokens of a result, for the report. */
  usage?: ((result: Result) => Usage | null | undefined) | undefined;
  /** The primary's prices, or each target's by its name. */
  prices?: Prices | Readonly<Record<string, Prices>> | undefined;
  /** It has side effects, so it is recorded in the ledger and never repeated blindly. */
  write?: boolean | undefined;
}

export const FALLBACK = either(FUNCTION, [
  "a [name, function] pair",
  (value) => Array.isArray(value) && value.length === 2 && TEXT[1](value[0]) && FUNCTION[1](value[1]),
]);

const WRITE_OPTIONS: Shapes<WriteOptions<never, never>> = {
  key: either(TEXT, FUNCTION),
  scope: either(TEXT, FUNCTION),
  verify: FUNCTION,
  singleRequest: BOOLEAN,
  deduplicated: BOOLEAN,
  unknownHold: ANYTHING,
  keepFor: ANYTHING,
  labels: either(OBJECT, FUNCTION),
  encode: FUNCTION,
  decode: FUNCTION,
};

const OPTIONS: Shapes<Options> = {
  ...POLICY_OPTIONS,
  ...HOOK_OPTIONS,
  ...WRITE_OPTIONS,
  name: TEXT,
  fallbacks: listOf(FALLBACK),
  gate: either(TEXT, BOOLEAN),
  signal: either(["an AbortSignal", (value) => value instanceof AbortSignal], FUNCTION),
  repair: FUNCTION,
  usage: FUNCTION,
  prices: OBJECT,
  store: TEXT,
  write: BOOLEAN,
};

const PRICE: Shape = ["a number of 0 or more", (value) => Number.isFinite(value) && Number(value) >= 0];

/** Throws unless the options are sound, and returns whether they describe a write. */
export function checkResilientOptions(options: Options): boolean {
  checkOptions("`resilient`", options, OPTIONS);
  const implied = Object.keys(WRITE_OPTIONS).find((name) => (options[name as keyof Options] ?? false) !== false);
  if (implied && options.write === false)
    throw new TypeError(`\`${implied}\` is only for writes, but \`write\` is false`);
  if (!options.encode !== !options.decode) throw new TypeError("`encode` and `decode` must be given together");
  if (options.prices && !options.usage) {
    throw new TypeError("`prices` needs `usage`, a function that gives the tokens of a result");
  }
  return options.write === true || implied !== undefined;
}

/** Reads `prices` as those of each target, by its name. */
export function priceList(prices: Options["prices"] = {}, primary: string): Map<string, Prices> {
  const isOne = Object.values(prices).some((value) => typeof value === "number");
  const list = new Map(isOne ? [[primary, prices as Prices]] : Object.entries(prices as Record<string, Prices>));
  for (const each of list.values()) {
    checkOptions("`prices`", each, { input: PRICE, output: PRICE, cachedInput: PRICE });
    if (!("input" in each && "output" in each)) throw new TypeError("`prices` needs both `input` and `output`");
  }
  return list;
}
