import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it, vi } from "vitest";
import { aspects, criterion, design, review, SPEC, summary } from "../steps/spec/replies.js";
import { git, makeRepo, writeFiles } from "../support/scratch.js";
import { MAIN_SPEC, makeRun, met, sh, trail } from "./fixture.js";

const SNAPSHOTS = ".specrails/pipeline/feature-navigation-01/snapshots";

it("sends unticked tasks, red checks and findings back to the same conversation, within maxAttempts", async () => {
  const run = makeRun({
    config: { verification: [sh("test -f nav.test || { echo no test; exit 3; }")] },
    developer(count) {
      if (count >= 3) run.write({ "nav.test": `${count}` });
      return count === 1 ? summary() : run.build();
    },
    reviewer: [review([met()], { findings: ["nav.txt:1 traps the focus"] }), review([met()])],
  });
  const blocked = await run.start();
  expect(blocked).toMatchObject({ status: "blocked", nextStep: "developer" });
  expect(blocked.error).toMatch(/limits.maxAttempts is 3.*traps the focus/s);
  expect(run.calls("developer")).toHaveLength(3);
  expect(run.has(MAIN_SPEC)).toBe(false);

  const resumed = await run.resume();
  expect(resumed).toMatchObject({ status: "succeeded", steps: { architect: { visits: 1 }, developer: { visits: 4 } } });
  const corrections = run.calls("developer").map(({ resume }) => resume?.prompt);
  expect(corrections).toEqual([
    undefined,
    expect.stringMatching(/not ticked.*Add nav.txt.*Test it/s),
    expect.stringMatching(/exited with code 3.*no test/s),
    expect.stringContaining("traps the focus"),
  ]);
  expect(corrections[3]).not.toContain("You are Wren");
  expect(run.calls("reviewer")[1].prompt).toMatch(/Your previous findings.*traps the focus/s);
});

it("grants a whole fresh budget on each resume", async () => {
  const run = makeRun({ config: { limits: { maxAttempts: 2 } }, developer: summary() });
  await run.start();
  expect((await run.resume()).status).toBe("blocked");
  expect(run.calls("developer")).toHaveLength(4);
});

it("records a developer's prose as it is, with no repair turn", async () => {
  const run = makeRun({ developer: () => run.build() && "All done, I think." });
  const { status, history } = await run.start();
  expect([status, run.calls("developer").length]).toEqual(["succeeded", 1]);
  expect(history[1].output).toMatch(/not structured.*All done, I think/s);
});

