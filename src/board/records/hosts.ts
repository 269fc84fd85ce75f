import { HOST_REPORT_MS, type JoinedHost } from "../../api/host.js";
import type { Context } from "../context.js";

/** `online` is as the host last said it. */
export type HostRecord = JoinedHost & { instance: string };

export function findHost({ store, now }: Context, name: string): HostRecord | undefined {
  const record = store.record<HostRecord>("SELECT record FROM hosts WHERE name = ?", name);
  return record && asOf(record, now);
}

export function listHosts({ store, now }: Context): JoinedHost[] {
  return store.records<HostRecord>("SELECT record FROM hosts ORDER BY name").map((record) => {
    const { instance: _, ...host } = asOf(record, now);
    return host;
  });
}

export function saveHost({ store }: Context, host: HostRecord): void {
  store.run("REPLACE INTO hosts VALUES (?, ?)", host.name, JSON.stringify(host));
}

function asOf(host: HostRecord, now: Date): HostRecord {
  const online = host.online && now.getTime() - Date.parse(host.seen_at) < 3 * HOST_REPORT_MS;
  return { ...host, online, declined: host.declined.filter(({ until }) => new Date(until) > now) };
}
