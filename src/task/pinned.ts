import type { CrewApi } from "../api/actions.js";
import type { ReadyTask } from "../api/dispatch-state.js";
import { isApiError } from "../api/errors.js";
import type { Catalog, Workflow } from "../workflow/definition.js";
import { olderDigest, pinnedWorkflow } from "../workflow/pin.js";

/** The definitions of those tasks that have pinned an older one than the catalog's, by the task's id. */
export async function olderWorkflows(
  { api, catalog }: { api: Pick<CrewApi, "call">; catalog: Catalog },
  tasks: readonly ReadyTask[],
): Promise<Map<string, Workflow>> {
  const byDigest = new Map<string, Workflow | undefined>();
  const byTask = new Map<string, Workflow>();
  for (const task of tasks) {
    const { latest_session: latest } = task;
    const older = olderDigest(catalog, task, latest);
    if (!older || !latest) continue;
    if (!byDigest.has(older)) {
      const sessions = await sessionsOf(api, task.id);
      // The task may have moved on between the two reads, and its pin is the one that was seen first.
      if (sessions) byDigest.set(older, pinnedWorkflow(catalog, task, [...sessions, latest]));
    }
    const workflow = byDigest.get(older);
    if (workflow) byTask.set(task.id, workflow);
  }
  return byTask;
}

/** Undefined for a task that has just been deleted with its project. */
export async function sessionsOf(api: Pick<CrewApi, "call">, id: string) {
  try {
    return (await api.call("gettask", { id })).sessions;
  } catch (error) {
    if (isApiError(error, "not_found")) return undefined;
    throw error;
  }
}
