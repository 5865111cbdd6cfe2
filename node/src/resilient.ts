/** `resilient`, which protects a function. */

import { reportOf } from "./driver/failing.js";
import type { Happened, Hooks } from "./driver/hooks.js";
import { Plan } from "./driver/plan.js";
import { isAsyncGeneratorFunction } from "./driver/relay.js";
import { type FailureMode, hooksOf } from "./hook-options.js";
import { warn } from "./log.js";
import { native } from "./native.js";
import { type AnyFunction, Operation } from "./operation.js";
import { check, FUNCTION } from "./options.js";
import { Policy, policyOf } from "./policy.js";
import { checkResilientOptions, type Fallback, type Fixed, type Options, priceList } from "./resilient-options.js";
import { quoted } from "./spelling.js";
import { writing } from "./writing.js";

/** What `onFailure` may put in place of a result. */
type Substitute<Mode, Answer> = Message<Mode> | Used<Awaited<Answer>>;

/** If the option is a function, there is no mode to infer, and TypeScript takes them all. */
type Message<Mode> = [FailureMode] extends [Mode] ? never : Mode extends "message" | "continue" ? string : never;

type Used<Answer> =
  Answer extends Happened<infer Result> ? Result : undefined extends Answer ? never : Exclude<Answer, symbol>;

/** The name of each `resilient` function that is a write. */
const writes = new WeakMap<object, string>();

/** Retries a generator until its first item, and never after. */
export function resilient<
  Args extends unknown[],
  Item,
  Return,
  Next,
  Mode extends FailureMode = "throw",
  Answer = never,
  This = unknown,
>(
  primary: (this: This, ...args: Args) => AsyncGenerator<Item, Return, Next>,
  options?: Options<Fixed<Args>, NoInfer<Item>, Mode, Answer, NoInfer<AsyncGenerator<Item> | Item | PromiseLike<Item>>>,
): (this: This, ...args: Args) => AsyncGenerator<Item | Substitute<Mode, Answer>, Return, Next>;
/**
 * Retries a function when its failure is worth retrying, and then tries its fallbacks.
 *
 * The function is taken to be safe to repeat, unless the options say that it is a write. If the call fails for good,
 * the original error is thrown, and `reportOf(error)` gives its report. An `AbortSignal` that is the last argument,
 * or its `signal`, ends the call at once.
 */
export function resilient<
  Args extends unknown[],
  Output,
  Mode extends FailureMode = "throw",
  Answer = never,
  This = unknown,
>(
  primary: (this: This, ...args: Args) => Output,
  options?: Options<Fixed<Args>, NoInfer<Awaited<Output>>, Mode, Answer>,
): (this: This, ...args: Args) => Promise<Awaited<Output> | Substitute<Mode, Answer>>;
export function resilient(primary: AnyFunction, options: Options = {}): AnyFunction {
  check("the first argument of resilient", primary, FUNCTION);
  const isWrite = checkResilientOptions(options);
  const name = options.name ?? (primary.name || "anonymous");
  const streaming = isAsyncGeneratorFunction(primary);
  if (Reflect.get(primary, Symbol.toStringTag) === "GeneratorFunction") {
    throw new TypeError(`\`${name}\` cannot wait for a retry unless it is an \`async function*\``);
  }
  if (isWrite && streaming) {
    throw new TypeError(`\`${name}\` is a generator, which cannot be a write: wrap the call that has the effect`);
  }

  const fallbacks = (options.fallbacks ?? []).map(named);
  const plan = new Plan(
    name,
    policyOf(options, Policy.tool()),
    targetsOf([name, ...fallbacks.map(([each]) => each)], options),
    {
      effect: options.singleRequest ? "single_request" : isWrite ? "write" : "safe",
      deduplicated: options.deduplicated,
      streaming,
      store: options.store,
    },
  );
  plan.warnOfIgnoredSettings();
  const functions = [primary, ...fallbacks.map(([, fallback]) => fallback)];
  const hooks = sparingWrites({ ...hooksOf(options), usage: options.usage }, functions.slice(1));
  const operation = new Operation(
    functions,
    plan,
    hooks,
    { ...options },
    isWrite ? writing(name, primary, options) : undefined,
  );

  const wrapper = streaming ? streamer(operation) : caller(operation);
  if (isWrite) writes.set(wrapper, name);
  return Object.defineProperties(wrapper, { name: { value: name }, length: { value: primary.length } });
}

const caller = (operation: Operation): AnyFunction =>
  function (...args) {
    return operation.call(this, args);
  };

const streamer = (operation: Operation): AnyFunction =>
  async function* (...args) {
    return yield* operation.stream(this, args);
  };

function named(fallback: Fallback<unknown[], unknown>, index: number): readonly [string, AnyFunction] {
  return typeof fallback === "function" ? [fallback.name || `fallback ${index + 1}`, fallback] : fallback;
}

function targetsOf(names: [string, ...string[]], { gate = true, prices }: Options) {
  const list = priceList(prices, names[0]);
  // Other names are no mistake in themselves, since one price list may serve a whole program.
  if (list.size > 0 && !names.some((name) => list.has(name))) {
    warn(
      `\`prices\` has ${quoted(list.keys())} and none of the targets (${quoted(names)}), so reports will have no cost`,
    );
  }
  const gateAt = (index: number) => new native.Gate(index === 0 && typeof gate === "string" ? gate : undefined);
  return names.map((name, index) => ({ name, gate: gate ? gateAt(index) : undefined, prices: list.get(name) }));
}

/** A fallback may be a write of its own. It has had its own retries, and no rule of this call's may repeat it. */
function sparingWrites(hooks: Hooks, fallbacks: AnyFunction[]): Hooks {
  const names = fallbacks.flatMap((fallback) => writes.get(fallback) ?? []);
  if (names.length === 0) return hooks;
  const isFromWrite = (error: unknown) => names.includes(reportOf(error)?.operation ?? "");
  const { classify, retryOn } = hooks;
  return {
    ...hooks,
    classify: classify && ((error) => (isFromWrite(error) ? undefined : classify(error))),
    retryOn: retryOn && ((error) => !isFromWrite(error) && retryOn(error)),
  };
}
