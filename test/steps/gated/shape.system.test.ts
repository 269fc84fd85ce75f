import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { latestFact } from "../../../src/api/facts.js";
import { fingerprint } from "../../../src/steps/gated/findings.js";
import { commit, git, makeRepo, scratch, writeFiles } from "../../support/scratch.js";
import { builds, startGated } from "./fixture.js";
import { command, DISCOVERY, ESCALATION, FILES, INTAKE, PLAN, resolved } from "./replies.js";

const nothingNew = { ...DISCOVERY, evidence: [], targets: [] };

it("walks every edge of the lifecycle, and records every event of SHAPE", async () => {
  const found = { id: "E3", target: "tests", fact: "There are no tests.", sources: ["."] };
  const gated = await startGated({
    project: { discovery_budget: 2 },
    agent: {
      Discovery: [
        { ...nothingNew, escalation: { ...ESCALATION, affected: ["code"] } },
        { ...DISCOVERY, targets: resolved("code") },
        { ...nothingNew, targets: resolved("docs") },
        { ...nothingNew, evidence: [found], targets: resolved("tests") },
      ],
      Planning: [
        { missing: [{ id: "tests", question: "How is it tested?", impact: "The validation." }] },
        { escalation: { ...ESCALATION, question: "Round down?" } },
        { plan: PLAN },
      ],
    },
  });
  expect((await gated.task()).lifecycle).toMatchObject({ phase: "INTAKE", status: "new" });
  const escalated = await gated.run();
  expect(escalated.lifecycle).toMatchObject({ phase: "INTAKE", status: "awaiting_intake_decision" });
  expect(escalated.pending.options).toEqual(["a", "b", "answer"]);
  expect(escalated.pending.message).toMatch(/gift cards.*as goods.*free money.*a\) Leave.*b\) Disc.*Recommended: a/s);

  const answers = ["b", "continue", "plan", ["answer", "To the cent."], ["change", "Shorter."], "approve", "approve"];
  const task = await gated.through(...answers);
  expect(task).toMatchObject({ state: "done", lifecycle: { phase: "ASSURE", status: "assuring", success: true } });
  const walk = `new intaking discovering awaiting_intake_decision discovering awaiting_shape_decision discovering
    awaiting_profile_choice planning discovering awaiting_profile_choice planning awaiting_intake_decision planning
    awaiting_approval planning awaiting_approval executing assuring`.split(/\s+/);
  expect(await gated.edges()).toEqual(walk.slice(1).map((to, index) => `${walk[index]} -> ${to}`));

  const { events, sessions } = await gated.get();
  const types = `discovery.target_recorded discovery.evidence_recorded discovery.completed profile.choice_requested
    profile.choice_recorded design.question_recorded design.answer_recorded design.invalidated contract.projected
    shape.checkpoint assurance.evidence_recorded assure.completed`.split(/\s+/);
  expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(types));
  expect(await gated.events("profile.choice_requested")).toHaveLength(1);
  expect(gated.calls("Intake")).toHaveLength(1);
  expect(gated.calls("Discovery")[1].prompt).toMatch(/Discount them too.*code \[open\]/s);
  expect(gated.calls("Planning").at(-1).prompt).toMatch(/What must change in it.*Shorter\./s);
  expect(latestFact(sessions, "plan").contract).toMatchObject({
    revision: 2,
    decisions: [expect.stringContaining("Discount them too."), expect.stringContaining("To the cent.")],
  });
});

it("costs one call a step, shows the repository to Discovery alone, and lets no silence choose", async () => {
  const seen = [];
  const looking = (reply) => (request) => seen.push([request.ownTools, readdirSync(request.cwd)]) && reply;
  const gated = await startGated({ agent: { Intake: looking(INTAKE), Planning: looking({ plan: PLAN }) } });
  await gated.run();
  expect((await gated.run()).pending).toMatchObject({ options: ["quick", "plan"] });
  expect((await gated.task()).pending.message).toContain("Recommended: quick. One constant.");
  expect(gated.calls("Planning")).toEqual([]);
  expect((await gated.through("quick", "approve", "approve")).state).toBe("done");
  const steps = ["Intake", "Discovery", "Planning", "Build", "Assure"];
  expect(steps.map((step) => gated.calls(step).length)).toEqual([1, 1, 1, 1, 0]);
  expect(seen).toEqual([
    ["none", []],
    ["none", []],
  ]);
  expect(await gated.events("contract.projected")).toEqual([]);
});

