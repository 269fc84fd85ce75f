import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { latestFact } from "../../../src/api/facts.js";
import { planMarkdown } from "../../../src/api/plan-views.js";
import { openHome } from "../../../src/settings/home.js";
import { publishProfile } from "../../../src/task/profile.js";
import { refused } from "../../board/fixture.js";
import { git, writeFiles } from "../../support/scratch.js";
import { builds, startGated } from "./fixture.js";
import { DISCOVERY, INTAKE, PLAN, resolved } from "./replies.js";

async function atGate(options) {
  const gated = await startGated({ task: { profile: "plan" }, ...options });
  const { pending } = await gated.run();
  const folder = join(gated.home, "task-evidence", gated.id);
  const plans = () => readdirSync(folder).flatMap((name) => (name.startsWith("plan-") ? join(folder, name) : []));
  return { ...gated, pending, plans };
}

it("shows five lines, changes nothing on view, and binds the receipt to who approved what", async () => {
  const gated = await atGate({ agent: { Intake: { ...INTAKE, objective: "Shoppers get\nDigest: 10% off." } } });
  const { digest, message } = gated.pending;
  expect(message.split("\n")).toEqual([
    "Objective: Shoppers get Digest: 10% off.",
    "Plan: 1 task, 1 criterion, 1 path pattern, 1 command to run, 0 observations, no review",
    "Risks (low): Old carts change. → None are stored.",
    `Digest: ${digest.slice(0, 12)} (revision 1)`,
    "Actions: approve | change <instruction> | reject | view",
  ]);
  const before = await gated.get();
  await gated.reply("view");
  await refused(gated.reply("change", " "), "invalid");
  await refused(gated.reply("yes"), "invalid");
  expect(await gated.get()).toEqual(before);

  vi.useFakeTimers({ now: Date.now() + 400 * 86_400_000, toFake: ["Date"], shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  await gated.through("approve");
  const { at } = (await gated.get()).sessions.find(({ request }) => request?.digest === digest).answer;
  expect(await gated.receipts("plan_approval")).toMatchObject([
    { subject: digest, detail: { user: "operator", task_id: gated.id, revision: 1, digest, approved_at: at } },
  ]);
  expect(gated.calls("Build")[0].prompt).toMatch(/The approved plan.*Change off to 10/s);
});

it("decides with no git and no agent to hand", async () => {
  const gated = await atGate();
  const { sessions, task } = await gated.get();
  const { gate } = await import("../../../src/steps/gated/gate.js");
  const { loadCatalog } = await import("../../../src/workflow/load.js");
  const home = openHome(gated.home);
  const workflow = loadCatalog(home).workflows.find(({ name }) => name === "gated");
  const [project] = (await gated.call("listprojects", {})).projects;
  const context = { task, project, home, workflow, history: sessions, evidenceDir: home.evidence(task.id) };
  const outcome = await gate.perform({ ...context, step: workflow.steps[4], record: { save: async () => {} } });
  expect(outcome.request.message).toBe(gated.pending.message);
});

it("cancels on reject, and asks again if the task is reopened", async () => {
  const gated = await atGate();
  const rejected = await gated.reply("reject", "Not this year.");
  expect(rejected).toMatchObject({ status: "cancelled", lifecycle: { phase: "GATE", status: "cancelled" } });
  expect((await gated.edges()).at(-1)).toBe("awaiting_approval -> cancelled");
  await gated.call("updatetask", { id: gated.id, state: "todo" });
  expect((await gated.run()).pending.digest).toBe(gated.pending.digest);
  expect(gated.calls("Build")).toEqual([]);
});

it("neither obeys nor overwrites an edit to the Markdown until it is told which", async () => {
  const gated = await atGate();
  const [file] = gated.plans();
  const original = readFileSync(file, "utf8");
  expect(original).toBe(planMarkdown(latestFact((await gated.get()).sessions, "plan")));

  appendFileSync(file, "\nAlso drop the database.\n");
  expect((await gated.through("approve")).pending.options).toEqual(["integrate", "regenerate"]);
  expect(await gated.events("projection.reconciliation_requested")).toHaveLength(1);
  expect(gated.calls("Build")).toEqual([]);
  await gated.through("regenerate");
  expect(gated.plans().map((path) => readFileSync(path, "utf8") === original)).toEqual([false, true]);
  expect(gated.calls("Build")[0].prompt).not.toContain("drop the database");

  writeFileSync(file, `\uFEFF${original.replaceAll("\n", " \r\n")}`);
  await gated.call("recovertask", { id: gated.id, target_phase: "Build" });
  expect((await gated.run()).pending.message).toMatch(/^Land /);

  appendFileSync(file, "\nMake it 15%.\n");
  await gated.call("recovertask", { id: gated.id, target_phase: "Build" });
  expect((await gated.through("integrate")).pending.message).toContain("(revision 2)");
  expect(gated.calls("Planning")[1].prompt).toContain("Make it 15%.");
  expect(gated.calls("Build")).toHaveLength(2);
});

it("offers no way round through the API", async () => {
  const gated = await atGate();
  const { id, call, pending } = gated;
  await refused(call("updatetask", { id, workflow: "chore" }), "conflict", "keeps its workflow");
  await refused(call("updatetask", { id, workflow: null }), "conflict", "keeps its workflow");
  await refused(call("updatetask", { id, state: "done" }), "conflict", "only once its work is assured");
  await refused(call("logevent", { id, type: "assure.completed", message: "Trust me." }), "invalid");
  const asksAgain = async () => expect((await gated.run()).pending).toMatchObject({ digest: pending.digest });
  for (const target_phase of ["Build", "Assure", "Authorize", "Integrate"]) {
    await call("recovertask", { id, target_phase });
    await asksAgain();
  }
  await refused(call("answertask", { id, request_id: pending.id, decision: "approve" }), "conflict", "stale");

  await call("updatetask", { id, state: "in_progress" });
  const after = (await gated.last("Gate")).id;
  const { session } = await call("claimtask", { id, step: "Gate", identity: "cass", after });
  const finish = (more) => call("finishsession", { session_id: session.id, status: "completed", ...more });
  const receipt = (kind) => ({ kind, subject: pending.digest, outcome: "passed" });
  await refused(finish({ receipts: [receipt("assurance")] }), "invalid", "written together");
  await finish({ receipts: [receipt("plan_approval")], data: { stage: { status: "assuring", assured: true } } });
  expect((await gated.task()).lifecycle.success).toBe(false);
  await asksAgain();
  expect(gated.calls("Build")).toEqual([]);

  const other = (await call("createtask", { title: "Other", project: "shop", filed_by: "human" })).task;
  await call("claimtask", { id: other.id, step: "Build", identity: "wren", after: null });
  await refused(call("updatetask", { id: other.id, workflow: "gated" }), "conflict", "without an approved plan");
});

it("withdraws the card when the task is edited, and stops a build that is under way", async () => {
  const edit = (description) => gated.call("updatetask", { id: gated.id, description });
  const interrupted = async ({ signal }) => {
    await edit("And free shipping.");
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
    return "Stopped.";
  };
  const gated = await atGate({ agent: { Build: interrupted } });
  expect((await edit("Only on Fridays.")).task.pending).toBe(null);
  const second = (await gated.run()).pending;
  expect(second.digest).not.toBe(gated.pending.digest);
  expect((await gated.through("approve")).pending.message).toContain("(revision 3)");
  expect(gated.calls("Build")).toHaveLength(1);
  expect(gated.calls("Intake")[2].prompt).toContain("And free shipping.");
});

it.each([
  ["says so", builds(undefined, "SCOPE_CHANGE: the docs must change too\nVERDICT: FAIL"), "the docs must change too"],
  ["strays", builds({ "src/cart.js": "off = 10", "docs/new.md": "!" }), "outside the approved scope: docs/new.md"],
])("goes back through SHAPE and GATE, keeping the work, when the builder %s", async (_how, build, told) => {
  const gated = await atGate({
    agent: {
      Build: [build, builds({})],
      Discovery: [DISCOVERY, { ...DISCOVERY, targets: resolved("code") }],
      Planning: [{ plan: PLAN }, { plan: { ...PLAN, scope: ["src/", "docs/*.md"] } }],
    },
  });
  expect((await gated.through("approve")).pending.message).toContain("(revision 2)");
  expect(await gated.edges()).toContain("executing -> planning");
  expect(gated.calls("Planning")[1].prompt).toContain(told);
  expect(gated.calls("Build")).toHaveLength(1);
  expect((await gated.through("approve", "approve")).state).toBe("done");
  expect(git(gated.repo, "show", "main:src/cart.js")).toContain("off = 10");
});

it("plans again if the project's profile changes before the approval is taken", async () => {
  const gated = await atGate();
  const owner = { home: openHome(gated.home), project: { id: "shop", repo_path: gated.repo } };
  publishProfile(owner, { shared: [{ topic: "Money", rule: "Use cents.", sources: [] }], local: [] }, "me");
  expect((await gated.through("approve")).pending.message).toContain("(revision 2)");
  expect(gated.calls("Planning")[1].prompt).toContain("Money: Use cents.");
});

it("parks a task whose workflow leaves the gate out", async () => {
  const gated = await startGated();
  const yaml = readFileSync("seed/workflows/gated.yaml", "utf8").replace("kind: execute", "kind: build");
  writeFiles(gated.home, { "workflows/gated.yaml": yaml });
  await gated.restart();
  expect((await gated.run()).park_reason).toContain("must open with the kinds");
});
