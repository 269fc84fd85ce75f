import type { Receipt } from "../api/session.js";
import type { Task } from "../api/task.js";
import { digest } from "../system/digest.js";
import type { Step } from "../workflow/definition.js";
import type { StepContext } from "./context.js";

export type ReceiptKey = Pick<Receipt, "kind" | "subject" | "policy">;

/** The latest receipt for exactly these hashes, if it is a pass. Any other counts for nothing. */
export function passingReceipt({ record }: Pick<StepContext, "record">, key: ReceiptKey): Receipt | undefined {
  const latest = record
    .receipts()
    .findLast(({ kind, subject, policy }) => kind === key.kind && subject === key.subject && policy === key.policy);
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
