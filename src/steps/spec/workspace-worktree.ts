import { runTwice } from "../../step-kit/checks.js";
import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { openCandidate, openWorktree, readOnly } from "../../step-kit/worktree.js";
import { commitWork } from "../../step-kit/writing.js";
import { requirementsOfTask } from "../../task/scope.js";
import type { StepWorkspace } from "./workspace.js";

/** A task's own worktree, where Crew commits what is written and undoes what should not have been. */
export async function worktreeWorkspace(context: StepContext): Promise<StepWorkspace | Outcome> {
  const opened = await openWorktree(context);
  if (opened.kind !== "opened") return opened;
  const { worktree } = opened;
  const { project, task, record } = context;
  return {
    kind: "bench",
    worktree,
    workspace: worktree,
    scope: {
      repositories: [{ id: project.id, path: worktree.cwd }],
      requirements: requirementsOfTask(task),
      checks: project.checks.map((command) => ({ repositoryId: project.id, command })),
    },
    rules: [
      `You are in ${worktree.cwd}, on the branch ${worktree.branch}. Change nothing outside this worktree.`,
      "Leave your edits in the files: Crew commits, merges and pushes. Do not switch branches, rebase or push.",
      "Never run `git stash`. The stash is shared with the owner's own checkout.",
    ],
    async current() {
      const candidate = await openCandidate(context);
      return candidate.kind === "opened" ? { kind: "current", subject: candidate.tree } : candidate;
    },
    async reading(work) {
      const candidate = await openCandidate(context);
      return candidate.kind === "opened" ? readOnly(context, candidate, work) : candidate;
    },
    async checking(work) {
      const candidate = await openCandidate(context);
      if (candidate.kind !== "opened") return candidate;
      const { base } = await worktree.head();
      // Should the worker die here, the next one undoes what the checks wrote, as it would a reader's.
      await record.save({ reading_at: candidate.commit });
      const value = await work((command, cwd) => runTwice(context, command, cwd, base));
      const rescue = await worktree.restore(candidate.commit, "left by the project's checks");
      record.keep({ reading_at: null });
      if (rescue) record.remark(`The checks left changes that git does not ignore. They were moved to ${rescue}.`);
      return { kind: "current", subject: candidate.tree, value };
    },
    async keep(message) {
      const committed = await commitWork(context, worktree, message);
      return committed.kind === "committed" ? { kind: "current", subject: committed.tree } : committed;
    },
    changes: async () => [{ id: project.id, change: await worktree.change() }],
  };
}
