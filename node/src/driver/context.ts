/** What the running code is inside of, however many `await`s deep. */

import { AsyncLocalStorage } from "node:async_hooks";

/** An attempt, as the calls inside it see it. */
export interface Enclosing {
  readonly hasEnded: boolean;
  /** If it is a write's, the id under which the ledger has that. */
  readonly writeId: string | undefined;
  /** If it is an agent's tool call, the conversation that this belongs to. */
  readonly conversation: string | undefined;
  /** Throws if a write must not begin inside it, because another attempt may make the same. */
  beginWrite(): void;
  /** Such a write has ended, and is not in doubt. */
  settleWrite(): void;
}

export interface Context {
  readonly key: string | undefined;
  readonly signal: AbortSignal | undefined;
  /** The attempts around the code, outermost first. */
  readonly attempts: readonly Enclosing[];
}

/** @internal */
export const context = new AsyncLocalStorage<Context>();

/** Inside a write or its `verify`, the key to give the receiver. It is the same for every attempt. */
export const currentKey = (): string | undefined => context.getStore()?.key;

/** Inside an attempt or a `verify`, a signal that aborts once nobody wants its answer. Pass it on to `fetch`. */
export const currentSignal = (): AbortSignal | undefined => context.getStore()?.signal;

/** Leaves out those that have ended, whose context a timer or a connection may have kept. */
export const attemptsAround = (): Enclosing[] => context.getStore()?.attempts.filter(({ hasEnded }) => !hasEnded) ?? [];
