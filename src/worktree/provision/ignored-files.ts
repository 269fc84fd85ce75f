import { readdirSync } from "node:fs";
import { join } from "node:path";
import { lstat, type Site } from "../site.js";
import { statusOnCopy, withScratchIndex } from "../snapshot.js";
import { Provisioned } from "./provisioned.js";

/** Whether the worktree has a file that no commit holds, other than those that provisioning left, as it left them. */
export async function hasStrayFiles(site: Site): Promise<boolean> {
  const { entries } = await withScratchIndex(site, (git, file) => statusOnCopy(site, git, file, false, "ignored"));
  const provisioned = new Provisioned(site);
  const { provisionedAt } = site.entry;
  return entries
    .filter(({ kind }) => kind === "ignored" || kind === "untracked")
    .map(({ path }) => path.replace(/\/$/, ""))
    .some((path) => !provisioned.hasNew(path) || changedSince(join(site.path, path), provisionedAt));
}

function changedSince(path: string, time: number): boolean {
  try {
    const stats = lstat(path);
    if (!stats || Math.floor(stats.ctimeMs) > time) return true;
    return stats.isDirectory() && readdirSync(path).some((name) => changedSince(join(path, name), time));
  } catch {
    return true;
  }
}
