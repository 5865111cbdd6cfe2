// A row for each target: how it stands, its timeline, and what can be done about it.

const fullName = (target) => (target.route ? `${target.route} / ${target.name}` : target.name);

function gateNotes(gate) {
  return [
    gate.state === "down" && (gate.next_probe_ms ? `next try in ${coarse(gate.next_probe_ms)}` : "being tried"),
    gate.state === "skipped" && `for another ${coarse(gate.skipped_for_ms)}`,
    gate.state === "paused" && `for another ${coarse(gate.paused_for_ms)}`,
    gate.pace && `${roughly(gate.pace)} calls a second`,
  ];
}

function targetNotes(target, now) {
  const [worst] = target.gates;
  const failure = STATES[target.state].phrase && target.state !== "out" && target.last_failure;
  return joined(
    failure && kindInWords(failure.kind),
    ...(worst && worst.state === target.state ? gateNotes(worst) : []),
    target.waiting && `${number(target.waiting)} waiting`,
    target.in_flight && `${number(target.in_flight)} in flight`,
    target.state === "unchecked" && "no call has needed it since",
    target.state === "up" && target.last_failure && `last failed ${coarse(now - target.last_failure.at_ms)} ago`,
  );
}

function timeline(bars, { bar_ms: width, latest_bar_ms: latest }) {
  const most = Math.max(...bars.map((bar) => bar.answered + bar.failed));
  const total = (field) => number(bars.reduce((sum, bar) => sum + bar[field], 0));
  const span = bars.length * width < 3_600_000 ? duration(bars.length * width) : "1 h";
  const column = (bar, index) => {
    const isBlank = bar.state === "idle";
    const title = joined(
      clock(latest - (bars.length - 1 - index) * width),
      !isBlank && STATES[bar.state].label,
      `${number(bar.answered)} answered`,
      bar.failed && `${number(bar.failed)} failed`,
      bar.waiting && `up to ${number(bar.waiting)} waiting`,
    );
    return element(
      isBlank ? "span" : `span.${STATES[bar.state].tone}`,
      { title },
      bar.failed && element("i.failed", { "--size": percent(bar.failed, most) }),
      bar.answered && element("i", { "--size": percent(bar.answered, most) }),
    );
  };
  const counts = `${total("answered")} answered, ${total("failed")} failed`;
  return [
    element("div.bars", { role: "img", "aria-label": `Attempts in the last ${span}: ${counts}` }, bars.map(column)),
    element("div.axis", { "aria-hidden": true }, [`${span} ago`, counts, "now"].map((it) => element("span", {}, it))),
  ];
}

function gateList({ gates, gate_count: total }) {
  const row = (gate) =>
    element(
      "li",
      { "data-key": gate.name },
      badge(STATES[gate.state]),
      element("code", {}, gate.name),
      ` ${joined(...gateNotes(gate), gate.waiting && `${number(gate.waiting)} waiting`)}`,
    );
  const summary = `${number(total)} models and keys${total > gates.length ? `; the worst ${gates.length}` : ""}`;
  return element("details", {}, element("summary", {}, summary), element("ul", {}, gates.map(row)));
}

function orderButtons(target) {
  const button = (key, order, label, selector = "button") =>
    element(
      selector,
      { "data-key": key, "data-action": order, "data-target": target.id, "aria-label": `${label}: ${fullName(target)}` },
      label,
    );
  const isHeldUp = target.gates.some((gate) => ["paused", "skipped", "down"].includes(gate.state));
  return element(
    "div.actions",
    {},
    isHeldUp && button("try", "try_now", "Try now"),
    // They share a key, so that the focus stays when one becomes the other.
    target.is_out && button("service", "put_back", "Put back"),
    !target.is_out && button("service", "take_out", "Take out of service", "button.quiet"),
  );
}

function targetRow(target, snapshot) {
  const isUnused = target.state === "idle";
  const role = target.route ? joined(target.is_fallback && target.name !== "fallback" && "fallback", target.model) : "outside this proxy's routes";
  return element(
    isUnused ? "li.target.unused" : "li.target",
    { "data-key": target.id, "data-state": target.state },
    element(
      "div",
      {},
      element("h3", { title: target.origin ?? undefined }, fullName(target), role && " ", role && element("small", {}, role)),
      !isUnused && element("p.standing", {}, badge(STATES[target.state]), element("small", {}, targetNotes(target, snapshot.now_ms))),
    ),
    element(
      "div.timeline",
      {},
      isUnused ? element("small", {}, STATES.idle.label) : target.timeline.length && timeline(target.timeline, snapshot),
    ),
    orderButtons(target),
    target.gate_count > 1 && gateList(target),
  );
}

function renderTargets(snapshot) {
  // A route that is in use keeps its order, since that is the order in which its targets are tried.
  const isUsed = ({ route }) => snapshot.targets.some((it) => it.route === route && it.state !== "idle");
  const targets = [...snapshot.targets.filter(isUsed), ...snapshot.targets.filter((target) => !isUsed(target))];
  render(byId("targets"), targets.map((target) => targetRow(target, snapshot)));
}

async function steer(order, target, { targets, is_fleet: isFleet }) {
  if (order === "take_out") {
    const chosen = targets.find((it) => it.id === target);
    const hasOther = targets.some((it) => it !== chosen && it.route && it.route === chosen.route && !it.is_out);
    const effect = hasOther
      ? "Calls will go to the route's other targets. Any that cannot will wait for it, for as long as they may wait."
      : "No other target can take its calls. They will wait for it, and fail if it is not put back in time.";
    const reach = isFleet && element("p", {}, "This applies to every process that shares this Redis.");
    if (!(await confirmed(`Take ${fullName(chosen)} out of service?`, "Take it out", element("p", {}, effect), reach))) return;
  }
  await command("steer", { order, target });
}
