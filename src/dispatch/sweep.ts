import { existsSync } from "node:fs";
import type { DispatchState } from "../api/dispatch-state.js";
import { isApiError } from "../api/errors.js";
import type { Project } from "../api/project.js";
import { id } from "../api/task.js";
import { repositoryOf } from "../landing/environment.js";
import { diskSpace } from "../system/files.js";
import { removeTree } from "../system/remove.js";
import { shortId } from "../system/text.js";
import type { Crew } from "../task/crew.js";
import { ifTaskIsFree } from "../task/lock.js";
import { clearResources } from "../task/resources.js";
import type { SweepReport } from "../worktree/contract.js";

/** Frees all the space that it can in a project's repository. It throws, and clears nothing more, if the board fails. */
export async function sweepProject(crew: Crew, project: Project): Promise<SweepReport> {
  const report = await sweepFinished(crew, project, { deletedToo: true });
  await repositoryOf(crew, project).trimPool("all");
  return report;
}

/** A task that the board lacks may be on a board that a restore replaced, so only a person's sweep clears `deletedToo`. */
async function sweepFinished(crew: Crew, project: Project, { deletedToo = false } = {}): Promise<SweepReport> {
  const { api, home } = crew;
  // Fails early if the board is unreachable. A sweep that finds only leftovers of no task would otherwise never ask it.
  await api.call("listprojects", {});
  return repositoryOf(crew, project).sweep(async (taskId, work) => {
    if (!id.safeParse(taskId).success) return "it is no task of this board";
    const whyKept = await ifTaskIsFree(home, taskId, async () => {
      const task = await api.call("gettask", { id: taskId }).then(
        (found) => found.task,
        (error: unknown) => (isApiError(error, "not_found") ? null : Promise.reject(error)),
      );
      // Without evidence here, it may be at work for another home that uses this repository.
      if (!task && !(deletedToo && existsSync(home.evidence(taskId)))) {
        return `it is no task of this board. To remove it all the same: crew worktree cleanup ${shortId(taskId)}`;
      }
      if (task && task.state !== "done" && task.cancelled_at === null)
        return `its task is ${task.status.replace("_", " ")}`;
      await clearResources(home, taskId);
      await work();
      removeTree(home.agentState(taskId));
      return null;
    });
    return whyKept === undefined ? "its task has an active run" : whyKept;
  });
}

/** Keeps a project's pool within its bounds, and sweeps it if it has a worktree or a throwaway checkout whose task is not open. */
export async function sweepIfStale(crew: Crew, state: DispatchState, project: Project): Promise<void> {
  const open = new Set(state.ready_tasks.map((task) => task.id));
  const repository = repositoryOf(crew, project);
  const { freeMb } = diskSpace(await repository.worktreeRoot());
  await repository.trimPool(freeMb < crew.settings.minFreeDiskMb ? "all" : "surplus");
  const owners = await repository.owners();
  if (owners.every((taskId) => open.has(taskId))) return;
  const { removed } = await sweepFinished(crew, project);
  for (const { what, rescue } of removed) crew.log.info(`Swept ${what}.${rescue ? ` Its work is in ${rescue}.` : ""}`);
}
