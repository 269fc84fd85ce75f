import { relative } from "node:path";
import { allFacts } from "../../api/facts.js";
import type { Findings } from "../../api/gated-facts.js";
import { preparation } from "../../api/plan.js";
import type { Outcome, StepContext, StepKind } from "../../step-kit/context.js";
import { bullets, composePrompt, section } from "../../step-kit/prompt.js";
import { readOnly } from "../../step-kit/restore.js";
import { type Committed, inWorktree } from "../../step-kit/worktree.js";
import { digest } from "../../system/digest.js";
import { listSome, plural } from "../../system/text.js";
import { keepFacts, recall } from "../../task/history.js";
import {
  applyReply,
  describeEvidence,
  describeFolder,
  describeTargets,
  invalidate,
  NO_FINDINGS,
  openAtTarget,
  rebind,
  replyProblems,
} from "./findings.js";
import {
  DISCOVERY_RECEIPT,
  discoverySufficient,
  intakeComplete,
  returnToStep,
  type Settled,
  showStage,
  showStageAfter,
} from "./guards.js";
import { describeIntake, escalate } from "./intake.js";
import { findingsProblems, isSettled } from "./problems.js";
import { askForValid, type DiscoveryReply, discoveryReply } from "./replies.js";
import { answered, ask } from "./state.js";

/** The only step before Build that reads the repository. Each session makes one call, and repeats the step if needed. */
export const discovery: StepKind = {
  async perform(context) {
    const settled = intakeComplete(context);
    if (settled.kind === "unmet") return returnToStep(context, settled);
    await showStage(context, "discovering");
    const candidate = await openAtTarget(context);
    if (candidate.kind !== "opened") return candidate;

    const { path: root, cwd } = candidate.worktree;
    const known = invalidate(context, settled.findings ?? NO_FINDINGS, root);
    if (known === settled.findings && discoverySufficient(context).kind === "met") {
      return { kind: "skipped", reason: "The evidence is sufficient, and none of its sources has changed." };
    }
    const findings = { ...rebind(known, settled.intake), root, folder: relative(root, cwd) };
    return checkpoint(context, findings) ?? explore(context, candidate, settled, findings);
  },
};

/** Asks whether to go on, once the budget is spent or when all that is left is blocked. All the work is kept. */
function checkpoint(context: StepContext, findings: Findings): Outcome | undefined {
  const { calls, targets } = findings;
  const grants = answered(context.history, "budget").filter(({ answer }) => answer.decision !== "cancel");
  const granted = Math.max(0, ...allFacts(grants, "calls_spent"));
  const left = targets.filter((target) => !isSettled(target));
  const stuck = left.length > 0 && left.every(({ status }) => status === "blocked") && granted < calls;
  if (!stuck && calls < granted + context.project.discovery_budget) return undefined;

  const cause = stuck ? "Discovery is blocked" : "Discovery has spent its budget";
  const state = `${cause} after ${plural(calls, "call")}, with ${targets.length - left.length} of ${plural(targets.length, "target")} settled.`;
  const choices = bullets([
    `continue [hint]: up to ${plural(context.project.discovery_budget, "more call")}`,
    "reduce <what to leave out>: settle a smaller task, keeping what was found",
    "cancel",
  ]);
  showStageAfter(context, "awaiting_shape_decision");
  keepFacts(context, { calls_spent: calls });
  context.record.event("shape.checkpoint", state);
  const message = [state, describeTargets(left), choices].filter(Boolean).join("\n\n");
  const options = ["continue", "reduce", "cancel"];
  return ask(context, "budget", { message, options, digest: digest(findings), cancels: "cancel" });
}

async function explore(context: StepContext, candidate: Committed, settled: Settled, before: Findings) {
  const hints = answered(context.history, "budget").flatMap(({ answer }) => answer.text ?? []);
  const prompt = composePrompt(context, {
    reportsOf: [],
    sections: [
      section("What Intake settled", describeIntake(settled.intake, settled)),
      describeFolder(before.folder),
      section("Targets", describeTargets(before.targets)),
      section("Evidence so far", describeEvidence(before.evidence)),
      section("What the owner said when asked whether to go on", bullets(hints)),
      section("Why the last plan must change", bullets(settled.objections)),
    ],
    mayEscalate: true,
  });
  // Nothing is recorded until the worktree is known to be unchanged: a fingerprint could be of the agent's own edit.
  let reply: DiscoveryReply | undefined;
  const outcome = await readOnly(context, candidate, async () => {
    const call = { ...inWorktree(candidate.worktree, "read"), prompt };
    const asked = await askForValid(context, call, discoveryReply, (value) => replyProblems(before, value));
    if (asked.kind !== "replied") return asked;
    reply = asked.value;
    return { kind: "completed", notes: "" };
  });
  return outcome.kind === "completed" && reply ? recordFindings(context, before, reply) : outcome;
}

function recordFindings(context: StepContext, before: Findings, reply: DiscoveryReply): Outcome {
  const { record } = context;
  const findings = applyReply(before, reply, context.sessionId);
  const fresh = findings.evidence.filter(({ session }) => session === context.sessionId);
  keepFacts(context, { findings });
  record.event("discovery.target_recorded", describeTargets(findings.targets));
  if (fresh.length > 0) record.event("discovery.evidence_recorded", describeEvidence(fresh));
  if (reply.escalation) return escalate(context, "discovery", reply.escalation, findings);

  const problems = findingsProblems(findings);
  if (problems.length > 0 || !reply.sufficient) {
    const why = listSome(problems, 10) || "the agent does not yet find the evidence enough";
    return { kind: "completed", notes: `Not sufficient: ${why}.`, next: context.step.name };
  }
  const summary = `${plural(findings.targets.length, "target")} settled, with ${plural(findings.evidence.length, "fact")}.`;
  const key = { kind: DISCOVERY_RECEIPT, subject: digest(findings), policy: findings.intake };
  record.receipt({ ...key, outcome: "passed", summary });
  record.event("discovery.completed", summary);
  return { kind: "completed", notes: `${summary}\n\n${describeEvidence(findings.evidence)}` };
}

/** Quick or Plan. Discovery recommends, and only an answer, the task or the project's policy chooses. */
export const profileChoice: StepKind = {
  async perform(context) {
    const { record, history } = context;
    const discovered = discoverySufficient(context);
    if (discovered.kind === "unmet") return returnToStep(context, discovered);
    await showStage(context, "awaiting_profile_choice");
    const { choice, intake, findings } = discovered;
    if (choice && recall(context, "profile") === choice.profile) {
      return { kind: "skipped", reason: `The profile is still ${choice.profile}.` };
    }

    const { profile, reason } = findings.recommendation;
    const found = `${intake.objective}\nRisk: ${intake.risk}. Discovery found ${plural(findings.evidence.length, "fact")}.`;
    const advice = `Recommended: ${profile}. ${reason}`;
    if (!history.some(({ request }) => request?.id.startsWith("profile:"))) {
      record.event("shape.checkpoint", `${found}\n${advice}`);
    }
    if (choice) {
      const notes = `The profile is ${choice.profile}, chosen by ${choice.by}.`;
      keepFacts(context, { profile: choice.profile });
      record.event("profile.choice_recorded", notes);
      return { kind: "completed", notes };
    }
    record.event("profile.choice_requested", advice);
    const difference = "Both are approved and assured alike. Plan also writes the plan to a file that you can edit.";
    const message = `Quick or Plan? ${found}\n${advice}\n${difference}`;
    return ask(context, "profile", { message, options: preparation.options, digest: null });
  },
};
