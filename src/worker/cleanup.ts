import { rmSync } from "node:fs";
import { messageOf } from "../system/errors.js";
import type { TaskResources } from "../task/resources.js";
import { locateProject } from "./clones.js";
import type { Crew } from "./crew.js";
import { openEnvironment } from "./environment.js";

/** A worker's last act: it clears up after a task that is done, or saves the work of a session that it lost. */
export async function cleanUpTask(
  crew: Crew,
  taskId: string,
  resources: TaskResources,
  why: "done" | "lost",
): Promise<void> {
  const log = crew.log.child({ task: taskId });
  try {
    await resources.scope.endAll();
    if (crew.inPlace) return;
    const [{ task }, { projects }] = await Promise.all([
      crew.api.call("gettask", { id: taskId }),
      crew.api.call("listprojects", {}),
    ]);
    const project = projects.find(({ id }) => id === task.project);
    if (!project) return;
    const { repository } = openEnvironment({
      ...locateProject(crew, project),
      settings: crew.settings,
      resources,
      warn: (text) => log.warn(text),
    });
    if (why === "done") {
      rmSync(crew.home.agentState(taskId), { recursive: true, force: true });
      const cleanup = await repository.cleanup(taskId);
      if (cleanup.kind === "removed" && cleanup.rescue) {
        const message = `The worktree held work that has not landed. It is saved in ${cleanup.rescue}.`;
        await crew.api.call("logevent", { task_id: taskId, type: "note", message });
      }
      log.info("Done.");
    } else if ((await repository.status(taskId))?.uncommitted.length) {
      const prepared = await repository.prepare(taskId);
      const rescue = prepared.kind === "ready" && (await prepared.worktree.save("the session was ended from outside"));
      if (rescue) log.info(`The work so far is still in the worktree, and saved in ${rescue}.`);
    }
  } catch (error) {
    // Nothing has been deleted, and the sweep will come back to it.
    log.warn(`Could not clear up: ${resources.masker.mask(messageOf(error))}`);
  }
}
