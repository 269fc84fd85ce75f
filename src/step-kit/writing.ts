import { shortId } from "../system/text.js";
import type { Accepted, TaskWorktree } from "../worktree/contract.js";
import { describeRed, isChecked, type RedCheck, runChecks } from "./checks.js";
import type { StepContext } from "./context.js";
import type { Outcome } from "./outcome.js";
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
