import { changedPaths, commitTree, contains, differences, mergeBase, resolveCommit } from "../../git/objects.js";
import { vet } from "../../worktree/accept.js";
import { branchTip } from "../../worktree/branch.js";
import type { RemoteBranch, TrialMerge } from "../../worktree/branch-delivery.js";
import { filesWithMarkers } from "../../worktree/markers.js";
import { baseOf, commitMerge, mergeWithTarget, openConflict } from "../../worktree/merge.js";
import type { OwnedWorktree } from "../../worktree/owned.js";
import type { Repo } from "../../worktree/repo.js";
import { undeclaredRepositories } from "../../worktree/snapshot.js";
import { nestedProblem, strandedCommits } from "../../worktree/submodules.js";
import { targetTip } from "../../worktree/target.js";

/** The merged commit is only for the checks to run on. What is pushed is the branch itself. */
export async function tryMerge(owned: OwnedWorktree): Promise<TrialMerge> {
  const { git } = owned;
  const tip = await vet(owned, await branchTip(owned));
  const open = openConflict(owned, tip);
  if (open) return { kind: "conflict", commit: open.commit, paths: open.conflicts };
  const base = await baseOf(owned, tip.commit);
  const marked = await filesWithMarkers(git, base, tip.commit);
  if (marked.length > 0) return { kind: "conflict", commit: tip.commit, paths: marked };
  const changes = await differences(git, base, tip.commit);
  const nested = (await undeclaredRepositories(owned, changes)).map((path) => nestedProblem(owned, path));
  const problems = [...nested, ...(await strandedCommits(owned, changes))];
  if (problems.length > 0) return { kind: "refused", reason: problems.join(" ") };

  const target = await targetTip(owned.repo);
  const merge = await mergeWithTarget(owned, tip, target);
  if (merge.conflicts.length > 0) {
    const { commit, conflicts } = await commitMerge(owned, tip, target, merge);
    return { kind: "conflict", commit, paths: conflicts };
  }
  const { tree, rewritten } = merge;
  if (tree === target.tree) return { kind: "empty", commit: target.commit };
  const commit = await commitTree(git, { tree, parents: [target.commit, tip.commit], message: "A trial merge" });
  const paths = await changedPaths(git, target.tree, tree);
  return { kind: "merges", tip: tip.commit, commit, tree, base: target.commit, paths, rewritten };
}

export async function holdsDropped(repo: Repo, { head, base }: RemoteBranch): Promise<boolean> {
  const { git } = repo;
  // Another host's clone may never have had `base`.
  if (head === null || base === null || !(await resolveCommit(git, base))) return false;
  const met = await mergeBase(git, head, base);
  return met !== null && !(await contains(git, (await targetTip(repo)).commit, met));
}
