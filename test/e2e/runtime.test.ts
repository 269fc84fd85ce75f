import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { identify } from "../../src/system/process-table.js";
import { configFor, MAIN_SPEC } from "../standalone/fixture.js";
import { SPEC } from "../steps/spec/replies.js";
import { git, scratch, writeFiles } from "../support/scratch.js";
import { BUILD, CONTEXT, RUN, standalone } from "./runtime-fixture.js";

it("names its version, and validates a file or at most 2 MiB of stdin", async () => {
  const { runtime } = await standalone();
  expect((await runtime(["api"])).lines).toEqual([
    { type: "runtime-api", apiVersion: 1, coreVersion: expect.any(String) },
  ]);
  const file = ["validate", "--config", ".specrails/agent-runtime.json"];
  expect((await runtime(file)).code).toBe(0);
  expect(await runtime([...file, "--stdin"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("cannot be used"),
  });
  const input = JSON.stringify(configFor("codex", { providers: [{ id: "codex", kind: "cli", cli: "codex" }] }));
  expect((await runtime(["validate", "--stdin"], { input: input.padEnd(2 ** 21) })).code).toBe(0);
  expect(await runtime(["validate", "--stdin"], { input: input.padEnd(2 ** 21 + 1) })).toMatchObject({
    code: 1,
    last: { type: "runtime-error", error: expect.stringContaining("2 MiB") },
  });
});

it("keeps a live owner's run, replaces one that was killed during Develop, and needs --recover", async () => {
  const { crew, repo, home, start, runtime } = await standalone({
    agent: { Develop: `[ $N != 1 ] || { echo half > half.txt; hold develop; }\n${BUILD}` },
    env: { CREW_BOARD_URL: "no board is asked" },
  });
  writeFiles(repo, { "staged.txt": "mine", "README.md": "half a thought" });
  git(repo, "add", "staged.txt");
  const gitState = () => [
    git(repo, "for-each-ref"),
    git(repo, "count-objects"),
    readFileSync(join(repo, ".git/index")),
  ];
  const before = gitState();

  const owner = start(RUN);
  const agent = await crew.held("develop");
  const recover = ["resume", ...CONTEXT, "--recover", "developer"];
  expect(await runtime(recover)).toMatchObject({
    code: 1,
    last: { error: expect.stringContaining("Another process") },
  });
  owner.child.kill("SIGKILL");
  await owner.ended;
  const { last: status } = await runtime(["status", ...CONTEXT, "--compact"]);
  expect(status).toMatchObject({
    status: "failed",
    interruptedStep: "developer",
    steps: { architect: { status: "succeeded" } },
  });
  expect(Object.keys(status).filter((key) => /^(history|events|context)$/.test(key))).toEqual([]);

  expect(await runtime(["resume", ...CONTEXT])).toMatchObject({ code: 1, last: { status: "blocked" } });
  expect(identify(agent)).toBeUndefined();
  // The run keeps the configuration that it began with.
  writeFiles(repo, { ".specrails/agent-runtime.json": "{}" });
  expect(await runtime(recover)).toMatchObject({
    code: 0,
    last: { status: "succeeded", steps: { architect: { visits: 1 } } },
  });
  expect(gitState()).toEqual(before);
  expect(["half.txt", "README.md"].map((name) => readFileSync(join(repo, name), "utf8"))).toEqual([
    "half\n",
    "half a thought",
  ]);
  expect(git(repo, "status", "--porcelain", "-uall")).not.toContain("pipeline");
  expect(existsSync(home)).toBe(false);
});

it("keeps an approval through a crash at either end of Archive", async () => {
  const points = scratch();
  const { repo, runtime } = await standalone({
    files: { [MAIN_SPEC]: "Old.\n" },
    config: { approvalBeforeArchive: true },
    env: { CREW_CRASH_POINTS: points },
  });
  expect(await runtime(RUN)).toMatchObject({ code: 2, last: { pendingApproval: { stepId: "archive" } } });
  writeFiles(points, { "archive:moved": "", "archive:written": "" });
  const recover = ["resume", ...CONTEXT, "--recover", "archive"];
  expect((await runtime(["resume", ...CONTEXT, "--approve", "archive"])).code).toBeNull();
  expect((await runtime(recover)).code).toBeNull();
  expect(await runtime(recover)).toMatchObject({
    code: 0,
    last: { steps: { verify: { visits: 1 }, reviewer: { visits: 1 } } },
  });
  expect(readFileSync(join(repo, MAIN_SPEC), "utf8")).toBe(`${SPEC}\n`);
  expect(readdirSync(join(repo, "openspec/changes/archive"))).toHaveLength(1);
});

it("ends its agent and exits 1 when it is told to stop", async () => {
  const { crew, start } = await standalone({ agent: { Architect: "hold architect" } });
  const owner = start(RUN);
  const agent = await crew.held("architect");
  owner.child.kill("SIGTERM");
  const { code, stdout } = await owner.ended;
  expect([code, JSON.parse(stdout.trim().split("\n").at(-1)).status, identify(agent)]).toEqual([
    1,
    "cancelled",
    undefined,
  ]);
});
