/** Errors that mean that no answer came. */

import { failure, type Failure } from "../failure.js";
import { causes, members, messageOf, namesOf, property } from "./lineage.js";

const unreachable = (reason: string) =>
  failure("network", { delivery: "not_sent", circumstance: "unreachable", reason });

const FAILURES = {
  misuse: failure("other", { reason: "the URL or a header is not valid" }),
  certificate: failure("network", { action: "stop", delivery: "not_sent", reason: "the TLS certificate was rejected" }),
  unresolved: unreachable("the host name did not resolve"),
  refused: unreachable("the connection was refused"),
  noRoute: unreachable("no connection could be made"),
  connectTimeout: failure("timeout", { delivery: "not_sent", reason: "connecting timed out" }),
  handshake: failure("network", { delivery: "not_sent", reason: "the connection broke while it was being made" }),
  exhausted: failure("network", { circumstance: "local", reason: "this process ran out of file descriptors" }),
  timeout: failure("timeout", { reason: "no answer came in time" }),
  broken: failure("network", { reason: "the connection broke" }),
};

type Sign = keyof typeof FAILURES;

/** By the `code` that Node, undici and HTTP clients give an error. */
const CODES: [RegExp, Sign][] = [
  [/^(ERR_INVALID_(URL|CHAR|HTTP_TOKEN|PROTOCOL)|UND_ERR_(INVALID_ARG|NOT_SUPPORTED))$/, "misuse"],
  [/^(ERR_TLS_CERT_|CERT_|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF))|SELF_SIGNED_CERT|^ERR_SSL_WRONG_VERSION/, "certificate"],
  [/^(ENOTFOUND|EAI_AGAIN|EAI_FAIL)$/, "unresolved"],
  [/^ECONNREFUSED$/, "refused"],
  [/^(UND_ERR_CONNECT_TIMEOUT|ERR_SOCKET_CONNECTION_TIMEOUT)$/, "connectTimeout"],
  [/^E[MN]FILE$/, "exhausted"],
  [/^(ETIMEDOUT|ESOCKETTIMEDOUT|ERR_SOCKET_TIMEOUT|UND_ERR_(HEADERS|BODY)_TIMEOUT)$/, "timeout"],
  [/^(ECONN(RESET|ABORTED)|EPIPE|E(HOST|NET)(UNREACH|DOWN)|ENETRESET|ENOTCONN|EADDRNOTAVAIL)$/, "broken"],
  [/^(UND_ERR_(SOCKET|CLOSED|RES_CONTENT_LENGTH_MISMATCH)|ERR_NETWORK|ERR_STREAM_PREMATURE_CLOSE)$/, "broken"],
  [/^(HPE_|ERR_HTTP2_(STREAM|SESSION|GOAWAY)|ERR_SSL_)/, "broken"],
];

/** By its name or class. These say only roughly what happened, so a cause with a code outranks them. */
const NAMES = new Map<string, Sign>([
  ["TimeoutError", "timeout"],
  ["APIConnectionTimeoutError", "timeout"],
  ["APIConnectionError", "broken"],
  ["StripeConnectionError", "broken"],
]);

/** What `fetch` says when it will not send a request, whatever the network is like. */
const FETCH_REFUSALS = /^(bad port|unknown scheme|redirect count exceeded|unexpected redirect|URL scheme must)/;

export function readConnection(error: object): Failure | undefined {
  const own = signOf(error);
  if (own) return FAILURES[own];
  const rough = namesOf(error).flatMap((name) => NAMES.get(name) ?? [])[0] ?? fetchSign(error);
  // Nothing behind a timeout may turn a request that was sent into one that was not.
  if (rough !== "broken") return rough && FAILURES[rough];
  const inner = causes(error).slice(1);
  if (inner.some((cause) => FETCH_REFUSALS.test(messageOf(cause)))) return FAILURES.misuse;
  return FAILURES[inner.flatMap((cause) => signOf(cause) ?? [])[0] ?? rough];
}

function fetchSign(error: object): Sign | undefined {
  const isFetchError = namesOf(error).includes("TypeError") && /^(fetch failed|terminated)$/.test(messageOf(error));
  return isFetchError ? "broken" : undefined;
}

function signOf(error: unknown): Sign | undefined {
  const code = property(error, "code");
  const sign = typeof code === "string" ? CODES.find(([pattern]) => pattern.test(code))?.[1] : undefined;
  if (sign !== "timeout" && sign !== "broken") return sign;
  // Node tries each of a host's addresses, and has an error for each.
  const tries = members(error).length > 0 ? members(error) : [error];
  if (tries.every((each) => property(each, "syscall") === "connect")) {
    return sign === "timeout" ? "connectTimeout" : "noRoute";
  }
  return messageOf(error).includes("before secure TLS connection was established") ? "handshake" : sign;
}