it("runs the owner's checks, the architect's only where there are none, and records the rest as unverified", async () => {
  const [repo, api, docs] = [makeRepo(), makeRepo({ "lib/a.txt": "" }), makeRepo()];
  writeFiles(api, { "mine.txt": "the owner's own edit" });
  const repositories = Object.entries({ app: repo, api, docs }).map(([id, path]) => ({ id, path }));
  const run = makeRun({
    repo,
    context: { repositories },
    architect: design({ checks: [sh("exit 1"), { ...sh("test -f a.txt -a -f ../route.txt", "api"), cwd: "lib" }] }),
    developer() {
      writeFiles(api, { "route.txt": "GET /focus\n" });
      return run.build();
    },
  });
  const state = await run.start();
  expect(state).toMatchObject({ status: "succeeded", completion: { validation: "unverified" } });
  expect(state.verification.unverifiedRepositories).toEqual(["docs"]);
  expect(state.acceptanceReport.checks.map(({ name, status, required }) => [name, status, required])).toEqual([
    ["app: /bin/sh -c test -f nav.txt", "passed", true],
    ["api: /bin/sh -c test -f a.txt -a -f ../route.txt", "passed", true],
    ["docs", "unavailable", false],
  ]);
  const [reviewed] = run.calls("reviewer");
  expect(reviewed).toMatchObject({ roots: [repo, api, docs], ownTools: "read", access: "read", maxTurns: 24 });
  expect(reviewed.prompt).toMatch(/## app.*\+tab.*## api.*\+GET \/focus/s);
  expect(reviewed.prompt).not.toContain("the owner's own edit");
});

it("never calls a run with no check at all passed", async () => {
  const state = await makeRun({ config: { verification: [] } }).start();
  expect(state).toMatchObject({
    status: "succeeded",
    verification: { outcome: "unverified", unverifiedRepositories: ["app"] },
  });
});

it("gives the checks the caller's environment, and masks its secrets", async () => {
  vi.stubEnv("SHOP_MODE", "staging");
  vi.stubEnv("SHOP_TOKEN", "made-up-secret-value");
  let output = "";
  await makeRun({ config: { verification: [sh('echo "$SHOP_MODE $SHOP_TOKEN"')] } }).start({
    onVerificationOutput(text) {
      output += text;
    },
  });
  vi.unstubAllEnvs();
  expect(output).toContain("\nstaging [masked]\n");
});

it("accepts a check that leaves a file once, and stops at one that changes files on every run", async () => {
  expect((await makeRun({ config: { verification: [sh("echo 1 > lock")] } }).start()).status).toBe("succeeded");
  const restless = await makeRun({ config: { verification: [sh("echo 1 >> log")] } }).start();
  expect(restless).toMatchObject({ status: "failed", error: expect.stringContaining("log changed on each run") });
});

const twoCriteria = {
  specs: [{ id: "navigation", title: "Keys", acceptanceCriteria: ["Tab works.", "Escape works."] }],
};
const both = [met(), criterion("navigation", 1)];

it("fails a reviewer who skips a criterion, after one repair turn, and resumes at the review", async () => {
  const run = makeRun({ context: twoCriteria, reviewer: [review([met()]), review([met()]), review(both)] });
  const problem = expect.stringContaining("not certified: navigation[1]");
  expect(await run.start()).toMatchObject({ status: "failed", error: problem, acceptance: null });
  expect(run.calls("reviewer")[1].resume.prompt).toEqual(problem);
  expect(run.has(MAIN_SPEC)).toBe(false);
  expect(trail(await run.resume()).slice(3)).toEqual(["reviewer failed", "reviewer succeeded", "archive succeeded"]);
});

it("archives nothing under a raised floor, although the reviewer approves", async () => {
  const run = makeRun({ config: { review: { aspects: { security: 99 } }, limits: { maxAttempts: 1 } } });
  const reasons = ["The security score is 94, and its floor is 99."];
  expect(await run.start()).toMatchObject({ status: "blocked", acceptance: { outcome: "failed", reasons } });
  expect(run.calls("reviewer")[0].prompt).toContain("security: 99");
  await run.resume({ invalidate: "archive" });
  expect(run.has(MAIN_SPEC)).toBe(false);
});

const exception = (material) => met({ status: "exception", exception: { reason: "Shift+Tab is left out", material } });

it("accepts scores at their floors, a non-material exception and a failed inspection of the reviewer's own", async () => {
  const inspections = [{ name: "screen reader", status: "failed", evidence: "none is installed" }];
  const run = makeRun({
    files: { [MAIN_SPEC]: "A requirement that is dropped.\n" },
    context: { specs: [{ id: "navigation", title: "Keys", description: "Tab moves on." }] },
    reviewer: review([exception(false)], {
      score: 70,
      aspects: aspects({ security: 75, test_coverage: 60 }),
      inspections,
    }),
  });
  const state = await run.start();
  expect(state).toMatchObject({ status: "succeeded", completion: { archived: true, validation: "with-exceptions" } });
  expect(state.acceptanceReport.criteria).toMatchObject([{ text: "Tab moves on.", status: "exception" }]);
  expect(run.read(MAIN_SPEC)).toBe(`${SPEC}\n`);
  expect(readdirSync(join(run.repo, "openspec/changes"))).toEqual(["archive"]);
  expect(git(run.repo, "rev-list", "--all", "--count")).toBe("1");
});

it("counts no review during which a file changed", async () => {
  const run = makeRun({
    reviewer(count) {
      if (count === 1) run.write({ "nav.txt": "the reviewer's own fix\n" });
      return review([met()]);
    },
  });
  expect(await run.start()).toMatchObject({ status: "failed", acceptance: null });
  expect(trail(await run.resume()).slice(4)).toEqual(["verify succeeded", "reviewer succeeded", "archive succeeded"]);
});

it("voids the gates and the approval when a file is edited between review and archive", async () => {
  const run = makeRun({ config: { approvalBeforeArchive: true } });
  expect(await run.start()).toMatchObject({ status: "paused", pendingApproval: { stepId: "archive" } });
  run.write({ "nav.txt": "slipped in\n" });
  const again = await run.resume({ approve: "archive" });
  expect(trail(again).slice(4)).toEqual(["archive paused", "verify succeeded", "reviewer succeeded", "archive paused"]);
  expect(run.calls("reviewer")[1].prompt).toContain("+slipped in");
  expect(run.has(MAIN_SPEC)).toBe(false);
  expect(trail(await run.resume({ approve: "archive" })).slice(8)).toEqual(["archive succeeded"]);
});

it("redoes an invalidated step and all after it, and forgets the approval", async () => {
  const run = makeRun({ config: { approvalBeforeArchive: true } });
  await run.start();
  expect(run.has(SNAPSHOTS)).toBe(true);
  const state = await run.resume({ approve: "archive", invalidate: ["reviewer", "verify"] });
  expect(trail(state).slice(5)).toEqual(["verify succeeded", "reviewer succeeded", "archive paused"]);
});

it("holds an archived run final, and keeps none of its snapshots", async () => {
  const run = makeRun();
  const { history } = await run.start();
  expect(run.has(SNAPSHOTS)).toBe(false);
  expect(await run.resume()).toMatchObject({ status: "succeeded", history });
  await expect(run.resume({ invalidate: "verify" })).rejects.toThrow(/is archived.*new run/);
  run.write({ "nav.txt": "later\n" });
  await expect(run.resume()).rejects.toThrow(/files have changed since/);
  expect(run.has(SNAPSHOTS)).toBe(false);
});
