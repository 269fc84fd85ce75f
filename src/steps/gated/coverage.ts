import { ASSURANCE_RECEIPT } from "../../api/lifecycle.js";
import type { Operation, Plan } from "../../api/plan.js";
import { latestReceipt, type Receipt, type ReceiptKey, type Session } from "../../api/session.js";
import type { StepContext } from "../../step-kit/context.js";
import { judgementKey, passingReceipt } from "../../step-kit/receipts.js";
import { digest } from "../../system/digest.js";
import { sinceLanding } from "../../task/history.js";
import { stepOfKind } from "../../workflow/definition.js";
import { policyAsksReview } from "./guards.js";
import { answered } from "./state.js";

export const EVIDENCE_RECEIPT = "assurance_evidence";

/** A command's evidence names what was run and not the plan, so it outlasts a new plan that keeps the command. */
export function operationKey({ project }: StepContext, operation: Operation, tree: string): ReceiptKey {
  const { kind, action, expect } = operation;
  const policy = digest([kind, kind === "checks" ? project.checks : [action, expect], project.setup, project.env]);
  return { kind: EVIDENCE_RECEIPT, subject: tree, policy };
}

export function reviewKey(plan: Plan, tree: string): ReceiptKey {
  return { kind: EVIDENCE_RECEIPT, subject: tree, policy: digest(["review", plan.digest]) };
}

/** A review is needed if the project's policy asked for one when the plan was approved, or asks for one now. */
export function needsReview({ project }: StepContext, { contract }: Plan): boolean {
  return contract.assurance.policy.review || policyAsksReview(project, contract.risk);
}

export function observationsOf({ contract }: Plan): Operation[] {
  return contract.assurance.operations.filter(({ kind }) => kind === "observation");
}

export function observationSubject(plan: Plan, tree: string): string {
  return digest(["observations", plan.digest, tree]);
}

/** The operations that have no passing evidence for this tree. For an observation, that is a person's answer. */
export function uncovered(context: StepContext, plan: Plan, tree: string): string[] {
  const answer = answered(context.history, "observations", observationSubject(plan, tree)).at(-1)?.answer;
  const lacking = plan.contract.assurance.operations.filter((operation) =>
    operation.kind === "observation"
      ? answer?.decision !== "confirm"
      : !passingReceipt(context, operationKey(context, operation, tree)),
  );
  const unreviewed = needsReview(context, plan) && !passingReceipt(context, reviewKey(plan, tree));
  return [...lacking.map(({ id }) => id), ...(unreviewed ? ["the review"] : [])];
}

export function assuranceKey(context: StepContext, tree: string): ReceiptKey {
  return judgementKey(context, stepOfKind(context.workflow, "assure"), tree);
}

export interface Assurance {
  receipt: Receipt;
  /** The sessions since it was given, in which alone a landing can have been authorized. */
  since: Session[];
}

/** The assurance of this tree under this plan. The receipt alone is not believed: the coverage is counted again. */
export function assuranceOf(context: StepContext, plan: Plan, tree: string): Assurance | undefined {
  const receipt = passingReceipt(context, assuranceKey(context, tree));
  if (receipt?.detail?.plan !== plan.digest || uncovered(context, plan, tree).length > 0) return undefined;
  const history = sinceLanding(context.history);
  const given = history.findLastIndex(({ receipts }) =>
    latestReceipt(receipts, { kind: ASSURANCE_RECEIPT, subject: tree }),
  );
  return given === -1 ? undefined : { receipt, since: history.slice(given + 1) };
}
