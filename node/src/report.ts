/** The account of a call. */

import type { Failure } from "./failure.js";
import { isObject } from "./options.js";
import { camelCase } from "./spelling.js";

/** The tokens that a model call used. `inputTokens` includes the cached ones. */
export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cachedInputTokens?: number | undefined;
}

/** What a target charges for a million tokens, in whatever currency you count in. */
export interface Prices {
  input: number;
  output: number;
  cachedInput?: number | undefined;
}

/** A failed attempt, and what is planned next: `nextTarget`, in about `waitMs`. */
export interface Retry {
  operation: string;
  attempt: number;
  target: string;
  nextTarget: string;
  failure: Failure;
  waitMs: number;
  error: unknown;
}

/** One attempt, and the wait before it. */
export interface AttemptReport {
  number: number;
  target: string;
  targetIndex: number;
  startMs: number;
  waitMs: number;
  durationMs: number;
  failure: Failure | null;
  /** It was started beside an overdue attempt. */
  hedge?: boolean;
  /** Another won, or its caller left. */
  cancelled?: boolean;
  usage?: Usage;
  cost?: number;
  /** How its request or answer differed from the caller's. */
  changes?: string[];
}

/** What happened in one call. Nothing in it but `errors` can hold an API key, a prompt or an answer. */
export interface Report {
  operation: string;
  outcome: "success" | "failure" | "unknown" | "cancelled";
  /** The target that answered. */
  target: string | null;
  attempts: AttemptReport[];
  attemptCount: number;
  latencyMs: number;
  waitedMs: number;
  /** A write's answer came from the ledger, or from `verify`. */
  replayed: boolean;
  gaveUp?: string;
  /** The setting to raise, if one ended the call. */
  limit?: string;
  winner?: number;
  leading?: number;
  retryAfterMs?: number;
  /** The write's id in the ledger, and the key that its receiver was given. */
  write?: { id: string; key: string };
  usage?: Usage;
  cost?: number;
  /** One line. */
  summary: string;
  /** Each failed target's last error. */
  errors: unknown[];
  /** The report in the form that every front of Undaunted writes. */
  toJSON(): Record<string, unknown>;
  /** A table of the attempts. */
  toString(): string;
}

/** The engine's JSON, with its fields named as JavaScript's are. */
export const fromEngine = (json: string): unknown => JSON.parse(json, withCamelCaseFields);

function withCamelCaseFields(_name: string, value: unknown): unknown {
  if (!isObject(value) || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [camelCase(name), item]));
}

/** A message of the engine's, with the settings that it names spelt as they are here. */
export const withOurSettings = (message: string) =>
  message.replace(
    /\b(?:max|initial|backoff|first_token|idle|hedge|switch|fall_back|failure|when|on|api)_[a-z_]+/g,
    camelCase,
  );

export function readReport(json: string, errors: unknown[]): Report {
  const { fields, summary, table } = fromEngine(json) as { fields: Report; summary: string; table: string };
  const report: Report = Object.assign({ replayed: false }, fields, {
    attemptCount: fields.attempts.at(-1)?.number ?? 0,
    summary: withOurSettings(summary),
  });
  if (report.limit) report.limit = camelCase(report.limit);
  // Not enumerable, so that logging a report does not log an error's text.
  return Object.defineProperties(report, {
    errors: { value: errors },
    toJSON: { value: () => (JSON.parse(json) as { fields: unknown }).fields },
    toString: { value: () => withOurSettings(table) },
  });
}
