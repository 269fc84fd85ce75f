import { execFileSync } from "node:child_process";
import { chmodSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { launcherFile, writeLauncher } from "../../src/admin/service/definition.js";
import { openHome } from "../../src/settings/home.js";
import { scratch, writeFiles } from "../support/scratch.js";

it.each([
  ["any Node that is new enough", {}, "other"],
  ["a Node that loads its better-sqlite3", { "better-sqlite3": "^12" }, "original"],
])("runs the active release on %s", (_which, dependencies, expected) => {
  const home = openHome(scratch("home"));
  writeLauncher(home);
  writeFiles(home.path("releases", "1.0.0"), {
    "package.json": JSON.stringify({ dependencies }),
    "dist/crew.js": 'console.log(process.env.WHICH_NODE ?? "original");',
    "node_modules/better-sqlite3/index.js":
      'module.exports = function () { if (process.env.WHICH_NODE) throw new Error("Built for another Node."); };',
  });
  symlinkSync(join("releases", "1.0.0"), home.path("current"));
  const other = join(scratch("node"), "node");
  writeFiles(dirname(other), { node: `#!/bin/sh\nWHICH_NODE=other exec "${process.execPath}" "$@"\n` });
  chmodSync(other, 0o755);

  const env = { CREW_NODE: other, PATH: dirname(process.execPath) };
  expect(execFileSync("/bin/sh", [launcherFile(home)], { env, encoding: "utf8" }).trim()).toBe(expected);
});
