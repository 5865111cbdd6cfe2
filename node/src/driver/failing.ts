/** Which error a failed call throws, and what is known of that error afterwards. */

import { antecedents, property } from "../classify/lineage.js";
import { AlreadyDone, describe, KeyConflict, OutcomeUnknown, Unavailable, WriteRefused } from "../errors.js";
import { isObject } from "../options.js";
import type { Report } from "../report.js";
import { type Machine, machines } from "./machine.js";
import { storedError, withoutNames } from "./write.js";

/** Why a finished call has no winner. */
export interface Ending {
  leading_target: number | null;
  replay: { text: string | null; is_error: boolean } | null;
  refusal: { fields: { reason: string; write?: { id: string } }; message: string } | null;
}

interface Account {
  report: Report;
  forModel?: string;
  isInDoubt: boolean;
  write: Report["write"];
}

const LONGEST_QUOTE = 500;

// Beside the errors and not on them, since they are the user's own and may be frozen.
const accounts = new WeakMap<object, Account>();

function accountOf(error: unknown): Account | undefined {
  const owners = [error, property(error, "headers"), property(property(error, "response"), "headers")];
  return owners.filter(isObject).flatMap((owner) => accounts.get(owner) ?? [])[0];
}

/** Has a response be known by its report, and so too an SDK's error, which keeps that response's headers. */
export function accountFor({ headers }: Response, report: Report): void {
  accounts.set(headers, { report, isInDoubt: report.outcome === "unknown", write: report.write });
}

/** The report of the call that threw this error. */
export const reportOf = (error: unknown): Report | undefined => accountOf(error)?.report;

/** A short message about a failed call, honest about what a model should do next. It names no file or command. */
export const forModel = (error: unknown): string => accountOf(error)?.forModel ?? `Error: ${describe(error)}`;

/** Whether the error comes from a write that may have happened, through however many calls around that. */
export const isInDoubt = (error: unknown): boolean => doubtIn(error) !== undefined;

/** Has an error that stands for another be known by the same account. */
export function shareAccount(from: unknown, to: object): void {
  const account = accountOf(from);
  if (account) accounts.set(to, account);
}

function doubtIn(error: unknown): Account | undefined {
  return Array.from(antecedents(error), accountOf).find((account) => account?.isInDoubt);
}

/** The error for a call that has failed. `errors` has each target's last. */
export function errorOf(
  machine: Machine,
  ending: Ending,
  report: Report,
  errors: Map<number, unknown>,
  verifyError?: string,
): unknown {
  const leading = ending.leading_target ?? -1;
  const original = errors.has(leading) ? { cause: errors.get(leading) } : undefined;
  const message = withoutNames(machines.forModel(machine.id, original && describe(original.cause)));
  const error = choose(ending, report, original, message, verifyError);
  if (!isObject(error)) return error;

  // What a write inside this call says is what the reader must act on.
  const inner = ending.refusal ? undefined : doubtIn(error);
  const own = { forModel: message, isInDoubt: report.outcome === "unknown", write: report.write };
  const account = { ...(inner ?? own), report };
  accounts.set(error, account);
  if (error instanceof WriteRefused && account.write)
    [error.writeId, error.key] = [account.write.id, account.write.key];
  return error;
}

function choose(
  { replay, refusal }: Ending,
  report: Report,
  original: ErrorOptions | undefined,
  message: string,
  verifyError?: string,
) {
  if (replay) {
    const stored = replay.is_error && replay.text ? storedError(replay.text) : undefined;
    return stored ? stored.value : new AlreadyDone(message.replace(/^Error: /, ""));
  }
  if (!refusal) return original ? original.cause : new Unavailable(report.summary);

  const isUnknown = report.outcome === "unknown";
  // Callers catch their own errors by class.
  const isOwn = isObject(original?.cause) && report.attempts.at(-1)?.failure?.kind === "other";
  if (isUnknown && isOwn) return original.cause;
  const { reason } = refusal.fields;
  const isDoubt = isUnknown || reason === "reworded";
  const Refusal = isDoubt ? OutcomeUnknown : reason === "conflict" ? KeyConflict : WriteRefused;
  const ended = original ? `. The attempt ended with ${describe(original.cause)}` : "";
  const checked = verifyError
    ? `. \`verify\` could not tell, because it threw ${verifyError.slice(0, LONGEST_QUOTE)}`
    : "";
  return new Refusal(refusal.message + ended + checked, original);
}
