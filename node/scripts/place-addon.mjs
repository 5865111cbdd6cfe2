// Copies the library that cargo has built into addons/, under this platform's name.
// Usage: node scripts/place-addon.mjs debug|release, after tsc.

import { spawnSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, renameSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { addonName } from "../dist/platform.js";

const LIBRARIES = { darwin: "libundaunted_node.dylib", win32: "undaunted_node.dll" };

const root = fileURLToPath(new URL("..", import.meta.url));
const target = resolve(root, process.env.CARGO_TARGET_DIR ?? "../target", process.env.CARGO_BUILD_TARGET ?? "");
const library = join(target, process.argv[2], LIBRARIES[process.platform] ?? "libundaunted_node.so");
if (!existsSync(library)) {
  console.error(`${library} is missing: run \`cargo build --workspace\` first`);
  process.exit(1);
}

const addon = join(root, "addons", addonName());
mkdirSync(join(root, "addons"), { recursive: true });
// Writing over the file would crash any process that has it loaded.
copyFileSync(library, `${addon}.new`);
// Symbols are most of a debug build, and would make the tests slow to pack it. Without `strip`, they stay.
if (process.argv[2] === "debug" && process.platform === "linux") spawnSync("strip", [`${addon}.new`]);
renameSync(`${addon}.new`, addon);
