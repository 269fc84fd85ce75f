// Brings a checkout up to date: installs when the lockfile is newer than node_modules, and builds when
// the source is newer than dist/. It has no dependencies, since it runs before any are installed.
import { spawnSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const modified = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(notice, command, args) {
  console.error(notice);
  const { status } = spawnSync(command, args, { cwd: root, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

if (modified("package-lock.json") > modified("node_modules/.package-lock.json")) {
  // No dependency needs its install script, and Crew's own `prepare` would only build, which comes next.
  run("Installing dependencies.", "npm", ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"]);
}

// A build with no declarations, or whose compiled code is for another Node, counts as none.
const compiled = `dist/compiled/${process.version}-${process.platform}-${process.arch}`;
const built = modified("dist/types/index.d.ts") && modified(compiled) && modified("dist/LICENCES.txt");
const sources = readdirSync(join(root, "src"), { recursive: true }).map((file) => join("src", file));
if ([...sources, "scripts/build.mjs", "package-lock.json"].some((file) => modified(file) > built)) {
  run("Building.", process.execPath, ["scripts/build.mjs"]);
}
