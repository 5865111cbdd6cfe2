/** A `resilient` function with its fallbacks: what each of its calls is made from. */

import { signalIn, withSignal } from "./abort.js";
import { property } from "./classify/lineage.js";
import type { Attempt } from "./driver/attempt.js";
import { Call } from "./driver/call.js";
import type { Hooks } from "./driver/hooks.js";
import { measure } from "./driver/judging.js";
import type { Plan } from "./driver/plan.js";
import { Relay } from "./driver/relay.js";
import type { Write } from "./driver/write.js";
import { follow } from "./following.js";
import { shown } from "./options.js";
import { isRequest, SpareRequests } from "./requests.js";
import type { Options } from "./resilient-options.js";

export type AnyFunction = (this: unknown, ...args: unknown[]) => unknown;

const isGenerator = (value: unknown): value is AsyncGenerator =>
  property(value, Symbol.toStringTag) === "AsyncGenerator";

export class Operation {
  /** Whether a plain function returned a generator the last time, and so will for a call that has to wait. */
  #hasStreamed = false;

  constructor(
    readonly functions: readonly AnyFunction[],
    readonly plan: Plan,
    readonly hooks: Hooks,
    readonly options: Pick<Options, "repair" | "signal">,
    readonly writeOf?: (args: unknown[]) => Write,
  ) {}

  /** Makes a call of a function that is not known to be a generator. It never throws, but gives a promise that does. */
  call(self: unknown, args: unknown[]): unknown {
    let relay: Relay | undefined;
    // Only a generator that appears before this returns can be handed over as one.
    let mayStream = !this.writeOf;
    try {
      const call = this.#start(self, args, () => (mayStream ? (relay ??= new Relay(false)) : relay));
      mayStream = false;
      if (call.hasBegun) this.#hasStreamed = relay !== undefined;
      else if (this.#hasStreamed) relay = new Relay(false);
      return relay ? relay.items(call) : call.result;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async *stream(self: unknown, args: unknown[]): AsyncGenerator<unknown, unknown> {
    const relay = new Relay(false);
    return yield* relay.items(this.#start(self, args, () => relay));
  }

  #start(self: unknown, args: unknown[], relayOf: () => Relay | undefined): Call {
    const { plan, functions } = this;
    const { repair, signal: chosen } = this.options;
    const passed = signalIn(args);
    const request = args.find(isRequest);
    const spares = request && new SpareRequests();
    const signals = [passed ?? request?.signal, typeof chosen === "function" ? chosen(...args) : chosen];

    const send = (attempt: Attempt) => {
      const own = passed && signalIn(args);
      const given = own ? withSignal(args, follow(own, attempt.signal)) : args;
      const output = functions[attempt.target]?.apply(self, spares ? spares.renew(given) : given);
      if (!isGenerator(output)) return output;
      return relayOf()?.pump(output, attempt, (item) => measure(attempt, item, plan, this.hooks)) ?? output;
    };
    const mend = async (error: unknown) => {
      const repaired: unknown = await repair?.(error, ...args);
      if (Array.isArray(repaired)) args = repaired;
      else if (repaired) throw new TypeError(`\`repair\` must return an array of arguments, not ${shown(repaired)}`);
      return Boolean(repaired);
    };
    return new Call(plan, repair ? { ...this.hooks, repair: mend } : this.hooks, send, signals, this.writeOf?.(args));
  }
}
