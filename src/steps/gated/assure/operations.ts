import type { Operation, Plan } from "../../../api/plan.js";
import { latestReceipt, type ReceiptKey } from "../../../api/session.js";
import { checkingAt, describeRed, runCheck } from "../../../step-kit/checks.js";
import type { StepContext } from "../../../step-kit/context.js";
import { passingReceipt } from "../../../step-kit/receipts.js";
import { checkAndRestore } from "../../../step-kit/restore.js";
import type { Committed } from "../../../step-kit/worktree.js";
import { checkWork } from "../../../step-kit/writing.js";
import { clip, shortId } from "../../../system/text.js";
import { inOrder } from "../shape/graph.js";
import { operationKey } from "./coverage.js";

/**
 * Passes the project's checks, then runs each operation that has no evidence for this tree, in the order of their
 * dependencies. Returns what failed, and what was not run for that.
 */
export async function runOperations(context: StepContext, plan: Plan, candidate: Committed): Promise<string[]> {
  const red = await checkWork(context, candidate.worktree);
  if (red) return [`The project's checks fail, so nothing else was run. ${red.message}`];

  const failed = new Set<string>();
  const failures: string[] = [];
  for (const operation of inOrder(plan.contract.assurance.operations)) {
    const { id, kind, after, criteria } = operation;
    if (kind === "observation") continue;
    const blocker = after.find((other) => failed.has(other));
    const failure = blocker
      ? `It was not run, since ${blocker} did not pass.`
      : await prove(context, operation, candidate);
    if (failure === null) continue;
    failed.add(id);
    failures.push(`${id}, for ${criteria.join(", ")}: ${failure}`);
  }
  return failures;
}

export function recordEvidence({ record }: StepContext, key: ReceiptKey, passed: boolean, summary: string): void {
  const earlier = latestReceipt(record.receipts(), { kind: key.kind, policy: key.policy });
  if (earlier?.outcome === "passed" && earlier.subject !== key.subject) {
    const cause = `It was for the tree ${shortId(earlier.subject)}, and the work has changed.`;
    record.event("assurance.evidence_invalidated", `${earlier.summary} ${cause}`);
  }
  record.receipt({ ...key, outcome: passed ? "passed" : "failed", summary: clip(summary, 2000) });
  record.event("assurance.evidence_recorded", summary);
}

/** Null if the operation holds for the candidate. */
async function prove(context: StepContext, operation: Operation, candidate: Committed): Promise<string | null> {
  const { id, kind, action, expect, timeout_seconds } = operation;
  const { checks } = context.project;
  const key = operationKey(context, operation, candidate.tree);
  if (passingReceipt(context, key)) return null;
  if (kind === "checks" || (expect === null && checks.includes(action))) {
    recordEvidence(context, key, true, `${id}: the project's checks passed on this tree.`);
    return null;
  }

  const { worktree } = candidate;
  const command = timeout_seconds
    ? { command: "/bin/sh", args: ["-c", action], timeoutMs: timeout_seconds * 1000 }
    : action;
  const { base } = await worktree.head();
  const result = await checkAndRestore(context, candidate, () =>
    runCheck(context, command, { ...checkingAt(worktree.cwd, base), once: true }),
  );
  const silent = result.ok && expect !== null && !result.output.includes(expect);
  const summary = silent ? `\`${action}\` did not print ${JSON.stringify(expect)}` : result.summary;
  const passed = result.ok && !silent;
  recordEvidence(context, key, passed, `${id}: ${summary}.`);
  return passed ? null : describeRed({ command, summary, output: result.output });
}
