import type { Fact } from "../api/facts.js";
import { keepFacts } from "../task/history.js";
import type { TaskWorktree } from "../worktree/contract.js";
import type { StepContext } from "./context.js";
import type { Outcome } from "./outcome.js";
import { bullets } from "./prompt.js";

export type Conflict = Fact<"conflict">;

/** A merge that Crew has committed on the task's branch, conflicts and all. */
export interface CommittedMerge {
  commit: string;
  conflicts: string[];
}

/** Records a merge's conflicts, so that the rework step is held to resolving each. Undefined if it has none. */
export function recordConflict(
  context: StepContext,
  { commit, conflicts: paths }: CommittedMerge,
): Conflict | undefined {
  if (paths.length === 0) return undefined;
  keepFacts(context, { conflict: { commit, paths } });
  return { commit, paths };
}

/** Sends the work to the rework step because of a merge's conflicts. `cause` says why there was a merge. */
export function sendConflictBack(context: StepContext, cause: string, merge: CommittedMerge): Outcome {
  recordConflict(context, merge);
  return toRework(context, describeConflict(cause, merge.conflicts));
}

/** Sends the work to the rework step for a reason that is not its own fault, and so counts no rejection. */
export function toRework({ workflow }: StepContext, notes: string): Outcome {
  return { kind: "completed", notes, next: workflow.reworkTarget ?? undefined };
}

export function describeConflict(cause: string, paths: readonly string[]): string {
  return [
    `${cause} The result is committed on the task's branch, with conflicts in:`,
    bullets(paths),
    "Resolve each so that both sides keep their intent, and remove every conflict marker. A binary or deleted file " +
      "has no markers: change it, or name its path in the report and say why it is right as it stands.",
  ].join("\n\n");
}

/** The conflicted paths that the agent has neither changed nor named. */
export async function unaddressed(worktree: TaskWorktree, conflict: Conflict, reports: string): Promise<string[]> {
  const untouched = await worktree.unchangedSince(conflict.commit, conflict.paths);
  return untouched.filter((path) => !reports.includes(path));
}
