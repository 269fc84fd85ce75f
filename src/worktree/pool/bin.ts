import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { childEnvironment } from "../../system/environment.js";
import { lstat } from "../../system/files.js";
import { removeTree } from "../../system/remove.js";
import type { Repo } from "../repo.js";

/** The pool's folder in a worktree root that is on another disk than the repository. */
export const POOL = ".pool";

/** Up to this many files are deleted sooner than a process starts. */
const FEW = 200;

/** Some tools, Go's among them, leave folders that not even their owner may write to. */
const DELETE = 'rm -rf -- "$@" || { find "$@" -type d -exec chmod u+rwx {} \\; ; rm -rf -- "$@"; }';

export function poolFolders({ crewDir, root }: Repo): [string, string] {
  return [join(crewDir, "pool"), join(root, POOL)];
}

/** In the git dir, where no test runner or editor looks, unless a worktree cannot get there by a rename. */
export function poolFolder(repo: Repo): string {
  return poolFolders(repo)[statSync(repo.commonDir).dev === statSync(repo.root).dev ? 0 : 1];
}

/** Takes a folder out of sight in one step. */
export function moveToBin(pool: string, path: string): void {
  mkdirSync(join(pool, "bin"), { recursive: true, mode: 0o700 });
  renameSync(path, join(pool, "bin", randomUUID()));
}

/** Deletes what is at `path`, or if that would take long, leaves it for `emptyBin`. */
export async function discard(repo: Repo, path: string): Promise<void> {
  const left = tryDiscard(repo, path);
  if (left)
    repo.host.warn(`Some files in ${path} are another user's, and cannot be deleted. Delete ${left} as that user.`);
}

/** Like `discard`. It returns the folder beside `path` that holds what could not be deleted, if anything. */
export function tryDiscard(repo: Repo, path: string): string | undefined {
  try {
    if (lstat(path)?.isDirectory() && countUpTo(FEW, path) >= FEW) moveToBin(poolFolder(repo), path);
  } catch {
    // It cannot be read or moved, so it is deleted where it is.
  }
  return removeTree(path);
}

/** Starts a process that nobody waits for. Whatever it leaves if it is killed, the next one deletes. */
export function emptyBin(repo: Repo): void {
  const paths = poolFolders(repo).flatMap((pool) => namesIn(join(pool, "bin")).map((name) => join(pool, "bin", name)));
  if (paths.length === 0) return;
  const args = ["-c", DELETE, "crew-delete", ...paths.slice(0, 500)];
  spawn("/bin/sh", args, { cwd: "/", env: childEnvironment(), detached: true, stdio: "ignore" })
    .on("error", () => {})
    .unref();
}

export function namesIn(folder: string): string[] {
  return lstat(folder)?.isDirectory() ? readdirSync(folder) : [];
}

function countUpTo(most: number, folder: string): number {
  let count = 0;
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    count += entry.isDirectory() ? 1 + countUpTo(most - count - 1, join(folder, entry.name)) : 1;
    if (count >= most) break;
  }
  return count;
}
