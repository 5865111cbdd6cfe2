// Real parts for the tests: servers on loopback, ledgers in temporary folders, and child processes.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));
export const QUICK = { initialDelay: 1, jitter: false };

const home = mkdtempSync(join(tmpdir(), "undaunted-"));
process.env.XDG_STATE_HOME = home;
process.on("exit", () => rmSync(home, { recursive: true, force: true, maxRetries: 5 }));

export const newStore = () => join(mkdtempSync(join(home, "test-")), "ledger.db");

export const reset = () => Object.assign(new Error("the reply was lost"), { code: "ECONNRESET" });

export const status = (code, more) => Object.assign(new Error("refused"), { status: code, ...more });

export const never = () => new Promise(() => {});

/** A promise, with the means to fulfil it. */
export function latch() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}

/** What a promise is rejected with. */
export const caught = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`it succeeded, with ${value}`)),
    (error) => error,
  );

export async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

/** A function that throws, calls or returns each of these in turn, and the last for ever. It keeps its `calls`. */
export function scripted(...steps) {
  const tool = async (...args) => {
    const step = steps[Math.min(tool.calls.push(args), steps.length) - 1];
    if (step instanceof Error) throw step;
    return typeof step === "function" ? step(...args) : step;
  };
  return Object.assign(tool, { calls: [] });
}

/** A server that gives each reply in turn, and the last for ever: a status, a body, or a function of the response. */
export async function serve(test, ...replies) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const seen = { method: request.method, url: request.url, headers: request.headers, body: await text(request) };
    const reply = replies[Math.min(requests.push(seen), replies.length) - 1];
    if (typeof reply === "function") return reply(response, seen);
    if (typeof reply === "number") return json(response, reply, { error: { message: "It went wrong." } });
    json(response, 200, reply);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  test.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

export function json(response, code, body, headers) {
  response.writeHead(code, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

export const cut = (response) => response.socket.destroy();

/** The URL of a port that was ours a moment ago, and now refuses connections. */
export async function closedPort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return `http://127.0.0.1:${port}`;
}

/** Runs a module in a process of its own, which has to end by itself, and gives what it printed. */
export async function run(source, ...args) {
  const command = ["--expose-gc", "--input-type=module", "--eval", source, ...args];
  return (await promisify(execFile)(process.execPath, command, { cwd: ROOT, timeout: 50_000 })).stdout.trim();
}

/** The next warning of the process. */
export const nextWarning = async () => (await once(process, "warning"))[0].message;
