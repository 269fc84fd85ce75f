import { readlinkSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { ABSENT, type Difference, SYMLINK } from "../../git/objects.js";
import { isInside, lstat } from "../../system/files.js";
import type { OwnedWorktree } from "../owned.js";

/** Tells what was put into a worktree to make it run from what the task did there. */
export class Provisioned {
  readonly #paths: Set<string>;
  readonly #altered: Map<string, string>;

  constructor(readonly owned: OwnedWorktree) {
    const { copied, created, altered } = owned.entry;
    this.#paths = new Set([...copied, ...created].map((path) => path.replace(/\/$/, "")));
    this.#altered = new Map(Object.entries(altered));
  }

  /** For a path that the repository does not track. */
  hasNew(path: string, isSymlink = lstat(join(this.owned.path, path))?.isSymbolicLink()): boolean {
    for (let part = path; part !== "."; part = dirname(part)) if (this.#paths.has(part)) return true;
    return isSymlink === true && (basename(path) === "node_modules" || this.#leadsToCheckout(path));
  }

  /** A tracked file counts only while it is just as set-up left it: once the task edits it, it is the task's. */
  has({ path, oldMode, mode, id }: Difference): boolean {
    return oldMode === ABSENT ? this.hasNew(path, mode === SYMLINK) : this.#altered.get(path) === id;
  }

  /** A short cut to the user's own `.venv` or `target`. Landed, it would replace the folder that it points at. */
  #leadsToCheckout(path: string): boolean {
    const link = join(this.owned.path, path);
    if (!lstat(link)?.isSymbolicLink()) return false;
    const end = resolve(dirname(link), readlinkSync(link));
    return isInside(this.owned.repo.top, end) && !isInside(this.owned.path, end);
  }
}
