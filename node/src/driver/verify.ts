/** Asking the user's `verify` whether a write in doubt happened. */

import { describe } from "../errors.js";
import { log } from "../log.js";
import { native } from "../native.js";
import { shown } from "../options.js";
import { attemptsAround, context } from "./context.js";
import { Happened } from "./hooks.js";

/** Gives `undefined` for "cannot tell", which is what a check that throws says too. */
export async function askVerify(
  operation: string,
  verify: () => unknown,
  key: string | undefined,
  signal?: AbortSignal,
  onError?: (error: unknown) => void,
): Promise<Happened | boolean | undefined> {
  let verdict: unknown;
  try {
    verdict = await context.run({ key, signal, attempts: attemptsAround() }, verify);
  } catch (error) {
    if (signal?.aborted) return undefined;
    log("warn", native.printable(`${operation}: \`verify\` cannot tell: ${describe(error)}`));
    onError?.(error);
  }
  if (verdict === undefined || verdict === null) return undefined;
  if (typeof verdict === "boolean" || verdict instanceof Happened) return verdict;
  throw new TypeError(`\`verify\` must return new Happened(result), true, false or undefined, not ${shown(verdict)}`);
}
