import { z } from "zod";
import type { TaskWorktree } from "../worktree/contract.js";
import { bullets } from "./prompt.js";

/** A conflicted merge that Crew committed on the task's branch. */
export const conflictSchema = z.object({ commit: z.string(), paths: z.array(z.string()) });
export type Conflict = z.output<typeof conflictSchema>;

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
