/** What a failed tool throws. The AI SDK shows the model that error's message. */

import { forModel, isInDoubt, reportOf, shareAccount } from "../driver/failing.js";
import { OutcomeUnknown, ToolFailed, WriteRefused } from "../errors.js";
import { warn } from "../log.js";
import type { Report } from "../report.js";

/** The tool's own error where that says all there is to say, and otherwise one that says what to do next. */
export function presented(error: unknown, isDeclared: boolean): unknown {
  const report = reportOf(error);
  if (!report || isToolsAnswer(error, report, isDeclared)) return error;
  if (!isDeclared) warnIfNotRetried(report);
  const words = isDeclared ? undefined : thrownText(error, report);
  const failed = new ToolFailed(words ?? forModel(error).replace(/^Error: /, ""), { cause: error });
  shareAccount(error, failed);
  return failed;
}

function isToolsAnswer(error: unknown, report: Report, isDeclared: boolean): boolean {
  const failure = report.attempts.at(-1)?.failure;
  if (error instanceof WriteRefused || report.attemptCount > 1) return false;
  if (!isInDoubt(error)) return report.replayed || failure?.action !== "retry";
  // Throwing is how a tool says no in this SDK, and a model that reads why can often put its call right.
  return !isDeclared && failure?.kind === "other" && failure.circumstance !== "in_doubt";
}

/** A string that a write throws cannot be marked as in doubt, so it comes as the cause of our own error. */
function thrownText(error: unknown, { attempts }: Report): string | undefined {
  const { cause } = error as Error;
  const isOwn = error instanceof OutcomeUnknown && attempts.length === 1 && attempts[0]?.failure?.kind === "other";
  return isOwn && typeof cause === "string" ? cause : undefined;
}

function warnIfNotRetried({ operation, outcome, attempts }: Report): void {
  if (outcome !== "unknown" || attempts.at(-1)?.failure?.action !== "retry") return;
  warn(
    `${operation} was not retried, because a tool counts as a write unless declared otherwise. ` +
      `If repeating it is harmless, pass safe: [${JSON.stringify(operation)}]`,
  );
}
