/** How hard to try. The engine holds the presets and the rules; this reads JavaScript's values for it. */

import { type Duration, FOR_EVER, milliseconds } from "./duration.js";
import type { Action, Kind } from "./failure.js";
import { native, type NativePolicy, toJson } from "./native.js";
import { ANYTHING, checkOptions, listOf, OBJECT, pick, recordOf, type Shape, type Shapes, TEXT } from "./options.js";
import { withOurSettings } from "./report.js";
import { camelCase, snakeCase } from "./spelling.js";

interface BackoffSettings {
  backoff?: "fixed" | "linear" | "exponential" | undefined;
  initialDelay?: Duration | undefined;
  backoffFactor?: number | undefined;
  maxDelay?: Duration | undefined;
  jitter?: "none" | "full" | "equal" | "decorrelated" | "proportional" | boolean | undefined;
}

/** Changes to a policy for one kind of failure. */
export interface KindSettings extends BackoffSettings {
  action?: Action | undefined;
}

/** Says which `kind` of failure a status, a code or a phrase is. A rule with several needs all to match. */
export interface Rule {
  status?: number;
  code?: string | number;
  phrase?: string;
  kind: Kind;
  action?: Action;
}

/** Everything that a policy can set. `null` lifts a time limit. */
export interface Settings extends BackoffSettings {
  maxRetries?: number | undefined;
  maxAttempts?: number | undefined;
  timeout?: Duration | null | undefined;
  firstTokenTimeout?: Duration | null | undefined;
  idleTimeout?: Duration | null | undefined;
  /** A duration, or "auto". */
  hedgeAfter?: Duration | null | undefined;
  maxSlowRetries?: number | undefined;
  maxUnreachableRetries?: number | undefined;
  maxWait?: Duration | null | undefined;
  deadline?: Duration | null | undefined;
  switchAfter?: Duration | null | undefined;
  fallBackOn?: readonly Kind[] | undefined;
  failureThreshold?: number | undefined;
  cooldown?: Duration | undefined;
  whenOpen?: "wait" | "fail" | undefined;
  maxInFlight?: number | undefined;
  maxRate?: number | undefined;
  maxQueue?: number | undefined;
  on?: Readonly<Partial<Record<Kind, KindSettings>>> | undefined;
  rules?: readonly Rule[] | undefined;
}

/** A policy, with settings laid over it. */
export interface PolicyOptions extends Settings {
  policy?: Policy | undefined;
}

// The engine would read a null, which is what JSON makes of NaN too, as "not set".
const NUMBER: Shape = ["a finite number", Number.isFinite];
const SPAN: Shape = ['milliseconds, or text such as "1.5s"', (value) => value !== null];
const LIMIT: Shape = [...ANYTHING];

const BACKOFF: Shapes<BackoffSettings> = {
  backoff: TEXT,
  initialDelay: SPAN,
  backoffFactor: NUMBER,
  maxDelay: SPAN,
  jitter: ["a kind of jitter, true or false", (value) => typeof value === "string" || typeof value === "boolean"],
};

const SETTINGS: Shapes<Settings> = {
  ...BACKOFF,
  maxRetries: NUMBER,
  maxAttempts: NUMBER,
  timeout: LIMIT,
  firstTokenTimeout: LIMIT,
  idleTimeout: LIMIT,
  hedgeAfter: LIMIT,
  maxSlowRetries: NUMBER,
  maxUnreachableRetries: NUMBER,
  maxWait: LIMIT,
  deadline: LIMIT,
  switchAfter: LIMIT,
  fallBackOn: listOf(TEXT),
  failureThreshold: NUMBER,
  cooldown: SPAN,
  whenOpen: TEXT,
  maxInFlight: NUMBER,
  maxRate: NUMBER,
  maxQueue: NUMBER,
  on: recordOf(OBJECT),
  rules: listOf(OBJECT),
};

