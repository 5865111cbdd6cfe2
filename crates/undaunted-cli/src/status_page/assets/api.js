// Talks to the proxy. Paths are relative, so that the page also works under a reverse proxy's prefix.

const TOKEN_KEY = "undaunted-token";
const PATIENCE_MS = 15_000;

class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function ask(path, body) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const response = await fetch(`status/${path}`, {
    method: body ? "POST" : "GET",
    headers: { ...(token && { "x-undaunted-token": token }), ...(body && { "content-type": "application/json" }) },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.ok) return response.json();
  const message = (await response.json().catch(() => null))?.error?.message ?? `it answered ${response.status}`;
  throw new Refused(response.status, message.replace(/^undaunted: /, ""));
}

/** Sends an order, and tells the operator what came of it. */
async function command(path, body) {
  try {
    notify((await ask(path, body)).message);
  } catch (error) {
    notify(error instanceof Refused ? error.message : "The proxy did not answer, so this may not have been done.", true);
  }
}

/** Runs `work` again and again, never two at once. Returns a way to hurry the next. */
function repeat(everyMs, work) {
  let hurry = () => {};
  let isHurried = false;
  (async () => {
    for (;;) {
      isHurried = false;
      await work();
      if (isHurried) continue;
      await new Promise((resolve) => {
        hurry = resolve;
        // Of a hidden tab only the title shows, which can wait.
        setTimeout(resolve, document.hidden ? 10 * everyMs : everyMs);
      });
    }
  })();
  const now = () => {
    isHurried = true;
    hurry();
  };
  document.addEventListener("visibilitychange", now);
  return now;
}
