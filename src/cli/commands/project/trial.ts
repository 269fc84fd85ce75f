import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import type { Project } from "../../../api/project.js";
import { acquireLock } from "../../../system/lock.js";
import type { CommandContext } from "../../context.js";
import { interruption } from "../../input.js";
import { withLockedTask } from "../worktree/locked-task.js";

/** Runs the set-up and the checks in a throwaway checkout of `commit`. Returns what failed, or null. */
export async function tryCommands(context: CommandContext, project: Project, commit: string): Promise<string | null> {
  // It works as a task would, under an id that no task has.
  const taskId = randomUUID();
  const lockFile = context.home.taskLock(taskId);
  const tenancy = { project, taskId, lock: await acquireLock(lockFile), signal: interruption() };
  try {
    const result = await withLockedTask(context, tenancy, ({ repository, run }) =>
      repository.withCheckout(taskId, commit, async (cwd) => {
        for (const check of project.checks) {
          const { ok, summary } = await run(check, cwd, { CREW_BASE_COMMIT: commit });
          if (!ok) return `${summary}.`;
        }
        return null;
      }),
    );
    return result.kind === "done" ? result.value : result.reason;
  } finally {
    rmSync(lockFile, { force: true });
  }
}
