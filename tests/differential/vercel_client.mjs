// Reads {"api", "url"} a line at a time, streams one answer for each, and prints what the application saw.

import { createInterface } from "node:readline";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { streamText } from "ai";

globalThis.AI_SDK_LOG_WARNINGS = false;

const models = {
  chat: (options) => createOpenAI(options).chat("m"),
  responses: (options) => createOpenAI(options).responses("m"),
  messages: (options) => createAnthropic(options)("m"),
  gemini: (options) => createGoogleGenerativeAI(options)("m"),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { api, url } = JSON.parse(line);
  const seen = { text: "", threw: false, reported: false };
  const model = models[api]({ baseURL: url, apiKey: "dummy" });
  const result = streamText({ model, prompt: "Hi", onError: () => void (seen.reported = true) });
  try {
    for await (const piece of result.textStream) seen.text += piece;
  } catch {
    seen.threw = true;
  }
  console.log(JSON.stringify(seen));
}
