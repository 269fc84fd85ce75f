import { ApiError } from "../../api/errors.js";
import { isEvent } from "../../api/events.js";
import type { TaskEvent } from "../../api/task.js";
import type { Handlers } from "../context.js";
import { readCursor } from "../cursor.js";
import { addEvent } from "../records/events.js";
import { requireProject } from "../records/projects.js";
import { requireTask, saveTask } from "../records/tasks.js";
import { where } from "../store.js";

export const eventHandlers: Handlers<"logevent" | "getevents"> = {
  logevent(context, input) {
    const { store } = context;
    const entry = requireTask(store, input.task_id);
    if (isEvent(input, "assured")) {
      throw new ApiError("invalid", `type: ${input.type} is written only with its receipt, by finishsession.`);
    }
    const earlier = input.id && store.record<TaskEvent>("SELECT record FROM events WHERE id = ?", input.id);
    if (earlier) {
      if (earlier.task_id === input.task_id) return { event: earlier };
      throw new ApiError("conflict", `The event ${input.id} belongs to another task. Use a new id.`);
    }
    const event = addEvent(context, entry, input);
    saveTask(store, entry);
    return { event };
  },

  getevents({ store }, { id, task_id = id, project, type, limit, cursor }) {
    if (task_id) requireTask(store, task_id);
    if (project) requireProject(store, project);
    const seen = readCursor(cursor) ?? 0;
    const [filter, values] = where({
      "seq > ?": seen,
      "task_id = ?": task_id,
      // The plus keeps SQLite on a task's own few events, and off the index of every event of that type.
      [task_id ? "+type = ?" : "type = ?"]: type,
      "(SELECT project FROM tasks WHERE id = task_id) = ?": project,
    });
    const rows = store.all<{ seq: number; record: string }>(
      `SELECT seq, record FROM events ${filter} ORDER BY seq LIMIT ?`,
      ...values,
      limit,
    );
    return { events: rows.map(({ record }) => JSON.parse(record)), next_cursor: String(rows.at(-1)?.seq ?? seen) };
  },
};
