import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { processesOf } from "../../scripts/chaos/processes.mjs";
import { here } from "../../scripts/chaos/stage.mjs";
import { scratch } from "../support/scratch.js";

it.each(["SIGINT", "SIGKILL"])("leaves no process and no file when the soak gets %s", async (signal) => {
  const temp = scratch();
  const run = spawn(process.execPath, [here("run.mjs"), "--workers", "1"], { env: { ...process.env, TMPDIR: temp } });
  const root = () => join(temp, readdirSync(temp)[0] ?? "");
  const journal = () => (existsSync(join(root(), "journal")) ? readFileSync(join(root(), "journal"), "utf8") : "");
  await expect.poll(journal).toContain("edit ");
  const stage = root();
  expect(processesOf(stage)).not.toEqual([]);
  run.kill(signal);
  await once(run, "exit");
  await expect.poll(() => [readdirSync(temp), processesOf(stage)]).toEqual([[], []]);
});
