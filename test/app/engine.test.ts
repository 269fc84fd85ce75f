import { execFileSync } from "node:child_process";
import { expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { askForValue, createEngine } from "../../src/index.js";
import { packagePath } from "../../src/system/package.js";
import { git, makeRepo, scratch } from "../support/scratch.js";

const usage = { inputTokens: 10, outputTokens: 5, costUsd: null };

async function engineWith(perform, { execute, settings, ...options } = {}) {
  const engine = await createEngine({
    home: scratch(),
    settings: { agents: { default: { provider: "mine" } }, minFreeDiskMb: 0, ...settings },
    executors: { mine: { execute } },
    stepKinds: { own: { role: "architect", access: ["none"], perform } },
    workflows: [{ schemaVersion: 1, name: "own", steps: ["One", "Two"].map((name) => ({ name, kind: "own" })) }],
    ...options,
  });
  onTestFinished(() => engine.close());
  await engine.api.call("createproject", { id: "shop", repo_path: makeRepo() });
  await engine.api.call("updateconfig", { key: "retryBackoffSeconds", value: "0.01" });
  const { task } = await engine.api.call("createtask", {
    title: "Go",
    project: "shop",
    workflow: "own",
    filed_by: "test",
  });
  return { engine, id: task.id };
}

it("runs the example against the built package, whose types it satisfies", () => {
  const [example, repo] = [packagePath("examples", "own-provider-and-step.mjs"), makeRepo()];
  const output = execFileSync(process.execPath, [example, scratch(), repo], { encoding: "utf8" });
  expect(output).toBe("Build completed\nSize completed\nIntegrate completed\nThe task is done.\n");
  expect(git(repo, "show", "main:NOTICE")).toBe("Made with care.");
  const flags = "--ignoreConfig --noEmit --checkJs --strict --skipLibCheck --module nodenext --types node".split(" ");
  execFileSync(packagePath("node_modules", ".bin", "tsc"), [...flags, example], {
    cwd: packagePath(),
    stdio: "inherit",
  });
});

it("replays nothing when an observer throws or rejects", async () => {
  const performed = [];
  let heard = 0;
  const onEvent = () => {
    if (++heard % 2) throw new Error("Observer");
    return Promise.reject(new Error("Observer"));
  };
  const perform = async ({ step }) => ({ kind: "completed", notes: String(performed.push(step.name)) });
  const { engine, id } = await engineWith(perform, { onEvent });
  expect((await engine.run(id)).task.state).toBe("done");
  expect([performed, heard]).toEqual([["One", "Two"], 4]);
});

it("holds a step that throws to the failure cap", async () => {
  const { engine, id } = await engineWith(() => Promise.reject(new TypeError("A bug")));
  const { task, sessions } = await engine.run(id);
  expect([task.state, sessions.map(({ failure_reason }) => failure_reason)]).toEqual([
    "parked",
    Array(3).fill("A bug"),
  ]);
});

it("pauses on abort, and takes the step up in a later run", async () => {
  const stop = new AbortController();
  const { engine, id } = await engineWith(async ({ signal }) => {
    stop.abort();
    signal.throwIfAborted();
    return { kind: "completed", notes: "" };
  });
  expect((await engine.run(id, { signal: stop.signal })).sessions).toMatchObject([{ status: "paused" }]);
  await engine.run(id);
  expect((await engine.state(id)).sessions.map(({ status }) => status)).toEqual(["paused", "completed", "completed"]);
});

async function askForCount(context) {
  const call = { prompt: "Count.", cwd: context.tempDir, ownTools: "none" };
  const reply = await askForValue(context, call, z.object({ count: z.int() }));
  return reply.kind === "replied" ? { kind: "completed", notes: String(reply.value.count) } : reply;
}

it("gives a reply that does not fit its schema one repair turn, in the same conversation", async () => {
  const replies = ['{"count":"three"}', 'Here:\n```json\n{"count":3}\n```', "No.", "Still no.", '{"count":4}'];
  const resumes = [];
  async function execute({ resume }) {
    resumes.push(resume?.prompt);
    return { end: { kind: "finished", report: replies.shift() }, usage, conversation: { id: "c" } };
  }
  const { engine, id } = await engineWith(askForCount, { execute });
  const { sessions } = await engine.run(id);
  expect(sessions).toMatchObject([{ notes: "3" }, { status: "failed" }, { notes: "4" }]);
  expect(resumes.slice(0, 2)).toEqual([undefined, expect.stringMatching(/^# Repair your reply.*count/s)]);
});

it("parks a misconfigured provider at once, keeps denials in the notes, and enforces maxTokens across calls", async () => {
  const results = [
    { end: { kind: "finished", report: "No." }, usage: { ...usage, inputTokens: 95 }, denials: ["Bash"] },
    { end: { kind: "misconfigured", message: "Version 1.0 lacks --resume." }, usage },
  ];
  const { engine, id } = await engineWith(askForCount, {
    execute: async () => results.shift(),
    settings: { limits: { maxTokens: 100 } },
  });
  const { task, sessions } = await engine.run(id);
  expect(sessions).toMatchObject([
    { notes: expect.stringMatching(/denied these tools: Bash.*maxTokens/s) },
    { status: "failed" },
  ]);
  expect(task.park_reason).toBe("Version 1.0 lacks --resume.");
});
