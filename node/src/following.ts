/**
 * The signal that an attempt is given in place of its caller's. It outlives the call, since a body may still be read.
 *
 * `AbortSignal.any` makes it, but on Node 20 that has two faults. A timeout that nobody else holds is collected and never
 * fires, and a signal on which a listener has been left, as OpenAI's SDK leaves one, is never collected.
 */

import { getEventListeners } from "node:events";

/** The signals that follow one of a caller's. It holds nothing alive. */
interface Following {
  source: WeakRef<AbortSignal>;
  followers: Set<WeakRef<AbortSignal>>;
}

const followings = new WeakMap<AbortSignal, Following>();

/** Node keeps a signal that has a listener for as long as it may abort by itself. */
const keepAlive = () => undefined;

const lostFollowers = new FinalizationRegistry<[Following, WeakRef<AbortSignal>]>(([{ source, followers }, lost]) => {
  followers.delete(lost);
  if (followers.size === 0) source.deref()?.removeEventListener("abort", keepAlive);
});

/** Nothing can abort the followers of a signal that has been collected, so their listeners wait in vain. */
const lostSources = new FinalizationRegistry<Following>(({ followers }) => {
  for (const follower of [...followers].flatMap((each) => each.deref() ?? [])) {
    for (const listener of getEventListeners(follower, "abort")) {
      follower.removeEventListener("abort", listener as () => void);
    }
  }
});

/** A signal that aborts with the caller's `source`, if there is one, or with the attempt's `own`. */
export function follow(source: AbortSignal | undefined, own: AbortSignal): AbortSignal {
  if (!source) return own;
  let following = followings.get(source);
  if (!following) {
    following = { source: new WeakRef(source), followers: new Set() };
    followings.set(source, following);
    lostSources.register(source, following);
  }
  if (following.followers.size === 0) source.addEventListener("abort", keepAlive);
  const follower = AbortSignal.any([source, own]);
  const reference = new WeakRef(follower);
  following.followers.add(reference);
  lostFollowers.register(follower, [following, reference]);
  return follower;
}
