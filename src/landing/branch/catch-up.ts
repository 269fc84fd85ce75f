import { type Commit, commitTree, contains, mergeCommits, mergeFrom, resolveCommit } from "../../git/objects.js";
import { withoutProvisionedFiles } from "../../worktree/accept.js";
import { branchTip } from "../../worktree/branch.js";
import type { CaughtUp, RemoteBranch } from "../../worktree/branch-delivery.js";
import { signsCommits } from "../../worktree/discover.js";
import { makeUsable, moveToMerge } from "../../worktree/merge.js";
import type { OwnedWorktree } from "../../worktree/owned.js";
import { rescueCommits } from "../../worktree/rescue.js";
import { fetchTarget } from "../../worktree/target.js";
import { fetchBranch } from "./remote-branch.js";

export async function catchUp(
  owned: OwnedWorktree,
  { branch, head: shared }: RemoteBranch,
  all: boolean,
): Promise<CaughtUp> {
  const { repo } = owned;
  await makeUsable(owned);
  const reason = await fetchTarget(repo);
  if (reason) return { kind: "unreachable", reason };
  const fetched = await fetchBranch(repo, branch);
  if (fetched.kind === "unreachable") return fetched;
  const theirs = fetched.tip;
  if (!theirs) return { kind: "level", head: null, unpushed: true };

  const { git } = owned;
  const head = theirs.commit;
  const ours = await withoutProvisionedFiles(owned, await branchTip(owned));
  if (ours.commit === head) return { kind: "level", head, unpushed: false };
  // After a push by force, a merge would bring back what the person amended or dropped.
  const rewritten = shared !== null && (await resolveCommit(git, shared)) && !(await contains(git, head, shared));
  if (rewritten) {
    await rescueCommits(
      owned,
      [ours.commit],
      `${branch} was pushed by force. This is how the task's work stood before.`,
    );
    const from = (await git.maybe(["merge-base", ours.commit, shared])) ?? shared;
    const { tree, conflicts } = await mergeFrom(git, from, ours.tree, theirs.tree);
    const commit =
      tree === theirs.tree ? head : await commitOn(owned, tree, [head], `Carry the rework over to ${branch}`);
    return take(owned, { head, commit, conflicts });
  }
  if (await contains(git, ours.commit, head)) return { kind: "level", head, unpushed: true };
  if (await contains(git, head, ours.commit)) {
    if (!all && (await onlyMergesTarget(owned, ours, theirs))) return { kind: "level", head, unpushed: false };
    return take(owned, { head, commit: head, conflicts: [] });
  }
  const { tree, conflicts } = await mergeCommits(git, ours.commit, head);
  const commit = await commitOn(owned, tree, [ours.commit, head], `Merge what was pushed to ${branch}`);
  return take(owned, { head, commit, conflicts });
}

/** Whether all that was pushed is a merge of the target, as by a forge's "Update branch". That needs no new review. */
async function onlyMergesTarget(owned: OwnedWorktree, ours: Commit, theirs: Commit): Promise<boolean> {
  const met = await owned.git.maybe(["merge-base", theirs.commit, (await owned.repo.target()).ref]);
  if (!met) return false;
  const { tree, conflicts } = await mergeCommits(owned.git, ours.commit, met);
  return conflicts.length === 0 && tree === theirs.tree;
}

function commitOn(owned: OwnedWorktree, tree: string, parents: string[], message: string): Promise<string> {
  return commitTree(owned.git, { tree, parents, message, sign: signsCommits(owned.repo) });
}

async function take(
  owned: OwnedWorktree,
  taken: { head: string; commit: string; conflicts: string[] },
): Promise<CaughtUp> {
  await moveToMerge(owned, taken);
  return { kind: "taken", ...taken };
}
