import type { CrewApi } from "../../api/actions.js";
import type { Task } from "../../api/task.js";
import { openBoard } from "../../board/open.js";

type Named = Pick<Task, "id" | "title">;

export interface Reconciled {
  /** Open in the backup, and parked because their work may have gone further since. */
  parked: (Named & { reason: string })[];
  /** On the replaced board only. */
  dropped: Named[];
  /** Running on the replaced board. Their workers lose their sessions, and so stop and save their work. */
  stopped: Named[];
}

/**
 * Makes a backup safe to run: a task may have landed since it was taken, and must not be built again unasked.
 * `replaced` is a copy of the board that it replaces, or null if that cannot be read.
 */
export async function reconcile(draft: string, replaced: string | null): Promise<Reconciled> {
  const { tasks: latest, paused } = replaced ? await readBoard(replaced) : { tasks: [], paused: [] };
  const byId = new Map(latest.map((task) => [task.id, task]));
  const board = openBoard(draft);
  try {
    const tasks = await allTasks(board);
    const parked: Reconciled["parked"] = [];
    for (const task of tasks.filter(({ state, pending }) => state !== "done" && (state !== "parked" || pending))) {
      const reason = doubtAbout(task, byId.get(task.id));
      if (!reason) continue;
      const message = `Restored from a backup. ${reason} See whether its work has landed, then retry or cancel it.`;
      // One that waits for an answer is parked already, and keeps its question.
      if (task.state !== "parked") await board.call("parktask", { id: task.id, message });
      parked.push({ ...named(task), reason });
    }
    for (const { id } of (await board.call("listprojects", {})).projects) {
      if (paused.includes(id)) await board.call("updateproject", { id, quiesced: true });
    }
    const restored = new Set(tasks.map(({ id }) => id));
    return {
      parked,
      dropped: latest.filter(({ id }) => !restored.has(id)).map(named),
      stopped: latest.filter(({ status }) => status === "running").map(named),
    };
  } finally {
    await board.close();
  }
}

function doubtAbout(task: Task, latest: Task | undefined): string | undefined {
  if (!latest) return "Nothing is known of what happened to it after the backup.";
  if (task.status !== "running" && latest.updated_at === task.updated_at) return undefined;
  return `It was ${latest.status.replace("_", " ")} on the board that was replaced.`;
}

async function readBoard(file: string): Promise<{ tasks: Task[]; paused: string[] }> {
  const board = openBoard(file);
  try {
    const { projects } = await board.call("listprojects", {});
    return { tasks: await allTasks(board), paused: projects.filter(({ quiesced }) => quiesced).map(({ id }) => id) };
  } finally {
    await board.close();
  }
}

async function allTasks(api: CrewApi): Promise<Task[]> {
  const tasks: Task[] = [];
  let cursor: string | undefined;
  do {
    const page = await api.call("listtasks", { cursor });
    tasks.push(...page.tasks);
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  return tasks;
}

function named({ id, title }: Task): Named {
  return { id, title };
}
