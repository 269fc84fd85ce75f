import { Cron } from "croner";
import type { CrewApi } from "../../api/actions.js";
import { readPolicy } from "../../api/config.js";
import { readActivity } from "../../app/queries/activity.js";

/** How late a scheduled tick may be. */
const GRACE_MS = 300_000;

export type Health = "ok" | "stalled" | "board_failed";

/** Ticks are judged by what the board has seen of them, so the dispatcher may be in any process, on any machine. */
export async function checkHealth(api: CrewApi, startedAt: number, now = Date.now()): Promise<Health> {
  const activity = await readActivity(api).catch(() => undefined);
  if (!activity) return "board_failed";
  const lastTick = activity.last_polled_at === null ? 0 : Date.parse(activity.last_polled_at);
  const due = new Cron(readPolicy(activity.config).pollSchedule).nextRun(new Date(Math.max(lastTick, startedAt)));
  return due && now > due.getTime() + GRACE_MS ? "stalled" : "ok";
}
