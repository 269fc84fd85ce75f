import { existsSync } from "node:fs";
import type { Plan } from "../../api/plan.js";
import { GATE_ACTIONS, planCard, shortDigest } from "../../api/plan-views.js";
import type { Outcome, StepContext, StepKind } from "../../step-kit/context.js";
import { bullets } from "../../step-kit/prompt.js";
import { digest } from "../../system/digest.js";
import { writeFileAtomic } from "../../system/files.js";
import { earlierAttempts, sinceLanding } from "../../task/history.js";
import { approvedProfileDigest } from "../../task/profile.js";
import { stepOfKind } from "../../workflow/definition.js";
import { requireFresh } from "./findings.js";
import {
  APPROVAL_RECEIPT,
  approvalCurrent,
  contractComplete,
  type Planned,
  reshape,
  returnToStep,
  showStage,
  showStageAfter,
} from "./guards.js";
import { editedPlanText, planFile, writePlanFile } from "./plan-file.js";
import { answered, ask, readGatedState } from "./state.js";

/** Shows the plan's summary and takes a person's decision. It uses no model, network or subprocess. */
export const gate: StepKind = {
  async perform(context) {
    const { plan } = readGatedState(context);
    const drifted = plan && reconcile(context, plan);
    if (drifted) return drifted;
    const planned = contractComplete(context);
    if (planned.kind === "unmet") return changeRequested(context, plan) ?? returnToStep(context, planned);
    // Once it is approved, a change to a source may be Build's own work. Build checks before its first write.
    if (approvalCurrent(context).kind === "met") return { kind: "skipped", reason: "This plan is approved." };

    await showStage(context, "awaiting_approval");
    return preflight(context, planned) ?? decide(context, planned.plan);
  },
};

function preflight(context: StepContext, { plan, findings }: Planned): Outcome | undefined {
  if (plan.contract.basis.guide === approvedProfileDigest(context)) return requireFresh(context, findings);
  return reshape(context, plan, "The project's profile has changed since the plan was made.");
}

function decide(context: StepContext, plan: Plan): Outcome {
  const { task, history, record } = context;
  const answer = answered(sinceLanding(history), "plan", plan.digest).at(-1)?.answer;
  if (answer?.decision !== "approve") {
    // The board cancels on a rejection, so a task that is here after one has been reopened, and is asked about anew.
    const card = { message: planCard(plan), options: GATE_ACTIONS, digest: plan.digest, cancels: "reject" };
    return ask(context, "plan", card);
  }
  const { revision, basis } = plan.contract;
  const summary = `${answer.by} approved revision ${revision}, digest ${shortDigest(plan.digest)}.`;
  const detail = { user: answer.by, task_id: task.id, revision, digest: plan.digest, approved_at: answer.at };
  const key = { kind: APPROVAL_RECEIPT, subject: plan.digest, policy: digest(basis) };
  record.receipt({ ...key, outcome: "passed", summary, detail });
  showStageAfter(context, "executing");
  return { kind: "completed", notes: summary };
}

function changeRequested(context: StepContext, plan: Plan | undefined): Outcome | undefined {
  const answer = plan && answered(earlierAttempts(context), "plan", plan.digest).at(-1)?.answer;
  if (answer?.decision !== "change") return undefined;
  const notes = `${answer.by} asked for a change: ${answer.text}`;
  return { kind: "completed", notes, next: stepOfKind(context.workflow, "planning").name };
}

/** An edit to the Markdown view is neither obeyed nor overwritten until a person says which. */
function reconcile(context: StepContext, plan: Plan): Outcome | undefined {
  const { evidenceDir, record } = context;
  const file = planFile(evidenceDir, plan);
  if (plan.contract.profile === "plan" && !existsSync(file)) writePlanFile(evidenceDir, plan);
  const edited = editedPlanText(evidenceDir, plan);
  if (edited === undefined) return undefined;

  const subject = digest([plan.digest, edited]);
  const decision = answered(earlierAttempts(context), "drift", subject).at(-1)?.answer.decision;
  if (decision === "integrate") {
    return reshape(context, plan, `The owner edited the plan. Make the contract say what this says:\n\n${edited}`);
  }
  if (decision === "regenerate") {
    const copy = file.replace(/\.md$/, `.edited-${subject.slice(0, 8)}.md`);
    writeFileAtomic(copy, edited);
    writePlanFile(evidenceDir, plan);
    record.event("contract.projected", `The plan is again in ${file}. The edit is in ${copy}`);
    return undefined;
  }
  showStageAfter(context, "awaiting_shape_decision");
  record.event("projection.reconciliation_requested", `${file} has been edited.`);
  const choices = bullets([
    "integrate: plan again from your edit, for a new approval",
    "regenerate: set the edit aside, and keep the plan as it was",
  ]);
  const message = `${file} has been edited, and no longer shows the plan.\n\n${choices}`;
  return ask(context, "drift", { message, options: ["integrate", "regenerate"], digest: subject });
}
