import {
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { crashPoint } from "../../system/crash-point.js";
import { isInside, lstat } from "../../system/files.js";
import { listPids } from "../../system/process-table.js";
import { isOn } from "../discover.js";
import { removeFolder } from "../folder.js";
import type { OwnedWorktree } from "../owned.js";
import type { Entry } from "../registry.js";
import type { Repo } from "../repo.js";
import { scrub } from "./scrub.js";
import { newSparePath, trimPool } from "./spares.js";

/** The index as the checkout left it, in the worktree's git dir. The one that an agent had is never used again. */
const ORIGINAL_INDEX = "crew-original-index";

export const recordSchema = z.object({
  commit: z.string(),
  writtenAt: z.number(),
  /** The names at the top, sorted. */
  names: z.array(z.string()),
  folders: z.array(z.tuple([z.string(), z.number()])),
  caches: z.array(z.string()),
});

/** With these settings the index does not list every file's state, or is split over several files. */
export function canPool(repo: Repo): boolean {
  return !["core.sparsecheckout", "core.splitindex", "core.ignorestat"].some((key) => isOn(repo, key));
}

/** Call just after the checkout of `commit`. Git replaces an index and never edits one, so a link preserves it. */
export function keepOriginal(owned: OwnedWorktree, commit: string): Entry["original"] {
  if (!canPool(owned.repo)) return null;
  const kept = join(owned.gitDir, ORIGINAL_INDEX);
  try {
    linkSync(join(owned.gitDir, "index"), kept);
    return { commit, writtenAt: statSync(kept).mtimeMs };
  } catch {
    return null;
  }
}

/** Like `removeFolder`, but what can be proved clean goes to the pool. Whatever is worth keeping must be saved by now. */
export function recycleFolder(owned: OwnedWorktree): Promise<void> {
  // Whatever goes wrong, the tree is deleted instead.
  return removeFolder(owned, (aside) => returnToPool(owned, aside).catch(() => {}));
}

async function returnToPool(owned: OwnedWorktree, aside: string): Promise<void> {
  const { repo } = owned;
  const { original, copied } = owned.entry;
  const index = join(owned.gitDir, ORIGINAL_INDEX);
  if (!original || lstat(index)?.mtimeMs !== original.writtenAt) return;
  if (!lstat(aside)?.isDirectory() || isOccupied(aside)) return;
  const files = await repo.git.at(owned.gitDir, aside).withIndex(index).fields(["ls-files", "-z"]);
  const spare = newSparePath(repo);
  mkdirSync(join(spare, ".."), { recursive: true, mode: 0o700 });
  mkdirSync(spare);
  try {
    const scrubbed = await scrub(repo, aside, { ...original, files, copied, folderMode: statSync(spare).mode });
    const record: z.input<typeof recordSchema> = { ...original, ...scrubbed, names: readdirSync(aside).sort() };
    writeFileSync(join(spare, "index"), readFileSync(index));
    writeFileSync(join(spare, "record"), JSON.stringify(record));
    crashPoint("cleanup:scrubbed");
    renameSync(aside, join(spare, "tree"));
  } catch (error) {
    rmSync(spare, { recursive: true, force: true });
    throw error;
  }
  trimPool(repo, "surplus");
}

/** A shell or an editor that stands in the folder would follow it to the next task. Only Linux tells this cheaply. */
function isOccupied(folder: string): boolean {
  return listPids().some((pid) => {
    try {
      return isInside(folder, readlinkSync(`/proc/${pid}/cwd`));
    } catch {
      // It has ended, or it is another user's.
      return false;
    }
  });
}
