// Installs the pinned Temporal SDK and, unless `--sdk` is given, its server. Both go in test/temporal, where only the
// tests, the benchmark and the type check look. Does nothing when up to date.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const SERVER = "temporalio-cli=1.7.0";
const folder = fileURLToPath(new URL("../test/temporal", import.meta.url));

function install(stamp, wanted, command, args, advice = "") {
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  const { status, error } = spawnSync(command, args, { cwd: folder, stdio: ["ignore", 2, 2] });
  if (status === 0) return writeFileSync(stamp, wanted);
  console.error(`${command} ${error ? "could not start" : "failed"}. ${advice}`);
  process.exit(1);
}

const lock = createHash("sha256")
  .update(readFileSync(join(folder, "package-lock.json")))
  .digest("hex");
const quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
install(join(folder, "node_modules/.installed"), lock, "npm", ["ci", ...quietly]);

if (!process.argv.includes("--sdk")) {
  const server = join(folder, "node_modules/.server");
  const stamp = join(server, ".installed");
  if (!existsSync(stamp)) rmSync(server, { recursive: true, force: true });
  const args = ["create", "-y", "-q", "-p", server, "-c", "conda-forge", SERVER];
  install(stamp, SERVER, "micromamba", args, "Temporal's server comes from conda-forge: install micromamba.");
}
