/** One attempt, as the function that makes it sees it. */

import { readReport } from "../report.js";
import { attemptsAround, type Context, currentKey, type Enclosing } from "./context.js";
import { type Machine, machines } from "./machine.js";

type Signal = "bytes" | "content" | "committed" | "paused" | "resumed" | "write_began" | "write_settled";

export class Attempt implements Context, Enclosing {
  readonly key: string | undefined;
  readonly attempts: readonly Enclosing[] = [...attemptsAround(), this];
  conversation: string | undefined;
  hasEnded = false;
  /** Whether it waits for a stream's consumer. */
  isPaused = false;
  /** Set once its caller has stopped waiting for it. Another may make its writes if it `isReplaced`. */
  abandoned: { reason: unknown; isReplaced: boolean } | undefined;
  onAbandon: (() => void) | undefined;
  readonly isWrite: boolean;
  #controller: AbortController | undefined;

  constructor(
    readonly machine: Machine,
    readonly number: number,
    /** 0 for the primary, 1 for the first fallback, and so on. */
    readonly target: number,
    key: string | null,
  ) {
    this.isWrite = key !== null;
    this.key = key ?? currentKey();
  }

  /** Made on demand, since a controller costs more than the rest of a call. */
  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  get writeId(): string | undefined {
    return this.isWrite && this.machine.isOpen ? readReport(machines.report(this.machine.id), []).write?.id : undefined;
  }

  abort(reason: unknown): void {
    (this.#controller ??= new AbortController()).abort(reason);
  }

  /** Returns whether the attempt is still wanted. */
  tell(signal: Signal): boolean {
    return this.machine.isOpen && machines.signal(this.machine.id, this.number, signal);
  }

  setPaused(isPaused: boolean): void {
    this.isPaused = isPaused;
    // Either way, the call's timer is no longer the right one.
    if (this.tell(isPaused ? "paused" : "resumed")) this.machine.wake();
  }

  beginWrite(): void {
    const mayWrite = this.machine.isOpen ? this.tell("write_began") : !this.abandoned?.isReplaced;
    if (!mayWrite) throw this.abandoned?.reason ?? lostRace();
  }

  settleWrite(): void {
    this.tell("write_settled");
  }
}

export const lostRace = () => new DOMException("another attempt has answered", "AbortError");
