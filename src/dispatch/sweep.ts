import { existsSync } from "node:fs";
import type { Output } from "../api/actions.js";
import type { DispatchState } from "../api/dispatch-state.js";
import { isApiError } from "../api/errors.js";
import type { Project } from "../api/project.js";
import { id } from "../api/task.js";
import { repositoryOf, TICK_GIT_TIMEOUT_MS } from "../landing/environment.js";
import { recordLateLanding } from "../landing/unrecorded.js";
import { diskSpace } from "../system/files.js";
import { removeTree } from "../system/remove.js";
import { shortId } from "../system/text.js";
import type { Crew } from "../task/crew.js";
import { ifTaskIsFree } from "../task/lock.js";
import { clearResources } from "../task/resources.js";
import { withPinnedTarget } from "../workflow/pin.js";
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
      const record = await api
        .call("gettask", { id: taskId })
        .catch((error: unknown) => (isApiError(error, "not_found") ? null : Promise.reject(error)));
      // Without evidence here, it may be at work for another home that uses this repository.
      if (!record && !(deletedToo && existsSync(home.evidence(taskId)))) {
        return `it is no task of this board. To remove it all the same: crew worktree cleanup ${shortId(taskId)}`;
      }
      const own = withPinnedTarget(project, record?.sessions ?? []);
      const reason = record && (await whyKeep(crew, own, record));
      if (reason) return reason;
      await clearResources(home, taskId);
      await work(own.target_branch);
      removeTree(home.agentState(taskId));
      return null;
    });
    return whyKept === undefined ? "its task has an active run" : whyKept;
  });
}

/** It first records any landing of a task that has stopped: its worker may have died, and no other is going to look. */
async function whyKeep(crew: Crew, project: Project, record: Output<"gettask">): Promise<string | undefined> {
  const { state, status } = record.task;
  const isOver = status === "done" || status === "cancelled";
  if (isOver || state === "parked") {
    const repository = repositoryOf(crew, project, TICK_GIT_TIMEOUT_MS);
    const late = await recordLateLanding({ api: crew.api, repository }, record, { pushed: isOver });
    if (late?.kind === "unreachable") return `its work may have landed. ${late.reason}`;
  }
  return isOver ? undefined : `its task is ${status.replace("_", " ")}`;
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
