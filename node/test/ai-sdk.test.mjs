import assert from "node:assert/strict";
import { test } from "node:test";

import { dynamicTool, generateText, simulateReadableStream, stepCountIs, streamText, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { Happened, pending, reportOf, resilient, resilientTools } from "undaunted";
import { z } from "zod";

import { caught, collect, latch, newStore, nextWarning, QUICK, reset, scripted, status } from "./support.mjs";

const inputSchema = z.object({ order: z.number() });
const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };

/** Asks in each step for the tools that the step names, always under the same ids, and then says "Done". */
function model(...steps) {
  let step = 0;
  const next = () => {
    const call = (toolName, index) => ({
      type: "tool-call",
      toolCallId: `call${index}`,
      toolName,
      input: '{"order":42}',
    });
    const calls = (steps[step++] ?? []).map(call);
    return { calls, finishReason: { unified: calls.length ? "tool-calls" : "stop" }, usage };
  };
  return new MockLanguageModelV3({
    doGenerate: async () => {
      const { calls, ...end } = next();
      return { content: calls.length ? calls : [{ type: "text", text: "Done" }], ...end, warnings: [] };
    },
    doStream: async () => {
      const { calls, ...end } = next();
      const chunks = [...calls, { type: "finish", ...end }];
      return { stream: simulateReadableStream({ chunks, initialDelayInMs: null, chunkDelayInMs: null }) };
    },
  });
}

const protect = (tools, options) => resilientTools(tools, { store: newStore(), ...QUICK, ...options });
const charging = (execute, options) => protect({ charge: tool({ inputSchema, execute }) }, options);

/** Runs an agent, and gives what its model was told of each tool call. */
async function told(tools, steps, options = { prompt: "Go" }) {
  const agent = model(...steps);
  await generateText({ model: agent, tools, stopWhen: stepCountIs(9), ...options });
  const results = agent.doGenerateCalls.at(-1).prompt.filter(({ role }) => role === "tool");
  return results.flatMap(({ content }) => content.map(({ output }) => output.value));
}

async function* progress({ order }) {
  yield "working";
  yield `shipped ${order}`;
}

const HEALTHY = {
  plain: tool({
    inputSchema,
    description: "Plain",
    strict: true,
    execute: ({ order }) => ({ order, at: new Date(0) }),
  }),
  nothing: tool({ inputSchema, execute: async () => {} }),
  context: tool({
    inputSchema,
    execute: async (_, { toolCallId, messages, experimental_context }) => [
      toolCallId,
      messages.length,
      experimental_context,
    ],
  }),
  own: tool({
    inputSchema,
    title: "Mine",
    async execute() {
      return this.title;
    },
  }),
  streaming: tool({ inputSchema, execute: progress }),
  indirect: tool({ inputSchema, execute: (input) => progress(input) }),
  silent: tool({ inputSchema, execute: async function* () {} }),
  shaped: tool({
    inputSchema,
    execute: async () => new Set([1]),
    toModelOutput: ({ output }) => ({ type: "text", value: `${output.size}` }),
  }),
  dynamic: dynamicTool({ inputSchema, execute: async () => "dynamic" }),
  refusing: tool({ inputSchema, execute: () => Promise.reject(new RangeError("there is no such order")) }),
};

for (const [sort, options] of [
  ["writes", { streaming: ["indirect"] }],
  ["safe", { safe: ["*"] }],
]) {
  test(`a healthy agent is the same with its tools wrapped as ${sort}`, async () => {
    const names = Object.keys(HEALTHY);
    const observe = async (tools) => {
      const agent = model(...names.map((name) => [name]), ["plain", "plain"]);
      const run = streamText({
        model: agent,
        tools,
        prompt: "Go",
        stopWhen: stepCountIs(20),
        experimental_context: "ann",
      });
      const parts = (await collect(run.fullStream)).filter(({ type }) => type.startsWith("tool-"));
      return [parts, agent.doStreamCalls.map(({ prompt, tools }) => ({ prompt, tools }))];
    };
    assert.deepEqual(await observe(protect(HEALTHY, options)), await observe(HEALTHY));
  });
}

test("the tools of one step begin in the model's order, and then overlap", async () => {
  const [begun, all, names] = [[], latch(), ["a", "b", "safe", "c", "d", "e"]];
  const execute = (name) => () => (begun.push(name) === names.length && all.open(), all);
  const tools = Object.fromEntries(names.map((name) => [name, tool({ inputSchema, execute: execute(name) })]));
  await told(protect(tools, { safe: ["safe"] }), [names]);
  assert.deepEqual(begun, names);
});

test("a bare yes from verify tells the model that the write took effect", async () => {
  const [text] = await told(charging(scripted(reset()), { verify: { charge: () => true } }), [["charge"]]);
  assert.match(text, /has already taken effect/);
});

test("a `resilient` write that is a tool's execute knows its repeat", async () => {
  const bank = scripted(reset(), "twice");
  const execute = resilient(bank, { name: "charge", write: true, store: newStore() });
  await told({ charge: tool({ inputSchema, execute }) }, [["charge"], ["charge"]]);
  assert.equal(bank.calls.length, 1);
});

