import { checkingAt, runCheck } from "../../step-kit/checks.js";
import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { checkAndRestore, readOnly } from "../../step-kit/restore.js";
import { openCandidate, openWorktree } from "../../step-kit/worktree.js";
import { commitWork, worktreeRules } from "../../step-kit/writing.js";
import { requirementsOfTask } from "../../task/scope.js";
import type { StepWorkspace } from "./workspace.js";

/** A task's own worktree, where Crew commits what is written and undoes what should not have been. */
export async function worktreeWorkspace(context: StepContext): Promise<StepWorkspace | Outcome> {
  const opened = await openWorktree(context);
  if (opened.kind !== "opened") return opened;
  const { worktree } = opened;
  const { project, task } = context;
  return {
    kind: "workspace",
    worktree,
    files: worktree,
    scope: {
      repositories: [{ id: project.id, path: worktree.cwd }],
      requirements: requirementsOfTask(task),
      checks: project.checks.map((command) => ({ repositoryId: project.id, command })),
    },
    rules: worktreeRules(worktree),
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
      const value = await checkAndRestore(context, candidate, () =>
        work((command, cwd) => runCheck(context, command, checkingAt(cwd, base))),
      );
      return { kind: "current", subject: candidate.tree, value };
    },
    async keep(message) {
      const committed = await commitWork(context, worktree, message);
      return committed.kind === "committed" ? { kind: "current", subject: committed.tree } : committed;
    },
    changes: async () => [{ id: project.id, change: await worktree.change() }],
  };
}
