#!/usr/bin/env node
/** The `undaunted` command. */

import { native } from "./native.js";

// Node's own handlers would end the process before the command's had shut it down in good order.
// Removing the last listener leaves the system's default in their place.
for (const signal of ["SIGINT", "SIGTERM"]) {
  const ignore = () => undefined;
  process.on(signal, ignore).off(signal, ignore);
}

process.exitCode = native.runCommand(["undaunted", ...process.argv.slice(2)]);
