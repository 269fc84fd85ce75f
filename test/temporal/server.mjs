// A real Temporal server on loopback, for the tests and the benchmark. `node scripts/install-temporal.mjs` installs it.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { freePort } from "../support/free-port.mjs";

export const SDK = fileURLToPath(new URL("node_modules", import.meta.url));
const CLI = join(SDK, ".server/bin/temporal");
export const hasTemporal = existsSync(CLI);

/** Keeps its database in `folder`, so that it remembers its runs across `kill` and `start`. */
export async function startTemporal(folder) {
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const env = { HOME: folder };
  const cli = (...args) => spawnSync(CLI, [...args, "--address", address], { env, encoding: "utf8" });
  let child;
  const server = {
    address,
    cli,
    async start(tries = 3) {
      const flags = ["--headless", "--ip", "127.0.0.1", "--port", String(port), "--log-level", "never"];
      const database = ["--db-filename", join(folder, "temporal.db"), "--sqlite-pragma", "synchronous=OFF"];
      child = spawn(CLI, ["server", "start-dev", ...flags, ...database], { env, stdio: "ignore" });
      while (cli("operator", "namespace", "describe", "--namespace", "default").status !== 0) {
        await sleep(100);
        if (child.exitCode === null) continue;
        // It chooses further ports for itself, and another process can take one first.
        if (tries > 1) return server.start(tries - 1);
        throw new Error(`Temporal exited with code ${child.exitCode}.`);
      }
    },
    async kill() {
      if (child.kill("SIGKILL")) await once(child, "exit");
    },
  };
  await server.start();
  return server;
}
