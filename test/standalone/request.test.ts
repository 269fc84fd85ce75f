import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { openBoard } from "../../src/board/open.js";
import { parseSettings } from "../../src/settings/load.js";
import { readRunState } from "../../src/standalone/board.js";
import { runtimeConfigJsonSchema, validateRuntimeConfig } from "../../src/standalone/config.js";
import { identify, thisProcess } from "../../src/system/process-table.js";
import { design, doubtful } from "../steps/spec/replies.js";
import { makeRepo, scratch } from "../support/scratch.js";
import { CHANGE, configFor, makeRun, sh, trail } from "./fixture.js";

it("publishes the configuration's JSON Schema as zod generates it", () => {
  const published = JSON.parse(readFileSync("schemas/agent-runtime.schema.json", "utf8"));
  const howToMend = "crew runtime schema > schemas/agent-runtime.schema.json && npm run format";
  expect(published, howToMend).toEqual(runtimeConfigJsonSchema());
});

it.each([{ minScore: 69 }, { aspects: { security: 74 } }, { aspects: { pattern_adherence: 59 } }])(
  "refuses the lowered floor %j, in a run's configuration and in crew.json",
  (review) => {
    expect(() => validateRuntimeConfig(configFor("model", { review }), ["model"])).toThrow("never lowered");
    expect(() => parseSettings({ review }, "crew.json")).toThrow("never lowered");
  },
);

const cli = { id: "model", kind: "cli", cli: "codex" };
const endpoint = { id: "local", kind: "openai-compatible", baseUrl: "http://127.0.0.1:1/v1" };

it.each([
  [{ context: { ownership: { git: "core" } } }, /ownership.git: must be "host"/],
  [{ context: { runId: "../elsewhere" } }, /runId/],
  [{ context: { backlogRoot: "relative" } }, /absolute path/],
  [{ context: { artifactRepositoryId: "api" } }, /"api" is not the id/],
  [{ context: { artifactRoot: "/" } }, /artifactRoot must be the path/],
  [{ config: { enabled: false } }, /"enabled": false/],
  [{ config: { typo: 1 } }, /typo/],
  [{ config: { providers: [cli, cli] } }, /two providers/],
  [{ config: { agents: configFor("nobody").agents } }, /"nobody", which is not under providers/],
  [{ config: { verification: [sh("true", "api")] } }, /"api", which is not in the context/],
  [{ config: { verification: [{ ...sh("true"), cwd: ".." }] } }, /cwd outside/],
  [
    { config: { providers: [endpoint], agents: configFor("local").agents, limits: { maxCostUsd: 1 } } },
    /cannot enforce/,
  ],
  [{ files: { [`${CHANGE}/proposal.md`]: "Someone's" } }, /new name/],
  [{ options: { change: "../up" } }, /kebab-case/],
  [{ options: { approve: "archive" } }, /needs a run to resume/],
  [{ options: { resume: true } }, /There is no run/],
])("refuses %j before it creates anything", async ({ options, ...setup }, problem) => {
  const run = makeRun(setup);
  await expect(run.start(options)).rejects.toThrow(problem);
  expect([run.has(".specrails"), run.calls("architect")]).toEqual([false, []]);
});

it("refuses a folder that is not the top of a checkout", async () => {
  await expect(makeRun({ repo: scratch() }).start()).rejects.toThrow("not a git repository");
  await expect(makeRun({ repo: join(makeRepo({ "a/b": "" }), "a") }).start()).rejects.toThrow("only a folder");
});

it("freezes the request, and refuses another, or a word that was not asked for", async () => {
  const run = makeRun({ architect: doubtful() });
  await run.start();
  const specs = [{ ...run.context.specs[0], acceptanceCriteria: ["Anything."] }];
  await expect(run.resume({ context: { ...run.context, specs } })).rejects.toThrow("different context");
  await expect(run.resume({ config: { ...run.config, verification: [] } })).rejects.toThrow("different config");
  await expect(run.start({ change: "other" })).rejects.toThrow("different change");
  await expect(run.start()).rejects.toThrow("already begun");
  await expect(run.resume({ approve: "archive" })).rejects.toThrow("not waiting for an approval");
  await expect(run.resume({ invalidate: "deploy" })).rejects.toThrow("invalidate");
  for (const answer of [" ", "x".repeat(20_001)]) await expect(run.resume({ answer })).rejects.toThrow("answer");
  expect((await run.start({ resume: true, answer: "x".repeat(20_000) })).status).toBe("paused");
  expect(run.calls("architect")).toHaveLength(3);
});

