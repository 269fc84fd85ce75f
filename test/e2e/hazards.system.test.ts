// What happens to a daemon that runs for weeks on somebody's own machine.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import {
  copyFileSync,
  existsSync,
  linkSync,
  mkdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { packagePath } from "../../src/system/package.js";
import { identify, isAlive, signalProcess } from "../../src/system/process-table.js";
import { Database } from "../../src/system/sqlite.js";
import { standIns } from "../admin/stand-ins.js";
import { makeCrew } from "../support/crew.js";
import { git, scratch, writeFiles } from "../support/scratch.js";

const docs = { workflow: "docs" };

/** Loaded into every Crew process. Once the file `slept` exists, each of its clocks is an hour further on. */
const CLOCKS = `const { existsSync } = require("node:fs");
const ahead = () => (existsSync(__dirname + "/slept") ? 3600000 : 0);
const [RealDate, now, bigint] = [Date, performance.now.bind(performance), process.hrtime.bigint];
globalThis.Date = new Proxy(RealDate, {
  construct: (_, args, target) => Reflect.construct(RealDate, args.length ? args : [RealDate.now() + ahead()], target),
  get: (_, key) => (key === "now" ? () => RealDate.now() + ahead() : RealDate[key]),
});
performance.now = () => now() + ahead();
process.hrtime.bigint = () => bigint() + BigInt(ahead()) * 1000000n;`;

it("times out no healthy agent after an hour's sleep, and survives its compromised lock", async () => {
  const clocks = scratch("clocks");
  writeFiles(clocks, { "clocks.cjs": CLOCKS });
  const env = { NODE_OPTIONS: `--require ${join(clocks, "clocks.cjs")}` };
  const crew = await makeCrew({ agent: { Write: "hold write; echo x > a.md; pass" }, env });
  const daemon = await crew.daemon();
  const id = await crew.add("Sleep", docs);
  const agent = identify(await crew.held("write"));
  const { worker } = (await crew.sessions(id)).at(-1);

  // The board's write lock is held meanwhile, so that nobody falls asleep with it.
  const board = new Database(crew.home.boardFile, { timeout: 60_000 }).exec("BEGIN IMMEDIATE");
  for (const sleeper of [daemon.child.pid, worker.pid, agent.pid]) process.kill(sleeper, "SIGSTOP");
  board.close();
  // A change to the board makes the daemon tick as soon as it wakes.
  await crew.api.call("updateconfig", { key: "retryBackoffSeconds", value: "1" });
  writeFiles(clocks, { slept: "" });
  // An hour-old lock is anybody's to clear.
  rmSync(crew.home.path("daemon.lock"), { recursive: true });
  // The worst order: the daemon wakes first, and finds a worker that has been silent for an hour.
  daemon.child.kill("SIGCONT");
  const hourOn = (time) => Date.parse(time) > Date.now() + 1_800_000;
  await expect.poll(async () => hourOn((await crew.api.call("getstate", {})).last_polled_at)).toBe(true);
  for (const sleeper of [worker, agent]) signalProcess(sleeper, "SIGCONT");

  await expect.poll(() => daemon.stderr).toContain("lock lapsed");
  await expect.poll(async () => hourOn((await crew.sessions(id)).at(-1).heartbeat_at)).toBe(true);
  crew.release("write");
  await expect.poll(() => crew.status(id)).toBe("done");
  expect((await crew.trail(id)).filter((step) => !step.endsWith("completed"))).toEqual([]);
  expect((await daemon.stop()).code).toBe(0);
});

it("recovers a task without touching the same agent that its user runs in the same folder", async () => {
  const crew = await makeCrew({ agent: { Write: "[ $N = 1 ] && hold write; echo x > a.md; pass", Mine: "hold mine" } });
  const id = await crew.add("Recover", docs);
  await crew.tick([]);
  const agent = await crew.held("write");
  const env = { ...process.env, CREW_TASK_ID: id, CREW_STEP: "Mine" };
  const cwd = join(crew.repo, ".worktrees", id);
  const own = spawn(crew.provider.command, crew.provider.args, { cwd, env, stdio: "ignore" });
  onTestFinished(() => void own.kill("SIGKILL"));
  const mine = identify(await crew.held("mine"));

  process.kill((await crew.sessions(id)).at(-1).worker.pid, "SIGKILL");
  await crew.idle(id);
  await crew.drain();
  expect([await crew.status(id), identify(agent), isAlive(mine)]).toEqual(["done", undefined, true]);
});

