import { spawn } from "node:child_process";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { build } from "rolldown";
import { onTestFinished } from "vitest";
import { packagePath } from "../../src/system/package.js";
import { scratch, writeFiles } from "../support/scratch.js";

/** Bundles a program that imports from `SYSTEM/`, and gives a function that starts it as a real process. */
export async function program(source) {
  const folder = scratch("program");
  writeFiles(folder, { "source.mjs": source.replaceAll("SYSTEM/", `${packagePath("src/system")}/`) });
  symlinkSync(packagePath("node_modules"), join(folder, "node_modules"));
  const file = join(folder, "program.mjs");
  await build({ input: join(folder, "source.mjs"), platform: "node", output: { file } });
  return (...args) => start(process.execPath, [file, ...args]);
}

/** Starts a process that ends with the test. */
export function start(command, args) {
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  let output = "";
  child.stdout.on("data", (text) => {
    output += text;
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  return { child, exited, output: () => output };
}
