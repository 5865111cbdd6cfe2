/** A tool and its fallbacks, with a result object in place of an error. */

import { Plan } from "./driver/plan.js";
import { type Duration, milliseconds } from "./duration.js";
import { describe, ToolCallError } from "./errors.js";
import { type Failure, KINDS } from "./failure.js";
import { predicate, type RetryOn } from "./hook-options.js";
import { type AnyFunction, Operation } from "./operation.js";
import { ANYTHING, check, checkOptions, FUNCTION, listOf } from "./options.js";
import { Policy } from "./policy.js";
import type { Report, Retry } from "./report.js";
import { FALLBACK, type Fallback, type Fixed } from "./resilient-options.js";

export interface ExecutorOptions {
  maxRetries?: number | undefined;
  baseDelay?: Duration | undefined;
  maxDelay?: Duration | undefined;
  /** For each attempt. `null` lifts it. */
  timeout?: Duration | null | undefined;
  isRetryable?: ((error: unknown) => boolean) | undefined;
}

/** How a call went, counted over the tool and all its fallbacks. */
export type ToolCallResult<Result> = {
  attempts: number;
  totalLatencyMs: number;
  /** The message of every attempt that failed. */
  errors: string[];
} & ({ success: true; toolUsed: string; result: Result } | { success: false; toolUsed: null; result: undefined });

const OPTIONS = {
  maxRetries: ANYTHING,
  baseDelay: ANYTHING,
  maxDelay: ANYTHING,
  timeout: ANYTHING,
  isRetryable: FUNCTION,
};

/**
 * Runs tools under a timeout, retries them, and then tries their fallbacks in order.
 *
 * Retry number n, from 0, waits exactly `min(baseDelay * 2 ** n, maxDelay)`. Timeouts, network errors, 429 and 5xx are
 * retried, unless `isRetryable` or a `ToolCallError` says otherwise. Tools are taken to be safe to repeat, and calls
 * share nothing.
 */
export class ResilientToolExecutor {
  readonly maxRetries: number;
  /** In milliseconds, as are the next two. */
  readonly baseDelay: number;
  readonly maxDelay: number;
  readonly timeout: number | null;
  readonly isRetryable: ExecutorOptions["isRetryable"];
  readonly #policy: Policy;

  constructor(options: ExecutorOptions = {}) {
    checkOptions("`ResilientToolExecutor`", options, OPTIONS);
    const { maxRetries = 3, baseDelay = 500, maxDelay = 8000, timeout = 10_000 } = options;
    this.maxRetries = maxRetries;
    this.baseDelay = milliseconds("baseDelay", baseDelay);
    this.maxDelay = milliseconds("maxDelay", maxDelay);
    this.timeout = timeout === null ? null : milliseconds("timeout", timeout);
    this.isRetryable = options.isRetryable;
    const exact = { initialDelay: baseDelay, maxDelay, jitter: false, maxWait: null };
    this.#policy = Policy.tool({ ...exact, maxRetries, maxSlowRetries: maxRetries, timeout, fallBackOn: KINDS });
  }

  /** Calls `primary` with `args`, and then each fallback, until one succeeds. Only an abort is thrown. */
  async execute<Args extends unknown[], Output>(
    primary: Fallback<Args, Output>,
    fallbacks?: readonly Fallback<Fixed<Args>, NoInfer<Awaited<Output> | PromiseLike<Awaited<Output>>>>[] | null,
    ...args: Fixed<Args>
  ): Promise<ToolCallResult<Awaited<Output>>> {
    check("primary", primary, FALLBACK);
    check("fallbacks", fallbacks ?? [], listOf(FALLBACK));
    const tools = [primary, ...(fallbacks ?? [])].map((tool) =>
      typeof tool === "function" ? ([tool.name || "anonymous", tool] as const) : tool,
    );
    const targets = tools.map(([name]) => ({ name }));
    const errors: string[] = [];
    let report!: Report;
    const hooks = {
      adapt: (error: unknown, failure: Failure) => judge(error, failure, this.isRetryable),
      onRetry: ({ target, error }: Retry) => errors.push(message(target, error)),
      onReport: (finished: Report) => (report = finished),
      onFailure: () => null,
    };
    // As promises, so that a tool's generator is its result.
    const functions = tools.map(
      ([, tool]): AnyFunction =>
        (...given) =>
          Promise.resolve(tool(...(given as Args))),
    );
    const plan = new Plan(targets[0]?.name ?? "", this.#policy, targets);
    const result = (await new Operation(functions, plan, hooks, {}).call(undefined, args)) as Awaited<Output>;

    const counts = { attempts: report.attemptCount, totalLatencyMs: report.latencyMs, errors };
    if (report.target !== null && report.outcome === "success") {
      return { success: true, toolUsed: report.target, result, ...counts };
    }
    errors.push(message(report.attempts.at(-1)?.target ?? plan.name, report.errors.at(-1)));
    return { success: false, toolUsed: null, result: undefined, ...counts };
  }
}

function judge(error: unknown, failure: Failure, rule: RetryOn | undefined): Failure {
  const { status } = failure;
  let retry = status === undefined ? failure.action === "retry" : status === 408 || status === 429 || status >= 500;
  if (error instanceof ToolCallError) retry = error.retryable;
  if (rule) retry = predicate(rule)(error);
  // The waits are exact, so a target's hint does not lengthen them.
  return { ...failure, action: retry ? "retry" : "stop", waitHintMs: undefined, circumstance: undefined };
}

const message = (tool: string, error: unknown) =>
  `${tool}: ${error instanceof ToolCallError ? error.message : describe(error)}`;
