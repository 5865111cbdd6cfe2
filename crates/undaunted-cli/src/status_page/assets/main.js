// Keeps the page up to date, and passes on what the operator does.

const [MINUTES, HOUR] = [300, 3600];
const view = { snapshot: null, ledger: { writes: [], total: 0 }, calls: [], span: null };

/** The headline, its tone, and the sentences under it. */
function verdict({ targets, waiting, totals }, unknown) {
  const troubled = targets.filter((target) => STATES[target.state].phrase);
  const tone = ["bad", "slow", "out"].find((it) => troubled.some((target) => STATES[target.state].tone === it));
  const standIns = targets.filter((it) => it.state === "up" && troubled.some(({ route }) => route === it.route));
  const said = (target) => `${fullName(target)} is ${STATES[target.state].phrase}`;
  const detail = [
    ...(troubled.length > 1 ? troubled.slice(0, 3).map((target) => `${said(target)}.`) : []),
    standIns.length && `${standIns.map(fullName).join(" and ")} ${standIns.length > 1 ? "are" : "is"} up.`,
    waiting ? `${count(waiting, "caller is", "callers are")} waiting.` : "Nobody is waiting.",
    unknown && `${count(unknown, "write needs", "writes need")} your decision.`,
  ];
  const text = detail.filter(Boolean).join(" ");
  if (troubled.length) return [troubled.length > 1 ? `${troubled.length} targets need attention` : said(troubled[0]), tone, text];
  if (totals.calls || targets.some((target) => target.state !== "idle")) return ["No target is in trouble", unknown ? "slow" : "good", text];
  return ["Waiting for the first call", unknown ? "slow" : "still", unknown ? text : gettingStarted(targets)];
}

function gettingStarted(targets) {
  const code = (text) => element("code", {}, text);
  const base = new URL(targets[0]?.route ?? "", location.href).href;
  return ["Give an agent a route as its base URL, such as ", code(base), ". To see an outage now, run ", code("undaunted demo --ui"), "."];
}

function renderTotals({ totals, waiting }) {
  const tile = (name, value, note) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, element("b", {}, value), element("small", {}, note)));
  const unused = totals.unused_tokens + totals.estimated_tokens;
  const share = totals.tokens && `${roughly((100 * unused) / (totals.tokens + totals.estimated_tokens))}% of all tokens`;
  const cost = totals.cost && `${roughly(totals.unused_cost)} of ${roughly(totals.cost)} spent`;
  const hedges = `${count(totals.hedges, "hedge")}${totals.hedges ? ` (${number(totals.hedges_won)} won)` : ""}`;
  render(
    byId("totals"),
    tile("Calls recovered", number(totals.recovered), `of ${count(totals.calls, "call")}; ${number(totals.failed)} failed`),
    tile("Callers waiting", number(waiting), totals.waited_ms >= 1 ? `${duration(totals.waited_ms)} of waiting so far` : "none has waited so far"),
    tile("Extra attempts", number(totals.retries + totals.hedges), joined(count(totals.retries, "retry", "retries"), hedges)),
    tile("Extra tokens", `${totals.estimated_tokens ? "≈ " : ""}${number(unused)}`, joined(share, cost) || "none reported"),
  );
}

function renderAll() {
  const { snapshot, ledger } = view;
  const [headline, tone, detail] = verdict(snapshot, ledger.total);
  byId("verdict").className = tone;
  render(byId("headline"), headline);
  render(byId("detail"), detail);
  document.title = ["good", "still"].includes(tone) ? "Undaunted" : `${headline} · Undaunted`;
  for (const button of byId("spans").children) button.ariaPressed = String(button.dataset.span * 1000 === 60 * snapshot.bar_ms);
  renderTotals(snapshot);
  renderTargets(snapshot);
  renderCalls(view.calls);
  const since = new Date(snapshot.started_ms).toLocaleString([], { hourCycle: "h23" });
  const scope = snapshot.is_fleet && "States and orders are shared through Redis; counts and calls are this proxy's own";
  render(byId("footer"), joined(`Undaunted ${snapshot.version}`, `Counted since ${since}`, scope));
}

function showConnection(text, tone) {
  byId("connection").className = tone;
  render(byId("connection"), text);
  document.querySelector("main").classList.toggle("stale", tone === "bad");
}

function askForToken(isNeeded) {
  const form = byId("sign-in");
  const wasHidden = form.hidden;
  [form.hidden, document.querySelector("main").hidden] = [!isNeeded, isNeeded];
  if (!isNeeded) return;
  if (sessionStorage.getItem(TOKEN_KEY)) render(byId("token-error"), "That is not this proxy's token.");
  sessionStorage.removeItem(TOKEN_KEY);
  showConnection("Locked", "still");
  if (wasHidden) byId("token").focus();
}

const isLocked = () => !byId("sign-in").hidden && !sessionStorage.getItem(TOKEN_KEY);

async function fetchSnapshot() {
  const earlier = view.snapshot;
  // An hour of bars would squeeze all that a young proxy has to show into the last few.
  const usualSpan = (snapshot) => (snapshot && snapshot.now_ms - snapshot.started_ms < MINUTES * 1000 ? MINUTES : HOUR);
  const snapshot = await ask(`live?span=${view.span ?? usualSpan(earlier)}&after=${view.calls[0]?.id ?? 0}`);
  view.snapshot = snapshot;
  if (snapshot.started_ms === earlier?.started_ms) {
    const isKept = (call) => !snapshot.calls.some((newer) => newer.first_id === call.first_id);
    view.calls = [...snapshot.calls, ...view.calls.filter(isKept)].slice(0, MOST_CALLS);
  } else {
    // This is the first look, or the proxy has restarted and numbers its calls afresh.
    view.calls = [];
    await fetchSnapshot();
  }
}

const refresh = repeat(1000, async () => {
  if (isLocked()) return;
  try {
    await fetchSnapshot();
  } catch (error) {
    const lastSeen = view.snapshot ? `; this is as of ${clock(view.snapshot.now_ms)}` : "";
    if (error.status === 401) return askForToken(true);
    document.title = "No answer · Undaunted";
    return showConnection(error instanceof Refused ? error.message : `The proxy is not answering${lastSeen}`, "bad");
  }
  askForToken(false);
  showConnection("Live", "good");
  renderAll();
});

// On its own, since a store that is down takes seconds to say so, and that must not hold up the rest.
const refreshWrites = repeat(2000, async () => {
  if (isLocked()) return;
  view.ledger = await ask("writes").catch(() => ({ ...view.ledger, error: "the proxy has not answered" }));
  renderWrites(view.ledger);
});

async function act(button) {
  const { action, target, id, span } = button.dataset;
  if (action === "span") {
    view.span = Number(span);
  } else if (action === "newer") {
    renderCalls(view.calls, true);
    byId("calls-title").focus({ preventScroll: true });
  } else if (id) {
    await settle(view.ledger.writes.find((write) => write.id === id), action === "happened");
    refreshWrites();
  } else {
    await steer(action, target, view.snapshot);
  }
  refresh();
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-action]");
  if (button) act(button);
});

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  // A header holds bytes, and the proxy compares them with the token's UTF-8.
  const bytes = new TextEncoder().encode(byId("token").value.trim());
  sessionStorage.setItem(TOKEN_KEY, String.fromCharCode(...bytes));
  byId("token").value = "";
  render(byId("token-error"));
  refresh();
  refreshWrites();
});
