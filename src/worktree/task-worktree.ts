import { changedPaths, describeChange, overlaps, requireCommit, resolveCommit } from "../git/objects.js";
import { accept } from "./accept.js";
import { branchTip, moveTo, whyOffBranch } from "./branch.js";
import type { TaskWorktree } from "./contract.js";
import { baseOf, makeUsable, mergeTarget, revert } from "./merge.js";
import type { OwnedWorktree } from "./owned.js";
import { hasStrayFiles } from "./provision/ignored-files.js";
import { provisionAgain } from "./provision/setup.js";
import { repair } from "./repair.js";
import { rescueCommits, rescueWorktree } from "./rescue.js";
import { takeSnapshot } from "./snapshot.js";
import { reclaimTarget } from "./stray-commits.js";

export function taskWorktree(owned: OwnedWorktree): TaskWorktree {
  const { repo } = owned;
  const tree = async () => {
    if (!owned.present) return repo.git.text(["mktree"]);
    if (!owned.hasGitDir) await makeUsable(owned);
    return (await takeSnapshot(owned)).tree;
  };
  const head = async () => {
    const tip = await branchTip(owned);
    return { ...tip, base: await baseOf(owned, tip.commit) };
  };
  return {
    path: owned.path,
    branch: owned.branch,
    cwd: owned.cwd,
    roots: [{ id: repo.project.id, path: owned.path }],
    snapshot: async () => ({ [repo.project.id]: await tree() }),
    tree,
    head,
    hasStrayFiles: () => hasStrayFiles(owned),
    provisionAgain: () => provisionAgain(owned),
    accept: (message) => accept(owned, message),
    restore: (commit, why) => restore(owned, commit, why),
    save: (why) => saveUncommitted(owned, why),
    async change() {
      const { base, commit } = await head();
      return describeChange(owned.gitIfUsable, base, commit);
    },
    async unchangedSince(commit, paths) {
      const since = await resolveCommit(repo.git, commit);
      if (!since) return [];
      const changed = await changedPaths(repo.git, since.commit, owned.ref);
      return paths.filter((path) => !changed.some((other) => overlaps(path, other)));
    },
    mergeTarget: () => mergeTarget(owned),
    revert: (commits, message) => revert(owned, commits, message),
  };
}

async function restore(owned: OwnedWorktree, revision: string, why: string): Promise<string | null> {
  const wanted = await requireCommit(owned.repo.git, revision);
  const wasDeleted = !owned.present;
  await makeUsable(owned);
  const snapshot = await takeSnapshot(owned, { thorough: true });
  const differs = snapshot.tree !== wanted.tree || snapshot.head !== wanted.commit || whyOffBranch(owned, snapshot);
  const rescue = differs ? await rescueWorktree(owned, snapshot, why) : null;
  for (const note of await reclaimTarget(owned.repo)) owned.repo.host.warn(note);
  if (!differs) return wasDeleted ? rescueCommits(owned, [wanted.commit], why) : null;
  // Any other commit than the recorded tip has to be vetted again before it can land.
  const { tip, base } = owned.entry;
  const met = tip === wanted.commit ? base : await baseOf(owned, wanted.commit);
  await moveTo(owned, snapshot, wanted.commit, tip === wanted.commit ? {} : { tip: met, base: met });
  return rescue;
}

async function saveUncommitted(given: OwnedWorktree, why: string): Promise<string | null> {
  // This is what a worker does when it has been told to stop.
  const owned = given.uncancellable();
  if (!owned.present) return null;
  if (!owned.hasGitDir) await repair(owned);
  const snapshot = await takeSnapshot(owned, { thorough: true });
  const unsaved = snapshot.tree !== snapshot.headTree || snapshot.branch !== owned.branch;
  return unsaved ? rescueWorktree(owned, snapshot, why) : null;
}
