// Numbers, times and states, in words.

const STATES = {
  idle: { label: "No calls yet", tone: "still" },
  unchecked: { label: "Last seen down", tone: "still" },
  up: { label: "Up", tone: "good" },
  paced: { label: "Paced", tone: "slow", phrase: "being paced" },
  paused: { label: "Paused", tone: "slow", phrase: "paused by a rate limit" },
  failing: { label: "Failing", tone: "bad", phrase: "failing" },
  partial: { label: "Partly down", tone: "slow", phrase: "partly down" },
  skipped: { label: "Passed over", tone: "bad", phrase: "being passed over" },
  down: { label: "Down", tone: "bad", phrase: "down" },
  out: { label: "Out of service", tone: "out", phrase: "out of service" },
};

const KINDS = {
  auth: "key refused",
  network: "network error",
  other: "unrecognised error",
  permission: "not permitted",
  timeout: "timed out",
};

const kindInWords = (kind) => KINDS[kind] ?? kind.replaceAll("_", " ");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const number = (value) => (value < 100_000 ? value.toLocaleString("en") : compact.format(value));
const roughly = (value) => (value < 100 ? String(Number(value.toPrecision(2))) : number(Math.round(value)));
const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
const joined = (...parts) => parts.filter(Boolean).join(" · ");
const clock = (ms) => new Date(ms).toLocaleTimeString([], { hourCycle: "h23" });

function duration(ms) {
  const seconds = Math.round(ms / 1000);
  const minutes = Math.round(ms / 60_000);
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 9950) return `${(ms / 1000).toFixed(1)} s`;
  if (seconds < 120) return `${seconds} s`;
  if (minutes < 120) return `${minutes} min`;
  return minutes < 2880 ? `${Math.round(minutes / 60)} h` : `${Math.round(minutes / 1440)} days`;
}

/** For a time that counts up or down, where fractions would only flicker. */
const coarse = (ms) => (ms < 10_000 ? `${Math.max(0, Math.ceil(ms / 1000))} s` : duration(ms));
