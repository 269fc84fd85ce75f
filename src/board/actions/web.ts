import { latestAcceptance } from "../../api/acceptance.js";
import type { Card, webActions } from "../../api/actions/web.js";
import { latestFact } from "../../api/facts.js";
import type { Handlers } from "../context.js";
import { readCursor } from "../cursor.js";
import { selectSessions } from "../records/sessions.js";
import { presentReadyTask, requireTask, selectTasks, type TaskEntry } from "../records/tasks.js";
import { createSignIn } from "../sign-ins.js";
import { where } from "../store.js";
import { getOverview } from "./overview.js";

export const webHandlers: Handlers<keyof typeof webActions> = {
  listcards({ store }, { since, limit, cursor }) {
    const revision = store.number("SELECT revision AS n FROM board");
    if (since !== undefined && (since > revision || since < store.number("SELECT last_deletion AS n FROM board"))) {
      return { cards: [], revision, stale: true, next_cursor: null };
    }
    const [filter, values] = where({ "t.changed > ?": since, "t.seq < ?": readCursor(cursor) });
    const index = since === undefined ? "" : "INDEXED BY tasks_by_change";
    const found = selectTasks(store, `${index} ${filter} ORDER BY t.seq DESC LIMIT ?`, ...values, limit + 1);
    const page = found.slice(0, limit);
    const next_cursor = found.length > limit ? String(page.at(-1)?.seq) : null;
    return { cards: page.map(presentCard), revision, stale: false, next_cursor };
  },

  searchtasks({ store }, { text, project = null, limit }) {
    const words = text.split(/\s+/);
    const rows = store.all<{ id: string }>(
      `SELECT t.id FROM tasks t CROSS JOIN task_texts x ON x.task_id = t.id
       WHERE t.project = ifnull(?, t.project) AND NOT EXISTS (
         SELECT 1 FROM json_each(?) word WHERE instr(lower(
           concat_ws(' ', t.id, t.record ->> '$.task.title', x.texts ->> 'description', x.texts ->> 'acceptance')
         ), lower(word.value)) = 0)
       ORDER BY t.seq DESC LIMIT ?`,
      project,
      JSON.stringify(words),
      limit,
    );
    return { task_ids: rows.map(({ id }) => id) };
  },

  getoverview: getOverview,

  getplan({ store }, { task_id }) {
    requireTask(store, task_id);
    const sessions = selectSessions(store, "WHERE task_id = ? ORDER BY seq", task_id);
    return { plan: latestFact(sessions, "plan") ?? null, acceptance: latestAcceptance(sessions) ?? null };
  },

  createsignin: createSignIn,
};

function presentCard(entry: TaskEntry): Card {
  const { id, title, project, workflow, priority, state, status, step, ...rest } = presentReadyTask(entry);
  const { pending, park_reason, cost, created_at, updated_at, latest_session: latest } = rest;
  return {
    ...{ id, title, project, workflow, priority, state, status, step },
    ...{ pending, park_reason, cost, created_at, updated_at },
    session: latest && { identity: latest.identity, started_at: latest.started_at },
  };
}
