import { describeRed, isChecked, runChecks, waitIfTargetIsRed } from "../../step-kit/checks.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { type Committed, unreadyOutcome } from "../../step-kit/worktree.js";
import { shortId } from "../../system/text.js";
import type { TrialMerge } from "../../worktree/branch-delivery.js";
import { currentApproval } from "../gates/approval.js";
import { conflicted } from "./feedback.js";
import type { DeliverySession } from "./session.js";

export const TARGET_MOVED = "Not landed: the target branch has moved, and Crew merged it in.";

/** What a local landing asks, in the same order: the checks on the merged tree, and then a person's approval. */
export async function verify(
  session: DeliverySession,
  { worktree, tree }: Committed,
): Promise<Extract<TrialMerge, { kind: "merges" | "empty" }> | Outcome> {
  const { context } = session;
  const { repository, task, record, workflow } = context;
  const trial = await repository.delivery.tryMerge(task.id);
  if (trial.kind === "empty") return trial;
  if (trial.kind === "conflict") return conflicted(context, TARGET_MOVED, trial);
  if (trial.kind === "refused") return { kind: "parked", reason: trial.reason };
  if (trial.rewritten) return carryOver(session, worktree);

  if (!isChecked(context, trial)) {
    const run = await repository.withCheckout(task.id, trial.commit, (cwd) => runChecks(context, trial, cwd));
    if (run.kind !== "done") return unreadyOutcome(context, run);
    if (run.value) {
      const waiting = await waitIfTargetIsRed(context, run.value, trial.base);
      if (waiting) return waiting;
      const { commit, conflicts } = await worktree.mergeTarget();
      if (conflicts.length > 0) record.keep({ conflict: { commit, paths: conflicts } });
      const cause = "Not landed: merged with the target branch, the work fails a check. The merge is on its branch.";
      return {
        kind: "completed",
        notes: `${cause}\n\n${describeRed(run.value)}`,
        next: workflow.reworkTarget ?? undefined,
      };
    }
  }
  return (await currentApproval(context, tree, trial.paths)) ?? trial;
}

/** Takes the commits that the target lacks out of the branch. Once that is pushed, only a push by force could. */
async function carryOver(session: DeliverySession, worktree: Committed["worktree"]): Promise<Outcome> {
  const { context, delivery } = session;
  if (delivery.head !== null) return needsRebase(session);
  const { commit, conflicts: paths } = await worktree.mergeTarget();
  if (paths.length > 0) return conflicted(context, TARGET_MOVED, { commit, paths });
  return { kind: "skipped", reason: "The work was carried over to the target as it now is.", next: context.step.name };
}

export function needsRebase({ context, delivery }: DeliverySession): Outcome {
  const cause = `${delivery.branch} began from commits that the target does not have, and a merge would bring them in.`;
  const fix = `Rebase the task's own commits onto the target, push them by force, and: crew retry ${shortId(context.task.id)}`;
  return { kind: "parked", reason: `${cause} ${fix}` };
}
