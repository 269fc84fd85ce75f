import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type Commit, requireCommit, resolveCommit } from "../git/objects.js";
import { crashPoint } from "../system/crash-point.js";
import { CrewError } from "../system/errors.js";
import { readIfThere } from "../system/files.js";
import type { OwnedWorktree } from "./owned.js";
import type { Entry } from "./registry.js";
import { targetTip } from "./repo.js";
import { rescueWorktree } from "./rescue.js";
import { type Snapshot, takeSnapshot } from "./snapshot.js";
import { updateSubmodules } from "./submodules.js";

/** The files by which git knows that an operation is under way. */
const OPERATIONS = {
  "rebase-merge": "rebase",
  "rebase-apply": "rebase",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
  sequencer: "cherry-pick",
  BISECT_START: "bisect",
};
const LEFTOVERS = [
  "MERGE_MSG",
  "MERGE_MODE",
  "REBASE_HEAD",
  "AUTO_MERGE",
  "BISECT_LOG",
  "BISECT_TERMS",
  "BISECT_NAMES",
];

export function operationIn(gitDir: string): string | undefined {
  return Object.entries(OPERATIONS).find(([file]) => existsSync(join(gitDir, file)))?.[1];
}

/** Whether all is surely in order, told without running git. */
export function looksOnBranch(owned: OwnedWorktree): boolean {
  return readIfThere(join(owned.gitDir, "HEAD")) === `ref: ${owned.ref}\n` && !operationIn(owned.gitDir);
}

/** Why the worktree is in no state to commit in, or null. */
export function whyOffBranch(owned: OwnedWorktree, { branch, entries }: Snapshot): string | null {
  const operation = operationIn(owned.gitDir);
  if (operation) return `A ${operation} was left half done in the worktree.`;
  if (branch !== owned.branch)
    return `The worktree was left on ${branch ?? "a detached HEAD"}, not on ${owned.branch}.`;
  return entries.some(({ kind }) => kind === "unmerged") ? "The worktree was left with unmerged files." : null;
}

/** The branch's tip. A branch that was deleted comes back where Crew last saw it. */
export async function branchTip(owned: OwnedWorktree): Promise<Commit> {
  const tip = await resolveCommit(owned.repo.git, owned.ref);
  if (tip) return tip;
  await owned.repo.git.text(["update-ref", owned.ref, await survivingTip(owned), ""]);
  return requireCommit(owned.repo.git, owned.ref);
}

/** A new clone lacks the task's commits, and `git gc` drops a deleted branch's. Their files then count as edits. */
async function survivingTip(owned: OwnedWorktree): Promise<string> {
  const { repo, entry } = owned;
  // Git itself is asked, since a commit that was seen earlier is remembered.
  const exists = async (commit: string) => (await repo.git.run(["cat-file", "-e", commit])).code === 0;
  if (await exists(entry.tip)) return entry.tip;
  const hasBase = await exists(entry.base);
  if (!hasBase && owned.present) {
    throw new CrewError(
      `${repo.top} lacks the commit that ${owned.path} was made from. Move that folder elsewhere, and the task starts again.`,
    );
  }
  const base = hasBase ? entry.base : (await targetTip(repo)).commit;
  owned.update({ base, tip: base, moving: null, conflict: null, reverted: null });
  repo.host.warn(`${repo.top} does not have the commits of ${owned.branch}, so the branch was made anew.`);
  return base;
}

/**
 * Moves the branch and the files to `commit`; whatever `from` holds must be saved by now. The move is recorded first:
 * with the branch moved and the files not, the next commit would undo all that the move brought.
 */
export async function moveTo(
  owned: OwnedWorktree,
  from: Snapshot,
  commit: string,
  patch: Partial<Entry> = {},
): Promise<void> {
  owned.update({ ...patch, moving: { from: from.tree, to: commit } });
  crashPoint("branch:before-move");
  await completeMove(owned, commit);
}

/** Finishes a move that was cut short. */
export async function resumeMove(owned: OwnedWorktree): Promise<void> {
  const { moving } = owned.entry;
  if (!moving) return;
  const now = await takeSnapshot(owned, { thorough: true });
  if (now.tree !== moving.from && now.tree !== (await requireCommit(owned.git, moving.to)).tree) {
    await rescueWorktree(owned, now, "The worktree as it was found after an update of it was cut short.");
  }
  await completeMove(owned, moving.to);
}

async function completeMove(owned: OwnedWorktree, commit: string): Promise<void> {
  // With every file of the task's in the index and no provisioned one, git removes the first and spares the second.
  const { tree } = await takeSnapshot(owned, { thorough: true, stage: true });
  for (const file of [...Object.keys(OPERATIONS), ...LEFTOVERS]) {
    rmSync(join(owned.gitDir, file), { recursive: true, force: true });
  }
  await owned.git.text(["update-ref", "--no-deref", "-m", "crew: move", owned.ref, commit]);
  if (!looksOnBranch(owned)) await owned.git.text(["symbolic-ref", "HEAD", owned.ref]);
  crashPoint("branch:ref-moved");
  // The gentle way keeps set-up's edits to tracked files, unless the move changes those too.
  const hasEdits = Object.keys(owned.entry.altered).length > 0;
  const movedGently = hasEdits && (await owned.git.run(["read-tree", "-m", "-u", tree, commit])).code === 0;
  if (!movedGently) await owned.git.text(["read-tree", "--reset", "-u", commit]);
  mkdirSync(owned.cwd, { recursive: true });
  await updateSubmodules(owned);
  owned.update({ moving: null });
}
