import type { ReadyTask } from "../../api/dispatch-state.js";
import { ApiError } from "../../api/errors.js";
import type { Session } from "../../api/session.js";
import type { Task } from "../../api/task.js";
import type { SqlValue } from "../../system/sqlite.js";
import { shortId } from "../../system/text.js";
import type { Context } from "../context.js";
import { retryCounts, type Tally } from "../retry-counts.js";
import type { Store } from "../store.js";
import { lifecycleOf, type StoredStage } from "./stage.js";

export type TaskTexts = Pick<Task, "description" | "acceptance" | "brief">;
export type StoredTask = Omit<Task, keyof TaskTexts | "status" | "blocked" | "step" | "lifecycle">;

/** All that a decision about a task needs, reached without reading its history or its texts. */
export interface TaskEntry {
  seq: number;
  task: StoredTask;
  tally: Tally;
  stage?: StoredStage;
  blocked: boolean;
  /** Without its notes and receipts. */
  latest: Session | null;
}

/** `clause` sees the tasks as `t`. */
export function selectTasks(store: Store, clause: string, ...values: SqlValue[]): TaskEntry[] {
  const rows = store.all<{ seq: number; record: string; latest: string | null; blocked: number }>(
    `SELECT t.seq, t.record,
       (SELECT record FROM sessions WHERE seq = t.latest_session) AS latest,
       EXISTS (SELECT 1 FROM deps CROSS JOIN tasks dep ON dep.id = dep_id
               WHERE task_id = t.id AND dep.state != 'done') AS blocked
     FROM tasks t ${clause}`,
    ...values,
  );
  return rows.map(({ seq, record, latest, blocked }) => {
    const { task, tally, stage }: Pick<TaskEntry, "task" | "tally" | "stage"> = JSON.parse(record);
    return { seq, task, tally, stage, blocked: blocked === 1, latest: latest === null ? null : JSON.parse(latest) };
  });
}

export function findTask(store: Store, id: string): TaskEntry | undefined {
  return selectTasks(store, "WHERE t.id = ?", id)[0];
}

export function requireTask(store: Store, id: string): TaskEntry {
  const entry = findTask(store, id);
  if (!entry) throw new ApiError("not_found", "Task not found.");
  return entry;
}

export function saveTask(store: Store, { task, tally, stage }: Pick<TaskEntry, "task" | "tally" | "stage">): void {
  const heldKey = task.state === "done" || task.cancelled_at ? null : task.dedupe_key;
  if (heldKey !== null) requireFreeKey(store, heldKey, task.id);
  const values = [task.project, task.state, task.workflow, heldKey, JSON.stringify({ task, tally, stage }), task.id];
  const { changes } = store.run(
    "UPDATE tasks SET project = ?, state = ?, workflow = ?, held_key = ?, record = ? WHERE id = ?",
    ...values,
  );
  if (changes > 0) return;
  store.run("INSERT INTO tasks (project, state, workflow, held_key, record, id) VALUES (?, ?, ?, ?, ?, ?)", ...values);
}

export function requireFreeKey(store: Store, key: string, taskId: string): void {
  const holder = store.get<{ id: string }>("SELECT id FROM tasks WHERE held_key = ? AND id != ?", key, taskId);
  if (!holder) return;
  const problem = `Task ${shortId(holder.id)} is still open and has the dedupe_key "${key}".`;
  throw new ApiError("conflict", `${problem} Finish or cancel it first.`);
}

export function readTexts(store: Store, id: string, withBrief = true): TaskTexts {
  const row = store.get<{ texts: string; brief: string }>(
    `SELECT texts, ${withBrief ? "brief" : "'null' AS brief"} FROM task_texts WHERE task_id = ?`,
    id,
  );
  if (!row) throw new Error(`task ${id} has lost its description`);
  return { ...JSON.parse(row.texts), brief: JSON.parse(row.brief) };
}

export function saveTexts(store: Store, id: string, { description, acceptance, brief }: TaskTexts): void {
  const texts = JSON.stringify({ description, acceptance });
  store.run("REPLACE INTO task_texts VALUES (?, ?, ?)", id, texts, JSON.stringify(brief));
}

/** The next time in a task's life: now, or just after its last if the clock has stood still or gone back. */
export function stamp({ now }: Context, { task }: TaskEntry): string {
  task.updated_at = new Date(Math.max(now.getTime(), Date.parse(task.updated_at) + 1)).toISOString();
  return task.updated_at;
}

export function isRunning({ latest }: TaskEntry): boolean {
  return latest?.status === "running";
}

function statusOf(entry: TaskEntry): Task["status"] {
  const { task, latest } = entry;
  if (task.state === "done") return "done";
  if (task.cancelled_at) return "cancelled";
  if (task.pending) return "needs_input";
  if (task.state === "parked") return "parked";
  if (isRunning(entry)) return "running";
  if (entry.blocked) return "blocked";
  return latest?.status === "paused" && !latest.answer ? "waiting" : "queued";
}

function derived(entry: TaskEntry): Pick<Task, "status" | "blocked" | "step" | "lifecycle"> {
  return {
    status: statusOf(entry),
    blocked: entry.blocked,
    step: entry.latest?.step ?? null,
    lifecycle: lifecycleOf(entry),
  };
}

export function presentTask(store: Store, entry: TaskEntry, withBrief = true): Task {
  return { ...entry.task, ...readTexts(store, entry.task.id, withBrief), ...derived(entry) };
}

/** Uses up the entry: a copy of each task would be the largest cost of a tick. */
export function presentReadyTask(entry: TaskEntry): ReadyTask {
  const retry = retryCounts(entry.tally, isRunning(entry));
  return Object.assign(entry.task, derived(entry), { latest_session: entry.latest, retry });
}

/** Saves a task, and gives the reply of an action that changed it. */
export function saveAndPresent(store: Store, entry: TaskEntry): { task: Task } {
  saveTask(store, entry);
  return { task: presentTask(store, entry) };
}
