import { readdirSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { describe, expect, it } from "vitest";
import { childEnvironment } from "../../src/system/environment.js";
import { ProcessScope } from "../../src/system/process-scope.js";
import { identify, isAlive, signalProcess } from "../../src/system/process-table.js";
import { runProcess } from "../../src/system/run-process.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { program, start } from "./other-process.js";

function run(line, options = {}) {
  const defaults = { cwd: scratch(), env: childEnvironment(), scope: new ProcessScope(scratch()), timeoutMs: 120_000 };
  return runProcess({ command: "/bin/sh", args: ["-c", line], ...defaults, ...options });
}

/** Starts a sleeper with each of these spawn options, prints their pids, and then does `last`. */
const family = (options, last) => `
  const pids = ${options}.map((option) => child_process.spawn("/bin/sleep", ["600"], { stdio: "ignore", ...option }).pid);
  fs.writeSync(1, JSON.stringify([process.pid, ...pids]));
  ${last}`;
const ESCAPERS = "[{}, { detached: true }, { env: {} }, { detached: true, env: {} }]";
const STAY = "setInterval(() => {}, 1000)";
const node = (source) => ({ command: process.execPath, args: ["-e", source] });
const living = (printed) => JSON.parse(printed).filter((pid) => identify(pid));

describe("runProcess", () => {
  it("feeds stdin, closes it, and returns both streams and the exit code", async () => {
    const result = await run("cat; echo bad >&2; exit 3", { stdin: "é😀" });
    expect(result).toEqual({ end: { kind: "exited", code: 3 }, stdout: "é😀", stderr: "bad\n" });
  });

  it("bears a program that reads none of its input, and keeps the end of long output", async () => {
    const { stdout } = await run("head -c 500000 /dev/zero; echo end", { stdin: "x".repeat(1_000_000) });
    expect([stdout.length, stdout.slice(-4)]).toEqual([64_000, "end\n"]);
  });

  it("ends a silent program at the idle deadline, and a talkative one at the total deadline", async () => {
    expect((await run("sleep 600", { idleTimeoutMs: 100 })).end).toMatchObject({ deadline: "idle" });
    const { end } = await run("while :; do echo; sleep 0.05; done", { idleTimeoutMs: 2500, timeoutMs: 2800 });
    expect(end).toEqual({ kind: "timed_out", deadline: "total", afterMs: 2800 });
  });

  it("says that a missing program could not start", async () => {
    expect((await run("", { command: join(scratch(), "missing") })).end.kind).toBe("unstartable");
  });

  it("says that a program could not start in a folder that is a file", async () => {
    const folder = scratch();
    writeFiles(folder, { file: "" });
    expect((await run("true", { cwd: join(folder, "file") })).end.kind).toBe("unstartable");
  });

  it("ends what a finished program left behind, in another group or with no environment", async () => {
    const { stdout } = await run("", node(family("[{}, { detached: true }, { env: {} }]", "process.exit()")));
    expect(living(stdout)).toEqual([]);
  });

  it("on cancellation ends every descendant, though SIGTERM is ignored, and no bystander", async () => {
    const bystander = start("/bin/sleep", ["600"]);
    const stop = new AbortController();
    const source = `process.on("SIGTERM", () => {}); ${family(ESCAPERS, STAY)}`;
    const { end, stdout } = await run("", { ...node(source), signal: stop.signal, onStdout: () => stop.abort() });
    expect(end).toEqual({ kind: "cancelled" });
    expect(living(stdout)).toEqual([]);
    expect(identify(bystander.child.pid)).toBeDefined();
  });

  it("leaves another program of the same scope running", async () => {
    const scope = new ProcessScope(scratch());
    const input = new PassThrough();
    const other = run("cat", { scope, stdin: (stream) => input.pipe(stream) });
    await run("true", { scope });
    input.end("alive");
    expect(await other).toMatchObject({ end: { code: 0 }, stdout: "alive" });
  });

  it("ends the program when a listener throws, and passes the error on", async () => {
    let pid = 0;
    const onStdout = (text) => {
      pid = Number(text);
      throw new Error("Disk full.");
    };
    await expect(run("echo $$; exec sleep 600", { onStdout })).rejects.toThrow("Disk full.");
    expect(identify(pid)).toBeUndefined();
  });
});

describe("ProcessScope", () => {
  it("lets a successor end what a killed owner left", async () => {
    const folder = scratch("scope");
    const startOwner = await program(`
      import { ProcessScope } from "SYSTEM/process-scope.ts";
      import { runProcess } from "SYSTEM/run-process.ts";
      const [folder, source] = process.argv.slice(2);
      await runProcess({ command: process.execPath, args: ["-e", source], cwd: folder, env: {}, timeoutMs: 120000,
        scope: new ProcessScope(folder), onStdout: console.log });`);
    const owner = startOwner(folder, family(ESCAPERS, STAY));
    await expect.poll(owner.output).toContain("]");
    owner.child.kill("SIGKILL");
    await owner.exited;
    await new ProcessScope(scratch("other")).endAll();
    expect(living(owner.output())).toHaveLength(5);
    await new ProcessScope(folder).endAll();
    expect(living(owner.output())).toEqual([]);
    expect(readdirSync(folder)).toEqual([]);
  });

  it("spares a process that has only the pid of a recorded one", async () => {
    const bystander = identify(start("/bin/sleep", ["600"]).child.pid);
    const folder = scratch("scope");
    writeFiles(folder, { record: `${bystander.pid}\tearlier` });
    signalProcess({ pid: bystander.pid, start: "earlier" }, "SIGKILL");
    await new ProcessScope(folder).endAll();
    expect(isAlive(bystander)).toBe(true);
  });
});
