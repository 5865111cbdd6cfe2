/** Which name was probably meant, and how the engine spells ours. */

const ALIKE = 0.5;

export const camelCase = (name: string) => name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());

export const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

export const quoted = (names: Iterable<string>) => Array.from(names, (name) => `\`${name}\``).join(", ") || "none";

/** The end of a message about an unknown name. */
export const suggestion = (meant: string | undefined) => (meant ? `; did you mean \`${meant}\`?` : "");

/** The known name that shares the most pairs of letters with `name`, if any shares many. */
export function nearest(name: string, known: Iterable<string>): string | undefined {
  const own = pairsIn(name);
  let best: string | undefined;
  let bestLikeness = ALIKE;
  for (const other of known) {
    const pairs = pairsIn(other);
    const likeness = (2 * [...pairs].filter((pair) => own.has(pair)).length) / (own.size + pairs.size);
    if (likeness >= bestLikeness) [best, bestLikeness] = [other, likeness];
  }
  return best;
}

function pairsIn(name: string): Set<string> {
  const letters = ` ${name.toLowerCase().replace(/[_-]/g, "")} `;
  return new Set(Array.from({ length: letters.length - 1 }, (_, at) => letters.slice(at, at + 2)));
}