test("a tool with no execute is left alone, and a write that streams unannounced gives its result", async () => {
  const tools = { ask: tool({ inputSchema }), indirect: HEALTHY.indirect };
  assert.equal(protect(tools).ask, tools.ask);
  assert.deepEqual(await told(protect(tools), [["indirect"]]), ["shipped 42"]);
});

test("an approval is asked for first, and one that is submitted twice runs once", async () => {
  const bank = scripted("paid", "twice");
  const tools = protect(
    { charge: tool({ inputSchema, needsApproval: true, execute: bank }) },
    { conversation: "chat-7" },
  );
  const asked = await generateText({ model: model(["charge"]), tools, prompt: "Go" });
  assert.equal(bank.calls.length, 0);
  const { approvalId } = asked.content.find(({ type }) => type === "tool-approval-request");
  const approval = { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved: true }] };
  const messages = [{ role: "user", content: "Go" }, ...asked.response.messages, approval];
  for (const copy of [messages, structuredClone(messages)])
    assert.deepEqual(await told(tools, [], { messages: copy }), ["paid"]);
});

test("an unknown outcome reaches the model as such, and its repeat is not sent", async () => {
  const [bank, store, warning] = [scripted(reset(), "paid"), newStore(), nextWarning()];
  const tools = charging(bank, { store });
  for (const text of await told(tools, [["charge"], ["charge"]])) {
    assert.match(text, /^outcome unknown/);
    assert.doesNotMatch(text, /undaunted resolve|ledger\.db/);
  }
  assert.deepEqual([bank.calls.length, (await pending({ store }))[0].labels], [1, { tool_call: "call0" }]);
  assert.match(await warning, /pass safe: \["charge"\]/);
  assert.deepEqual(await told(tools, [["charge"]]), ["paid"], "another run is another conversation");
});

test("any error of a declared write is an unknown outcome, and so is one from a write inside a tool", async () => {
  const [declared] = await told(charging(scripted(new Error("odd")), { singleRequest: ["charge"] }), [["charge"]]);
  assert.match(declared, /^outcome unknown.*odd/);
  const inner = resilient(scripted(new Error("odd")), { write: true, store: newStore() });
  for (const options of [{}, { safe: ["charge"] }]) {
    assert.match(
      (
        await told(
          charging(() => inner(options), options),
          [["charge"]],
        )
      )[0],
      /^outcome unknown/,
    );
  }
});

test("a key and a scope make one write of two runs, and verify finds it", async () => {
  const bank = scripted(reset(), "twice");
  const verify = { charge: ({ order }) => new Happened(`receipt ${order}`) };
  const tools = charging(bank, { key: { charge: ({ order }) => order }, scope: "shop", verify });
  assert.deepEqual(
    [await told(tools, [["charge"]]), await told(tools, [["charge"]])],
    [["receipt 42"], ["receipt 42"]],
  );
  assert.equal(bank.calls.length, 1);
});

test("a subagent shares its caller's conversation", async () => {
  const bank = scripted(reset(), "twice");
  const inner = charging(bank, { singleRequest: ["charge"] });
  const delegate = tool({ inputSchema, execute: () => told(inner, [["charge"]]) });
  await told(protect({ delegate }, { safe: ["delegate"] }), [["delegate"], ["delegate"]]);
  assert.equal(bank.calls.length, 1);
});

test("a safe tool is retried, even after a preliminary result, and then falls back", async () => {
  const flaky = async function* () {
    yield "working";
    throw status(503);
  };
  const fallbacks = { charge: [tool({ inputSchema, execute: async () => "cached" })] };
  const { execute } = charging(flaky, { safe: ["charge"], maxRetries: 1, fallbacks }).charge;
  assert.deepEqual(await collect(execute({ order: 1 }, { messages: [] })), ["working", "working", "cached"]);
});

test("a tool that stays down tells the model what to do", async () => {
  const down = status(503);
  const error = await caught(charging(scripted(down), { safe: ["charge"] }).charge.execute({ order: 1 }, {}));
  assert.match(error.message, /failed after 4 attempts.*unavailable for now/);
  assert.deepEqual([error.cause, reportOf(error).attemptCount], [down, 4]);
});

test("the run's abort reaches a tool", async () => {
  const [controller, heard] = [new AbortController(), latch()];
  const execute = (_, { abortSignal }) => {
    abortSignal.addEventListener("abort", () => heard.open(abortSignal.reason));
    controller.abort("stop");
    return heard;
  };
  const call = charging(execute).charge.execute({ order: 1 }, { abortSignal: controller.signal });
  assert.deepEqual([await caught(call), await heard], ["stop", "stop"]);
});

test("a mistaken option or tool name is an error at construction", () => {
  for (const [options, problem] of [
    [{ save: [] }, /no option `save`/],
    [{ verify: { chrage: () => true } }, /`verify` names `chrage`, which is not among the tools/],
    [{ safe: "charge" }, /`safe` must be an array/],
    [{ safe: ["charge"], singleRequest: ["charge"] }, /only for writes/],
  ]) {
    assert.throws(() => charging(scripted(), options), problem);
  }
});

test("a tool may be called with no context, and may throw a string", async () => {
  const { book } = resilientTools({ book: { execute: () => Promise.reject("no such room") } });
  await assert.rejects(book.execute({ room: 1 }), { name: "ToolFailed", message: "no such room" });
});
