import { existsSync } from "node:fs";
import { isApiError } from "../api/errors.js";
import type { Project } from "../api/project.js";
import { clearAbandoned, forgetFinished } from "../dispatch/recovery.js";
import { repositoryOf } from "../dispatch/repositories.js";
import { sweepIfStale } from "../dispatch/sweep.js";
import { messageOf } from "../system/errors.js";
import { tryLock } from "../system/lock.js";
import { locateProject } from "../worker/clones.js";
import type { Crew } from "../worker/crew.js";
import { knownTrees, transferredBy } from "./transfer/transferred-work.js";
import { clearOff } from "./transfer/work-transfer.js";

/** What a tick does for its own machine, and no tick does for a joined host. */
export async function hostCleanup(crew: Crew): Promise<void> {
  await clearAbandoned(crew);
  const state = await crew.api.call("getdispatchstate", {});
  await forgetFinished(crew, state);
  for (const project of state.projects) {
    const { clone } = locateProject(crew, project);
    if (!clone || !existsSync(clone.folder)) continue;
    try {
      await rescueLeftovers(crew, project);
      await sweepIfStale(crew, state, project);
    } catch (error) {
      crew.log.warn(`Could not sweep ${project.id}: ${messageOf(error)}`);
    }
  }
}

/** A dead worker's worktree is of no more use, since its task goes on from the remote. Its edits go there too. */
async function rescueLeftovers(crew: Crew, project: Project): Promise<void> {
  const { api, home, log } = crew;
  const repository = repositoryOf(crew, project);
  const unsent = await repository.rescued();
  for (const id of new Set([...(await repository.owners()), ...unsent.map(({ taskId }) => taskId)])) {
    const lock = tryLock(home.taskLock(id));
    if (!lock) continue;
    try {
      const { sessions } = await api.call("gettask", { id });
      if (transferredBy(sessions)?.work === "kept") continue;
      const problem = await clearOff(repository.shared, id, knownTrees(sessions));
      if (problem) log.warn({ task: id }, `Could not clear up: ${problem}`);
    } catch (error) {
      if (!isApiError(error, "not_found", "invalid")) throw error;
    } finally {
      lock.release();
    }
  }
}
