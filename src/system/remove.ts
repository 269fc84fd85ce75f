import { randomBytes } from "node:crypto";
import { chmodSync, lstatSync, readdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { unlessItThrows } from "./errors.js";

// Tools leave folders that not even their owner may write to or read, and containers leave files of another user.

/** Begins the name of a folder that could not be deleted, and that was moved out of the way. */
export const UNDELETABLE = ".undeletable-";

/** Gives this user back the use of each folder and file of its own under `path`. It follows no link. */
export function regainAccess(path: string, skips: (path: string) => boolean = () => false): void {
  const stats = skips(path) ? undefined : unlessItThrows(() => lstatSync(path));
  if (!stats || stats.isSymbolicLink()) return;
  const needed = stats.isDirectory() ? 0o700 : 0o400;
  if ((stats.mode & needed) !== needed) unlessItThrows(() => chmodSync(path, stats.mode | needed));
  if (!stats.isDirectory()) return;
  for (const name of unlessItThrows(() => readdirSync(path)) ?? []) regainAccess(join(path, name), skips);
}

/**
 * Frees `path` of whatever is there. What cannot be deleted is renamed within its folder, and its new path is returned.
 * It throws only if even that fails.
 */
export function removeTree(path: string): string | undefined {
  if (tryDelete(path)) return undefined;
  regainAccess(path);
  if (deleteEach(path)) return undefined;
  const aside = join(dirname(path), UNDELETABLE + randomBytes(4).toString("hex"));
  renameSync(path, aside);
  return aside;
}

function tryDelete(path: string): boolean {
  try {
    rmSync(path, { recursive: true, force: true });
    return true;
  } catch {
    return false;
  }
}

/** `rmSync` stops at the first refusal. This goes on, so that only what is refused stays. */
function deleteEach(path: string): boolean {
  if (tryDelete(path)) return true;
  const names = unlessItThrows(() => (lstatSync(path).isDirectory() ? readdirSync(path) : [])) ?? [];
  for (const name of names) deleteEach(join(path, name));
  return tryDelete(path);
}
