import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { Worker } from "node:worker_threads";

import * as undaunted from "undaunted";

import { caught, newStore, reset, ROOT, run, scripted, serve } from "./support.mjs";

const CLI = join(ROOT, "dist/cli.js");
const ENTRY = JSON.stringify(join(ROOT, "dist/index.js"));

test("import and require give one instance, whose version is the package's", () => {
  const required = createRequire(import.meta.url)("undaunted");
  for (const name of Object.keys(required)) assert.equal(undaunted[name], required[name], name);
  assert.equal(undaunted.version, JSON.parse(readFileSync(join(ROOT, "package.json"))).version);
});

test("nothing that is public has been lost", () => {
  const listed = readFileSync(join(ROOT, "test/public-api.txt"), "utf8").trim().split(/\s+/);
  assert.deepEqual(Object.keys(createRequire(import.meta.url)("undaunted")).sort(), listed);
});

test("a process lives while a call waits, and not once its work is done", async (t) => {
  const { url } = await serve(t, 503, { ok: true });
  const source = `
    import { createFetch, resilient } from "undaunted";
    const [url, store] = process.argv.slice(1);
    const never = () => new Promise(() => {});
    let calls = 0;
    const flaky = () => (calls++ ? "retried" : Promise.reject({ status: 503 }));
    console.log(await resilient(flaky, { initialDelay: 50 })());
    console.log(await resilient(never, { name: "late", write: true, store, timeout: 20 })().catch((error) => error.name));
    console.log((await resilient(async function* () { yield* [1, 2]; }, { deadline: "1h" })().next()).value);
    console.log((await createFetch({ initialDelay: 50 })(url)).status);`;
  assert.equal(await run(source, url, newStore()), "retried\nOutcomeUnknown\n1\n200");
});

test("a generator that is dropped gives back its place at the gate", async () => {
  const source = `
    import { resilient } from "undaunted";
    const stream = resilient(async function* () { yield* [1, 2]; }, { maxInFlight: 1 });
    await (() => stream().next().then(() => {}))();
    setInterval(gc, 10).unref();
    console.log((await stream().next()).value);`;
  assert.equal(await run(source), "1");
});

test("a write whose process was killed is pending for the command, and is not sent again", async () => {
  const store = newStore();
  const options = { name: "charge", key: "order-{order}", store };
  const source = `
    import { resilient } from "undaunted";
    await resilient(() => process.kill(process.pid, "SIGKILL"), ${JSON.stringify(options)})({ order: 42 });`;
  await assert.rejects(run(source));
  const charge = undaunted.resilient(scripted("twice"), options);
  await assert.rejects(charge({ order: 42 }), undaunted.OutcomeUnknown);

  const command = (...words) => spawnSync(process.execPath, [CLI, ...words, "--store", store], { encoding: "utf8" });
  const [{ id }] = JSON.parse(command("pending", "--json").stdout);
  assert.equal(command("resolve", id, "--happened", "--result", "paid by hand").status, 0);
  assert.equal(await charge({ order: 42 }), "paid by hand");
  assert.equal(command("no-such-command").status, 2);
});

test("worker threads share the ledger, and one that is ended leaves its write in doubt", async () => {
  const store = newStore();
  const source = `
    const { parentPort, workerData: { store, order } } = require("node:worker_threads");
    const pay = () => (parentPort.postMessage("sent"), order === 1 ? "paid" : new Promise(() => {}));
    require(${ENTRY}).resilient(pay, { name: "charge", key: "order", store })({ order });`;
  const start = (order) => new Worker(source, { eval: true, workerData: { store, order } });
  const [finished, stuck] = [start(1), start(2)];
  await Promise.all([once(finished, "exit"), once(stuck, "message").then(() => stuck.terminate())]);

  const charge = undaunted.resilient(scripted(reset()), { name: "charge", key: "order", store });
  assert.equal(await charge({ order: 1 }), "paid");
  await assert.rejects(charge({ order: 2 }), (error) => error.name === "OutcomeUnknown" && !error.cause);
});

test("the command's child has the standard streams, and gives its exit code", () => {
  const child = [process.execPath, "-e", "process.exitCode = 7; process.stdin.pipe(process.stdout)"];
  const options = { input: "hello", encoding: "utf8", cwd: process.env.XDG_STATE_HOME };
  const { stdout, status } = spawnSync(process.execPath, [CLI, "run", "--", ...child], options);
  assert.deepEqual([stdout, status], ["hello", 7]);
});

test("the command shuts down in good order at a signal", { skip: process.platform === "win32" }, async (t) => {
  const server = spawn(process.execPath, [CLI, "serve", "--listen", "127.0.0.1:0"], {
    cwd: process.env.XDG_STATE_HOME,
  });
  t.after(() => server.kill("SIGKILL"));
  const [line] = await once(server.stdout, "data");
  await fetch(`${String(line).trim().split(" ").at(-1)}/healthz`);
  server.kill("SIGTERM");
  assert.deepEqual(await once(server, "exit"), [0, null]);
});

test("an attempt's signal keeps its caller's timeout alive, and is collected with its caller's signal", async () => {
  const source = `
    import { once } from "node:events";
    import { setTimeout as sleep } from "node:timers/promises";
    import { resilient } from "undaunted";
    const listen = resilient((signal) => (signal.addEventListener("abort", () => {}), new WeakRef(signal)));
    const left = await listen(new AbortController().signal);
    const timed = await resilient((signal) => signal)(AbortSignal.timeout(300));
    const collector = setInterval(gc, 20);
    await once(timed, "abort");
    while (left.deref()) await sleep(20);
    clearInterval(collector);
    console.log(timed.reason.name);`;
  assert.equal(await run(source), "TimeoutError");
});

test("a store that does not answer leaves Node's threads free for files", async (t) => {
  const silent = createServer((socket) => socket.on("error", () => {}).resume());
  await once(silent.listen(0, "127.0.0.1"), "listening");
  t.after(() => silent.close());
  const source = `
    import { stat } from "node:fs/promises";
    import { setImmediate } from "node:timers/promises";
    import { pending } from "undaunted";
    const asked = Array.from({ length: 8 }, () => pending({ store: process.argv[1] }).catch(() => "the store"));
    await setImmediate();
    console.log(await Promise.race([...asked, stat(".").then(() => "the file")]));
    process.kill(process.pid, "SIGKILL");`;
  const { stdout } = await caught(run(source, `redis://127.0.0.1:${silent.address().port}`));
  assert.equal(stdout.trim(), "the file");
});
