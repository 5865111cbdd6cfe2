/** The errors that a tool may throw to say what happened, and those thrown when there is no original. */

import { ANYTHING, checkOptions } from "./options.js";

/** Thrown by a tool, to say whether its failure is worth retrying. */
export class ToolCallError extends Error {
  override name = "ToolCallError";
  readonly retryable: boolean;

  constructor(
    readonly toolName: string,
    message: string,
    options: { retryable?: boolean; cause?: unknown } | boolean = {},
  ) {
    super(message, typeof options === "object" ? options : undefined);
    if (typeof options !== "boolean")
      checkOptions("`ToolCallError`", options, { retryable: ANYTHING, cause: ANYTHING });
    this.retryable = typeof options === "boolean" ? options : (options.retryable ?? true);
  }
}

/**
 * Thrown by a write, to vouch that it changed nothing and may run again.
 *
 * With a `cause`, it is classified as that. On its own it is retried.
 */
export class NotApplied extends Error {
  override name = "NotApplied";
}

/** An agent's tool has failed for good. The message is for the model, and the `cause` is the error behind it. */
export class ToolFailed extends Error {
  override name = "ToolFailed";
}

/** An attempt ran out of time. */
export class TimeoutError extends Error {
  override name = "TimeoutError";
}

/** Nothing was sent, because no target's gate let the call through in time. */
export class Unavailable extends Error {
  override name = "Unavailable";
}

/** The ledger did not let a write be sent, or sent again. The message tells an operator what to do. */
export class WriteRefused extends Error {
  override name = "WriteRefused";
  /** The write's id, if the ledger has a record of it. */
  writeId: string | undefined;
  key: string | undefined;
}

/** The key belongs to a write with other arguments. */
export class KeyConflict extends WriteRefused {
  override name = "KeyConflict";
}

/** The write may or may not have taken effect. Its `cause` is the error that it met, if any. */
export class OutcomeUnknown extends WriteRefused {
  override name = "OutcomeUnknown";
}

/** The write has already run, and its result or its error cannot be given again. */
export class AlreadyDone extends WriteRefused {
  override name = "AlreadyDone";
}

/** `resolve` or `reopen` changed nothing. The message says why. */
export class CannotSettle extends Error {
  override name = "CannotSettle";
}

/** The write is no longer in doubt. The message says how it was settled, by whom and when. */
export class AlreadySettled extends CannotSettle {
  override name = "AlreadySettled";
}

/** The store knows no write with this id. */
export class NoSuchWrite extends CannotSettle {
  override name = "NoSuchWrite";
}

/** What was thrown, in a line. Anything can be thrown, and reading it may throw again. */
export function describe(error: unknown): string {
  try {
    if (typeof error !== "object" || error === null) return String(error);
    const { name, message, status } = error as Record<string, unknown>;
    if (typeof message === "string")
      return [name, message].filter((part) => typeof part === "string" && part).join(": ");
    return typeof status === "number" ? `status ${status}` : JSON.stringify(error);
  } catch {
    return "an error that cannot be printed";
  }
}
