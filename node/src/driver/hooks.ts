/** The user's functions that a call consults, and what they may answer. */

import type { Failure, Ruling } from "../failure.js";
import type { Report, Retry, Usage } from "../report.js";

/** From `onFailure`: start again, with every limit renewed. For a write in doubt, it is your word that it did not happen. */
export const RETRY: unique symbol = Symbol("RETRY");

/** From `onFailure`: throw the error. */
export const GIVE_UP: unique symbol = Symbol("GIVE_UP");

/** The finding that a write in doubt took effect, with what it would have returned. */
export class Happened<Result = unknown> {
  // Keeps any other object with a `result` from passing for one.
  declare private readonly brand: never;

  constructor(readonly result: Result) {}
}

/** What a `verify` finds. `true` gives no result, and `null` or `undefined` is "cannot tell". */
export type Verdict<Result = unknown> = Happened<Result> | boolean | null | undefined;

/** A call's place among others whose first attempts are to begin in order. */
export interface Turn {
  /** What to wait for, unless it is this call's turn already. */
  after: Promise<void> | undefined;
  /** The call has begun, has ended, or is held up by more than the ledger's own work. */
  pass(): void;
}

export interface Hooks {
  turn?: Turn | undefined;
  /** A front's own correction of how an error is classified, before any rule of the user's. */
  adapt?: ((error: unknown, failure: Failure) => Failure) | undefined;
  classify?: ((error: unknown) => Ruling | null | undefined) | undefined;
  retryOn?: ((error: unknown) => boolean) | undefined;
  usage?: ((result: never) => Usage | null | undefined) | undefined;
  /** Says whether it changed the request. */
  repair?: ((error: unknown) => Promise<boolean>) | undefined;
  onRetry?: ((retry: Retry) => unknown) | undefined;
  onReport?: ((report: Report) => unknown) | undefined;
  onFailure?: ((error: unknown) => unknown) | undefined;
  /** Gives what is to be thrown for the error of a call that has failed. */
  present?: ((error: unknown) => unknown) | undefined;
}
