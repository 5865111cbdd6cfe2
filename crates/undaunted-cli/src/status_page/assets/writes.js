// Writes that may or may not have happened, and settling one.

function writeRow(write) {
  const button = (action, label) =>
    element("button", { "data-action": action, "data-id": write.id, "aria-label": `${label}: ${write.operation}` }, label);
  const notes = joined(
    `started ${new Date(write.started_at_ms).toLocaleString([], { hourCycle: "h23" })}`,
    `id ${write.id}`,
    write.key !== write.id && `key ${write.key}`,
    write.includes && `includes ${write.includes.map((inner) => inner.operation).join(", ")}`,
    ...Object.entries(write.labels ?? {}).map(([name, value]) => `${name} ${value}`),
  );
  return element(
    "li.write",
    { "data-key": write.id },
    element(
      "div",
      {},
      element("h3", {}, badge({ label: write.still_running ? "Still running" : "Unknown", tone: "slow" }), write.operation),
      element("code", {}, write.summary),
      element("small", {}, notes),
    ),
    element("div.actions", {}, button("happened", "It happened"), button("not_happened", "It did not happen")),
  );
}

function renderWrites({ writes, total, error }) {
  const note = (selector, text) => element(selector, {}, text);
  render(
    byId("writes"),
    writes.map(writeRow),
    error && note("li.empty.error", `They cannot be listed: ${error}`),
    !error && !total && note("li.empty", "None. A write is listed here if it was sent and nobody knows whether it happened."),
    total > writes.length && note("li.empty", `These are the oldest of ${number(total)}. "undaunted pending" lists them all.`),
  );
}

async function settle(write, happened) {
  const finding = happened ? "happened" : "did not happen";
  const effect = happened
    ? "A repeat will be told that it is done, and will not run. If you are wrong, it never happens."
    : "A repeat will run. If you are wrong, it happens twice.";
  const text = [element("code", {}, `${write.operation} ${write.summary}`), element("p", {}, `Check with its receiver first. ${effect}`)];
  if (await confirmed(`Record that this write ${finding}?`, `Record that it ${finding}`, text)) {
    await command("resolve", { id: write.id, happened });
    // Its row is about to go, and the focus would go with it.
    byId("writes-title").focus({ preventScroll: true });
  }
}
