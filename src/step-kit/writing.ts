import type { Fact } from "../api/facts.js";
import { shortId } from "../system/text.js";
import { keepFacts } from "../task/history.js";
import type { Accepted, TaskWorktree } from "../worktree/contract.js";
import { describeRed, isChecked, type RedCheck, runChecks } from "./checks.js";
import type { Outcome, StepContext } from "./context.js";
import { bullets } from "./prompt.js";
import { checkAndRestore } from "./restore.js";

/** Something that the agent is asked to put right. */
export interface Fault {
  kind: "fault";
  /** One sentence, for the session's failure if it is never put right. */
  summary: string;
  message: string;
  red?: RedCheck & { base: string };
}

/** Commits what the agent left. */
export async function commitWork(
  context: StepContext,
  worktree: TaskWorktree,
  message: string,
): Promise<Extract<Accepted, { kind: "committed" }> | Fault | Outcome> {
  const accepted = await worktree.accept(message);
  switch (accepted.kind) {
    case "committed":
      for (const note of accepted.notes) context.record.remark(note);
      return accepted;
    case "correctable": {
      const advice = accepted.byHook
        ? " If a tracked hook is itself broken, mending it on the target does not reach this task. Make the same " +
          `change in its worktree: crew takeover ${shortId(context.task.id)}`
        : "";
      const summary = `The work could not be committed: ${accepted.problem.split("\n")[0]}${advice}`;
      return { kind: "fault", summary, message: `Crew could not commit your work.\n\n${accepted.problem}` };
    }
    case "rescued":
      return { kind: "failed", reason: `${accepted.problem} What was there is saved in ${accepted.rescue}.` };
    case "failed":
      return { kind: "parked", reason: accepted.problem };
  }
}

/** Runs the checks on the branch's tip, in the worktree. */
export async function checkWork(context: StepContext, worktree: TaskWorktree): Promise<Fault | null> {
  const head = await worktree.head();
  if (isChecked(context, head) || isChecked(context, { ...head, amongIgnoredFiles: true })) return null;

  // Set-up ran before the work, so it may have installed what the work has since removed.
  const amongIgnoredFiles = context.project.setup.length > 0 || (await worktree.hasStrayFiles());
  const red = await checkAndRestore(context, { worktree, commit: head.commit }, () =>
    runChecks(context, { ...head, amongIgnoredFiles }, worktree.cwd),
  );
  if (!red) return null;
  const message = `${describeRed(red)}\n\nMend the cause. Do not weaken, skip or delete the check.`;
  return { kind: "fault", summary: `${red.summary}.`, message, red: { ...red, base: head.base } };
}

/** What a writing agent must know of a task's worktree. */
export function worktreeRules({ cwd, branch }: TaskWorktree): string[] {
  return [
    `You are in ${cwd}, on the branch ${branch}. Change nothing outside this worktree.`,
    "Leave your edits in the files: Crew commits, merges and pushes. Do not switch branches, rebase or push.",
    "Never run `git stash`. The stash is shared with the owner's own checkout.",
  ];
}

export type Conflict = Fact<"conflict">;

/** A merge that Crew has committed on the task's branch, conflicts and all. */
interface CommittedMerge {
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