const untilStopped = async (_count, { signal }) => {
  if (!signal.aborted) await once(signal, "abort");
  return { end: { kind: "cancelled" } };
};

it("keeps a second caller out, stops at the signal, and repeats the interrupted write only when told to", async () => {
  const run = makeRun({ developer: [untilStopped, () => run.build()] });
  const stop = new AbortController();
  const first = run.start({ signal: stop.signal });
  await expect.poll(() => run.calls("developer").length).toBe(1);
  await expect(run.resume({ recoverInterrupted: "developer" })).rejects.toThrow("Another process");
  expect(await readRunState(run.context)).toMatchObject({
    status: "running",
    nextStep: "developer",
    interruptedStep: null,
  });
  stop.abort();
  expect(await first).toMatchObject({ status: "cancelled", interruptedStep: "developer" });
  for (const options of [{}, { recoverInterrupted: "archive" }, { invalidate: "architect" }]) {
    expect(await run.resume(options)).toMatchObject({
      status: "blocked",
      error: expect.stringContaining("--recover developer"),
    });
  }
  const state = await run.resume({ recoverInterrupted: "developer" });
  expect(trail(state).slice(0, 3)).toEqual(["architect succeeded", "developer interrupted", "developer succeeded"]);
  expect(state.history[2]).toMatchObject({ visit: 1, attempt: 2 });
});

it("never takes a run from an owner that is alive, or on another host, even with the lock free", async () => {
  const run = makeRun({ architect: doubtful() });
  await run.start();
  const board = openBoard(join(run.repo, ".specrails/pipeline/feature-navigation-01/board.db"));
  const [{ id }] = (await board.call("listtasks", {})).tasks;
  for (const owner of [
    { ...thisProcess(), ...identify(process.ppid) },
    { ...thisProcess(), host: "elsewhere" },
  ]) {
    await board.call("logevent", { id, type: "workflow_resumed", message: JSON.stringify(owner) });
    const refusal = `belongs to process ${owner.pid} on ${owner.host}`;
    await expect(run.resume({ recoverInterrupted: "developer" })).rejects.toThrow(refusal);
  }
  await board.close();
});

it("fails at limits.timeoutMs", async () => {
  const state = await makeRun({ architect: untilStopped, config: { limits: { timeoutMs: 300 } } }).start();
  expect(state).toMatchObject({
    status: "failed",
    error: expect.stringContaining("limits.timeoutMs"),
    interruptedStep: null,
  });
});

it("holds limits.maxTokens over the whole run, and leaves an unknown cost unknown", async () => {
  const run = makeRun({ config: { limits: { maxTokens: 220 } } });
  const state = await run.start();
  expect(state).toMatchObject({ status: "failed", usage: { inputTokens: 200, outputTokens: 20, costUsd: null } });
  expect(run.calls("developer")[0].limits.maxTokens).toBe(110);
  expect(run.calls("reviewer")).toEqual([]);
});

it("reports a usage limit, and tries the provider again on resume", async () => {
  const run = makeRun({
    architect: [{ end: { kind: "limited", cause: "usage_limit", message: "Weekly limit" } }, design()],
  });
  expect(await run.start()).toMatchObject({ status: "blocked", error: expect.stringContaining("Weekly limit") });
  expect((await run.resume()).status).toBe("succeeded");
});

it("tells each event once and in order, across a resume, whatever the observers throw", async () => {
  const run = makeRun({ config: { approvalBeforeArchive: true } });
  const [events, spans] = [[], []];
  const observers = {
    onEvent(event) {
      events.push(event);
      throw new Error("A broken observer");
    },
    onSpan: (span) => Promise.reject(spans.push(span)),
  };
  await run.start(observers);
  const state = await run.resume({ ...observers, approve: "archive" });
  expect(events).toEqual(state.events);
  expect(events.slice(-7).map(({ type }) => type)).toEqual(
    "step_started step_paused workflow_paused workflow_resumed step_started step_succeeded workflow_succeeded".split(
      " ",
    ),
  );
  expect(state.history).toMatchObject(spans);
  expect(run.calls("developer")).toHaveLength(1);
});
