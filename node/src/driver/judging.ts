/** All that is known of an attempt's end, as the machine takes it. How the user's rules count is its decision. */

import { classifyFor } from "../classify/index.js";
import { causes, property } from "../classify/lineage.js";
import { answerIn, headerPairs } from "../classify/response.js";
import { describe } from "../errors.js";
import { type Failure, failureForEngine, readRuling } from "../failure.js";
import { warn } from "../log.js";
import { toJson } from "../native.js";
import type { Attempt } from "./attempt.js";
import { isInDoubt, reportOf } from "./failing.js";
import type { Hooks } from "./hooks.js";
import { machines } from "./machine.js";
import type { Plan } from "./plan.js";

/** The bridge's `AttemptError`. */
export function attemptError(error: unknown, plan: Plan, hooks: Hooks, storedText: string): string {
  const isOpenToRules = !isInDoubt(error);
  const ruling = hooks.classify?.(error);
  const own = checked(classifyFor(error, plan.policy.isForModels), error, plan);
  const answer = causes(error).flatMap((cause) => answerIn(cause) ?? [])[0];
  const retry: unknown = isOpenToRules ? hooks.retryOn?.(error) : undefined;
  // A promise would count as a yes.
  if (retry instanceof Promise) throw new TypeError("`retryOn` must not be async");
  return toJson({
    failure: failureForEngine(hooks.adapt && isOpenToRules ? hooks.adapt(error, own) : own),
    headers: answer?.headers,
    body: plan.hasRules ? (answer?.body ? answer.body : describe(error)) : null,
    ruling: ruling ? failureForEngine(checked(readRuling(ruling), error, plan)) : null,
    retry: hooks.retryOn && isOpenToRules ? Boolean(retry) : null,
    stored_text: storedText,
  });
}

/** Corrects what only the shape of the error can show to be wrong. */
function checked(failure: Failure, error: unknown, plan: Plan): Failure {
  if (isInDoubt(error)) return { ...failure, action: "stop", circumstance: "in_doubt" };
  // There is no answer to hand over, whatever the error says.
  if (failure.circumstance === "suspect") return { ...failure, circumstance: "bad_sample" };
  if (failure.circumstance === "answered") return { ...failure, circumstance: undefined };
  // A write inside this one vouches only for itself.
  const isInner = failure.circumstance === "not_applied" && (reportOf(error)?.operation ?? plan.name) !== plan.name;
  return isInner ? { ...failure, delivery: "unknown", circumstance: undefined } : failure;
}

/** Tells the machine of a result's tokens and rate limits. */
export function measure({ machine, number }: Attempt, result: unknown, plan: Plan, hooks: Hooks): void {
  const headers =
    plan.policy.isForModels && (property(result, "headers") ?? property(property(result, "response"), "headers"));
  if (headers) machines.headers(machine.id, number, toJson(headerPairs(headers)));
  try {
    const usage = result === undefined ? undefined : hooks.usage?.(result as never);
    if (!usage) return;
    const { inputTokens: input_tokens, outputTokens: output_tokens, cachedInputTokens: cached_input_tokens } = usage;
    machines.usage(machine.id, number, toJson({ input_tokens, output_tokens, cached_input_tokens }));
  } catch {
    // A fault in the hook must not cost the caller an answer that has been paid for.
    warn(
      `${plan.name}: \`usage\` failed, so those tokens are not in the report. It must return ` +
        "{ inputTokens, outputTokens }, in whole numbers, or undefined",
    );
  }
}
