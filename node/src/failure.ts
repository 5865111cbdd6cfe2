/** A failed attempt, classified: the engine's one input. */

import { native } from "./native.js";
import { BOOLEAN, check, checkOptions, oneOf, type Shapes } from "./options.js";

export const KINDS = [
  "network",
  "timeout",
  "server_error",
  "overloaded",
  "rate_limited",
  "conflict",
  "quota_exhausted",
  "not_found",
  "context_too_long",
  "invalid_request",
  "auth",
  "permission",
  "content_blocked",
  "output_truncated",
  "other",
] as const;

export type Kind = (typeof KINDS)[number];
export type Action = "retry" | "switch" | "compact" | "stop";
export type Delivery = "not_sent" | "refused" | "unknown";
export type Circumstance =
  | "unreachable"
  | "bad_sample"
  | "answered"
  | "suspect"
  | "session_expired"
  | "deadline"
  | "not_applied"
  | "in_doubt"
  | "passed_over"
  | "local";

/** What went wrong, what to do about it, and whether the request can have taken effect. */
export interface Failure {
  kind: Kind;
  action: Action;
  delivery: Delivery;
  /** How long the target asked its caller to wait. */
  waitHintMs?: number | undefined;
  status?: number | undefined;
  circumstance?: Circumstance | undefined;
  /** It is logged, so keep keys and prompts out of it. */
  reason?: string | undefined;
  /** No rule recognised the error. */
  guessed?: boolean | undefined;
}

/** What a `classify` hook says. The action is the kind's usual one unless given, and the delivery is unknown. */
export type Ruling = Pick<Failure, "kind"> & Partial<Failure>;

const RULING: Shapes<Ruling> = {
  kind: oneOf(...KINDS),
  action: oneOf("retry", "switch", "compact", "stop"),
  delivery: oneOf("not_sent", "refused", "unknown"),
  waitHintMs: ["a number", (value) => typeof value === "number"],
  status: ["an HTTP status", Number.isInteger],
  circumstance: ["a string", (value) => typeof value === "string"],
  reason: ["a string", (value) => typeof value === "string"],
  guessed: BOOLEAN,
};

// Ten years: no policy waits that long, and no clock overflows.
const LONGEST_HINT = 10 * 365 * 86_400_000;

export function failure(kind: Kind, details: Partial<Failure> = {}): Failure {
  const action = details.action ?? (native.usualAction(kind) as Action);
  return { ...details, kind, action, delivery: details.delivery ?? "unknown" };
}

export function readRuling(ruling: Ruling): Failure {
  checkOptions("the answer of `classify`", ruling, RULING);
  check("kind", ruling.kind, RULING.kind);
  return failure(ruling.kind, ruling);
}

export function failureForEngine({ waitHintMs = -1, ...rest }: Failure): object {
  return waitHintMs >= 0 ? { ...rest, wait_hint_ms: Math.round(Math.min(waitHintMs, LONGEST_HINT)) } : rest;
}
