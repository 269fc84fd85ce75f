import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { nextMidnight } from "../../src/system/clock.js";
import { makeCrew } from "../support/crew.js";
import { git, writeFiles } from "../support/scratch.js";

const docs = { workflow: "docs" };
const says = (report, usage) => `printf '%s' '${JSON.stringify({ report, usage })}'`;
const dollar = { inputTokens: 100, outputTokens: 10, costUsd: 1 };

it("pauses a provider once for ten tasks, moves no count, and ends the pause with one probe", async () => {
  const Triage = '[ -e "$STAGE/limited" ] && exit 75; hold probe; echo Small.';
  const crew = await makeCrew({
    project: { simultaneity: 3 },
    agent: { Triage },
    config: { providerPauseSeconds: 3600 },
  });
  writeFiles(crew.stage, { limited: "" });
  for (let n = 0; n < 10; n++) await crew.add(`Task ${n}`, docs);
  const { decisions } = await crew.drain();
  expect(decisions.map(({ code }) => code)).toEqual(Array(10).fill("provider_paused"));
  const state = await crew.api.call("getdispatchstate", {});
  expect(state.provider_pauses).toMatchObject([{ provider: "scripted", strikes: 1 }]);
  for (const { retry, cost } of state.ready_tasks)
    expect([...Object.values(retry), cost.partial]).toEqual([0, 0, 0, false]);
  expect((await crew.api.call("getevents", { type: "provider_paused" })).events).toHaveLength(1);

  await crew.api.call("resumeprovider", { provider: "scripted" });
  const until = new Date(Date.now() + 3000);
  await crew.api.call("pauseprovider", {
    provider: "scripted",
    cause: "login",
    message: "Expired",
    until: until.toISOString(),
  });
  crew.script({ Triage: "hold probe; echo Small.", Write: "hold write" });
  await expect.poll(() => Date.now() > until).toBe(true);
  expect([(await crew.tick([])).launched.length, (await crew.tick([])).launched.length]).toEqual([1, 0]);
  crew.release("probe");
  await crew.held("write");
  expect((await crew.api.call("getdispatchstate", {})).provider_pauses).toEqual([]);
  expect((await crew.tick([])).launched).toHaveLength(2);
});

it("hands a role to its fallback, with the fallback's own model", async () => {
  const crew = await makeCrew({ agent: { Triage: '[ "$CREW_MODEL" = dear ] && exit 75; echo "Asked $CREW_MODEL."' } });
  crew.configure({
    providers: [crew.provider, { ...crew.provider, id: "spare" }],
    agents: { default: { model: "dear", fallback: { provider: "spare", model: "cheap" } } },
  });
  const id = await crew.add("Carry on", docs);
  await crew.drain();
  expect(await crew.sessions(id, "Triage")).toMatchObject([
    { provider: "scripted", status: "paused" },
    { provider: "spare", notes: "Asked cheap." },
  ]);
  expect(await crew.status(id)).toBe("done");
});

it("records each call as it returns, keeps unknown unknown, and marks an estimate", async () => {
  const Write = `if [ $N = 1 ]; then ${says("No verdict.", dollar)}; else hold repair; echo x > a.md; ${says("VERDICT: PASS", dollar)}; fi`;
  const crew = await makeCrew({
    agent: { Write, Review: says("VERDICT: PASS", { inputTokens: 1e6, outputTokens: 1e5 }) },
  });
  crew.configure({ providers: [{ ...crew.provider, prices: { "*": { input: 3, output: 10 } } }] });
  const id = await crew.add("Count", docs);
  const ticking = crew.tick();
  await crew.held("repair");
  expect((await crew.task(id)).cost.usd).toBe(1);
  crew.release("repair");
  await ticking;
  expect((await crew.sessions(id)).map(({ usage }) => usage)).toMatchObject([
    { inputTokens: null, costUsd: null, partial: true },
    { inputTokens: 200, outputTokens: 20, costUsd: 2, role: "writer" },
    { costUsd: 4, estimated: true },
    null,
  ]);
  expect((await crew.task(id)).cost).toMatchObject({ usd: 6, partial: true, estimated: true });
});

