// Plain data for the pure decisions: a dispatch state, and the facts of a host with nothing wrong.
import { randomUUID } from "node:crypto";
import { dispatchStateSchema, readyTaskSchema } from "../../src/api/dispatch-state.js";
import { sessionSchema } from "../../src/api/session.js";
import { Home } from "../../src/settings/home.js";
import { parseSettings } from "../../src/settings/load.js";
import { loadCatalog } from "../../src/workflow/load.js";
import { scratch } from "./scratch.js";

export const NOW = new Date(2030, 4, 6, 12, 0, 0);
export const catalog = loadCatalog(new Home(scratch()));
export const secondsAgo = (seconds) => new Date(NOW.getTime() - seconds * 1000).toISOString();

export function session(step, status, more) {
  const times = { started_at: secondsAgo(7200), ended_at: secondsAgo(3600) };
  return sessionSchema.parse({ id: randomUUID(), task_id: randomUUID(), step, status, ...times, ...more });
}

export function readyTask(latest = null, { failures = 0, rejections = 0, sessions = 0, ...more } = {}) {
  const id = randomUUID();
  return readyTaskSchema.parse({
    ...{ id, title: "A task", project: "shop", workflow: "standard", state: latest ? "in_progress" : "todo" },
    ...{ created_at: secondsAgo(9000), updated_at: secondsAgo(9000) },
    latest_session: latest && { ...latest, task_id: id },
    retry: { consecutive_failures: failures, rejections_since_reset: rejections, sessions_since_reset: sessions },
    ...more,
  });
}

export function stateOf(ready_tasks, { projects = [{ id: "shop" }], ...more } = {}) {
  return dispatchStateSchema.parse({
    projects: projects.map((project) => ({ repo_path: "/code/shop", ...project })),
    ready_tasks,
    active_sessions: ready_tasks.flatMap(({ latest_session: s }) => (s?.status === "running" ? s : [])),
    config: {},
    ...more,
  });
}

export const commandProvider = (id, more) => ({ id, kind: "command", command: "agent", ...more });

export function factsOf(settings, more) {
  return {
    ...{ host: "here", catalog, unavailable: new Map(), projects: new Map(), stillWaiting: new Set() },
    ...{ pinned: new Map(), notDone: new Map() },
    settings: parseSettings({ providers: [commandProvider("main")], ...settings }, "test"),
    ...more,
  };
}
