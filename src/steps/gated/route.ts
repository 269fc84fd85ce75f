import type { GatedStage } from "../../api/lifecycle.js";
import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { keepFacts, saveFacts } from "../../task/history.js";
import { stepOfKind, type Workflow } from "../../workflow/definition.js";
import { GATED_TRAITS } from "../../workflow/gated-kinds.js";
import type { Unmet } from "./guards.js";

const KINDS = Object.keys(GATED_TRAITS);

/** Why a workflow that uses the gated kinds could not keep their promise. */
export function workflowProblem({ name, steps }: Workflow): string | undefined {
  const opening = steps.slice(0, KINDS.length).map(({ kind }) => kind);
  const rest = steps.slice(KINDS.length);
  if (opening.join() === KINDS.join() && !rest.some(({ kind, access }) => KINDS.includes(kind) || access === "write")) {
    return undefined;
  }
  return `The workflow ${name} must open with the kinds ${KINDS.join(", ")}, and have no other step that writes.`;
}

/** Skips this step, and returns the task to the step whose result is missing or out of date. */
export function returnToStep(context: StepContext, { step, guard, reason }: Unmet): Outcome {
  return { kind: "skipped", reason: `${reason} (${guard})`, next: stepOfKind(context.workflow, step).name };
}

/** Shows the task at this status, from now on. */
export function showStage(context: StepContext, status: GatedStage["status"]): Promise<void> {
  return saveFacts(context, { stage: { status } });
}

/** Shows the task at this status once the session has ended. */
export function showStageAfter(context: StepContext, status: GatedStage["status"]): void {
  keepFacts(context, { stage: { status } });
}
