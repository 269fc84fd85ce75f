import type { CrewApi, Input } from "./actions.js";
import type { Task } from "./task.js";

/** Every task that matches, a page at a time. */
export async function allTasks(api: Pick<CrewApi, "call">, filter: Input<"listtasks"> = {}): Promise<Task[]> {
  const tasks: Task[] = [];
  let cursor: string | undefined;
  do {
    const page = await api.call("listtasks", { limit: 1000, ...filter, cursor });
    tasks.push(...page.tasks);
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  return tasks;
}
