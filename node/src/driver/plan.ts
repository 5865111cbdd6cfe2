/** What stays the same from one call of an operation to the next. */

import { TimeoutError } from "../errors.js";
import { warn } from "../log.js";
import { native, type NativeGate, type NativePlan, type NativeStore, toJson } from "../native.js";
import type { Policy, Settings } from "../policy.js";
import type { Prices } from "../report.js";
import { quoted } from "../spelling.js";
import { fleetAt } from "../stores.js";

export const STREAM_LIMITS = ["firstTokenTimeout", "idleTimeout"] as const;
const GATE_SETTINGS = ["failureThreshold", "cooldown", "whenOpen", "maxInFlight", "maxRate", "maxQueue"] as const;

/** Somewhere to send a call. */
export interface Target {
  name: string;
  /** With none, its callers share nothing. */
  gate?: NativeGate | undefined;
  prices?: Prices | undefined;
}

export interface Traits {
  effect?: "safe" | "write" | "single_request";
  deduplicated?: boolean | undefined;
  streaming?: boolean;
  /** With Redis, the gates are those of the whole fleet. */
  store?: string | undefined;
}

const gates = new WeakMap<object, NativeGate>();

/** The gate that all callers of this object share, however often it is wrapped. */
export function gateOf(owner: object): NativeGate {
  const gate = gates.get(owner) ?? new native.Gate();
  gates.set(owner, gate);
  return gate;
}

/** An operation: its name, its policy, and its targets in order of preference. */
export class Plan {
  readonly native: NativePlan;
  readonly fleet: NativeStore | undefined;
  readonly hasRules: boolean;

  constructor(
    readonly name: string,
    readonly policy: Policy,
    readonly targets: readonly Target[],
    readonly traits: Traits = {},
  ) {
    const { store, ...flags } = traits;
    this.fleet = fleetAt(store);
    this.hasRules = policy.settings.rules !== undefined;
    const [recipes, gates] = [toJson(targets.map(recipe)), targets.map(({ gate }) => gate ?? null)];
    this.native = new native.Plan(toJson({ name, ...flags }), policy.engine, recipes, gates, this.fleet);
  }

  /** What stands for the error of an attempt that timed out. */
  timeoutError(target: number): TimeoutError {
    const { timeout, deadline } = this.policy.effective;
    const after = timeout && !deadline && !this.traits.streaming ? ` after ${timeout} ms` : "";
    return new TimeoutError(`${native.printable(this.targets[target]?.name ?? this.name)} timed out${after}`);
  }

  warnOfIgnoredSettings(): void {
    const { name, policy } = this;
    const { streaming, effect = "safe" } = this.traits;
    if (!streaming) warnIfSet(name, policy, STREAM_LIMITS, "it gives its answer whole, not as a stream");
    if (effect !== "safe") warnIfSet(name, policy, ["hedgeAfter"], "a write is never sent twice at once");
    if (this.targets.every(({ gate }) => !gate)) warnIfSet(name, policy, GATE_SETTINGS, "it has no gate");
  }
}

/** Warns of those of these settings that ask for something. */
export function warnIfSet(
  owner: string,
  { settings }: Policy,
  names: readonly (keyof Settings)[],
  reason: string,
): void {
  const ignored = names.filter((name) => (settings[name] ?? null) !== null);
  if (ignored.length > 0) warn(`${owner} ignores ${quoted(ignored)}, because ${reason}`);
}

function recipe({ name, prices }: Target): object {
  return {
    name,
    prices: prices && { input: prices.input, output: prices.output, cached_input: prices.cachedInput },
  };
}
