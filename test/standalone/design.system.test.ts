import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { design, doubtful, review, SPEC, summary } from "../steps/spec/replies.js";
import { scratch } from "../support/scratch.js";
import { CHANGE, MAIN_SPEC, makeRun, met, sh, trail } from "./fixture.js";

it("investigates once, asks with the draft on disk, and never repeats the pass that asked", async () => {
  const run = makeRun({ architect: [doubtful(), doubtful(), design({ design: "Keep the map." })] });
  const asked = await run.start();
  expect(asked).toMatchObject({
    status: "paused",
    pendingQuestion: { stepId: "architect", question: "Keep the shortcut map?" },
  });
  expect(run.calls("architect")[1].resume.prompt).toContain("Investigate once more");
  expect(run.read(`${CHANGE}/proposal.md`)).toContain("without a mouse");

  expect(await run.resume()).toMatchObject({ status: "paused", pendingQuestion: asked.pendingQuestion });
  expect(run.calls("architect")).toHaveLength(2);

  expect((await run.resume({ answer: "Yes, keep it" })).status).toBe("succeeded");
  const [, , answered, ...more] = run.calls("architect");
  expect(more).toEqual([]);
  for (const prompt of [answered.prompt, answered.resume.prompt]) expect(prompt).toContain("Yes, keep it");
  expect(run.calls("developer")[0].prompt).toContain("Keep the map.");
});

it("asks nothing when the investigation settles the doubt", async () => {
  const run = makeRun({ architect: [doubtful(), design({ confidence: "medium" })] });
  expect((await run.start()).status).toBe("succeeded");
  expect(run.calls("architect")).toHaveLength(2);
});

it("goes on with its assumptions recorded when told to proceed", async () => {
  let recorded = "";
  const run = makeRun({
    config: { architect: { onLowConfidence: "proceed" } },
    architect: doubtful(),
    developer() {
      recorded = run.read(`${CHANGE}/design-confidence.json`);
      return run.build();
    },
  });
  expect((await run.start()).status).toBe("succeeded");
  expect(run.calls("architect")).toHaveLength(2);
  expect(JSON.parse(recorded)).toMatchObject({
    confidence: "medium",
    assumed: true,
    reportedConfidence: "low",
    assumptions: ["The map stays."],
  });
});

it.each([
  [
    "a specification name that leaves its folder",
    { specs: [{ name: "../../../escape", content: SPEC }] },
    "kebab-case",
  ],
  ["a specification given twice", { specs: [...design().specs, ...design().specs] }, "appears twice"],
  ["low confidence with no question", { confidence: "low" }, "its one question"],
  ["a check for a repository outside the run", { checks: [sh("true", "other")] }, "expected one of app"],
  ["a check that starts outside its repository", { checks: [{ ...sh("true"), cwd: ".." }] }, "inside the repository"],
])("gives %s one repair turn, then fails with nothing written", async (_name, fault, problem) => {
  const run = makeRun({ architect: design(fault) });
  expect(await run.start()).toMatchObject({ status: "failed", error: expect.stringContaining(problem) });
  expect(run.calls("architect").map(({ resume }) => resume?.prompt.includes(problem))).toEqual([undefined, true]);
  expect(readdirSync(run.repo).sort()).toEqual([".git", ".specrails", "README.md"]);
});

it("writes no specification through a link", async () => {
  const outside = scratch();
  const run = makeRun({ files: { "openspec/specs/README.md": "" } });
  symlinkSync(outside, join(run.repo, "openspec/specs/navigation"));
  expect(await run.start()).toMatchObject({ status: "failed", error: expect.stringContaining("could lead out") });
  expect(readdirSync(outside)).toEqual([]);
});

it("stops when the architect writes, and undoes nothing in the user's checkout", async () => {
  const run = makeRun({
    architect() {
      run.write({ "README.md": "scribbled" });
      return design();
    },
  });
  expect(await run.start()).toMatchObject({
    status: "failed",
    error: expect.stringMatching(/may only read.*README.md/),
  });
  expect([run.read("README.md"), run.has(CHANGE)]).toEqual(["scribbled", false]);
});

it.each([
  ["design.md", () => "Do nothing."],
  ["tasks.md", (text) => text.replace("Test it", "Skip the tests")],
  ["specs/navigation/spec.md", () => "# Navigation\nAnything goes."],
])("voids the design when the developer alters %s, and keeps a copy of the edit", async (name, alter) => {
  const path = `${CHANGE}/${name}`;
  let altered = "";
  const run = makeRun({
    developer(count) {
      run.build();
      if (count === 1) altered = alter(run.read(path));
      if (count === 1) run.write({ [path]: altered });
      return summary();
    },
  });
  const state = await run.start();
  expect(trail(state).slice(0, 4)).toEqual([
    "architect succeeded",
    "developer rejected",
    "architect succeeded",
    "developer succeeded",
  ]);
  expect(run.calls("developer")[1].resume).toBeUndefined();
  expect(run.calls("developer")[1].prompt).toContain(`was altered (${path})`);
  expect(run.read(MAIN_SPEC)).toBe(`${SPEC}\n`);
  const [, saved] = /was saved in (.*)\./.exec(state.history.findLast(({ stepId }) => stepId === "architect").output);
  expect(readFileSync(join(saved, path), "utf8")).toBe(altered);
});

it("rejects a developer who edits a main specification, until it is put back", async () => {
  const other = "openspec/specs/billing/spec.md";
  const run = makeRun({
    files: { [other]: "Charge once.\n" },
    developer(count) {
      run.write({ [other]: count < 3 ? "Charge freely.\n" : "Charge once.\n" });
      return run.build();
    },
  });
  const state = await run.start();
  expect(trail(state).slice(1, 4)).toEqual(["developer rejected", "developer rejected", "developer succeeded"]);
  expect(state.status).toBe("succeeded");
});

it("never tells the developer to undo a person's edit to a main specification", async () => {
  const other = "openspec/specs/billing/spec.md";
  const run = makeRun({ developer: [{ end: { kind: "failed", message: "Crashed." } }, () => run.build()] });
  expect(await run.start()).toMatchObject({ status: "failed", error: "Crashed.", interruptedStep: null });
  run.write({ [other]: "Charge once.\n" });
  expect(trail(await run.resume())).not.toContain("developer rejected");
  expect([run.read(other), run.has(MAIN_SPEC)]).toEqual(["Charge once.\n", true]);
});

it("takes a fault that the reviewer finds in the specification back to the architect", async () => {
  const run = makeRun({
    architect: [design(), design({ specs: [{ name: "navigation", content: `${SPEC}\nMice still work.` }] })],
    reviewer: [review([met()], { designFindings: ["It drops the mouse requirement."] }), review([met()])],
  });
  expect(trail(await run.start()).slice(3, 6)).toEqual([
    "reviewer rejected",
    "architect succeeded",
    "developer succeeded",
  ]);
  expect(run.calls("architect")[1].prompt).toContain("It drops the mouse requirement.");
  expect(run.read(MAIN_SPEC)).toContain("Mice still work.");
});

it("designs again when a specification that it would replace has changed meanwhile", async () => {
  const run = makeRun({ files: { [MAIN_SPEC]: "Old.\n" }, config: { approvalBeforeArchive: true } });
  await run.start();
  run.write({ [MAIN_SPEC]: "Old.\nA new requirement.\n" });
  expect((await run.resume({ approve: "archive" })).status).toBe("paused");
  expect(run.calls("architect")[1].prompt).toContain(`${MAIN_SPEC} changed after the design`);
  expect(run.read(MAIN_SPEC)).toContain("A new requirement");
});
