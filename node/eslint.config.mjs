// For all the JavaScript and TypeScript in the repository, so `npm run lint` starts from its root.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

const STATUS_PAGE = "crates/undaunted-cli/src/status_page/assets";

/** The status page's scripts are joined into one, so each can use what another declares. */
function declaredByStatusPage() {
  const folder = join(import.meta.dirname, "..", STATUS_PAGE);
  const scripts = readdirSync(folder).filter((name) => name.endsWith(".js"));
  const source = scripts.map((name) => readFileSync(join(folder, name), "utf8")).join("\n");
  const declarations = source.matchAll(/^(?:const|let|class|(?:async )?function) (\w+)/gm);
  return Object.fromEntries(Array.from(declarations, ([, name]) => [name, "writable"]));
}

export default typescript.config(
  { ignores: ["**/.*/", "**/target/", "**/dist/"] },
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "prefer-const": "error" } },
  { ignores: [`${STATUS_PAGE}/*.js`], languageOptions: { globals: globals.node } },
  {
    files: [`${STATUS_PAGE}/*.js`],
    languageOptions: { sourceType: "script", globals: { ...globals.browser, ...declaredByStatusPage() } },
    rules: { "no-redeclare": ["error", { builtinGlobals: false }], "no-unused-vars": ["error", { vars: "local" }] },
  },
  { files: ["**/*.{ts,mts,cts}"], extends: [typescript.configs.strict] },
  {
    files: ["node/src/**/*.ts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      "@typescript-eslint/no-confusing-void-expression": "off",
      // What a user threw, or gave as the reason for an abort, is thrown on whatever it is.
      "@typescript-eslint/only-throw-error": "off",
      "@typescript-eslint/prefer-promise-reject-errors": "off",
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
    },
  },
);
