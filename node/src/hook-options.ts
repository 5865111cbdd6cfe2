/** The options that read the same for a plain function and for an agent's tools. */

import { forModel } from "./driver/failing.js";
import type { Hooks } from "./driver/hooks.js";
import type { Ruling } from "./failure.js";
import { either, FUNCTION, listOf, oneOf, type Shapes } from "./options.js";
import type { Report, Retry } from "./report.js";

type ErrorClass = abstract new (...args: never) => Error;

/** Error classes, or a function of the error. */
export type RetryOn = ErrorClass | readonly ErrorClass[] | ((error: unknown) => boolean);

/** To throw the error, or else to return a "message" for a model. The other words are Python's for the same. */
export type FailureMode = "throw" | "raise" | "error" | "message" | "continue";

export type OnFailure<Mode extends FailureMode = FailureMode, Answer = unknown> = Mode | ((error: unknown) => Answer);

export interface HookOptions<Mode extends FailureMode = FailureMode, Answer = unknown> {
  /** Replaces our choice of what to retry, except for our own timeouts. */
  retryOn?: RetryOn | undefined;
  /** Says what kind of failure an error is, or returns nothing to leave that to us. */
  classify?: ((error: unknown) => Ruling | null | undefined) | undefined;
  onRetry?: ((retry: Retry) => unknown) | undefined;
  /** Gets the report of each call that was not aborted. */
  onReport?: ((report: Report) => unknown) | undefined;
  /** A function returns `RETRY` to start again, `GIVE_UP` or nothing to throw, or else a value to use. */
  onFailure?: OnFailure<Mode, Answer> | undefined;
}

export const HOOK_OPTIONS: Shapes<HookOptions> = {
  retryOn: either(FUNCTION, listOf(["an error class", isErrorClass])),
  classify: FUNCTION,
  onRetry: FUNCTION,
  onReport: FUNCTION,
  onFailure: either(FUNCTION, oneOf("throw", "raise", "error", "message", "continue")),
};

export function hooksOf({ retryOn, classify, onRetry, onReport, onFailure }: HookOptions): Hooks {
  const tellsModel = onFailure === "message" || onFailure === "continue";
  const handler = typeof onFailure === "function" ? onFailure : tellsModel ? forModel : undefined;
  return { retryOn: retryOn && predicate(retryOn), classify, onRetry, onReport, onFailure: handler };
}

/** A class is a function too, and calling `Error` would give a true value for every error. */
function isErrorClass(value: unknown): value is ErrorClass {
  return value === Error || (typeof value === "function" && value.prototype instanceof Error);
}

export function predicate(retryOn: RetryOn): (error: unknown) => boolean {
  if (typeof retryOn === "function" && !isErrorClass(retryOn)) return retryOn;
  const classes = [retryOn].flat();
  return (error) => classes.some((errorClass) => error instanceof errorClass);
}
