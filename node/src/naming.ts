/** A write's `key` and `scope`, worked out from a call's arguments. */

import { property } from "./classify/lineage.js";
import { warn } from "./log.js";
import { shown } from "./options.js";
import { nearest, quoted, suggestion } from "./spelling.js";

/** A function of the call's arguments, the name of one of them, a template such as "order-{order}", or a constant. */
export type Naming<Args extends unknown[]> = string | ((...args: Args) => string | number | bigint | null | undefined);

/** Gives a call's key or scope, from its arguments as they came and by name. */
export type Namer = (args: unknown[], named: Record<string, unknown>) => string | undefined;

export function namer(option: "key" | "scope", naming: Naming<never> | undefined): Namer {
  if (naming === undefined) return () => undefined;
  if (typeof naming === "function") return (args) => asName(option, naming(...(args as never)));
  // Text with a digit in it is taken for an id. One scope for all calls is usual, but one key is seldom of use.
  let isSuspect = option === "key" && /^[a-z_]+$/i.test(naming);

  return (args, named) => {
    const field = (path: string) => {
      const [first = "", ...rest] = path.split(".");
      // Options that follow a lone object make the arguments positional, and must not hide its fields.
      const root = Object.hasOwn(named, first) ? named[first] : property(args[0], first);
      return asName(
        option,
        rest.reduce<unknown>((owner, name) => property(owner, name), root),
      );
    };
    const required = (_: string, path: string) => field(path) ?? refuseMissing(option, path, Object.keys(named));
    if (naming.includes("{")) return naming.replace(/\{([^{}]*)\}/g, required);
    const value = field(naming);
    if (value === undefined && isSuspect && args.length > 0) {
      if (nearest(naming, Object.keys(named))) refuseMissing(option, naming, Object.keys(named));
      isSuspect = false;
      warn(
        `\`key\` is not among the arguments (${quoted(Object.keys(named))}), so it is a constant, and all calls are ` +
          "one write. If that is meant, pass a function that returns it",
      );
    }
    return value ?? naming;
  };
}

/** What a `key` or `scope` gave, as text. Every object or promise would read the same, and make all calls one write. */
export function asName(option: string, value: unknown): string | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value === "string") return value;
  if (typeof value === "bigint" || (typeof value === "number" && Number.isFinite(value))) return String(value);
  throw new TypeError(`\`${option}\` must give a string or a number, and must not be async, but gave ${shown(value)}`);
}

function refuseMissing(option: string, name: string, names: string[]): never {
  const ending = suggestion(nearest(name, names));
  throw new TypeError(`\`${option}\` names \`${name}\`, which is not among the arguments (${quoted(names)})${ending}`);
}