it("returns to a bound on disk after twenty tasks that each left a large ignored file and a long log", async () => {
  const crew = await makeCrew({
    files: { ".gitignore": "*.bin\n" },
    project: { simultaneity: 4, checks: ["yes 'A line of a long log, which goes on for a while.' | head -n 1500"] },
    agent: { Build: 'head -c 3000000 /dev/urandom | tee "$TMPDIR/a.bin" > a.bin; echo x > "$TITLE"; pass' },
    settings: { storage: { evidenceMaxMb: 1, logMaxMb: 0.005, logFiles: 2 } },
  });
  writeFiles(crew.home.path("workflows"), {
    "short.yaml": `schemaVersion: 1\nname: short\nreworkTarget: Build\nsteps:
  - { name: Build, kind: build }\n  - { name: Integrate, kind: integrate }`,
  });
  const daemon = await crew.daemon();
  for (let n = 0; n < 20; n++) await crew.add(`task${n}`, { workflow: "short" });
  const done = async () => (await crew.api.call("listtasks", { state: "done" })).tasks;
  await expect.poll(done, { timeout: 500_000 }).toHaveLength(20);
  for (const { id } of await done()) await crew.idle(id);
  const kb = (...paths) =>
    Number.parseInt(
      execFileSync("du", ["-skc", ...paths], { encoding: "utf8" })
        .trim()
        .split("\n")
        .at(-1),
      10,
    );
  expect(kb(crew.home.evidence(""))).toBeGreaterThan(4000);

  await crew.api.call("updateconfig", { key: "pollSchedule", value: "* * * * * *" });
  await expect.poll(() => kb(crew.home.evidence(""))).toBeLessThan(1200);
  await daemon.stop();
  expect(kb(crew.home.evidence(""))).toBeGreaterThan(0);
  expect(existsSync(`${crew.home.logFile}.1`)).toBe(true);
  // Worktrees are deleted in the background.
  const temporary = join(process.env.TMPDIR, `crew-${process.getuid()}`);
  await expect.poll(() => kb(crew.repo, crew.home.path("run"), temporary)).toBeLessThan(2500);
  expect(git(crew.repo, "rev-list", "--count", "main")).toBe("21");
}, 600_000);

/** This Node at another path, as a version manager or a package manager lays it out. */
function nodeAt(path) {
  mkdirSync(dirname(path), { recursive: true });
  try {
    linkSync(process.execPath, path);
  } catch {
    copyFileSync(process.execPath, path);
  }
  return path;
}

function installWith(node, crew, PATH) {
  const env = { PATH, HOME: scratch("user"), CREW_HOME: crew.home.root };
  execFileSync(node, [packagePath("dist/crew.js"), "service", "install", "--systemd"], { env, stdio: "pipe" });
  const service = JSON.parse(readFileSync(crew.home.path("service.json"), "utf8"));
  function start() {
    const child = spawn(service.command[0], service.command.slice(1), { env: service.env, stdio: "ignore" });
    onTestFinished(() => void child.kill("SIGKILL"));
    return child;
  }
  return { ...service, start };
}

it("spends no attempt when an upgrade removes its Node, and its unit starts on the new one", async () => {
  const crew = await makeCrew();
  const versions = scratch("nvm");
  const old = nodeAt(join(versions, "v20.1.0/bin/node"));
  const service = installWith(old, crew, `${dirname(old)}:${standIns().bin}`);
  const daemon = service.start();
  await expect.poll(() => existsSync(crew.home.daemonFile)).toBe(true);

  nodeAt(join(versions, "v20.2.0/bin/node"));
  // A Node that sorts first, and is too old.
  writeFiles(versions, { "v18.0.0/bin/node": "#!/bin/sh\nexit 1\n" });
  const exited = once(daemon, "exit");
  rmSync(old);
  const id = await crew.add("Upgrade", docs);
  expect([await exited, await crew.sessions(id)]).toEqual([[1, null], []]);
  service.start();
  await expect.poll(() => crew.status(id)).toBe("done");
});

it("gives the unit the link to Node, and not the versioned path behind it", async () => {
  const { bin } = standIns();
  symlinkSync(process.execPath, join(bin, "node"));
  expect(installWith(process.execPath, await makeCrew(), bin).env.CREW_NODE).toBe(join(bin, "node"));
});

it("has doctor name an agent that only the service's PATH lacks, and then a Node that cannot load SQLite", async () => {
  const { bin } = standIns();
  const agents = scratch("agents");
  writeFiles(agents, { "my-agent": "#!/bin/sh\n" });
  const providers = [{ id: "mine", kind: "command", command: "my-agent" }];
  const crew = await makeCrew({ settings: { providers }, env: { PATH: `${bin}:${agents}` } });
  installWith(process.execPath, crew, bin);
  const failures = async () =>
    JSON.parse((await crew.run("doctor", "--json")).stdout).findings.filter(({ level }) => level === "fail");
  expect(await failures()).toMatchObject([
    {
      check: "service: provider mine",
      message: expect.stringContaining("my-agent was not found"),
      fix: expect.stringContaining("crew service install"),
    },
  ]);

  installWith(process.execPath, crew, `${bin}:${agents}`);
  expect(await failures()).toEqual([]);
  // This Node is made to refuse both drivers, as one on a system with too old a C library refuses the packaged one.
  const refuse = `const Module = require("node:module"), load = Module._load;
Module._load = (name, ...rest) => { if (name.endsWith("sqlite")) throw new Error("GLIBC_2.29 not found"); return load(name, ...rest); };`;
  writeFiles(agents, { "refuse.cjs": refuse });
  writeFileSync(crew.home.path("service.env"), `NODE_OPTIONS='--require ${join(agents, "refuse.cjs")}'`);
  expect(await failures()).toMatchObject([
    {
      check: "service: node",
      message: expect.stringContaining("GLIBC_2.29 not found"),
      fix: expect.stringContaining("Install Node 24.15 or later"),
    },
  ]);
});
