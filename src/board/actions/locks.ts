import { ApiError } from "../../api/errors.js";
import type { Handlers } from "../context.js";
import { requireRunning } from "../records/sessions.js";
import { requireTask } from "../records/tasks.js";

/** Locks that hosts share. First come, first served, and a session that ends loses its place. */
export const lockHandlers: Handlers<"takelock" | "releaselock"> = {
  takelock({ store }, { session_id, name, group = session_id, memo }) {
    const { project } = requireTask(store, requireRunning(store, session_id).task_id).task;
    const lock = [project, name];
    store.run(
      `DELETE FROM lock_queue WHERE project = ? AND name = ?
       AND (SELECT status FROM sessions WHERE id = session_id) != 'running'`,
      ...lock,
    );
    const queue = store.all<{ session_id: string; holder: string }>(
      "SELECT session_id, holder FROM lock_queue WHERE project = ? AND name = ? ORDER BY seq",
      ...lock,
    );
    const place = queue.findIndex((row) => row.session_id === session_id);
    if (place < 0) store.run("INSERT INTO lock_queue VALUES (NULL, ?, ?, ?, ?)", ...lock, session_id, group);
    const held = (place < 0 ? queue : queue.slice(0, place)).every(({ holder }) => holder === group);
    if (memo !== undefined) {
      if (!held) throw new ApiError("conflict", `Only the holder of the lock ${name} may change its memo.`);
      store.run("REPLACE INTO lock_memos VALUES (?, ?, ?)", ...lock, JSON.stringify(memo));
    }
    const kept = held ? store.record("SELECT record FROM lock_memos WHERE project = ? AND name = ?", ...lock) : null;
    return { held, memo: kept ?? null };
  },

  releaselock({ store }, { session_id, name }) {
    store.run("DELETE FROM lock_queue WHERE session_id = ? AND name = ?", session_id, name);
    return {};
  },
};
