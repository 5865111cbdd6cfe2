/** What the addon's file is called, so that one package can carry several. */

import { readFileSync } from "node:fs";

export function addonName(): string {
  const library = process.platform !== "linux" ? "" : usesMusl() ? "-musl" : "-gnu";
  return `undaunted.${process.platform}-${process.arch}${library}.node`;
}

function usesMusl(): boolean {
  try {
    return readFileSync("/proc/self/maps", "latin1").includes("/ld-musl-");
  } catch {
    return false;
  }
}
