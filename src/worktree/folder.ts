import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { crashPoint } from "../system/crash-point.js";
import { lstat, readIfThere } from "../system/files.js";
import type { OwnedWorktree } from "./owned.js";
import { discard, emptyBin } from "./pool/bin.js";
import type { Repo } from "./repo.js";

/** Where a folder goes in one step, on its way to or from the pool, or to be deleted. */
export const TRASH = ".trash-";

/** The git dirs that git keeps for a worktree at `path`. */
export function adminsOf(repo: Repo, path: string): string[] {
  const folder = join(repo.commonDir, "worktrees");
  return (existsSync(folder) ? readdirSync(folder) : []).filter(
    (name) => pointerIn(join(folder, name, "gitdir")) === join(path, ".git"),
  );
}

/** Registers a worktree with no files yet. Only this part needs the lock, so checkouts run side by side. */
export async function addWorktree(owned: OwnedWorktree, how: readonly string[], at = owned.path): Promise<void> {
  await owned.repo.lock("metadata", () => owned.repo.git.text(["worktree", "add", "-q", "--no-checkout", at, ...how]));
  owned.update({ admin: basename(pointerIn(join(at, ".git")) ?? owned.name) });
  // git-crypt looks for its keys in the worktree's own git dir.
  if (existsSync(join(owned.repo.commonDir, "git-crypt")))
    symlinkSync("../../git-crypt", join(owned.gitDir, "git-crypt"));
}

/** Gives a folder that git has forgotten a new git dir on its branch, and leaves its files as they are. */
export async function reattach(owned: OwnedWorktree): Promise<void> {
  const standIn = join(trashOf(owned), owned.name);
  await removeGitDirs(owned);
  await discard(owned.repo, trashOf(owned));
  await addWorktree(owned, ["--force", owned.branch], standIn);
  await owned.git.text(["read-tree", "HEAD"]);
  await discard(owned.repo, trashOf(owned));
}

/** Makes the folder and its git dir point at each other again. Returns what was wrong, if anything. */
export function relink(owned: OwnedWorktree): string | null {
  const link = join(owned.path, ".git");
  const back = join(owned.gitDir, "gitdir");
  if (pointerIn(back) !== link) writeFileSync(back, `${link}\n`);
  if (lstat(link)?.isFile() && pointerIn(link) === owned.gitDir) return null;
  let note = "The worktree's .git file was missing or pointed elsewhere, and was put back.";
  if (lstat(link)?.isDirectory()) {
    const aside = join(owned.repo.root, `${owned.name}.git-${Date.now()}`);
    renameSync(link, aside);
    note = `Another repository had been started in the worktree. Its files are kept, and its history is now ${aside}.`;
  }
  rmSync(link, { force: true });
  writeFileSync(link, `gitdir: ${owned.gitDir}\n`);
  return note;
}

/** Removes the folder and this one worktree's records. Whatever is worth keeping must be saved by now. */
export async function removeFolder(owned: OwnedWorktree, salvage?: (aside: string) => Promise<void>): Promise<void> {
  const trash = trashOf(owned);
  await discard(owned.repo, trash);
  if (lstat(owned.path)) renameSync(owned.path, trash);
  crashPoint("cleanup:moved-aside");
  await salvage?.(trash);
  await removeGitDirs(owned);
  await discard(owned.repo, trash);
  emptyBin(owned.repo);
}

async function removeGitDirs(owned: OwnedWorktree): Promise<void> {
  const { repo } = owned;
  const trash = join(repo.crewDir, TRASH + owned.name);
  const names = new Set([basename(owned.gitDir), ...adminsOf(repo, owned.path)]);
  await discard(repo, trash);
  for (const name of names) {
    const gitDir = join(repo.commonDir, "worktrees", name);
    const link = pointerIn(join(gitDir, "gitdir"));
    // The name may have passed to another worktree, or someone moved this one away with `git worktree move`.
    const inUse = link !== null && dirname(link) !== owned.path && existsSync(link);
    if (!existsSync(gitDir) || inUse) continue;
    mkdirSync(repo.crewDir, { recursive: true });
    await repo.lock("metadata", async () => renameSync(gitDir, trash));
    await discard(owned.repo, trash);
  }
}

export function trashOf(owned: OwnedWorktree): string {
  return join(owned.repo.root, TRASH + owned.name);
}

/** The path that a `.git` or `gitdir` file names. */
export function pointerIn(file: string): string | null {
  const text = readIfThere(file)?.replace(/^gitdir: |\r?\n$/g, "");
  return text ? resolve(dirname(file), text) : null;
}
