import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { pinnedReleases } from "../../dispatch/release-pins.js";
import { messageOf } from "../../system/errors.js";
import { tryLock } from "../../system/lock.js";
import { plural } from "../../system/text.js";
import type { Crew } from "../../task/crew.js";
import { expireEvidence } from "./evidence.js";
import { DAY_MS, taskIdsIn, whenFinished } from "./finished.js";
import { rotateLogs } from "./logs.js";

/** Brings the home's disk use back to its bounds. It never throws, and leaves the work to a process already at it. */
export async function runMaintenance(crew: Crew): Promise<void> {
  const { api, home, log, settings } = crew;
  async function attempt(chore: () => unknown): Promise<void> {
    try {
      await chore();
    } catch (error) {
      log.warn(`Housekeeping failed, and is tried again at the next scheduled tick: ${messageOf(error)}`);
    }
  }

  await attempt(async () => {
    const lock = tryLock(home.path("run", "housekeeping"));
    if (!lock) return;
    await attempt(() => rotateLogs(home, settings.storage));
    await attempt(() => {
      keepNewest(home.root, /^board\.db\.v\d+\.bak$/, settings.storage.boardCopies);
      keepNewest(home.path("backups"), /^replaced-[\dTZ-]+\.db$/, settings.storage.boardCopies);
      pinnedReleases(home);
    });
    await attempt(async () => {
      const ready = new Set((await api.call("getdispatchstate", {})).ready_tasks.map(({ id }) => id));
      const removed = await expireEvidence(crew, ready);
      if (removed > 0) log.info(`Removed the evidence of ${plural(removed, "finished task")}.`);
      await clearRunFiles(crew, ready);
    });
    lock.release();
  });
}

function keepNewest(folder: string, pattern: RegExp, count: number): void {
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => pattern.test(name)) : [];
  const newestFirst = names.sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
  for (const name of newestFirst.slice(count)) rmSync(join(folder, name), { force: true });
}

/** A lock's file goes only when nobody has a reason to ask for it: a day after its task has finished. */
async function clearRunFiles(crew: Crew, ready: ReadonlySet<string>): Promise<void> {
  const { home } = crew;
  const cutoff = Date.now() - DAY_MS;
  for (const taskId of taskIdsIn(home.taskLock(""))) {
    const lockFile = home.taskLock(taskId);
    if (ready.has(taskId) || statSync(lockFile).mtimeMs > cutoff) continue;
    await whenFinished(crew, taskId, async (found) => {
      if (found && Date.parse(found.task.updated_at) > cutoff) return;
      for (const path of [home.agentState(taskId), `${lockFile}.worker`, lockFile]) {
        rmSync(path, { recursive: true, force: true });
      }
    });
  }
}
