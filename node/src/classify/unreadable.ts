/** A 200 with no answer in it, such as a login page, which SDKs meet with whatever error comes first. */

import type { Failure } from "../failure.js";
import { native } from "../native.js";
import { fromEngine } from "../report.js";
import { readConnection } from "./connection.js";
import { causes, namesOf, property } from "./lineage.js";

const SAYS_SO = ["AI_EmptyResponseBodyError", "AI_InvalidResponseDataError"];

/** The SDKs' modules that decode nothing but answers. */
const DECODERS = /[\\/](openai|@anthropic-ai[\\/]sdk)[\\/](src[\\/])?(internal[\\/]parse|core[\\/]streaming)\./;

/** `Response.json()`, above which a newer Node's stack does not show who called it. */
const NODES_DECODER = /at parseJSONFromBytes /;

export function readUnreadable(error: object): Failure | undefined {
  const names = namesOf(error);
  const stack = property(error, "stack");
  const isUnreadable =
    SAYS_SO.some((name) => names.includes(name)) ||
    (names.includes("AI_APICallError") &&
      property(error, "statusCode") === 200 &&
      !causes(error).some(readConnection)) ||
    (names.includes("SyntaxError") && typeof stack === "string" && (DECODERS.test(stack) || NODES_DECODER.test(stack)));
  return isUnreadable ? (fromEngine(native.noAnswer()) as Failure) : undefined;
}