it("parks a task at its budget, holds dispatch at the day's, and counts a subscription in neither", async () => {
  // Midnight would begin a new day's budget.
  await expect.poll(() => nextMidnight(new Date()) - Date.now()).toBeGreaterThan(60_000);
  const crew = await makeCrew({
    agent: { Triage: says("Small.", dollar) },
    config: { taskBudgetUsd: 1, dailyBudgetUsd: 1 },
  });
  const dear = await crew.add("Dear", docs);
  await crew.tick();
  expect((await crew.task(dear)).park_reason).toMatch(/before Write.*\$1\.00.*taskBudgetUsd/);
  const next = await crew.add("Next", docs);
  expect((await crew.tick()).decisions).toMatchObject([{ code: "daily_budget" }]);

  crew.configure({ providers: [{ ...crew.provider, billing: "subscription" }] });
  await crew.tick();
  expect(await crew.task(next)).toMatchObject({ state: "done", cost: { usd: null, notional_usd: 1 } });
});

it("refuses up front a limit that the provider cannot enforce", async () => {
  const crew = await makeCrew({ settings: { limits: { maxCostUsd: 2 } } });
  const id = await crew.add("Never starts");
  expect(await crew.run("dispatch", "--tick")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/scripted.*maxCostUsd/),
  });
  expect(await crew.sessions(id)).toEqual([]);
});

it("passes on only the variables that are named, and stores none of their values", async () => {
  const env = { STRAY_API_KEY: "stray-0123456789", AGENT_KEY: "agent-0123456789", DB_URL: "db-0123456789" };
  const crew = await makeCrew({
    env,
    files: { ".gitignore": ".env\n" },
    project: { env: ["DB_URL"], copy_files: [".env"], checks: ['echo "check has $DB_URL, [$AGENT_KEY]"'] },
    agent: { Write: 'echo "has $AGENT_KEY, [$STRAY_API_KEY$DB_URL]"; cat .env; echo x > a.md; pass' },
  });
  writeFiles(crew.repo, { ".env": "STRIPE_SECRET=copied-0123456789\n" });
  crew.configure({ providers: [{ ...crew.provider, env: ["AGENT_KEY"] }] });
  const id = await crew.add("Keep quiet", docs);
  await crew.tick();
  expect((await crew.sessions(id, "Write"))[0].notes).toContain("has [masked], []\nSTRIPE_SECRET=[masked]");
  expect(readFileSync(join(crew.home.evidence(id), "transcript.jsonl"), "utf8")).toContain("check has [masked], []");
  const stored = readdirSync(crew.home.root, { recursive: true }).map((file) => crew.home.path(file));
  // Read by another process: closing a descriptor of the board here would drop this process's locks on it.
  const { status } = spawnSync("grep", [
    "-l",
    "--",
    "-0123456789",
    ...stored.filter((path) => statSync(path).isFile()),
  ]);
  expect(status).toBe(1);
});

it("starts no agent when set-up fails, and keeps a task's text out of the shell", async () => {
  const crew = await makeCrew({ project: { setup: ["echo no network; exit 9"] } });
  const id = await crew.add("$(touch pwned) `touch pwned`; --help", docs);
  await crew.tick();
  expect(await crew.sessions(id)).toMatchObject([{ status: "failed", notes: expect.stringContaining("no network") }]);
  expect(crew.calls(id, "Triage")).toBe(0);
  await crew.api.call("updateproject", { id: "shop", setup: [] });
  await crew.tick();
  expect(git(crew.repo, "log", "-1", "--format=%s")).toBe("$(touch pwned) `touch pwned`; --help");
  expect(existsSync(join(crew.repo, "pwned"))).toBe(false);
});

it("parks a task over its budget again when it is recovered, and lets a landed one finish", async () => {
  const crew = await makeCrew({ agent: { Review: says("VERDICT: PASS", dollar) }, config: { taskBudgetUsd: 1 } });
  const id = await crew.add("Dear", { workflow: "standard" });
  await crew.tick();
  expect(await crew.status(id)).toBe("done");
  await crew.api.call("recovertask", { id, target_phase: "Build" });
  await crew.tick();
  expect([(await crew.task(id)).park_reason, crew.calls(id, "Build")]).toEqual([
    expect.stringContaining("taskBudgetUsd"),
    1,
  ]);
});

it("shows the cost as a lower bound once a call has been cut short", async () => {
  const crew = await makeCrew({ agent: { Triage: says("Small.", dollar), Write: "hold write" } });
  const id = await crew.add("Cut short", docs);
  await crew.tick([]);
  await crew.held("write");
  expect((await crew.task(id)).cost).toMatchObject({ usd: 1, partial: false });
  await crew.api.call("parktask", { id, message: "Stop." });
  expect((await crew.task(id)).cost).toMatchObject({ usd: 1, partial: true });
});
