/** A `Request` among a call's arguments, whose body only one attempt can read. */

import { property } from "./classify/lineage.js";

/** Not by `instanceof`: the first mention of the global class loads all of `fetch`, and libraries have their own. */
export const isRequest = (value: unknown): value is Request => property(value, Symbol.toStringTag) === "Request";

/** Each request's unread copy, made before its first use. */
export class SpareRequests {
  readonly #spares = new Map<Request, Request>();

  /** The arguments for an attempt. The first to use a request gets that very one, and each later one a copy. */
  renew(args: readonly unknown[]): unknown[] {
    return args.map((each) => {
      if (!isRequest(each)) return each;
      const spare = this.#spares.get(each);
      if (spare) return spare.clone();
      if (each.body && !each.bodyUsed && !each.body.locked) this.#spares.set(each, each.clone());
      return each;
    });
  }
}
