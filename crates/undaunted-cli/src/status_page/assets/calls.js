// Recent troubled calls, each as a waterfall of its attempts and waits.

const MOST_CALLS = 50;
/** Longer than this, and what follows a call's last attempt is shown as a wait. */
const NOTABLE_MS = 50;

function outcomeOf(call) {
  if (call.outcome === "failure") return { label: "Failed", tone: "bad" };
  if (call.outcome === "unknown") return { label: "Unknown", tone: "slow" };
  if (call.outcome === "cancelled") return { label: "Cancelled", tone: "still" };
  const isRecovered = call.attempts.some((attempt) => attempt.number > 1 || attempt.target_index > 0);
  return { label: isRecovered ? "Recovered" : "Delayed", tone: "good" };
}

function resultOf(call, attempt) {
  const { failure } = attempt;
  const hasWon = call.outcome === "success" && attempt.number === (call.winner ?? call.attempts.at(-1).number);
  if (hasWon && !call.replayed) return { label: "answered", tone: "good" };
  if (!failure) return { label: call.outcome === "success" ? "lost the race" : "cancelled", tone: "still" };
  return { label: `${kindInWords(failure.kind)}${failure.status >= 300 ? ` (${failure.status})` : ""}`, tone: "bad" };
}

/** The call in order: each wait, and each attempt. */
function steps(call) {
  const wait = (end, length) => length >= 1 && { start: end - length, length };
  const lastEnd = Math.max(0, ...call.attempts.map((attempt) => attempt.start_ms + attempt.duration_ms));
  const attempts = call.attempts.flatMap((attempt, index) => [
    wait(attempt.start_ms, attempt.wait_ms),
    {
      attempt,
      start: attempt.start_ms,
      length: attempt.duration_ms,
      leftOut: attempt.number - (call.attempts[index - 1]?.number ?? 0) - 1,
      ...resultOf(call, attempt),
    },
  ]);
  const rest = call.latency_ms - lastEnd;
  return [...attempts, rest > NOTABLE_MS && call.waited_ms > 0 && wait(call.latency_ms, rest)].filter(Boolean);
}

function track(call, shown) {
  const bar = ({ attempt, tone, start, length }) =>
    element(attempt ? `i.${tone}` : "i.wait", {
      "--from": percent(start, call.latency_ms),
      "--size": percent(length, call.latency_ms),
    });
  return element("span.track", { "aria-hidden": true }, shown.map(bar));
}

function stepRow(call, step) {
  const { attempt, label, tone, leftOut } = step;
  const words = attempt
    ? [
        `${attempt.number}. ${attempt.target}${attempt.hedge ? " (hedge)" : ""}: `,
        element(`span.result.${tone}`, { title: attempt.failure?.reason }, label),
        attempt.changes && element("small", {}, `; ${attempt.changes.join("; ")}`),
        leftOut && element("small", {}, ` after ${count(leftOut, "attempt")} not shown`),
      ]
    : element("small", {}, "waited");
  return element("li", {}, element("span", {}, words), track(call, [step]), element("small.took", {}, duration(step.length)));
}

function story(call) {
  const causes = new Set(call.attempts.flatMap(({ failure }) => (failure ? [kindInWords(failure.kind)] : [])));
  if (call.attempts.some((attempt) => attempt.hedge)) causes.add("hedged");
  if (!causes.size && call.attempts[0]?.target_index > 0) causes.add("first choice passed over");
  if (!causes.size) causes.add(call.attempts.length ? "waited its turn" : "never sent");
  return `${[...causes].join(", ")}${call.target ? ` → ${call.target}` : ""}`;
}

function callRow(call) {
  const all = steps(call);
  const summary = element(
    "summary",
    {},
    element("small", {}, clock(call.ended_ms)),
    element("span", {}, badge(outcomeOf(call))),
    element("span.what", {}, joined(call.operation, call.model, call.times > 1 && count(call.times, "call")), " ", element("small", {}, story(call))),
    track(call, all),
    element("small.took", {}, duration(call.latency_ms)),
  );
  const rows = element("ul", {}, all.map((step) => stepRow(call, step)));
  const waterfall = element("div.waterfall", {}, element("p", {}, call.times > 1 && "The latest: ", call.summary.replaceAll("`", "")), rows);
  return element("li.call", { "data-key": call.first_id }, element("details", {}, summary, waterfall));
}

let newestShown;

/** Rows must not move away from somebody who is reading one, so newer calls then wait to be asked for. */
function renderCalls(calls, isAskedFor = false) {
  const isHeld = !isAskedFor && byId("calls").querySelector("[open], :focus-visible");
  byId("newer").hidden = !isHeld || calls[0] === newestShown;
  if (isHeld) return;
  newestShown = calls[0];
  const none = element("li.empty", {}, "None yet. A call is listed here if it waits, retries, falls back or fails.");
  render(byId("calls"), calls.length ? calls.map(callRow) : none);
}
