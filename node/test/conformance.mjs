// The package's fronts, as a user would set them up for a row of tests/conformance. It answers lines of JSON.

import { on, once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { generateText, jsonSchema } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import OpenAI from "openai";
import {
  createFetch,
  currentSignal,
  Happened,
  isolated,
  Policy,
  resilient,
  resilientTools,
  setLogger,
} from "undaunted";

import { camelCase, snakeCase } from "../dist/spelling.js";
import { ASK } from "./providers.mjs";

const isModel = ({ call }) => call === "model" || call === "stream";
const storeOf = ({ folder }) => join(folder, "ledger.db");

function sharedOptions({ policy, rules, retry_on }) {
  const settings = Object.entries(policy).map(([name, value]) => [camelCase(name), value]);
  return { ...Object.fromEntries(settings), rules, ...(retry_on !== undefined && { retryOn: () => retry_on }) };
}

const verifier = (finding) => () =>
  ({ happened: new Happened("verified"), "did not": false, hang: new Promise(() => {}) })[finding];

async function useTool(url, amount, init, send = fetch) {
  const response = await send(`${url}/tool`, { method: "POST", body: JSON.stringify({ amount }), ...init });
  if (response.ok) return (await response.json()).text;
  const outcome = response.headers.get("x-undaunted-outcome");
  throw new Error(`outcome ${outcome}: ${await response.clone().text()}`, { cause: response });
}

async function askModel(client, signal) {
  return (await client.chat.completions.create(ASK, { signal })).choices[0].message.content ?? "";
}

/** Node's own `fetch` drops what it has buffered when a connection breaks, and the rows count on every piece. */
async function losslessFetch(url, { body, headers, method, signal }) {
  const sent = request(url, { headers: Object.fromEntries(headers), method, signal }).end(body);
  const [response] = await once(
    sent.on("error", () => {}),
    "response",
  );
  const pieces = on(response, "data", { close: ["end"] });
  const chunks = async function* () {
    for await (const [chunk] of pieces) yield chunk;
  };
  return { status: response.statusCode, statusText: "", headers: Object.entries(response.headers), body: chunks() };
}

const FRONTS = {
  TypeScript(row) {
    const [primary, ...fallbacks] = row.urls.map((baseURL) => {
      if (!isModel(row)) return (amount) => useTool(baseURL, amount, { signal: currentSignal() });
      const client = new OpenAI({ baseURL, apiKey: "dummy", maxRetries: 0 });
      return () => askModel(client, currentSignal());
    });
    const protectedCall = resilient(primary, {
      ...sharedOptions(row),
      name: row.name ?? "A",
      fallbacks,
      policy: isModel(row) ? Policy.model() : undefined,
      ...(row.call === "write" && { singleRequest: true, store: storeOf(row), deduplicated: row.deduplicated }),
      ...(row.key && { key: () => row.key, scope: "shop" }),
      verify: row.verify && verifier(row.verify),
    });
    return (amount) => protectedCall(amount);
  },

  Fetch(row) {
    const [baseURL, ...others] = row.urls;
    const route = row.deduplicated
      ? { route: "row", config: join(row.folder, "undaunted.toml") }
      : { fallbacks: others.map((url) => ({ url })) };
    const sort = isModel(row) ? { hold: row.hold } : { dialect: "http", safe: row.call === "tool" ? ["/tool"] : [] };
    const fetch = createFetch({
      ...sharedOptions(row),
      ...route,
      ...sort,
      store: storeOf(row),
      fetch: row.cuts ? losslessFetch : undefined,
    });
    const client = new OpenAI({ baseURL, apiKey: "dummy", fetch });
    return async (amount, seen) => {
      const headers = row.call === "write" ? { "idempotency-key": row.key ?? `${amount}` } : {};
      if (!isModel(row)) return useTool(baseURL, amount, { headers }, fetch);
      if (row.call === "model") return askModel(client);
      for await (const { choices } of await client.chat.completions.create({ ...ASK, stream: true })) {
        seen.shown += choices.map(({ delta }) => delta.content ?? "").join("");
      }
      return seen.shown;
    };
  },

  AiSdk(row) {
    const [A, ...fallbacks] = row.urls.map((url) => ({
      inputSchema: jsonSchema({ type: "object" }),
      execute: async ({ amount }, { abortSignal }) => useTool(url, amount, { signal: abortSignal }),
    }));
    const options = {
      ...sharedOptions(row),
      [row.call === "tool" ? "safe" : "singleRequest"]: ["A"],
      fallbacks: { A: fallbacks },
      conversation: "chat",
      store: storeOf(row),
      ...(row.deduplicated && { deduplicated: ["A"] }),
      ...(row.key && { key: { A: () => row.key }, scope: "shop" }),
      ...(row.verify && { verify: { A: verifier(row.verify) } }),
    };
    const tools = resilientTools({ A }, options);
    return async (amount) => {
      const call = { type: "tool-call", toolCallId: crypto.randomUUID(), toolName: "A", input: `{"amount":${amount}}` };
      const usage = { inputTokens: {}, outputTokens: {} };
      const doGenerate = { content: [call], finishReason: { unified: "tool-calls" }, usage, warnings: [] };
      const { content } = await generateText({ model: new MockLanguageModelV3({ doGenerate }), tools, prompt: "Go" });
      const { error, output } = content.at(-1);
      if (error) throw error;
      return output;
    };
  },
};

let front;
let log = [];
setLogger({ warn: (line) => log.push(line) });
// The table names settings as the configuration file does.
process.on("warning", ({ message }) => log.push(snakeCase(message)));

async function answer({ open, setup, amount }, seen) {
  if (amount !== undefined) return front(amount, seen);
  if (!open) return log.join("\n");
  // An earlier row may have had the same port, and so the same gate.
  await isolated(() => (log = []));
  front = FRONTS[open](setup);
}

for await (const line of createInterface({ input: process.stdin })) {
  const [request, seen] = [JSON.parse(line), { shown: "" }];
  const reply = (fields) => console.log(JSON.stringify({ id: request.id, ...seen, ...fields }));
  answer(request, seen).then(
    (value) => reply({ value }),
    (error) => reply({ error: String(error) }),
  );
}
process.exit();
