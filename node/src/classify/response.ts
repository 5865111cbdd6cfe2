/** Errors that carry a target's answer. The engine reads that; this only finds it. */

import { failure, type Failure } from "../failure.js";
import { native, toJson } from "../native.js";
import { isObject, isPlainObject } from "../options.js";
import { fromEngine } from "../report.js";
import { causes, messageOf, namesOf, property } from "./lineage.js";

const MOST_HEADERS = 200;
const LONGEST_BODY = 64 * 1024;

/** As in `new Error("HTTP 503")`. Only a passing failure is taken on such weak evidence. */
const STATUS_IN_MESSAGE = /\b(?:HTTP|status)(?: error| code| status|[!:])*\s(408|429|5\d\d)\b/i;

export type HeaderPairs = [name: string, value: string][];

export interface Answer {
  /** It is unset for an error that came inside a stream. */
  status: number | undefined;
  headers: HeaderPairs;
  body: string;
}

const bodies = new WeakMap<object, string>();

/** Stands for a response that a function returned. If nothing better comes, the caller gets that response. */
export class ErrorResponse extends Error {
  override name = "ErrorResponse";

  constructor(readonly response: Response) {
    super(`status ${response.status}`);
  }
}

/** Not by `instanceof`: the first mention of the global class loads all of `fetch`, and libraries have their own. */
export const isResponse = (value: unknown): value is Response => property(value, Symbol.toStringTag) === "Response";

/** Reads a copy of the body of any `Response` that the error carries, since classifying cannot wait for it. */
export async function readBody(error: unknown): Promise<void> {
  const response = causes(error)
    .flatMap((cause) => [cause, property(cause, "response")])
    .find(isResponse);
  if (!response || response.status < 400 || bodies.has(response)) return;
  let text = "";
  try {
    const decoder = new TextDecoder();
    const reader = (response.clone().body as ReadableStream<Uint8Array>).getReader();
    for (let read = await reader.read(); !read.done && text.length < LONGEST_BODY; read = await reader.read()) {
      text += decoder.decode(read.value, { stream: true });
    }
    // This settles only once the original has been read or cancelled too.
    reader.cancel().catch(() => undefined);
  } catch {
    // The body has been read already, or has broken off. The status and headers still say much.
  }
  bodies.set(response, text);
  if (error instanceof ErrorResponse && text) error.message += `: ${text.slice(0, 500)}`;
}

export function readResponse(error: object, fromModel: boolean): Failure | undefined {
  const answer = answerIn(error);
  if (!answer) return undefined;
  const { status, headers, body } = answer;
  const json = status ? native.classifyResponse(status, toJson(headers), body, fromModel) : native.classifyError(body);
  return json === null ? undefined : (fromEngine(json) as Failure);
}

/** For an error that has a status only in its words. */
export function readMessage(error: object): Failure | undefined {
  const status = STATUS_IN_MESSAGE.exec(messageOf(error))?.[1];
  const read = status && readResponse({ status: Number(status) }, false);
  return read ? failure(read.kind, { ...read, delivery: "unknown" }) : undefined;
}

/** The target's own error, if this error carries one. */
export function answerIn(error: object): Answer | undefined {
  const response = isResponse(error) ? error : property(error, "response", "$response");
  const status = statusOf(error) ?? statusOf(response) ?? statusOf(property(error, "$metadata"));
  if (status === undefined) {
    // OpenAI's and Anthropic's SDKs throw this for an error event.
    const event = namesOf(error).includes("APIError") && property(error, "error");
    return event ? { status, headers: [], body: asErrorBody(event) } : undefined;
  }
  const headers = property(error, "headers", "responseHeaders") ?? property(response, "headers");
  return { status, headers: headerPairs(headers), body: bodyOf(error, response) };
}

/** The headers that can be of use, from whatever a client keeps them in. */
export function headerPairs(headers: unknown): HeaderPairs {
  if (!isObject(headers)) return [];
  const pairs = Symbol.iterator in headers ? Array.from(headers as Iterable<unknown>) : Object.entries(headers);
  return pairs
    .slice(0, MOST_HEADERS)
    .filter((pair): pair is unknown[] => Array.isArray(pair))
    .map(([name, value]) => [String(name), String(value)]);
}

function statusOf(owner: unknown): number | undefined {
  return ["status", "statusCode", "httpStatusCode"]
    .map((name) => property(owner, name))
    .find((status): status is number => Number.isInteger(status) && Number(status) >= 400 && Number(status) < 600);
}

function bodyOf(error: object, response: unknown): string {
  if (isResponse(response)) return bodies.get(response) ?? "";
  const body = property(error, "responseBody", "body") ?? property(response, "data", "body");
  if (typeof body === "string") return body;
  if (body instanceof Uint8Array) return new TextDecoder().decode(body);
  if (isPlainObject(body) || Array.isArray(body)) return asJson(body);
  const fields = property(error, "error", "raw");
  if (fields !== undefined) return asErrorBody(fields);
  if (property(error, "$metadata")) return asErrorBody({ code: property(error, "name"), message: messageOf(error) });
  // An HTTP client's own message has the URL in it, whose words are no evidence.
  return response === undefined ? messageOf(error) : "";
}

/** Anthropic's SDK keeps the whole body, and OpenAI's only its `error`. */
const asErrorBody = (fields: unknown) => asJson(property(fields, "error") ? fields : { error: fields });

function asJson(value: unknown): string {
  try {
    return toJson(value);
  } catch {
    return "";
  }
}
