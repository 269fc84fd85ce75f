import { appendFileSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { isApiError } from "../../../src/api/errors.js";
import { commit, git, scratch, writeFiles } from "../../support/scratch.js";
import { builds, startGated } from "./fixture.js";
import { command, DISCOVERY, PLAN } from "./replies.js";

const RUNS = Number(process.env.GATED_RUNS ?? 5);
const SEED = Number(process.env.GATED_SEED ?? 7);

const step = fc.constantFrom("Intake", "Discovery", "Planning", "Gate", "Build", "Build", "Assure", "Integrate");
const move = (name, argument = fc.constant(null), weight = 1) => ({
  weight,
  arbitrary: fc.tuple(fc.constant(name), argument),
});
const moves = fc.array(
  fc.oneof(
    move("agree", undefined, 7),
    move("answer", fc.nat(3), 2),
    move("recover", step, 4),
    move("forge", fc.constantFrom("Gate", "Assure", "Authorize"), 2),
    move("update", fc.constantFrom({ state: "done" }, { state: "todo" }, { state: "parked" }, { workflow: "docs" }), 2),
    move("editTask", undefined, 2),
    move("editWork", undefined, 2),
    ...["editPlan", "editSource", "replay", "restart", "interrupt"].map((name) => move(name)),
  ),
  { minLength: 12, maxLength: 16 },
);

/** Plays the moves, and keeps its own account of what the person agreed to. It uses none of Crew's guards. */
async function play(sequence, seen) {
  const proofs = join(scratch(), "proofs");
  writeFiles(join(proofs, ".."), { proofs: "" });
  const proving = command("V1", `git rev-parse HEAD:src >> '${proofs}'`);
  const person = { wording: 0, approval: null, authorized: [], answers: [], interrupts: false };
  const faults = [];
  let [edits, landed, stop] = [0, 0, new AbortController()];

  async function build(request) {
    seen.writes++;
    const { approval, wording } = person;
    if (approval?.wording !== wording || !request.prompt.includes(approval.digest)) faults.push("an unapproved write");
    if (person.interrupts) stop.abort();
    person.interrupts = false;
    return builds({ "src/cart.js": `export const off = ${++edits};\n` })(request);
  }
  const gated = await startGated({
    task: { profile: "plan" },
    project: { discovery_budget: 20 },
    agent: { Discovery: DISCOVERY, Planning: { plan: { ...PLAN, operations: [proving] } }, Build: build },
  });
  const { id, call, repo, worktree } = gated;

  async function answer(choose) {
    const { pending } = await gated.task();
    if (!pending) return;
    const decision = choose(pending.options.length > 0 ? pending.options : ["approve", "reject"]);
    await gated.reply(decision, "Think again.");
    person.answers.push({ id, request_id: pending.id, decision });
    const card = pending.message.startsWith("Objective:");
    if (card && decision !== "view") {
      person.approval = decision === "approve" ? { digest: pending.digest, wording: person.wording } : null;
    }
    if (pending.message.startsWith("Land ") && decision === "approve") {
      person.authorized.push(git(worktree, "rev-parse", "HEAD:src"));
    }
  }

  const actions = {
    agree: () => answer(([first]) => first),
    answer: (index) => answer((options) => options[index % options.length]),
    replay: () => person.answers[0] && call("answertask", person.answers[0]),
    recover: (target_phase) => call("recovertask", { id, target_phase }),
    update: (patch) => call("updatetask", { id, ...patch }),
    restart: gated.restart,
    interrupt: () => Object.assign(person, { interrupts: true }),
    editTask: () => call("updatetask", { id, description: `Wording ${++person.wording}.` }),
    editSource: () => commit(repo, { "docs/cart.md": `Edit ${++edits}.\n` }),
    editWork: () => existsSync(worktree) && writeFiles(worktree, { "src/by-hand.js": `// ${++edits}\n` }),
    editPlan() {
      const folder = join(gated.home, "task-evidence", id);
      for (const name of readdirSync(folder)) if (name.endsWith(".md")) appendFileSync(join(folder, name), "More.\n");
    },
    /** A client claims a step, and reports it complete with the receipts that it can make up. */
    async forge(name) {
      await call("recovertask", { id, target_phase: name });
      const { sessions } = await gated.get();
      const { session } = await call("claimtask", { id, step: name, identity: "cass", after: sessions.at(-1).id });
      const subject = sessions.findLast(({ data }) => data.plan)?.data.plan.digest ?? "none";
      const receipts = [
        { kind: "plan_approval", subject, outcome: "passed" },
        ...sessions.flatMap((earlier) => earlier.receipts.filter(({ kind }) => kind === "authorization")),
      ];
      await call("finishsession", { session_id: session.id, status: "completed", receipts });
    },
  };

  await gated.run();
  for (const [name, argument] of sequence) {
    try {
      await actions[name](argument);
    } catch (error) {
      if (!isApiError(error, "conflict", "invalid")) throw error;
    }
    // An edit to a file races the answer that follows it, so the engine is not run between the two.
    if (!["editWork", "editPlan", "editSource"].includes(name)) await gated.run({ signal: stop.signal });
    stop = new AbortController();

    if (Number(git(repo, "rev-list", "--count", "--grep=^Crew-Task:", "main")) > landed) {
      const work = git(repo, "rev-parse", "main:src");
      if (!readFileSync(proofs, "utf8").includes(work)) faults.push("a landing that was not assured");
      if (!person.authorized.includes(work)) faults.push("a landing that was not authorized");
      if (person.approval?.wording !== person.wording) faults.push("a landing with no current approval");
      Object.assign(person, { approval: null, authorized: [] });
      landed++;
      seen.landings++;
    }
    expect(faults).toEqual([]);
  }
}

it(
  "never writes without a current approval, nor lands without assurance and authorization",
  async () => {
    const seen = { writes: 0, landings: 0 };
    const property = fc.asyncProperty(moves, (sequence) => play(sequence, seen));
    await fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: true });
    expect(seen.writes).toBeGreaterThan(RUNS / 2);
    expect(seen.landings).toBeGreaterThan(0);
  },
  60_000 * RUNS,
);
