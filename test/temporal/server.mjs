// A real Temporal server on loopback, for the tests and the benchmark. `node scripts/install-temporal.mjs` installs it.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const SDK = fileURLToPath(new URL("node_modules", import.meta.url));
const CLI = join(SDK, ".server/bin/temporal");
export const hasTemporal = existsSync(CLI);

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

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
    async start() {
      const flags = ["--headless", "--ip", "127.0.0.1", "--port", String(port), "--log-level", "never"];
      const database = ["--db-filename", join(folder, "temporal.db"), "--sqlite-pragma", "synchronous=OFF"];
      child = spawn(CLI, ["server", "start-dev", ...flags, ...database], { env, stdio: "ignore" });
      while (cli("operator", "namespace", "describe", "--namespace", "default").status !== 0) {
        await sleep(100);
        if (child.exitCode !== null) throw new Error(`Temporal exited with code ${child.exitCode}.`);
      }
    },
    async kill() {
      if (child.kill("SIGKILL")) await once(child, "exit");
    },
  };
  await server.start();
  return server;
}
