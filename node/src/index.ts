/** Gets an AI agent's model calls and tool calls through failure. */

import { native } from "./native.js";

export { resilientTools } from "./ai-sdk/index.js";
export type { ToolContext, ToolsOptions } from "./ai-sdk/options.js";
export { classify } from "./classify/index.js";
export { currentKey, currentSignal } from "./driver/context.js";
export { forModel, isInDoubt, reportOf } from "./driver/failing.js";
export { GIVE_UP, Happened, RETRY, type Verdict } from "./driver/hooks.js";
export type { Duration } from "./duration.js";
export {
  AlreadyDone,
  AlreadySettled,
  CannotSettle,
  KeyConflict,
  NoSuchWrite,
  NotApplied,
  OutcomeUnknown,
  TimeoutError,
  ToolCallError,
  ToolFailed,
  Unavailable,
  WriteRefused,
} from "./errors.js";
export { type ExecutorOptions, ResilientToolExecutor, type ToolCallResult } from "./executor.js";
export type { Action, Circumstance, Delivery, Failure, Kind, Ruling } from "./failure.js";
export { createFetch } from "./fetch/index.js";
export type { FallbackTarget, FetchOptions } from "./fetch/options.js";
export type { OnFailure, RetryOn } from "./hook-options.js";
export { type Logger, setLogger } from "./log.js";
export { pending, type PendingWrite, reopen, type ReopenOptions, resolve, type ResolveOptions } from "./pending.js";
export { type KindSettings, Policy, type Rule, type Settings } from "./policy.js";
export { type Checks, reconcile, type ReconcileOptions, type Reconciliation } from "./reconcile.js";
export type { AttemptReport, Prices, Report, Retry, Usage } from "./report.js";
export { resilient } from "./resilient.js";
export type { Fallback, Labels, Options as ResilientOptions } from "./resilient-options.js";
export { isolated, setTesting } from "./testing.js";

export const version = native.VERSION;
