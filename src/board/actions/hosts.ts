import { ApiError } from "../../api/errors.js";
import { HOST_REPORT_MS, type JoinedHost } from "../../api/host.js";
import { waitLasts } from "../../system/clock.js";
import type { Context, Handlers } from "../context.js";
import { requireRunning } from "../records/sessions.js";
import { requireTask } from "../records/tasks.js";

const MOST_DECLINES = 500;

export const hostHandlers: Handlers<"reporthost" | "declinerun"> = {
  reporthost(context, { leaving, ...report }) {
    const { name, scope } = context.caller;
    if (scope !== "worker") {
      const fix = "Make one on the board's machine: crew token create NAME --scope worker";
      throw new ApiError("forbidden", `A host joins with a worker token of its own, and ${name} is none. ${fix}`);
    }
    const known = findHost(context, name);
    if (known?.online && known.instance !== report.instance) {
      throw new ApiError("conflict", `Another host is online with the token ${name}. Give each host its own.`);
    }
    const declined = known?.online ? known.declined : [];
    saveHost(context, { ...report, name, declined, online: !leaving, seen_at: context.now.toISOString() });
    return { name };
  },

  declinerun(context, { seconds, ...decline }) {
    const host = findHost(context, context.caller.name);
    if (!host) throw new ApiError("conflict", `${context.caller.name} has not joined. Call reporthost first.`);
    const others = host.declined.filter(({ task_id }) => task_id !== decline.task_id);
    const until = new Date(context.now.getTime() + seconds * 1000).toISOString();
    saveHost(context, { ...host, declined: [...others, { ...decline, until }].slice(-MOST_DECLINES) });
    return {};
  },
};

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

/** As stored, `online` is what the host last reported. Reading it also checks how long ago that was. */
type HostRecord = JoinedHost & { instance: string };

function findHost({ store, now }: Context, name: string): HostRecord | undefined {
  const record = store.record<HostRecord>("SELECT record FROM hosts WHERE name = ?", name);
  return record && asOf(record, now);
}

export function listHosts({ store, now }: Context): JoinedHost[] {
  return store.records<HostRecord>("SELECT record FROM hosts ORDER BY name").map((record) => {
    const { instance: _, ...host } = asOf(record, now);
    return host;
  });
}

function saveHost({ store }: Context, host: HostRecord): void {
  store.run("REPLACE INTO hosts VALUES (?, ?)", host.name, JSON.stringify(host));
}

function asOf(host: HostRecord, now: Date): HostRecord {
  const seenAt = Date.parse(host.seen_at);
  const online = host.online && waitLasts(seenAt, seenAt + 3 * HOST_REPORT_MS, now.getTime());
  return { ...host, online, declined: host.declined.filter(({ until }) => new Date(until) > now) };
}
