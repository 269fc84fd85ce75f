import type { CrewApi, Input } from "../../api/actions.js";
import type { Task } from "../../api/task.js";

/** Every task that matches, a page at a time. */
export async function allTasks(api: CrewApi, filter: Input<"listtasks"> = {}): Promise<Task[]> {
  const tasks: Task[] = [];
  let cursor: string | undefined;
  do {
    const page = await api.call("listtasks", { limit: 1000, ...filter, cursor });
    tasks.push(...page.tasks);
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  return tasks;
}

/** The tasks that wait for a person, those with a request first. */
export async function heldTasks(api: CrewApi, project?: string): Promise<Task[]> {
  const parked = await allTasks(api, { state: "parked", project });
  return parked
    .filter(({ cancelled_at }) => cancelled_at === null)
    .sort((a, b) => Number(b.pending !== null) - Number(a.pending !== null));
}
