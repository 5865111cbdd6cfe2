/** Reads a failure out of whatever was thrown. */

import { NotApplied, ToolCallError, Unavailable, WriteRefused } from "../errors.js";
import { failure, type Failure } from "../failure.js";
import { readConnection } from "./connection.js";
import { causes, members, namesOf } from "./lineage.js";
import { readMessage, readResponse } from "./response.js";
import { readUnreadable } from "./unreadable.js";

const ABORTS = ["AbortError", "APIUserAbortError", "CanceledError", "ResponseAborted"];

// Errors that say what they are by their name alone.
const BY_NAME = new Map<string, Failure>([
  ["AI_LoadAPIKeyError", failure("auth", { delivery: "not_sent", reason: "no credentials" })],
  ["AI_NoSuchModelError", failure("not_found", { action: "switch", delivery: "not_sent" })],
  ["ContentFilterFinishReasonError", failure("content_blocked")],
  ["CredentialsError", failure("auth", { delivery: "not_sent", reason: "no credentials" })],
  ["LengthFinishReasonError", failure("output_truncated")],
]);

/** Classifies an error by itself and its causes. One that nothing recognises is `other`, and is not retried. */
export const classify = (error: unknown): Failure => ({ ...classifyFor(error, false) });

/** As `classify`. A model is known to have been sent valid JSON, whatever it says. */
export function classifyFor(error: unknown, isFromModel: boolean, within: unknown[] = []): Failure {
  const chain = within.includes(error) ? [] : causes(error);
  const inner = (cause: unknown) => classifyFor(cause, isFromModel, [...within, error]);
  for (const cause of chain) {
    const found =
      stated(cause, inner) ??
      readConnection(cause) ??
      readResponse(cause, isFromModel) ??
      readUnreadable(cause) ??
      namesOf(cause).flatMap((name) => BY_NAME.get(name) ?? [])[0] ??
      worstOf(members(cause).map(inner));
    if (found) return found;
  }
  return chain.flatMap((cause) => readMessage(cause) ?? [])[0] ?? failure("other", { reason: reasonOf(error) });
}

/** Whether somebody has called the work off, which is no failure whatever a rule says. */
export const isCancellation = (error: unknown) =>
  namesOf(error).some((name) => ABORTS.includes(name)) && classify(error).kind === "other";

/** A name may be any text, so only a class is fit for a log. */
const reasonOf = (error: unknown) => namesOf(error)[1] ?? typeof error;

function stated(error: object, inner: (cause: unknown) => Failure): Failure | undefined {
  if (error instanceof NotApplied) {
    const own = failure("server_error", { reason: "the write was not applied" });
    const cause = error.cause === undefined ? own : inner(error.cause);
    return { ...cause, delivery: "not_sent", circumstance: "not_applied" };
  }
  // Its cause may be transient, but an outer call must not take that as leave to try again.
  if (error instanceof WriteRefused) return failure("other", { reason: "the ledger refused a write" });
  if (error instanceof Unavailable) {
    return failure("overloaded", { delivery: "not_sent", reason: "a gate held the call back" });
  }
  if (!(error instanceof ToolCallError)) return undefined;
  if (!error.retryable) return failure("invalid_request", { reason: "the tool says that a retry would not help" });
  const cause = inner(error.cause);
  return cause.action === "retry" ? cause : failure("server_error", { reason: "the tool asks for a retry" });
}

/** Several errors are worth retrying only if each of them is. */
function worstOf(failures: Failure[]): Failure | undefined {
  const worst = failures.find(({ kind }) => kind === "other") ?? failures.find(({ action }) => action !== "retry");
  const chosen = worst ?? failures[0];
  // The other tasks may have got anywhere.
  return chosen && { ...chosen, delivery: "unknown", circumstance: undefined };
}
