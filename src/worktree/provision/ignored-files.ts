import { readdirSync } from "node:fs";
import { join } from "node:path";
import { lstat } from "../../system/files.js";
import type { OwnedWorktree } from "../owned.js";
import { statusOnCopy, withScratchIndex } from "../snapshot.js";
import { Provisioned } from "./provisioned.js";

/** Whether the worktree has a file that no commit holds, other than those that provisioning left, as it left them. */
export async function hasStrayFiles(owned: OwnedWorktree): Promise<boolean> {
  const { entries } = await withScratchIndex(owned, (git, file) => statusOnCopy(owned, git, file, false, "ignored"));
  const provisioned = new Provisioned(owned);
  const { provisionedAt } = owned.entry;
  return entries
    .filter(({ kind }) => kind === "ignored" || kind === "untracked")
    .map(({ path }) => path.replace(/\/$/, ""))
    .some((path) => !provisioned.hasNew(path) || changedSince(join(owned.path, path), provisionedAt));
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