it.each([
  ["the task", { task: { profile: "plan" } }],
  ["the project's policy", { project: { gated_profile: "plan" } }],
])("does not ask for a profile when %s says Plan", async (by, options) => {
  const gated = await startGated(options);
  expect((await gated.run()).lifecycle.status).toBe("awaiting_approval");
  expect(await gated.events("profile.choice_recorded")).toEqual([`The profile is plan, chosen by ${by}.`]);
});

it("lets Intake ask a question of its own, and holds the plan to the task's acceptance criteria", async () => {
  const both = { ...PLAN, criteria: [{ ...PLAN.criteria[0], meets: ["S1", "S2"] }] };
  const gated = await startGated({
    task: { acceptance: ["Receipts show it."], profile: "plan" },
    agent: { Intake: [{ ...INTAKE, escalation: ESCALATION }, INTAKE], Planning: [{ plan: PLAN }, { plan: both }] },
  });
  expect((await gated.run()).lifecycle).toMatchObject({ phase: "INTAKE", status: "blocked", resumeTo: "intaking" });
  await gated.through("a");
  expect(gated.calls("Intake")[1].prompt).toContain("Decided by operator: Leave gift cards out.");
  expect(gated.calls("Planning")[1].prompt).toMatch(/S1: Receipts show it.*no criterion meets the success item S2/s);
});

it("looks again only at the evidence whose source has changed, and keeps the approval if it still holds", async () => {
  const inferred = { id: "E3", target: "docs", fact: "So they need a line.", sources: ["docs"], rests_on: ["E2"] };
  const gated = await startGated({
    agent: {
      Discovery: [
        { ...DISCOVERY, evidence: [...DISCOVERY.evidence, inferred] },
        { ...nothingNew, still_true: ["E2", "E3"], targets: resolved("docs") },
      ],
    },
  });
  await gated.through("quick");
  commit(gated.repo, { "docs/cart.md": "No discounts at all.\n" });
  const task = await gated.through("approve");
  expect(await gated.events("evidence.invalidated")).toEqual(["E2, E3: docs/cart.md changed."]);
  expect(gated.calls("Discovery")[1].prompt).toMatch(/code \[resolved\].*docs \[stale\].*E1 \[for code\].*STALE/s);
  expect([gated.calls("Planning").length, gated.calls("Build").length]).toEqual([1, 1]);
  expect(task.lifecycle.success).toBe(true);
});

it("writes nothing under an approval whose facts have changed", async () => {
  const changed = { ...DISCOVERY.evidence[0], fact: "The discount is now a function." };
  const gated = await startGated({
    agent: { Discovery: [DISCOVERY, { ...nothingNew, evidence: [changed], targets: resolved("code") }] },
  });
  const first = await gated.through("quick");
  commit(gated.repo, { "src/cart.js": "export const off = () => 0;\n" });
  const second = await gated.through("approve");
  expect(second.lifecycle.status).toBe("awaiting_approval");
  expect(second.pending.digest).not.toBe(first.pending.digest);
  expect(gated.calls("Build")).toEqual([]);
});

it("believes no claim of sufficiency, and keeps all its work when the scope is reduced", async () => {
  const gated = await startGated({
    project: { discovery_budget: 1 },
    agent: {
      Intake: [INTAKE, { ...INTAKE, targets: INTAKE.targets.slice(0, 1) }],
      Discovery: [
        { ...DISCOVERY, targets: resolved("code") },
        { ...nothingNew, targets: [{ id: "docs", status: "dropped", note: "Out of scope." }] },
      ],
    },
  });
  const { pending } = await gated.run();
  expect(pending).toMatchObject({ options: ["continue", "reduce", "cancel"] });
  expect(pending.message).toMatch(/1 of 2 targets settled.*docs \[open\]/s);
  await expect(gated.reply("reduce")).rejects.toThrow("text: required");
  expect((await gated.through(["reduce", "Leave the docs."])).lifecycle.status).toBe("awaiting_profile_choice");
  expect(gated.calls("Intake")[1].prompt).toContain("Leave the docs.");
  expect(gated.calls("Discovery")[1].prompt).toMatch(/code \[resolved\].*The discount is the constant off/s);
});

it("asks at once when all that is left is blocked, and a cancelled task stays at its phase", async () => {
  const targets = [...resolved("code"), { id: "docs", status: "blocked", note: "They are in a wiki." }];
  const gated = await startGated({ agent: { Discovery: { ...DISCOVERY, targets } } });
  expect((await gated.run()).pending.message).toMatch(/blocked after 1 call.*in a wiki/s);
  expect(await gated.reply("cancel")).toMatchObject({ lifecycle: { phase: "SHAPE", status: "cancelled" } });
});

