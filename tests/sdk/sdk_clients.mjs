// Asks once through a JavaScript SDK, with its own retries, and prints the text or the error as JSON.
// Usage: node sdk_clients.mjs SDK BASE_URL whole|stream [TIMEOUT_MS]

const [name, baseURL, mode, milliseconds] = process.argv.slice(2);
const timeout = milliseconds && Number(milliseconds);
const [apiKey, model, stream] = ["sk-the-callers-key", "m", mode === "stream"];
const messages = [{ role: "user", content: "a private prompt" }];

const sdks = {
  async *openai() {
    const { OpenAI } = await import("openai");
    const answer = await new OpenAI({ apiKey, baseURL, timeout }).chat.completions.create({ model, messages, stream });
    if (!stream) return yield answer.choices[0].message.content;
    for await (const chunk of answer) yield chunk.choices[0]?.delta.content;
  },
  async *anthropic() {
    const { Anthropic } = await import("@anthropic-ai/sdk");
    const request = { model, messages, stream, max_tokens: 64 };
    const answer = await new Anthropic({ apiKey, baseURL, timeout }).messages.create(request);
    if (!stream) return yield answer.content[0].text;
    for await (const event of answer) yield event.delta?.text;
  },
  async *gemini() {
    const { GoogleGenAI } = await import("@google/genai");
    const { models } = new GoogleGenAI({ apiKey, httpOptions: { baseUrl: baseURL, timeout } });
    const request = { model, contents: messages[0].content };
    if (!stream) return yield (await models.generateContent(request)).text;
    for await (const chunk of await models.generateContentStream(request)) yield chunk.text;
  },
  async *vercel() {
    const [{ generateText, streamText }, { createOpenAI }] = [await import("ai"), await import("@ai-sdk/openai")];
    const request = { model: createOpenAI({ apiKey, baseURL }).chat(model), messages };
    if (!stream) return yield (await generateText(request)).text;
    yield* streamText({ ...request, onError() {} }).textStream;
  },
};

// Node gives up on a response's head after five minutes. A test shortens that.
if (process.env.HEADERS_TIMEOUT_MS) {
  await fetch("data:,");
  const key = Symbol.for("undici.globalDispatcher.1");
  globalThis[key] = new globalThis[key].constructor({ headersTimeout: Number(process.env.HEADERS_TIMEOUT_MS) });
}

const result = { text: "" };
try {
  for await (const piece of sdks[name]()) result.text += piece ?? "";
} catch (error) {
  result.error = error.message;
}
console.log(JSON.stringify(result));
