/** Where the engine's log goes, and warnings about options. */

import { native } from "./native.js";
import { check, isObject } from "./options.js";

const LEVELS = ["error", "warn", "info", "debug"] as const;
type Level = (typeof LEVELS)[number];

/** `console` is one, as are most libraries' loggers. A level with no method is dropped. */
export type Logger = Partial<Record<Level, (line: string) => void>>;

const MOST_REMEMBERED = 1000;
const warned = new Set<string>();

let logger = fromEnvironment();

/** Sends the log to `to`. With `undefined`, `UNDAUNTED_LOG` decides again, and without that nothing is logged. */
export function setLogger(to: Logger | undefined): void {
  if (to !== undefined) check("logger", to, ["an object with methods such as `warn`", isObject]);
  logger = to ?? fromEnvironment();
}

export function log(level: Level, line: string): void {
  try {
    logger[level]?.(line);
  } catch {
    // A broken logger must not cost a call its answer.
  }
}

/** Passes on what the engine has logged since the last time. */
export function flushLog(): void {
  for (const [level, line] of native.takeLog()) log(LEVELS.find((each) => each === level) ?? "debug", line);
}

/** For a mistake in the program that is not bad enough to stop it. Each is told once, however often it is made. */
export function warn(message: string): void {
  if (warned.has(message)) return;
  if (warned.size < MOST_REMEMBERED) warned.add(message);
  process.emitWarning(native.printable(message), "UndauntedWarning");
}

function fromEnvironment(): Logger {
  const wanted = LEVELS.slice(0, LEVELS.findIndex((level) => level === process.env.UNDAUNTED_LOG) + 1);
  const printer = (level: Level) => (line: string) => process.stderr.write(`undaunted ${level}: ${line}\n`);
  return Object.fromEntries(wanted.map((level) => [level, printer(level)]));
}