export const POLICY_OPTIONS: Shapes<PolicyOptions> = {
  ...SETTINGS,
  policy: ["a Policy, such as Policy.model()", (value) => value instanceof Policy],
};

/** A preset with settings laid over it. A policy never changes. */
export class Policy {
  private constructor(
    /** @internal */
    readonly engine: NativePolicy,
    /** Whether it began as the preset for models. */
    readonly isForModels: boolean,
  ) {}

  /** For tool calls: a few quick retries. */
  static tool(settings: Settings = {}): Policy {
    return new Policy(new native.Policy(false), false).replace(settings);
  }

  /** For model calls: patient enough for an outage of ten minutes, wary of hangs, and quick to fall back. */
  static model(settings: Settings = {}): Policy {
    return new Policy(new native.Policy(true), true).replace(settings);
  }

  /** Lays `<PREFIX>_RETRY_MAX_ATTEMPTS`, `_INITIAL_DELAY`, `_MAX_DELAY` and `_BACKOFF_FACTOR` over `base`. */
  static fromEnv(prefix = "UNDAUNTED", base: Policy = Policy.tool()): Policy {
    return base.replace(readSettings(native.settingsFromEnv(prefix)));
  }

  /** This policy with more settings laid over it. */
  replace(settings: Settings): Policy {
    const json = toJson(forEngine(settings, SETTINGS));
    try {
      return new Policy(this.engine.replace(json), this.isForModels);
    } catch (cause) {
      throw new RangeError(withOurSettings((cause as Error).message), { cause });
    }
  }

  /** What has been laid over the preset, with durations in milliseconds. */
  get settings(): Settings {
    return readSettings(this.engine.chosen());
  }

  /** The settings in force, with durations in milliseconds. */
  get effective(): Settings {
    return readSettings(this.engine.effective());
  }

  /** The milliseconds before retry number `retry`, from 0, without jitter or hints. */
  delay(retry: number): number {
    return this.engine.delay(Math.min(retry, 2 ** 32 - 1)) * 1000;
  }
}

/** The policy that these options ask for. */
export const policyOf = (options: PolicyOptions, preset: Policy) =>
  (options.policy ?? preset).replace(pick(options, SETTINGS));

const shapeOf = (name: string) => SETTINGS[name as keyof Settings];

const isDuration = (name: string, value: unknown) =>
  (shapeOf(name) === SPAN || shapeOf(name) === LIMIT) && !(name === "hedgeAfter" && value === "auto");

const mapValues = (record: unknown, change: (value: unknown) => unknown) =>
  Object.fromEntries(Object.entries(record as object).map(([name, value]) => [name, change(value)]));

function forEngine(settings: unknown, shapes: Record<string, Shape>): object {
  checkOptions("a policy", settings, shapes);
  const given = Object.entries(settings as object).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([name, value]) => [snakeCase(name), valueForEngine(name, value)]));
}

function valueForEngine(name: string, value: unknown): unknown {
  if (name === "on") return mapValues(value, (own) => forEngine(own, { ...BACKOFF, action: TEXT }));
  if (name === "jitter" && typeof value === "boolean") return value ? "full" : "none";
  if (!isDuration(name, value)) return value;
  const span = value === null ? FOR_EVER : milliseconds(name, value);
  if (span === FOR_EVER && shapeOf(name) === LIMIT) return "none";
  if (span === FOR_EVER && name !== "maxDelay") throw new RangeError(`\`${name}\` cannot be for ever`);
  return `${Math.round(span * 1000)}us`;
}

function readSettings(json: string): Settings {
  const read = (settings: unknown): object =>
    Object.fromEntries(
      Object.entries(settings as Record<string, unknown>).map(([theirs, value]) => {
        const name = camelCase(theirs);
        if (name === "on") return [name, mapValues(value, read)];
        if (!isDuration(name, value)) return [name, value];
        const span = milliseconds(name, value);
        return [name, span === FOR_EVER && shapeOf(name) === LIMIT ? null : span];
      }),
    );
  return read(JSON.parse(json));
}
