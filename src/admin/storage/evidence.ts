import { lstat, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { CrewApi } from "../../api/actions.js";
import { allFacts } from "../../api/facts.js";
import type { Session } from "../../api/session.js";
import type { Crew } from "../../task/crew.js";
import { DAY_MS, isOpen, lookUp, taskIdsIn, whenFinished } from "./finished.js";

/** Removes the evidence of finished tasks that is too old, or that does not fit. Returns how many folders went. */
export async function expireEvidence(crew: Crew, ready: ReadonlySet<string>): Promise<number> {
  const { api, home, settings } = crew;
  const folders = [];
  for (const taskId of taskIdsIn(home.evidence(""))) {
    folders.push({ taskId, ...(await measure(home.evidence(taskId))) });
  }
  const cutoff = Date.now() - settings.storage.evidenceDays * DAY_MS;
  let excess = folders.reduce((sum, { bytes }) => sum + bytes, -settings.storage.evidenceMaxMb * 2 ** 20);
  let removed = 0;
  for (const { taskId, bytes, modified } of folders.sort((a, b) => a.modified - b.modified)) {
    if (modified > cutoff && excess <= 0) break;
    if (ready.has(taskId)) continue;
    await whenFinished(crew, taskId, async (found) => {
      const expired = Math.max(modified, found ? Date.parse(found.task.updated_at) : 0) <= cutoff;
      // A task that the board lacks may be on the copy that a restore put aside, so it gets its full time.
      if (!expired && (excess <= 0 || !found)) return;
      if (found && (await backsOpenTask(api, found.sessions))) return;
      await rm(home.evidence(taskId), { recursive: true, force: true });
      excess -= bytes;
      removed++;
    });
  }
  return removed;
}

/** A task that the tester filed points at the pictures of the task that found it. */
async function backsOpenTask(api: CrewApi, sessions: readonly Session[]): Promise<boolean> {
  for (const filed of allFacts(sessions, "filed").flat()) {
    const found = await lookUp(api, filed);
    if (found && isOpen(found.task)) return true;
  }
  return false;
}

/** Follows no link. A worker may remove a file meanwhile, which then counts for nothing. */
async function measure(path: string): Promise<{ bytes: number; modified: number }> {
  const entry = await lstat(path).catch(() => undefined);
  if (!entry?.isDirectory()) return { bytes: entry?.size ?? 0, modified: entry?.mtimeMs ?? 0 };
  const names = await readdir(path).catch(() => []);
  const parts = await Promise.all(names.map((name) => measure(join(path, name))));
  return parts.reduce(
    (sum, part) => ({ bytes: sum.bytes + part.bytes, modified: Math.max(sum.modified, part.modified) }),
    { bytes: 0, modified: entry.mtimeMs },
  );
}
