import {
  type Commit,
  commitTree,
  contains,
  type MergedTree,
  mergeCommits,
  mergeFrom,
  requireCommit,
} from "../git/objects.js";
import { CrewError } from "../system/errors.js";
import { withoutProvisionedFiles } from "./accept.js";
import { branchTip, moveTo, whyOffBranch } from "./branch.js";
import { create } from "./create.js";
import { signsCommits } from "./discover.js";
import type { OwnedWorktree } from "./owned.js";
import type { Entry } from "./registry.js";
import { repair } from "./repair.js";
import { fetchTarget, targetTip } from "./repo.js";
import { rescueWorktree } from "./rescue.js";
import { meetingPoint, takeSnapshot } from "./snapshot.js";

interface MergeCommit {
  commit: string;
  conflicts: string[];
}

export interface Merge extends MergedTree {
  /** Where the branch last met the target. */
  base: string;
  /** The target no longer holds `base`, so the branch's history would bring back what was amended or dropped. */
  rewritten: boolean;
}

/** Makes git work in the worktree, and makes its folder again if that is gone. */
export async function makeUsable(owned: OwnedWorktree): Promise<void> {
  const unready = owned.present ? null : await create(owned, false);
  if (unready) throw new CrewError(unready.reason);
  for (const note of await repair(owned)) owned.repo.host.warn(note);
}

export async function baseOf(owned: OwnedWorktree, tip: string): Promise<string> {
  const base = await meetingPoint(owned, tip);
  if (base) return base;
  throw new CrewError(
    `${owned.branch} has no history in common with the target. Run \`crew worktree cleanup ${owned.taskId}\`, ` +
      "which rescues its work, and start the task again.",
  );
}

/** What the target's tip and the branch's make together. It runs in the worktree, for its `.gitattributes`. */
export async function mergeWithTarget(owned: OwnedWorktree, tip: Commit, target: Commit): Promise<Merge> {
  const base = await baseOf(owned, tip.commit);
  if (base === target.commit) return { tree: tip.tree, conflicts: [], base, rewritten: false };
  const git = owned.gitIfUsable;
  const rewritten = !(await contains(git, target.commit, base));
  const merged = rewritten
    ? await mergeFrom(git, base, tip.tree, target.tree)
    : await mergeCommits(git, tip.commit, target.commit);
  return { ...merged, base, rewritten };
}

export async function mergeTarget(owned: OwnedWorktree): Promise<MergeCommit> {
  await makeUsable(owned);
  await fetchTarget(owned.repo);
  const [tip, target] = [await withoutProvisionedFiles(owned, await branchTip(owned)), await targetTip(owned.repo)];
  return openConflict(owned, tip) ?? (await commitMerge(owned, tip, target, await mergeWithTarget(owned, tip, target)));
}

/** The conflicts, if the tip is a conflicted merge that nobody has worked on. Merging again would find it clean. */
export function openConflict(owned: OwnedWorktree, tip: Commit): MergeCommit | null {
  const { conflict } = owned.entry;
  return conflict?.commit === tip.commit ? { commit: tip.commit, conflicts: conflict.paths } : null;
}

/** Commits the merge on the task's branch. A conflict gives the task the turn on its paths. */
export async function commitMerge(
  owned: OwnedWorktree,
  tip: Commit,
  target: Commit,
  merge: Merge,
): Promise<MergeCommit> {
  if (merge.base === target.commit) return { commit: tip.commit, conflicts: [] };
  const { branch, ref } = await owned.repo.target();
  const parents = merge.rewritten ? [target.commit] : [tip.commit, target.commit];
  const message = merge.rewritten ? `Carry the task's work over to ${branch}` : `Merge ${branch} into ${owned.branch}`;
  const { turn } = owned.entry;
  const paths = [...new Set([...(turn?.paths ?? []), ...merge.conflicts])];
  return advance(owned, merge, parents, message, () => ({
    base: target.commit,
    turn: paths.length > 0 ? { since: turn?.since ?? Date.now(), target: ref, paths } : null,
  }));
}

export async function revert(owned: OwnedWorktree, commits: readonly string[], message: string): Promise<MergeCommit> {
  await makeUsable(owned);
  const { git } = owned;
  const tip = await withoutProvisionedFiles(owned, await branchTip(owned));
  const open = openConflict(owned, tip);
  if (open) return open;
  const of = commits.toSorted().join(" ");
  const { reverted } = owned.entry;
  if (reverted?.of === of && (await contains(git, tip.commit, reverted.commit)))
    return { commit: tip.commit, conflicts: [] };
  const ranked: { commit: string; depth: number }[] = [];
  for (const name of commits) {
    const { commit } = await requireCommit(git, name);
    ranked.push({ commit, depth: Number(await git.text(["rev-list", "--count", commit])) });
  }
  let undone: MergedTree = { tree: tip.tree, conflicts: [] };
  for (const { commit } of ranked.sort((a, b) => b.depth - a.depth)) {
    const next = await mergeFrom(git, commit, undone.tree, (await requireCommit(git, `${commit}^`)).tree);
    undone = { tree: next.tree, conflicts: [...new Set([...undone.conflicts, ...next.conflicts])] };
  }
  if (undone.tree === tip.tree && undone.conflicts.length === 0) return { commit: tip.commit, conflicts: [] };
  return advance(owned, undone, [tip.commit], message, (commit) => ({ reverted: { commit, of } }));
}

async function advance(
  owned: OwnedWorktree,
  { tree, conflicts }: MergedTree,
  parents: string[],
  message: string,
  patch: (commit: string) => Partial<Entry>,
): Promise<MergeCommit> {
  const commit = await commitTree(owned.git, { tree, parents, message, sign: signsCommits(owned.repo) });
  await moveToMerge(owned, { commit, conflicts }, patch(commit));
  return { commit, conflicts };
}

/** Moves the branch and its files to a merge that Crew has made. Whatever was not committed is rescued first. */
export async function moveToMerge(
  owned: OwnedWorktree,
  { commit, conflicts }: MergeCommit,
  patch: Partial<Entry> = {},
): Promise<void> {
  const snapshot = await takeSnapshot(owned, { thorough: true });
  if (snapshot.tree !== snapshot.headTree || whyOffBranch(owned, snapshot)) {
    const rescue = await rescueWorktree(owned, snapshot, "Uncommitted when the task's branch was updated.");
    owned.repo.host.warn(`The worktree had changes that were never accepted. They are in ${rescue}.`);
  }
  const conflict = conflicts.length > 0 ? { commit, paths: conflicts } : null;
  await moveTo(owned, snapshot, commit, { ...patch, tip: commit, conflict });
}
