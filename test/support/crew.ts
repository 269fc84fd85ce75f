// A real home, board and repository. Commands run from the build in dist/, which `npm test` brings up to date.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { openBoard } from "../../src/board/open.js";
import { openHome } from "../../src/settings/home.js";
import { packagePath } from "../../src/system/package.js";
import { ProcessScope } from "../../src/system/process-scope.js";
import { isAlive, signalProcess } from "../../src/system/process-table.js";
import { taskLockHolder } from "../../src/task/lock.js";
import { makeRepo, scratch } from "./scratch.js";
import { writeAgent } from "./scripted-agent.js";

/** A schedule that does not come round during a test, so that every tick after the first is a wake-up. */
export const NEVER = "0 0 29 2 *";

/** Settings under which a worker learns within half a second that its session has ended. Not for use with a daemon. */
export const QUICK_HEARTBEAT = { limits: { heartbeatTimeoutMs: 5000 } };

/**
 * Options: `files` or `repo`; `project`, its fields, or null to register none; `agent`, shell by step name (see
 * scripted-agent.ts); `settings` for crew.json; `config` keys; `env` for every command; `processes`, to run every tick as
 * the built command, with real worker processes.
 */
export async function makeCrew({ files, repo = makeRepo(files), project = {}, ...options } = {}) {
  const { agent, settings, config, env, processes = env !== undefined } = options;
  const stage = scratch("stage");
  const home = openHome(join(scratch("home"), "crew"));
  const provider = writeAgent(stage, agent);
  const configure = (more) =>
    writeFileSync(home.settingsFile, JSON.stringify({ providers: [provider], minFreeDiskMb: 0, port: 0, ...more }));
  configure(settings);
  const api = openBoard(home.boardFile, { operatorToken: home.operatorToken() });
  if (project) await api.call("createproject", { id: "shop", repo_path: repo, ...project });
  for (const [key, value] of Object.entries({ retryBackoffSeconds: 0, pollSchedule: NEVER, ...config })) {
    await api.call("updateconfig", { key, value: String(value) });
  }

  const children = [];
  const ticksInProcess = [];
  const testEnded = new AbortController();
  /** Starts `crew ARGS…`. A last argument that is an object gives `cwd`, `env` and `input`. */
  function start(...args) {
    const { cwd = stage, input = "", env: more } = typeof args.at(-1) === "object" ? args.pop() : {};
    const child = spawn(process.execPath, [packagePath("dist", "crew.js"), ...args], {
      cwd,
      env: { ...process.env, CREW_HOME: home.root, ...env, ...more },
    });
    children.push(child);
    child.stdin.on("error", () => {}).end(input);
    const run = { child, stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) {
      child[name].setEncoding("utf8").on("data", (text) => {
        run[name] += text;
      });
    }
    run.ended = once(child, "close").then(([code]) => ({ code, stdout: run.stdout, stderr: run.stderr }));
    return run;
  }

  const crew = {
    ...{ home, repo, stage, api, provider, configure, start },
    run: (...args) => start(...args).ended,
    script: (steps) => writeAgent(stage, steps),
    async add(title, fields) {
      const input = { title, project: "shop", workflow: "chore", filed_by: "human", ...fields };
      return (await api.call("createtask", input)).task.id;
    },
    get: (id) => api.call("gettask", { id }),
    task: async (id) => (await crew.get(id)).task,
    status: async (id) => (await crew.task(id)).status,
    sessions: async (id, step) => (await crew.get(id)).sessions.filter((session) => !step || session.step === step),
    /** Such as `["Triage completed", "Map failed"]`. Skipped steps are left out. */
    trail: async (id) => (await crew.sessions(id)).flatMap((s) => (s.skipped ? [] : `${s.step} ${s.status}`)),
    prompt: (id, step, n = 1) => readFileSync(join(stage, "prompts", `${id}.${step}.${n}`), "utf8"),
    calls(id, step) {
      let count = 0;
      while (existsSync(join(stage, "prompts", `${id}.${step}.${count + 1}`))) count++;
      return count;
    },
    /** Resolves to the agent's pid once it holds at `name`. */
    async held(name) {
      await expect.poll(() => existsSync(join(stage, `${name}.held`))).toBe(true);
      return Number(readFileSync(join(stage, `${name}.held`), "utf8"));
    },
    release: (name) => writeFileSync(join(stage, `${name}.released`), ""),
    /**
     * One `dispatch --tick --json`, by default with `--wait`. It runs in this process, unless it needs processes of its
     * own: for another environment, or for workers that go on after it.
     */
    async tick(flags = ["--wait"], command = undefined) {
      if (!processes && !command && flags.length > 0) {
        const { tickInProcess } = await import("./tick-in-process.js");
        ticksInProcess.push(
          tickInProcess({ home, api, dryRun: flags.includes("--dry-run"), signal: testEnded.signal }),
        );
        return ticksInProcess.at(-1);
      }
      const { stdout, stderr } = await crew.run("dispatch", "--tick", "--json", ...flags, command ?? {});
      if (stdout === "") throw new Error(`The tick printed nothing: ${stderr}`);
      return JSON.parse(stdout);
    },
    /** Ticks until a tick starts nothing, and returns that tick. */
    async drain(command) {
      for (let round = 0; round < 60; round++) {
        const report = await crew.tick(["--wait"], command);
        if (report.launched.length === 0) return report;
      }
      throw new Error("Tasks were still starting after 60 ticks.");
    },
    /** Starts the daemon, and resolves once it listens. */
    async daemon(command = {}) {
      const run = start("dispatch", command);
      const info = () => (existsSync(home.daemonFile) ? JSON.parse(readFileSync(home.daemonFile, "utf8")) : {});
      await expect.poll(() => info().pid === run.child.pid || run.child.exitCode !== null).toBe(true);
      if (run.child.exitCode !== null) throw new Error(`The daemon exited: ${(await run.ended).stderr}`);
      return Object.assign(run, { url: info().url, stop: () => run.child.kill("SIGTERM") && run.ended });
    },
    /** Resolves once the task's workers have exited. One that finished it may stay, once it has let go of it. */
    async idle(id) {
      async function working() {
        const { task, sessions } = await crew.get(id);
        const workers = task.state === "done" ? [taskLockHolder(home, id)] : sessions.map(({ worker }) => worker);
        return workers.some((worker) => worker && isWorker(worker));
      }
      await expect.poll(working).toBe(false);
    },
  };

  onTestFinished(async () => {
    for (const child of children) child.kill("SIGKILL");
    testEnded.abort();
    await Promise.allSettled(ticksInProcess);
    const { sessions, tasks } = await api.call("getstate", {});
    for (const { worker } of sessions) if (worker && isWorker(worker)) signalProcess(worker, "SIGKILL");
    for (const { id } of tasks) {
      if (existsSync(home.taskProcesses(id))) await new ProcessScope(home.taskProcesses(id)).endAll();
    }
    await api.close();
  });
  return crew;
}

function isWorker(worker) {
  return worker.pid !== process.pid && isAlive(worker);
}
