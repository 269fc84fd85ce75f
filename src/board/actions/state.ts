import type { SpendRow, stateActions } from "../../api/actions/state.js";
import { judgeConfig } from "../../api/config.js";
import { API_VERSION } from "../../api/dispatch-state.js";
import { ApiError } from "../../api/errors.js";
import type { Handlers } from "../context.js";
import { readConfig, saveConfig } from "../records/config.js";
import { listHosts } from "../records/hosts.js";
import { listPauses } from "../records/pauses.js";
import { listProjects } from "../records/projects.js";
import { RUNNING, selectSessions } from "../records/sessions.js";
import { spendToday } from "../records/spend.js";
import { presentReadyTask, presentTask, selectTasks } from "../records/tasks.js";
import { type Store, where } from "../store.js";
import { importHandlers } from "./import.js";
import { noticeHandlers } from "./notices.js";
import { statsHandlers } from "./stats.js";

const OPEN = "t.state IN ('todo', 'in_progress')";

export const stateHandlers: Handlers<Exclude<keyof typeof stateActions, "pauseprovider" | "resumeprovider">> = {
  ...statsHandlers,
  ...importHandlers,
  ...noticeHandlers,

  getdispatchstate(context, { task_id, alone }) {
    const { store } = context;
    const open = task_id
      ? selectTasks(store, `WHERE t.id = ? AND ${OPEN}`, task_id)
      : selectTasks(store, `INDEXED BY tasks_by_state WHERE ${OPEN}`).sort((a, b) => a.seq - b.seq);
    const running = alone
      ? []
      : store.all<{ record: string; project: string }>(`SELECT s.record, t.project ${RUNNING} ORDER BY s.seq`);
    return {
      api_version: API_VERSION,
      projects: listProjects(store),
      ready_tasks: open.map(presentReadyTask),
      active_sessions: running.map(({ record, project }) => ({ ...JSON.parse(record), project })),
      config: readConfig(store),
      provider_pauses: listPauses(store),
      hosts: alone ? [] : listHosts(context),
      spend_today: spendToday(context),
      last_polled_at: lastPolledAt(store),
    };
  },

  acknowledge_poll({ store, now }) {
    const last_polled_at = now.toISOString();
    store.run("UPDATE board SET last_polled_at = ?", last_polled_at);
    return { last_polled_at };
  },

  getstate: ({ store }) => ({
    config: readConfig(store),
    projects: listProjects(store),
    tasks: selectTasks(store, "ORDER BY t.seq").map((entry) => presentTask(store, entry)),
    sessions: selectSessions(store, "ORDER BY seq"),
    events: store.records("SELECT record FROM events ORDER BY seq"),
    last_polled_at: lastPolledAt(store),
  }),

  getconfig: ({ store }) => ({ config: readConfig(store) }),

  updateconfig({ store }, { key, value }) {
    const verdict = judgeConfig(key, value);
    if (verdict.kind === "bad") throw new ApiError("invalid", verdict.message);
    saveConfig(store, key, value);
    return { config: readConfig(store) };
  },

  getcosts({ store }, { project, since, until }) {
    const [filter, values] = where({ "day >= ?": since, "day <= ?": until });
    // A row takes its task's present title and project, and keeps its own once the task is deleted.
    const rows = store
      .all<{ record: string; project: string | null; title: string | null }>(
        `SELECT s.record, t.project, t.record ->> '$.task.title' AS title
         FROM spend s LEFT JOIN tasks t ON t.id = s.task_id ${filter} ORDER BY day, t.seq, role, provider`,
        ...values,
      )
      .map((found) => {
        const row: SpendRow = JSON.parse(found.record);
        return { ...row, project: found.project ?? row.project, title: found.title ?? row.title };
      });
    return { rows: rows.filter((row) => project === undefined || row.project === project) };
  },
};

function lastPolledAt(store: Store): string | null {
  return store.get<{ at: string | null }>("SELECT last_polled_at AS at FROM board")?.at ?? null;
}