const withEvidence = (change) => ({ ...DISCOVERY, evidence: DISCOVERY.evidence.map((e) => ({ ...e, ...change })) });
const loop = ["x", "y"].map((id) => ({ id, question: "Why?", impact: "Much.", after: [id === "x" ? "y" : "x"] }));

it.each([
  ["Discovery", withEvidence({ sources: ["src/made-up.js"] }), "cites src/made-up.js, which is no file"],
  ["Discovery", { ...DISCOVERY, evidence: [] }, "target code is resolved and has no evidence"],
  ["Discovery", { ...DISCOVERY, new_targets: loop }, "cycle among x, y"],
  ["Planning", { plan: { ...PLAN, tasks: [{ id: "T1", work: "Do it." }] } }, "no task serves criterion C1"],
  ["Planning", { plan: { ...PLAN, operations: [command("V1", "true", { criteria: [] })] } }, "no operation validates"],
  ["Planning", { plan: { ...PLAN, operations: [command("V1", "", { kind: "checks" })] } }, "there are none"],
  ["Planning", { plan: { ...PLAN, risk: "high", risks: [] } }, "a high risk needs a control"],
  ["Planning", {}, "exactly one of"],
])("fails at SHAPE when %s keeps to an unsound reply (%#)", async (step, reply, problem) => {
  const config = { maxConsecutiveFailures: 1 };
  const gated = await startGated({ agent: { [step]: reply }, task: { profile: "plan" }, config });
  expect((await gated.run()).lifecycle).toMatchObject({
    phase: "SHAPE",
    status: "failed",
    resumeTo: step === "Planning" ? "planning" : "discovering",
    resumeReason: expect.stringContaining(problem),
  });
  expect(gated.calls(step)).toHaveLength(2);
});

it("undoes what Discovery writes, and keeps none of that call's evidence", async () => {
  const writing = (request) => builds()(request) && DISCOVERY;
  const gated = await startGated({ agent: { Discovery: [writing, DISCOVERY] } });
  await gated.run();
  expect(gated.calls("Discovery")[1].prompt).not.toContain("Evidence so far");
  expect(git(gated.worktree, "diff", "main")).toBe("");
});

it("keeps its digests when a passed variable's value is masked in what it stores", async () => {
  const repo = makeRepo(FILES);
  vi.stubEnv("SHOP_DIR", repo);
  onTestFinished(() => vi.unstubAllEnvs());
  const gated = await startGated({
    repo,
    project: { env: ["SHOP_DIR"], gated_profile: "plan" },
    agent: {
      Intake: { ...INTAKE, objective: `Discounts in ${repo}.` },
      Discovery: ({ cwd }) => withEvidence({ sources: [join(cwd, "src/cart.js")] }),
      Planning: [{ escalation: { ...ESCALATION, impact: repo } }, { plan: { ...PLAN, approach: repo } }],
    },
  });
  expect((await gated.through("a")).pending.message).toContain("Objective: Discounts in [masked].");
  expect((await gated.through("approve")).lifecycle.success).toBe(true);
  expect(gated.calls("Discovery")).toHaveLength(1);
});

it("stores a plan's paths whole although a variable has the same word, and takes no command with a secret", async () => {
  vi.stubEnv("SECTION", "checkout");
  vi.stubEnv("SHOP_TOKEN", "tok-0123456789");
  onTestFinished(() => vi.unstubAllEnvs());
  const plan = { ...PLAN, scope: [...PLAN.scope, "src/checkout"] };
  const leak = { ...PLAN.operations[0], kind: "command", action: "echo tok-0123456789" };
  const gated = await startGated({
    project: { env: ["SECTION", "SHOP_TOKEN"], gated_profile: "plan" },
    agent: { Planning: [{ plan: { ...plan, operations: [leak, ...PLAN.operations.slice(1)] } }, { plan }] },
  });
  await gated.through();
  expect(gated.calls("Planning")).toHaveLength(2);
  expect((await gated.call("getplan", { id: gated.id })).plan.contract.scope).toContain("src/checkout");
  expect(JSON.stringify(await gated.call("gettask", { id: gated.id }))).not.toContain("tok-0123456789");
});

it("fingerprints nothing outside the worktree", () => {
  const outer = scratch();
  writeFiles(outer, { "beside.txt": "a", "tree/in.txt": "a", "tree/.git/config": "a" });
  const root = join(outer, "tree");
  symlinkSync("../beside.txt", join(root, "link"));
  expect(fingerprint(root, "in.txt")).toMatch(/^ca978112/);
  expect(["../beside.txt", "link", ".git/config"].map((path) => fingerprint(root, path))).toEqual([null, null, null]);
});
