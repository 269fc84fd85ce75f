import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { packagePath } from "../../src/system/package.js";
import { scratch, writeFiles } from "../support/scratch.js";

const sources = readdirSync(packagePath("src"), { recursive: true })
  .filter((file) => /\.tsx?$/.test(file))
  .map((file) => ({ file, text: readFileSync(packagePath("src", file), "utf8") }));
const filesMatching = (pattern) => sources.filter(({ text }) => pattern.test(text)).map(({ file }) => file);

describe("the check of folders", () => {
  const TABLE = "| in `src/` | job |\n|---|---|\n| `web/` | a |\n| `cli/` | b |\n| `api/` | c |\n| `system/` | d |\n";
  function check(files) {
    const root = scratch();
    writeFiles(root, { "docs/architecture.md": TABLE, "src/system/log.ts": "", "src/cli/main.ts": "", ...files });
    const { status, stderr } = spawnSync(process.execPath, [packagePath("scripts/check-layers.mjs"), root]);
    return `${status} ${stderr}`;
  }

  it("passes imports that go down the table", () => {
    expect(check({ "src/api/a.ts": 'import { log } from "../system/log.js";' })).toBe("0 ");
  });

  it.each([
    ["an import of a higher folder", { "src/api/a.ts": 'await import("../cli/main.js");' }, "api/a.ts may not import"],
    [
      "the page importing more than api/",
      { "src/web/a.tsx": 'import "../system/log.js";' },
      "web/a.tsx may not import",
    ],
    ["a folder that is not in the table", { "src/ops/a.ts": "" }, "src/ops is not in the table"],
    [
      "a cycle of types",
      { "src/api/a.ts": 'import type { B } from "./b.js";', "src/api/b.ts": 'import type { A } from "./a.js";' },
      "import each other: api/a.ts, api/b.ts",
    ],
  ])("refuses %s", (_name, files, message) => {
    expect(check(files)).toMatch(new RegExp(`^1 .*${message}`));
  });
});

it("gives no two exported types one name", () => {
  const declared = sources.flatMap(({ file, text }) =>
    [...text.matchAll(/^export (?:type|interface|class) (\w+)/gm)].map(([, name]) => ({ name, file })),
  );
  expect(declared.filter((one) => declared.some(({ name, file }) => name === one.name && file !== one.file))).toEqual(
    [],
  );
});

it("writes a session's facts only through their declarations", () => {
  expect(filesMatching(/\brecord\.(save|keep)\(/)).toEqual(["task/history.ts"]);
});

it("reads a session's facts only through their declarations", () => {
  expect(filesMatching(/(session|latest|last)\??\.data(\.\w|\[)/i)).toEqual([]);
});
