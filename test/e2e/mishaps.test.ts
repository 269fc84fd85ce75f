import { appendFileSync, existsSync, readdirSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { judgeConfig } from "../../src/api/config.js";
import { explainInactive } from "../../src/app/queries.js";
import { openBoard } from "../../src/board/open.js";
import { onSchedule } from "../../src/dispatch/daemon.js";
import { livenessOf } from "../../src/dispatch/recovery.js";
import { openHome } from "../../src/settings/home.js";
import { makeCrew } from "../support/crew.js";
import { git, scratch } from "../support/scratch.js";

const MONTH_MS = 30 * 86_400_000;
const docs = { workflow: "docs" };
const claim = { step: "Triage", identity: "sage", after: null };
const decide = async (crew) => (await crew.tick(["--dry-run"])).decisions[0];

describe("a clock that was ahead", () => {
  async function start(options) {
    const crew = await makeCrew(options);
    const ahead = openBoard(crew.home.boardFile, { now: () => new Date(Date.now() + MONTH_MS) });
    onTestFinished(() => ahead.close());
    const id = await crew.add("Write", docs);
    const { session } = await ahead.call("claimtask", { task_id: id, ...claim });
    return { crew, ahead, session, session_id: session.id };
  }

  it("leaves a later backoff its own length", async () => {
    const { crew, session_id } = await start({ config: { retryBackoffSeconds: 600 } });
    await crew.api.call("finishsession", { session_id, status: "failed" });
    const { code, until } = await decide(crew);
    expect(code).toBe("backoff");
    expect(new Date(until).getTime() - Date.now()).toBeLessThanOrEqual(600_000);
  });

  it("ends a wait and a provider's pause that began then", async () => {
    const { crew, ahead, session_id } = await start();
    const wait_until = new Date(Date.now() + MONTH_MS + 30_000).toISOString();
    await ahead.call("finishsession", { session_id, status: "paused", wait_until });
    await ahead.call("pauseprovider", { provider: "scripted", cause: "usage_limit", message: "Used up" });
    await crew.tick();
    expect((await crew.api.call("getdispatchstate", {})).provider_pauses).toEqual([]);
  });

  it("does not make a silent worker look alive", async () => {
    const { crew, session, session_id } = await start();
    expect(livenessOf(session, 120_000)).toBe("silent");
    await crew.api.call("heartbeat", { session_id });
    expect(livenessOf((await crew.api.call("getsession", { session_id })).session, 120_000)).toBe("alive");
  });

  it("does not stall the schedule", () => {
    vi.useFakeTimers({ now: new Date("2026-03-01T10:00:01Z") });
    onTestFinished(() => void vi.useRealTimers());
    const run = vi.fn();
    const stop = onSchedule("* * * * *", run);
    vi.advanceTimersByTime(60_000);
    vi.setSystemTime(Date.now() - MONTH_MS);
    vi.advanceTimersByTime(120_000);
    stop();
    expect(run).toHaveBeenCalledTimes(3);
  });
});

it("refuses a board that was emptied or removed, until it is restored or started afresh", async () => {
  const crew = await makeCrew({ project: null });
  const home = openHome(scratch("lost"));
  const run = (...args) => crew.run(...args, { env: { CREW_HOME: home.root } });
  await run("init");
  const backup = (await run("backup")).stdout.trim();

  truncateSync(home.boardFile);
  expect(await run("list")).toMatchObject({ code: 1, stderr: expect.stringContaining(backup) });
  expect((await run("restore", backup)).code).toBe(0);
  expect((await run("init", "--new-board")).stderr).toMatch(/is not empty/);

  rmSync(home.boardFile);
  expect((await run("dispatch", "--tick")).stderr).toMatch(/is missing.*crew init --new-board/);
  expect((await run("init", "--new-board")).code).toBe(0);
});

it("removes the worktrees of a removed project, and rescues their work", async () => {
  const crew = await makeCrew({ agent: { Write: "echo draft > a.md; exit 1" } });
  const ids = [await crew.add("One", docs), await crew.add("Two", docs)];
  await crew.tick();
  await crew.api.call("deleteproject", { id: "shop" });

  expect((await crew.run("worktree", "cleanup", ids[0].slice(0, 8), "--repo", crew.repo)).stdout).toMatch(/Removed/);
  expect((await crew.run("worktree", "sweep", "--repo", crew.repo)).stdout).toMatch(/Removed/);
  expect(git(crew.repo, "branch", "--list", "task/*")).toBe("");
  for (const id of ids) {
    const [ref] = git(crew.repo, "for-each-ref", "--format=%(refname)", `refs/crew/rescue/${id}`).split("\n");
    expect(git(crew.repo, "show", `${ref}:a.md`)).toBe("draft");
  }
});

it("clears closed folders from a worktree and a temp folder, and rescues what was in them", async () => {
  const close = (folder) =>
    `mkdir -p ${folder}/in; echo kept > ${folder}/in/file; chmod 0 ${folder}/in/file ${folder}/in ${folder}`;
  const crew = await makeCrew({ agent: { Write: `${close("closed")}; ${close('"$TMPDIR/cache"')}; exit 1` } });
  const id = await crew.add("Write", docs);
  await crew.tick();
  await crew.api.call("canceltask", { task_id: id });

  expect((await crew.tick()).errors).toEqual([]);
  expect(existsSync(crew.home.taskProcesses(id))).toBe(false);
  expect(readdirSync(join(crew.repo, ".worktrees")).filter((name) => name.includes(id))).toEqual([]);
  const [ref] = git(crew.repo, "for-each-ref", "--format=%(refname)", `refs/crew/rescue/${id}`).split("\n");
  expect(git(crew.repo, "show", `${ref}:closed/in/file`)).toBe("kept");
});

describe("the reason and the hint", () => {
  it("of a busy checkout ask for no commit, and the wait ends with it", async () => {
    const crew = await makeCrew();
    const lock = join(crew.repo, ".git", "index.lock");
    writeFileSync(lock, "");
    const id = await crew.add("Write", docs);
    await crew.tick();
    expect(await decide(crew)).toMatchObject({
      reason: expect.stringContaining("index.lock"),
      fix: expect.stringMatching(/once that checkout is free/),
    });
    rmSync(lock);
    await crew.tick();
    expect(await crew.status(id)).toBe("done");
  });

  it("of many files in the way store only the first", async () => {
    const many = 'd=$(printf "%0200d/%0200d/%0200d" 1 2 3); mkdir -p $d; for n in $(seq 200); do echo > $d/$n; done';
    const crew = await makeCrew();
    crew.script({ Write: `${many}; cp -R 0* "${crew.repo}"; pass` });
    const id = await crew.add("Write", docs);
    await crew.tick();
    const [{ data }] = await crew.sessions(id, "Integrate");
    expect(data.wait_for.paths.length).toBeLessThan(200);
    expect((await decide(crew)).fix).toMatch(/^Move those files away/);
  });

  it("of a worker that crashed give what it said last", async () => {
    const crew = await makeCrew({ config: { retryBackoffSeconds: 600 } });
    const id = await crew.add("Write", docs);
    const worker = { host: hostname(), pid: process.pid, start: "an earlier process" };
    await crew.api.call("claimtask", { task_id: id, ...claim, worker });
    appendFileSync(crew.home.workersLog, `[${process.pid}:0x1] Mark-Compact\n\nFATAL ERROR: heap out of memory\n`);
    await crew.tick();
    expect((await decide(crew)).reason).toMatch(/It crashed: heap out of memory/);
  });

  it.each([
    ["Stopped before Build: the task has cost $3.00 (taskBudgetUsd is 2). Raise it to go on.", /^crew updateconfig/],
    ["operator refused the landing, and asked for no change.", / -m /],
    ["Parked by hand.", /^crew retry \w+$/],
  ])("of a park fit: %s", (park_reason, fix) => {
    expect(explainInactive({ id: "abcdef12", state: "parked", park_reason }).fix).toMatch(fix);
  });
});

it.each([
  ["dailyBudgetUSD", /no budget was set\. Did you mean dailyBudgetUsd\?/],
  ["daily_budget", /no budget was set\. Did you mean dailyBudgetUsd\?/],
  ["pollShedule", /no effect\. Did you mean pollSchedule\?/],
  ["colour", /no effect\. Its keys: /],
])("names the config key that %s nearly is", (key, message) => {
  expect(judgeConfig(key, "5").message).toMatch(message);
});
