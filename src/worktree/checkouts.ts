import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isHash } from "../git/cache.js";
import { readIfThere } from "../system/files.js";
import { pointerIn } from "./folder.js";
import type { Repo } from "./repo.js";

export interface Checkout {
  path: string;
  /** The full name of its branch, or null. */
  ref: string | null;
}

/** Every checkout of the repository, the user's and Crew's. Git fails on a half-made one, hence the lock. */
export async function listCheckouts(repo: Repo): Promise<Checkout[]> {
  const plain = readCheckouts(repo);
  if (plain) return plain;
  const listing = await repo.lock("metadata", () => repo.git.text(["worktree", "list", "--porcelain", "-z"]));
  return listing.split("\0\0").flatMap((block) => {
    const lines = block.split("\0");
    const value = (key: string) => lines.find((line) => line.startsWith(`${key} `))?.slice(key.length + 1);
    const path = value("worktree");
    if (!path || lines.includes("bare")) return [];
    // Where the git dir lies apart from its checkout, as a submodule's does, git lists the git dir.
    return { path: path === repo.commonDir ? repo.top : path, ref: value("branch") ?? null };
  });
}

/** The same from git's files, for an ordinary repository. Null wherever anything is unusual or half made. */
function readCheckouts({ commonDir, config, git }: Repo): Checkout[] | null {
  const ordinary = basename(commonDir) === ".git" && config.get("core.bare") === "false";
  if (!ordinary || !git.memory.refsDir || config.has("extensions.worktreeconfig")) return null;
  const folder = join(commonDir, "worktrees");
  const linked = (existsSync(folder) ? readdirSync(folder) : []).map((name) => join(folder, name));
  const checkouts: Checkout[] = [];
  for (const gitDir of [commonDir, ...linked]) {
    const link = gitDir === commonDir ? commonDir : pointerIn(join(gitDir, "gitdir"));
    const head = readIfThere(join(gitDir, "HEAD"))?.trim() ?? "";
    const ref = /^ref: (.+)$/.exec(head)?.[1] ?? null;
    if (!link || !(ref ? git.memory.readRef(ref) : isHash(head))) return null;
    checkouts.push({ path: dirname(link), ref });
  }
  return checkouts;
}
