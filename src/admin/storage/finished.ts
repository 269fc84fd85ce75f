import { existsSync, readdirSync } from "node:fs";
import type { CrewApi, Output } from "../../api/actions.js";
import { isApiError } from "../../api/errors.js";
import { id, type Task } from "../../api/task.js";
import type { Crew } from "../../task/crew.js";
import { ifTaskIsFree } from "../../task/lock.js";

export const DAY_MS = 86_400_000;

/** The entries of a folder that are named for a task. Crew made no other, so it removes no other. */
export function taskIdsIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder).filter((name) => id.safeParse(name).success) : [];
}

/** Null if the board says that there is no such task. Any other failure is thrown, so that nothing is removed on it. */
export async function lookUp(api: CrewApi, taskId: string): Promise<Output<"gettask"> | null> {
  try {
    return await api.call("gettask", { id: taskId });
  } catch (error) {
    if (isApiError(error, "not_found")) return null;
    throw error;
  }
}

export function isOpen(task: Task): boolean {
  return task.state !== "done" && task.cancelled_at === null;
}

/** Runs `work` under the task's lock, if the task has finished or is gone and nobody is at work on it. */
export async function whenFinished(
  { api, home }: Pick<Crew, "api" | "home">,
  taskId: string,
  work: (found: Output<"gettask"> | null) => Promise<void>,
): Promise<void> {
  await ifTaskIsFree(home, taskId, async () => {
    const found = await lookUp(api, taskId);
    if (!found || !isOpen(found.task)) await work(found);
  });
}
