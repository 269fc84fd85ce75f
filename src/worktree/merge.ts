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
import { vet } from "./accept.js";
import { branchTip, disorderOf, moveTo } from "./branch.js";
import { create } from "./create.js";
import { signsCommits } from "./discover.js";
import type { Entry } from "./registry.js";
import { mend } from "./repair.js";
import { rescueWorktree } from "./rescue.js";
import type { Site } from "./site.js";
import { meetingPoint, takeSnapshot } from "./snapshot.js";
import { fetchTarget, targetTip } from "./target.js";

interface Committed {
  commit: string;
  conflicts: string[];
}

export interface Merge extends MergedTree {
  /** Where the branch last met the target. */
  base: string;
  /** The target no longer holds `base`, so the branch's history would bring back what was amended or dropped. */
  rewritten: boolean;
}

/** Makes git work in the site, and makes its folder again if that is gone. */
export async function makeUsable(site: Site): Promise<void> {
  const unready = site.present ? null : await create(site, false);
  if (unready) throw new CrewError(unready.reason);
  for (const note of await mend(site)) site.repo.host.warn(note);
}

export async function baseOf(site: Site, tip: string): Promise<string> {
  const base = await meetingPoint(site, tip);
  if (base) return base;
  throw new CrewError(
    `${site.branch} has no history in common with the target. Run \`crew worktree cleanup ${site.taskId}\`, ` +
      "which rescues its work, and start the task again.",
  );
}

/** What the target's tip and the branch's make together. It runs in the worktree, for its `.gitattributes`. */
export async function mergeWithTarget(site: Site, tip: Commit, target: Commit): Promise<Merge> {
  const base = await baseOf(site, tip.commit);
  if (base === target.commit) return { tree: tip.tree, conflicts: [], base, rewritten: false };
  const git = site.gitIfUsable;
  const rewritten = !(await contains(git, target.commit, base));
  const merged = rewritten
    ? await mergeFrom(git, base, tip.tree, target.tree)
    : await mergeCommits(git, tip.commit, target.commit);
  return { ...merged, base, rewritten };
}

export async function mergeTarget(site: Site): Promise<Committed> {
  await makeUsable(site);
  await fetchTarget(site.repo);
  const [tip, target] = [await vet(site, await branchTip(site)), await targetTip(site.repo)];
  return openConflict(site, tip) ?? (await commitMerge(site, tip, target, await mergeWithTarget(site, tip, target)));
}

/** The conflict that the branch's tip still is. Asked again after a crash, it must not pass for a clean merge. */
export function openConflict(site: Site, tip: Commit): Committed | null {
  const { conflict } = site.entry;
  return conflict?.commit === tip.commit ? { commit: tip.commit, conflicts: conflict.paths } : null;
}

/** Commits the merge on the task's branch. A conflict gives the task the turn on its paths. */
export async function commitMerge(site: Site, tip: Commit, target: Commit, merge: Merge): Promise<Committed> {
  if (merge.base === target.commit) return { commit: tip.commit, conflicts: [] };
  const { branch, ref } = await site.repo.target();
  const parents = merge.rewritten ? [target.commit] : [tip.commit, target.commit];
  const message = merge.rewritten ? `Carry the task's work over to ${branch}` : `Merge ${branch} into ${site.branch}`;
  const { turn } = site.entry;
  const paths = [...new Set([...(turn?.paths ?? []), ...merge.conflicts])];
  return advance(site, merge, parents, message, () => ({
    base: target.commit,
    turn: paths.length > 0 ? { since: turn?.since ?? Date.now(), target: ref, paths } : null,
  }));
}

export async function revert(site: Site, commits: readonly string[], message: string): Promise<Committed> {
  await makeUsable(site);
  const { git } = site;
  const tip = await vet(site, await branchTip(site));
  const open = openConflict(site, tip);
  if (open) return open;
  const of = commits.toSorted().join(" ");
  const { reverted } = site.entry;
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
  return advance(site, undone, [tip.commit], message, (commit) => ({ reverted: { commit, of } }));
}

async function advance(
  site: Site,
  { tree, conflicts }: MergedTree,
  parents: string[],
  message: string,
  patch: (commit: string) => Partial<Entry>,
): Promise<Committed> {
  const commit = await commitTree(site.git, { tree, parents, message, sign: signsCommits(site.repo) });
  const snapshot = await takeSnapshot(site, { thorough: true });
  if (snapshot.tree !== snapshot.headTree || disorderOf(site, snapshot)) {
    const rescue = await rescueWorktree(site, snapshot, "Uncommitted when the task's branch was updated.");
    site.repo.host.warn(`The worktree had changes that were never accepted. They are in ${rescue}.`);
  }
  const conflict = conflicts.length > 0 ? { commit, paths: conflicts } : null;
  await moveTo(site, snapshot, commit, { ...patch(commit), tip: commit, conflict });
  return { commit, conflicts };
}
