import { latestReceipt, type Receipt, type ReceiptKey, type Session } from "../api/session.js";
import type { Task } from "../api/task.js";
import { digest } from "../system/digest.js";
import type { Step } from "../workflow/definition.js";
import type { Outcome, StepContext } from "./context.js";

/** The latest receipt for exactly these hashes, if it is a pass. Any other counts for nothing. */
export function passingReceipt({ record }: Pick<StepContext, "record">, key: ReceiptKey): Receipt | undefined {
  const latest = latestReceipt(record.receipts(), key);
  return latest?.outcome === "passed" ? latest : undefined;
}

/** The key of the receipt that `step` gives for `tree`. A changed task or changed instructions void it. */
export function judgementKey({ task }: Pick<StepContext, "task">, step: Step, tree: string): ReceiptKey {
  const policy = digest([step.name, step.instructions, taskDigest(task)]);
  return { kind: step.gives ?? step.kind, subject: tree, policy };
}

export function taskDigest({ title, description, brief, acceptance }: Task): string {
  return digest([title, description, brief, acceptance]);
}

interface ApprovalRequest {
  /** What is approved, for the receipt. */
  subject: string;
  /** The answer counts for as long as this digest stays the same. */
  digest: string;
  /** Completes "refused the …". */
  action: string;
  message: string;
}

/** Null, with a receipt, if a person has approved. Otherwise the request to them, or what their refusal leads to. */
export function requireApproval(
  { history, record }: Pick<StepContext, "history" | "record">,
  { subject, digest: policy, action, message }: ApprovalRequest,
): Outcome | null {
  const asked = answeredRequest(history, policy);
  if (asked?.answer?.decision === "approve") {
    record.receipt({
      kind: "approval",
      subject,
      policy,
      outcome: "passed",
      summary: `Approved by ${asked.answer.by}.`,
    });
    return null;
  }
  if (asked?.answer && asked === history.at(-1)) {
    const refusal = `${asked.answer.by} refused the ${action}`;
    return asked.answer.text
      ? { kind: "rejected", notes: `${refusal}: ${asked.answer.text}` }
      : { kind: "parked", reason: `${refusal}, and asked for no change.` };
  }
  return { kind: "asking", request: { kind: "approval", message, digest: policy } };
}

/** The last session whose request had this digest and was answered. */
export function answeredRequest(history: readonly Session[], requestDigest: string): Session | undefined {
  return history.findLast(({ request, answer }) => request?.digest === requestDigest && answer);
}
